extern "C" __global__ void k(const unsigned *in, unsigned *out) {
  __shared__ __align__(16) unsigned tile[128];
  int t = threadIdx.x;
  for (int i = t; i < 128; i += 32) tile[i] = in[i];
  __syncwarp();
  unsigned row = (unsigned)__cvta_generic_to_shared(&tile[(t * 5 % 32) * 4]), r[8];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[4]), "=r"(r[5]), "=r"(r[6]), "=r"(r[7])
               : "r"(row));
  for (int j = 0; j < 8; j++) out[t * 8 + j] = r[j];
}
