// Wide products, divisions, saturation and bits.
#include "test_static.isph"

task void f_fu(OUT, uniform float counting[], uniform float five) {
    int n = counting[programIndex];
    int fixed = (int64)(-n << 20) * (3l << 24) >> 24;
    int8 top = saturating_add((int8)120, (int8)n);
    out[programIndex] = (fixed >> 20) + -n / 3 + -n % (uniform int)five + top + popcnt((1l << n % 16) - 1) + abs(-n);
}

task void result(OUT) {
    int n = programIndex + 1;
    out[programIndex] = -3 * n - n / 3 - n % 5 + min(120 + n, 127) + n % 16 + n;
}
