// LZ4 with one warp to a chunk: a simpler version of the algorithm that docs/lz4.md describes.
// Same workload as lz4_nvcomp.cu. The compressor reads up to 4 bytes past its input.
#include "timing.cuh"
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
constexpr size_t TOTAL = 512u << 20;
constexpr unsigned ALL = ~0u;
typedef uint8_t u8;
typedef uint32_t u32;

__device__ __forceinline__ u32 word_at(const u32 *w, int p) {
  return __funnelshift_r(w[p >> 2], w[(p >> 2) + 1], p * 8);
}
__device__ __forceinline__ void words_at(const u32 *w, int p, u32 &a, u32 &b, u32 &c) {
  w += p >> 2;
  u32 w0 = w[0], w1 = w[1], w2 = w[2], w3 = w[3];
  a = __funnelshift_r(w0, w1, p * 8), b = __funnelshift_r(w1, w2, p * 8),
  c = __funnelshift_r(w2, w3, p * 8);
}
__device__ __forceinline__ int extra(int v) { return v < 15 ? 0 : (v - 15) / 255 + 1; }
__device__ __forceinline__ void put_extra(u8 *d, int v) {
  for (v -= 15; v >= 255; v -= 255) *d++ = 255;
  *d = v;
}
__device__ __forceinline__ int scan(int v, int lane) {
  for (int d = 1; d < 32; d *= 2) {
    int u = __shfl_up_sync(ALL, v, d);
    if (lane >= d) v += u;
  }
  return v;
}

template <int BITS, int WARPS>
__global__ void __launch_bounds__(WARPS * 32)
    compress(const u8 *__restrict__ in, u8 *__restrict__ out, u32 *sizes, int n, int slot) {
  __shared__ __align__(16) uint16_t tables[WARPS][1 << BITS];
  int lane = threadIdx.x & 31;
  size_t chunk = blockIdx.x * WARPS + threadIdx.x / 32;
  volatile uint16_t *table = tables[threadIdx.x / 32];
  const u8 *src = in + chunk * n;
  const u32 *w = (const u32 *)src;
  u8 *dst = out + chunk * slot;
  for (int i = lane; i < (1 << BITS) / 8; i += 32)
    ((uint4 *)tables[threadIdx.x / 32])[i] = make_uint4(0, 0, 0, 0);
  __syncwarp();
  int anchor = 0, op = 0;
  const int last_start = n - 12, last_end = n - 5;
  for (int pos = 0; pos <= last_start;) {
    int p = pos + lane;
    u32 a, b, c, x, y, z;
    words_at(w, min(p, last_start), a, b, c);
    u32 h = a * 2654435761u >> (32 - BITS);
    int cand = table[h];
    __syncwarp();
    if (p <= last_start) table[h] = p;
    __syncwarp();
    int near = table[h];
    if (near < p) cand = near;
    words_at(w, cand, x, y, z);
    int len = y != b ? 4 + (__ffs(y ^ b) - 1) / 8 : z != c ? 8 + (__ffs(z ^ c) - 1) / 8 : 12;
    len = min(len, last_end - p);
    u32 found = __ballot_sync(ALL, x == a && cand < p && p <= last_start), chosen = 0;
    int cur = 0;
    if (!found) {
      pos += 32;
      continue;
    }
    do {
      int l = __ffs(found) - 1, L = __shfl_sync(ALL, len, l);
      if (L == 12) {
        int from = __shfl_sync(ALL, cand, l), at = pos + l;
        for (;;) {
          int k = L + lane * 4, room = last_end - at - k;
          u32 d = room > 0 ? word_at(w, at + k) ^ word_at(w, from + k) : 1;
          int same = min(d ? (__ffs(d) - 1) / 8 : 4, max(room, 0));
          u32 stop = __ballot_sync(ALL, same < 4);
          if (stop) {
            L = __shfl_sync(ALL, k + same, __ffs(stop) - 1);
            break;
          }
          L += 128;
        }
        if (lane == l) len = L;
      }
      chosen |= 1u << l;
      cur = l + L;
      found = cur < 32 ? found >> cur << cur : 0;
    } while (found);
    bool mine = chosen >> lane & 1;
    u32 before = chosen & ((1u << lane) - 1), after = chosen >> lane;
    int prev = __shfl_sync(ALL, p + len, 31 - __clz(before));
    if (!before) prev = anchor;
    int lit = p - prev, head = 1 + extra(lit), size = mine ? head + lit + 2 + extra(len - 4) : 0;
    int end = scan(size, lane), start = op + end - size, lits = start + head - prev;
    if (mine) {
      dst[start] = min(lit, 15) << 4 | min(len - 4, 15);
      if (lit >= 15) put_extra(dst + start + 1, lit);
      u8 *d = dst + lits + p;
      d[0] = p - cand, d[1] = (p - cand) >> 8;
      if (len >= 19) put_extra(d + 2, len - 4);
    }
    int shift = __shfl_sync(ALL, lits, lane + __ffs(after) - 1);
    if (after && !mine && p >= prev) dst[shift + p] = a;
    shift = __shfl_sync(ALL, lits, __ffs(chosen) - 1);
    for (int i = anchor + lane; i < pos; i += 32) dst[shift + i] = src[i];
    op += __shfl_sync(ALL, end, 31);
    anchor = pos + cur;
    pos += max(cur, 32);
  }
  int lit = n - anchor;
  if (lane == 0) {
    dst[op] = min(lit, 15) << 4;
    if (lit >= 15) put_extra(dst + op + 1, lit);
  }
  op += 1 + extra(lit);
  for (int i = lane; i < lit; i += 32) dst[op + i] = src[anchor + i];
  if (lane == 0) sizes[chunk] = op + lit;
}

