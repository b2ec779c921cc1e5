// What the functional tests leave out of the language, as stuff for `damage.rs` to mix.
#pragma once
#define JOIN(a, b) a##b
#define SAY(format, ...) print(#format "\n", ##__VA_ARGS__)
#if defined(ISPC) && TARGET_WIDTH >= 8
#define LENGTH (2 * programCount)
#else
#error no such gang
#endif

enum Colour { RED, GREEN = 4, BLUE };
struct Empty {};
struct Node {
    uniform int tag;
    float<3> place;
    int8 small[3];
    bool flag;
    struct Node *uniform next;
};
typedef struct { int16 low, high; double weight; } Range;
typedef task void (*uniform Job)(uniform int out[], Range range);
struct __attribute__((aligned(64))) Line { uniform float16 half; uniform Colour colour; };

extern uniform int elsewhere[];
extern "C" uniform float from_c(uniform float x, uniform bool flag);
static const uniform int table[2][3] = {{1, 2, 3}, {4, 5}};
static uniform int64 total = 1k + sizeof(uniform Line);
uniform int64 *uniform where = &total;
const int steps = programIndex * 2;
static soa<8> Range ranges[4];

template <typename T, int N> inline T sum(const T<N> &vector, T start = 0);
template <typename T, int N> inline T sum(const T<N> &vector, T start = 0) {
    for (uniform int i = 0; i < N; i++) start += vector[i];
    return start;
}
template <typename T> noinline void swap(T &a, T &b) { T old = a; a = b; b = old; }
template void swap<Range>(Range &a, Range &b);

static Range operator-(Range range) { Range other = {range.high, range.low}; return other; }
static uniform bool operator<(Range a, Range b) { return any(a.low < b.low); }
static inline int &pick(int &a, int &b, uniform bool first) { if (first) return a; return b; }
static unmasked void clear(varying int *uniform at) { *at = 0; }
static noinline Range widen(Range range, uniform uint8 by) {
    cif (range.low < 0) return -range;
    range.high <<= by;
    return range;
}

task void fill(uniform int out[], Range range) {
    int a = range.low, b = steps, both[LENGTH] = {1, 2};
    uniform Node node = {1, {1., 2e3f, 0x1p-3}, {1, 2, 3}, true, NULL};
    uniform Empty nothing;
    float<4> vector = {a, b, taskIndex0, threadCount};
    int<4> signs = vector > 0 ? 1 : -1;
    Colour colour = a & 1 ? RED : BLUE;
    vector.x = sum(abs(vector.wzy)) + signs.a;
    pick(a, b, node.flag) ^= table[a & 1][b % 3];
    foreach_tiled (y = 0 ... 4, x = taskIndex ... taskCount) {
        if (x == y) continue;
        out[4 * y + x] = JOIN(re, duce_add)(x) + both[x];
    }
    foreach_unique (own in colour) { a += own; }
    foreach_active (own) { out[own] = extract(b, own); }
    cdo { swap(a, b); if (--a < b) break; } while (b++ != 9 && !node.next);
    switch (colour) { case RED: a = ~a; case GREEN: break; default: clear(&b); }
    uniform int *varying at = out + (a >> 2), *uniform end = &out[9];
    *at++ = at < end ? end - at : (a, b);
    (uniform uint8 &)node.small[1] = (uintptr_t)end;
    memcpy(out, &node, sizeof node);
    range = widen(range, 3);
    assert(range < -range || isnan(vector.y));
    SAY(% and %, a, node.flag);
}

export uniform double run(uniform int out[], const uniform Line &line, uniform Colour colour) {
    static uniform int calls;
    Range range = ranges[programIndex];
    range = range.low ? widen(range, 1) : -range;
    launch[2, calls++] fill(out, range);
    sync;
    return *where + line.half + colour;
}

export void native(uniform int out[], uniform Node *uniform node) {
    Job job = fill;
    uniform Range *uniform made = uniform new uniform Range(1, 2, 0.5d);
    soa<8> Range *uniform slice = ranges + 3;
    void *uniform room = alloca(16);
    for (; node != NULL; node = node->next) slice[node->tag] = *made;
    launch[2][3] job(out, slice[programIndex]);
    out[slice - ranges] = from_c(elsewhere[1], room);
    delete made;
}
