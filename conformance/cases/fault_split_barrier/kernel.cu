extern "C" __global__ void k(const int *in, int *out) {
  __shared__ int s[64];
  s[threadIdx.x] = in[threadIdx.x];
  int v = 0;
  for (int i = 0; i <= threadIdx.x / 32; i++) {
    __syncthreads();
    v += s[i];
  }
  __syncthreads();
  out[threadIdx.x] = v;
}
