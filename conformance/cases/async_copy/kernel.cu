#include <cuda_pipeline.h>
extern "C" __global__ void k(const float4 *in, float *out) {
  __shared__ float4 stage[2][64];
  float sum = 0;
  __pipeline_memcpy_async(&stage[0][threadIdx.x], &in[threadIdx.x], 16);
  __pipeline_commit();
  for (int t = 0; t < 4; t++) {
    if (t < 3)
      __pipeline_memcpy_async(&stage[~t & 1][threadIdx.x], &in[(t + 1) * 64 + threadIdx.x], 16);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    float4 v = stage[t & 1][63 - threadIdx.x];
    sum += v.x - v.y + v.z - v.w;
    __syncthreads();
  }
  out[threadIdx.x] = sum;
}
