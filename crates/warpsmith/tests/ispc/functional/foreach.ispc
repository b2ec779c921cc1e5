// Each point of a range is visited once, whatever is left over at its edges.
#include "test_static.isph"

task void f_fu(OUT, uniform float counting[], uniform float five) {
    uniform int visits[7][43];
    foreach (y = 0 ... 7, x = 0 ... 43)
        visits[y][x] = 0;
    foreach_tiled (y = 1 ... (uniform int)five + 1, x = 2 ... 41)
        visits[y][x] += 1;
    foreach (x = 40 ... 3)
        visits[0][x] = 1000;
    foreach (y = 0 ... 7, x = 3 ... 43) {
        if (x % 2 == 0)
            continue;
        visits[y][x] += 10;
    }
    uniform int sum = 0;
    for (uniform int y = 0; y < 7; ++y)
        for (uniform int x = 0; x < 43; ++x)
            sum += visits[y][x] * visits[y][x];
    out[programIndex] = sum;
}

task void result(OUT) { out[programIndex] = 5l * 20 * 1 + 5l * 19 * 121 + (7l * 20 - 5l * 19) * 100; }
