// Floating-point functions. `parse/library.rs` says what the headings mean.

[floats | abs sqrt floor ceil trunc round] inline T $(T x) { return __$(x); }
[floats | exp expm1 log log1p cbrt sin cos tan asin acos atan sinh cosh tanh] inline T $(T x) { return __$(x); }
[floats | pow atan2] inline T $(T x, T y) { return __$(x, y); }
[float double] inline T fmod(T x, T y) { return __fmod(x, y); }
[floats] inline T rcp(T x) { return 1 / x; }
[floats | rcp_fast rsqrt rsqrt_fast] inline T $(T x) { return __$(x); }

// In halves ispc's formula is far from the exact remainder, and its tests expect that.
[float16] inline T fmod(T x, T y) {
    return isfinite(x) & isfinite(y) & x != 0 & y != 0 ? x - trunc(x * rcp(y)) * y : __fmod(x, y);
}

// It only permits flushing subnormals.
[uniform int32] inline void fastmath() {}

[floats] inline void sincos(T x, T *uniform sine, T *uniform cosine) {
    *sine = sin(x);
    *cosine = cos(x);
}

// As the instructions of x86 do, these give the second operand beside a NaN.
[floats] inline T min(T a, T b) { return __select(a < b, a, b); }
[floats] inline T max(T a, T b) { return __select(b < a, a, b); }
[numbers] inline T clamp(T x, T low, T high) { return min(max(x, low), high); }

[floats] inline Bits intbits(T x) { return __bits(x); }
[float16] inline T float16bits(Bits bits) { return __float(bits); }
[float] inline T floatbits(Bits bits) { return __float(bits); }
[double] inline T doublebits(Bits bits) { return __float(bits); }
[floats] inline Bits signbits(T x) { return __bits(x) ^ __bits(abs(x)); }

[floats] inline Bool isnan(T x) { return x != x; }
[floats] inline Bool isinf(T x) { return abs(x) == (T)(1.0f / 0.0f); }
[floats] inline Bool isfinite(T x) { return abs(x) < (T)(1.0f / 0.0f); }

[float16] inline T ldexp(T x, Int power) { return ldexp((Float)x, clamp(power, -60, 60)); }

[float double] inline T ldexp(T x, Int power) { return __ldexp(x, power); }

[float16] inline T frexp(T x, Int *uniform power) { return frexp((Float)x, power); }

[float double] inline T frexp(T x, Int *uniform power) {
    *power = __exponent(x);
    return __fraction(x);
}

[double | erf erfc] inline T $(T x) { return __$(x); }
[float16 float | erf erfc] inline T $(T x) { return $((double)x); }

[uint16 | half_to_float half_to_float_fast] inline Float $(T bits) { return __float(bits); }
[int16 | float_to_half float_to_half_fast] inline T $(Float x) { return __bits((float16)x); }

[float] inline Int float_to_srgb8(T x) {
    x = clamp(x, (T)0, (T)1);
    return 255 * (x < 0.0031308f ? 12.92f * x : 1.055f * pow(x, (T)(1 / 2.4f)) - 0.055f) + 0.5f;
}

[float] inline T srgb8_to_float(Int level) {
    T x = clamp(level, 0, 255) / 255.0f;
    return x <= 0.04045f ? x / 12.92f : pow((x + 0.055f) / 1.055f, (T)2.4f);
}
