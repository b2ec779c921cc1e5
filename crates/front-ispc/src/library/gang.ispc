// Operations across the program instances of a gang.

[uniform uint64] inline T lanemask() { return __ballot(__mask()); }
[varying bool] inline uniform int __lanes(T x) { return __ballot(x & __mask()); }
[varying bool] inline uniform uint64 packmask(T x) { return (uniform uint32)__lanes(x); }
[varying bool] inline uniform int popcnt(T x) { return __popcnt(__lanes(x)); }
[varying bool] inline uniform bool any(T x) { return __any(x & __mask()); }
[varying bool] inline uniform bool none(T x) { return !any(x); }
[varying bool] inline uniform bool all(T x) { return !any(!x); }

[varying numbers bool] inline uniform T extract(T x, uniform int instance) { return __shuffle(x, instance); }
[varying numbers bool] inline T broadcast(T x, uniform int instance) { return __shuffle(x, instance); }
[varying numbers] inline T shuffle(T x, int instance) { return __shuffle(x, instance); }
[varying numbers] inline T rotate(T x, uniform int by) { return __shuffle(x, programIndex + by); }

[varying numbers bool] inline T insert(T x, uniform int instance, uniform T value) {
    return __select(programIndex == instance, (T)value, x);
}

[varying numbers] inline T shift(T x, uniform int by) {
    return __select((uint32)(programIndex + by) < programCount, rotate(x, by), (T)0);
}

[varying numbers] inline T shuffle(T low, T high, int instance) {
    return __select((instance & programCount) == 0, shuffle(low, instance), shuffle(high, instance));
}

// `x` in the active instances, and `idle` in the others.
[varying numbers] inline T __or_idle(T x, T idle) { return __select(__mask(), x, idle); }

[varying int8 uint8 int16 uint16] inline uniform Wide reduce_add(T x) { return __reduce_add(__or_idle((int)x, 0)); }
[varying int32 uint32 int64 uint64] inline uniform Wide reduce_add(T x) { return __reduce_add(__or_idle(x, (T)0)); }

// An idle instance takes the value of the first active one.
[varying numbers] inline T __filled(T x) { return __or_idle(x, __shuffle(x, __count_trailing_zeros(__lanes(true)))); }

[varying int8 uint8 int16 uint16 | min max] inline uniform T reduce_$(T x) { return reduce_$((int)x); }
[varying uint32 uint64] inline uniform T reduce_min(T x) { return __reduce_min(__or_idle(x, (T)-1)); }
[varying uint32 uint64] inline uniform T reduce_max(T x) { return __reduce_max(__or_idle(x, (T)0)); }
[varying int32 int64] inline uniform T reduce_min(T x) { return __reduce_min(__or_idle(x, __limit((T)0))); }
[varying int32 int64] inline uniform T reduce_max(T x) { return __reduce_max(__or_idle(x, __limit((T)-1))); }

// In ispc's order: groups of eight are added together, and then neighbours.
[varying floats] inline uniform T reduce_add(T x) {
    x = __or_idle(x, (T)0);
    for (uniform int apart = programCount / 2; apart >= 8; apart /= 2)
        x += shuffle(x, programIndex ^ apart);
    for (uniform int apart = 1; apart < 8; apart *= 2)
        x += shuffle(x, programIndex ^ apart);
    return extract(x, 0);
}

[varying floats | min max] inline uniform T reduce_$(T x) {
    x = __filled(x);
    for (uniform int apart = programCount / 2; apart > 0; apart /= 2)
        x = $(x, shuffle(x, programIndex ^ apart));
    return extract(x, 0);
}

[varying numbers] inline uniform bool reduce_equal(T x, uniform T *uniform value) {
    uniform T first = extract(x, __count_trailing_zeros(__lanes(true)));
    if (any(x != first))
        return false;
    *value = first;
    return true;
}

[varying numbers] inline uniform bool reduce_equal(T x) {
    return all(x == extract(x, __count_trailing_zeros(__lanes(true))));
}

[varying integers | add or] inline T exclusive_scan_$(T x) {
    x = shift(__or_idle(x, (T)0), -1);
    for (uniform int apart = 1; apart < programCount; apart *= 2)
        x = __$(x, shift(x, -apart));
    return x;
}

[varying integers] inline T exclusive_scan_and(T x) { return ~exclusive_scan_or(~x); }

// In order, since floats round differently in any other.
[varying floats] inline T exclusive_scan_add(T x) {
    uniform T total = 0;
    T before = 0;
    x = __or_idle(x, (T)0);
    for (uniform int instance = 0; instance < programCount; ++instance) {
        before = insert(before, instance, total);
        total += extract(x, instance);
    }
    return before;
}

// How many active instances come before this one.
[varying int32] inline T __rank() { return __popcnt(__lanes(true) & (1 << programIndex) - 1); }

[varying numbers] inline uniform int packed_load_active(const uniform T *uniform from, T *uniform value) {
    *value = from[__rank()];
    return popcnt((varying bool)true);
}

[varying numbers | packed_store_active packed_store_active2] inline uniform int $(uniform T *uniform to, T value) {
    to[__rank()] = value;
    return popcnt((varying bool)true);
}

[varying int32 int64] inline uniform int packed_store_active(bool is_kept, uniform T *uniform to, T value) {
    if (is_kept)
        packed_store_active(to, value);
    return popcnt(is_kept);
}

[uniform int32] inline T num_cores() { return __get_nprocs(); }
