// Allocating, copying and rearranging memory.

[uniform uint64] inline T __new(T size, T align) { return __aligned_alloc(align, max(size + align - 1 & -align, align)); }
[uniform uint64] inline void __delete(T address) { __free(address); }

[varying uint64] inline T __new(T size, uniform T align) {
    T address = 0;
    foreach_active (instance)
        address = __new(extract(size, instance), align);
    return address;
}

[varying uint64] inline void __delete(T address) {
    foreach_active (instance)
        __delete(extract(address, instance));
}

[uniform int64 | memcpy64 memmove64] inline void $(void *uniform to, const void *uniform from, T count) {
    if (__is_native()) {
        __memmove(to, from, count);
        return;
    }
    // Each piece is read whole before it is written, and the pieces go away from the overlap.
    unmasked {
        for (T done = 0; done < count; done += programCount) {
            int64 at = (uintptr_t)to < (uintptr_t)from ? done + programIndex : count - 1 - done - programIndex;
            if (at >= 0 & at < count)
                ((int8 *uniform)to)[at] = ((const int8 *uniform)from)[at];
        }
    }
}

[uniform int64] inline void memset64(void *uniform to, uniform int8 value, T count) {
    if (__is_native()) {
        __memset(to, (int)value, count);
        return;
    }
    unmasked {
        for (int64 at = programIndex; at < count; at += programCount)
            ((int8 *uniform)to)[at] = value;
    }
}

[varying int64 | memcpy64 memmove64] inline void $(void *to, const void *from, T count) {
    foreach_active (at)
        $((void *uniform)extract((uintptr_t)to, at), (void *uniform)extract((uintptr_t)from, at), extract(count, at));
}

[varying int64] inline void memset64(void *to, int8 value, T count) {
    foreach_active (at)
        memset64((void *uniform)extract((uintptr_t)to, at), extract(value, at), extract(count, at));
}

[uniform int32 | memcpy memmove] inline void $(void *uniform to, const void *uniform from, T count) { $64(to, from, (int64)count); }
[varying int32 | memcpy memmove] inline void $(void *to, const void *from, T count) { $64(to, from, (int64)count); }
[uniform int32] inline void memset(void *uniform to, uniform int8 value, T count) { memset64(to, value, (int64)count); }
[varying int32] inline void memset(void *to, int8 value, T count) { memset64(to, value, (int64)count); }

[uniform int8 | prefetch_l1 prefetch_l2 prefetch_l3 prefetch_nt prefetchw_l1 prefetchw_l2 prefetchw_l3]
inline void $(const void *varying address, T size = 4) {}

// These take no notice of the mask.
[uniform numbers] inline T streaming_load_uniform(const T from[]) { return from[0]; }
[uniform numbers] inline void streaming_store(T to[], T value) { to[0] = value; }
[varying numbers] inline unmasked T streaming_load(const uniform T from[]) { return from[programIndex]; }
[varying numbers] inline unmasked void streaming_store(uniform T to[], T value) { to[programIndex] = value; }

[varying words float double] inline unmasked void aos_to_soa2(const uniform T from[], T *uniform x, T *uniform y) {
    T first = from[2 * programIndex], second = from[2 * programIndex + 1];
    *x = first, *y = second;
}

[varying words float double]
inline unmasked void aos_to_soa3(const uniform T from[], T *uniform x, T *uniform y, T *uniform z) {
    T first = from[3 * programIndex], second = from[3 * programIndex + 1], third = from[3 * programIndex + 2];
    *x = first, *y = second, *z = third;
}

[varying words float double]
inline unmasked void aos_to_soa4(const uniform T from[], T *uniform x, T *uniform y, T *uniform z, T *uniform w) {
    int at = 4 * programIndex;
    T first = from[at], second = from[at + 1], third = from[at + 2], fourth = from[at + 3];
    *x = first, *y = second, *z = third, *w = fourth;
}

[varying words float double] inline unmasked void soa_to_aos2(T x, T y, uniform T to[]) {
    to[2 * programIndex] = x, to[2 * programIndex + 1] = y;
}

[varying words float double] inline unmasked void soa_to_aos3(T x, T y, T z, uniform T to[]) {
    to[3 * programIndex] = x, to[3 * programIndex + 1] = y, to[3 * programIndex + 2] = z;
}

[varying words float double] inline unmasked void soa_to_aos4(T x, T y, T z, T w, uniform T to[]) {
    int at = 4 * programIndex;
    to[at] = x, to[at + 1] = y, to[at + 2] = z, to[at + 3] = w;
}