template <int WARPS>
__global__ void __launch_bounds__(WARPS * 32)
    decompress(const u8 *__restrict__ in, const u32 *sizes, u8 *out, u32 *bad, int n, int slot) {
  int lane = threadIdx.x & 31;
  size_t chunk = blockIdx.x * WARPS + threadIdx.x / 32;
  const u8 *src = in + chunk * slot;
  u8 *dst = out + chunk * n;
  int size = sizes[chunk], ip = 0, op = 0;
  for (;;) {
    // Each lane reads its byte as if it were a token; short sequences only.
    int at = ip + lane, token = at < size ? src[at] : 0xff, lit = token >> 4,
        len = (token & 15) + 4, next = at + 3 + lit, off = 0;
    bool easy = lit < 15 && next < size;
    if (easy) {
      off = src[next - 2] | src[next - 1] << 8;
      if (len == 19) {
        int e = src[next++];
        len += e;
        easy = e < 255;
      }
    }
    int step = easy ? next - ip : 0, count = 0, cur = 0, from_lane = 0;
    while (cur < 32) {
      int to = __shfl_sync(ALL, step, cur);
      if (!to) break;
      if (lane == count) from_lane = cur;
      count++;
      cur = to;
    }
    if (count) {
      u32 info = __shfl_sync(ALL, off << 16 | len << 4 | lit, from_lane);
      int total = lane < count ? (info & 15) + (info >> 4 & 0xfff) : 0, end = scan(total, lane),
          start = end - total, all = __shfl_sync(ALL, end, 31);
      if (__any_sync(ALL, lane < count && (info >> 16 == 0 ||
                                           (int)(info >> 16) > op + start + (int)(info & 15))) ||
          op + all > n) {
        *bad = 1;
        return;
      }
      u32 place = start << 8 | from_lane;
      int seen = -1;
      for (int base = 0; base < all; base += 32) {
        u32 starts = __reduce_or_sync(
            ALL, lane < count && (u32)(start - base) < 32 ? 1u << (start - base) : 0);
        int which = seen + __popc(starts << (31 - lane));
        seen += __popc(starts);
        u32 i = __shfl_sync(ALL, info, which), pl = __shfl_sync(ALL, place, which);
        int o = base + lane, k = o - (pl >> 8), back = i >> 16, state = 0;
        bool literal = k < (int)(i & 15);
        if (o < all)
          state = literal || back > lane
                      ? *(literal ? src + ip + (pl & 255) + 1 + k : dst + op + o - back)
                      : 256 + lane - back;
        while (__any_sync(ALL, state >= 256)) {
          int v = __shfl_sync(ALL, state, state);
          if (state >= 256) state = v;
        }
        if (o < all) dst[op + o] = state;
        __syncwarp();
      }
      op += all;
      ip += cur;
      continue;
    }
    if (ip >= size) {
      *bad = 2;
      return;
    }
    token = src[ip++];
    lit = token >> 4;
    len = token & 15;
    if (lit == 15)
      for (int e = 255; e == 255 && ip < size;) lit += e = src[ip++];
    if (lit > size - ip || lit > n - op) {
      *bad = 3;
      return;
    }
    for (int i = lane; i < lit; i += 32) dst[op + i] = src[ip + i];
    ip += lit;
    op += lit;
    if (ip == size) break;
    if (size - ip < 2) {
      *bad = 4;
      return;
    }
    off = src[ip] | src[ip + 1] << 8;
    ip += 2;
    if (len == 15)
      for (int e = 255; e == 255 && ip < size;) len += e = src[ip++];
    len += 4;
    if (!off || off > op || len > n - op) {
      *bad = 5;
      return;
    }
    __syncwarp();
    if (off >= len)
      for (int i = lane; i < len; i += 32) dst[op + i] = dst[op - off + i];
    else
      for (int i = lane; i < len; i += 32) dst[op + i] = dst[op - off + i % off];
    op += len;
    __syncwarp();
  }
  if (op != n) *bad = 6;
}

