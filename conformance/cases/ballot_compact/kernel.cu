extern "C" __global__ void k(const int *in, int *out, int *counts) {
  int lane = threadIdx.x & 31, warp = threadIdx.x / 32, v = in[threadIdx.x];
  unsigned keep = __ballot_sync(~0u, v % 3 == 0);
  if (v % 3 == 0)
    out[warp * 32 + __popc(keep & ((1u << lane) - 1))] = v - __shfl_sync(keep, v, __ffs(keep) - 1);
  if (lane == 0) counts[warp] = __popc(keep);
}
