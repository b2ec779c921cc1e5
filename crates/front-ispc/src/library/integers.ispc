// Integers, bits and random numbers.

[integers | min max] inline T $(T a, T b) { return __$(a, b); }
[int8 int16 int32 int64] inline T abs(T x) { return __max(x, -x); }

[bool | and or] inline T $(T a, T b) { return __$(a, b); }

// ispc has none for bools or for uniform unsigned numbers, and one more would change what mixed calls give.
[varying numbers] inline T select(Bool condition, T a, T b) { return __select(condition, a, b); }
[varying numbers] inline T select(uniform bool condition, T a, T b) { return condition ? a : b; }
[uniform int8 int16 int32 int64 floats] inline T select(Bool condition, T a, T b) { return __select(condition, a, b); }

[bool] inline Int sign_extend(T x) { return -(Int)x; }

[words] inline Int popcnt(T x) { return __popcnt(x); }
[words | count_leading_zeros count_trailing_zeros] inline T $(T x) { return __$(x); }

[varying int8 uint8 int16 uint16] inline T avg_up(T a, T b) { return ((Int)a + b + 1) / 2; }
[varying int8 uint8 int16 uint16] inline T avg_down(T a, T b) { return ((Int)a + b) / 2; }

// The end of a signed type that lies on the side of `sign`.
[int8 int16 int32 int64] inline T __limit(T sign) { return (T)((Bits)-1 >> 1) ^ sign >> 8 * sizeof(uniform T) - 1; }

// A vector unit knows these forms, and has instructions for them.
[int8 int16] inline T saturating_add(T a, T b) { return clamp((Int)a + b, (Int)__limit((T)-1), (Int)__limit((T)0)); }
[int8 int16] inline T saturating_sub(T a, T b) { return clamp((Int)a - b, (Int)__limit((T)-1), (Int)__limit((T)0)); }
[uint8 uint16] inline T saturating_add(T a, T b) { return min((Int)a + b, (Int)(T)-1); }
[uint8 uint16] inline T saturating_sub(T a, T b) { return max((Int)a - b, (Int)0); }

[int32 int64] inline T saturating_add(T a, T b) {
    T sum = a + b;
    return ((sum ^ a) & (sum ^ b)) < 0 ? __limit(a) : sum;
}

[int32 int64] inline T saturating_sub(T a, T b) {
    T difference = a - b;
    return ((a ^ b) & (a ^ difference)) < 0 ? __limit(a) : difference;
}

[int8 int16 int32 int64] inline T saturating_mul(T a, T b) {
    T product = a * b;
    return __mul_high(a, b) == product >> 8 * sizeof(uniform T) - 1 ? product : __limit(a ^ b);
}

[int8 int16 int32 int64] inline T saturating_div(T a, T b) { return b == -1 ? saturating_sub((T)0, a) : a / b; }

[uint32 uint64] inline T saturating_add(T a, T b) { return a + min(b, ~a); }
[uint32 uint64] inline T saturating_sub(T a, T b) { return a - min(a, b); }
[uint8 uint16 uint32 uint64] inline T saturating_mul(T a, T b) { return __mul_high(a, b) == 0 ? a * b : (T)-1; }
[uint8 uint16 uint32 uint64] inline T saturating_div(T a, T b) { return a / b; }

// A word holds several numbers of type T. `b` holds signed ones if `is_signed`.
[varying int8 uint8 int16 uint16 | int32 int64] inline $ __dot_$(uint32 a, uint32 b, T, uniform bool is_signed) {
    const uniform int width = 8 * sizeof(uniform T);
    $ sum = 0;
    for (uniform int shift = 0; shift < 32; shift += width) {
        int right = is_signed ? (int)(b << 32 - width - shift) >> 32 - width : (int)(Bits)(b >> shift);
        sum += ($)(T)(a >> shift) * right;
    }
    return sum;
}

// Only the products of 16-bit numbers can pass 32 bits, which matters only if the sum saturates.
[varying int32] inline T __dot4add_u8i8packed(uint32 a, uint32 b) { return __dot_int32(a, b, (varying uint8)0, true); }
[varying int32] inline T __dot4add_i8i8packed(uint32 a, uint32 b) { return __dot_int32(a, b, (varying int8)0, true); }
[varying int32] inline T __dot4add_u8u8packed(uint32 a, uint32 b) { return __dot_int32(a, b, (varying uint8)0, false); }
[varying int32] inline int64 __dot2add_u16i16packed(uint32 a, uint32 b) { return __dot_int64(a, b, (varying uint16)0, true); }
[varying int32] inline int64 __dot2add_i16i16packed(uint32 a, uint32 b) { return __dot_int64(a, b, (varying int16)0, true); }
[varying int32] inline int64 __dot2add_u16u16packed(uint32 a, uint32 b) { return __dot_int64(a, b, (varying uint16)0, false); }

[varying int32 | dot4add_u8i8packed dot4add_i8i8packed] inline T $(uint32 a, uint32 b, T total) { return total + __$(a, b); }
[varying uint32] inline T dot4add_u8u8packed(uint32 a, uint32 b, T total) { return total + __dot4add_u8u8packed(a, b); }
[varying int32] inline T dot2add_u16i16packed(uint32 a, uint32 b, T total) { return total + __dot_int32(a, b, (varying uint16)0, true); }
[varying int32] inline T dot2add_i16i16packed(uint32 a, uint32 b, T total) { return total + __dot_int32(a, b, (varying int16)0, true); }
[varying uint32] inline T dot2add_u16u16packed(uint32 a, uint32 b, T total) { return total + __dot_int32(a, b, (varying uint16)0, false); }

[varying int32 | dot4add_u8i8packed dot4add_i8i8packed dot2add_u16i16packed dot2add_i16i16packed]
inline T $_sat(uint32 a, uint32 b, T total) { return clamp((int64)total + __$(a, b), -0x80000000ll, 0x7fffffffll); }

[varying uint32 | dot4add_u8u8packed dot2add_u16u16packed]
inline T $_sat(uint32 a, uint32 b, T total) { return min((int64)total + __$(a, b), 0xffffffffll); }

// L'Ecuyer's combination of four shift registers, LFSR113.
[] struct RNGState { unsigned int z1, z2, z3, z4; };

[uint32] inline T __shift_register(T z, uniform int kept, uniform int q, uniform int s) {
    return (z & 0xffffffffu << 32 - kept) << s ^ (z << q ^ z) >> kept - s;
}

// A seed gives the numbers that it does under ispc.
[uniform uint32 | uniform varying] inline void seed_rng($ RNGState *uniform state, $ uint32 seed) {
    $ uint32 turned = seed << 16 | seed >> 16;
    state->z1 = seed;
    state->z2 = seed ^ 0xbeeff00du;
    state->z3 = turned;
    state->z4 = (turned & 0x00ff00ffu) << 8 | turned >> 8 & 0x00ff00ffu;
}

[uniform uint32 | uniform varying] inline $ T random($ RNGState *uniform state) {
    state->z1 = __shift_register(state->z1, 31, 6, 18);
    state->z2 = __shift_register(state->z2, 29, 2, 2);
    state->z3 = __shift_register(state->z3, 28, 13, 7);
    state->z4 = __shift_register(state->z4, 25, 3, 13);
    return state->z1 ^ state->z2 ^ state->z3 ^ state->z4;
}

[uniform float | uniform varying] inline $ T frandom($ RNGState *uniform state) {
    return (int)(random(state) & 0x7fffff) * 0x1p-23f;
}