static bool host_decodes(const u8 *s, int size, const u8 *want, int n) {
  std::vector<u8> o;
  int ip = 0;
  for (;;) {
    int t = s[ip++], lit = t >> 4, len = t & 15;
    if (lit == 15)
      for (int e = 255; e == 255;) lit += e = s[ip++];
    o.insert(o.end(), s + ip, s + ip + lit);
    ip += lit;
    if (ip >= size)
      return ip == size && lit >= 5 && (int)o.size() == n && !memcmp(o.data(), want, n);
    size_t off = s[ip] | s[ip + 1] << 8;
    ip += 2;
    if (len == 15)
      for (int e = 255; e == 255;) len += e = s[ip++];
    if (!off || off > o.size()) return false;
    for (int i = 0; i < len + 4; i++) o.push_back(o[o.size() - off]);
  }
}

template <int BITS> void measure(const char *name, const std::vector<u8> &data, u8 *input, int n) {
  int chunks = TOTAL / n, slot = (n + n / 255 + 31) / 16 * 16;
  u8 *packed = device_array<u8>((size_t)slot * chunks + 64), *output = device_array<u8>(TOTAL);
  u32 *sizes = device_array<u32>(chunks), *bad = upload(std::vector<u32>{0});
  CHECK(cudaMemset(output, 0xa5, TOTAL));
  double c =
      median_ms([&] { compress<BITS, 2><<<chunks / 2, 64>>>(input, packed, sizes, n, slot); }, 5);
  double d =
      median_ms([&] { decompress<2><<<chunks / 2, 64>>>(packed, sizes, output, bad, n, slot); }, 5);
  auto host_sizes = download(sizes, chunks);
  auto sample = download(packed, (size_t)slot * ((2 << 20) / n));
  bool valid = true;
  size_t bytes = 0;
  for (int i = 0; i < (2 << 20) / n; i++)
    valid &= host_decodes(&sample[(size_t)i * slot], host_sizes[i], &data[(size_t)i * n], n);
  for (u32 s : host_sizes) bytes += s;
  printf("%-8s %5d bits %d ratio %.3f c %6.1f d %6.1f %s %s bad=%u\n", name, n, BITS,
         (double)TOTAL / bytes, TOTAL / c / 1e6, TOTAL / d / 1e6, valid ? "valid" : "INVALID",
         download(output, TOTAL) == data ? "same" : "DIFFERS", download(bad, 1)[0]);
  for (void *p : std::vector<void *>{packed, output, sizes, bad}) CHECK(cudaFree(p));
}

int main(int argc, char **argv) {
  for (int arg = 1; arg < argc; arg++) {
    std::ifstream stream(argv[arg], std::ios::binary);
    std::vector<char> file{std::istreambuf_iterator<char>(stream), {}};
    std::vector<u8> data(TOTAL);
    for (size_t at = 0; at < TOTAL; at += file.size())
      memcpy(&data[at], file.data(), std::min(file.size(), TOTAL - at));
    u8 *input = device_array<u8>(TOTAL + 64);
    CHECK(cudaMemcpy(input, data.data(), TOTAL, cudaMemcpyHostToDevice));
    const char *name = strrchr(argv[arg], '/') + 1;
    measure<11>(name, data, input, 4096);
    measure<12>(name, data, input, 65536);
    measure<13>(name, data, input, 65536);
    CHECK(cudaFree(input));
  }
}
