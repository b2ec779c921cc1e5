extern "C" __global__ void k(const unsigned *a, const unsigned *b, float *c) {
  int t = threadIdx.x;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(c[t * 4]), "+f"(c[t * 4 + 1]), "+f"(c[t * 4 + 2]), "+f"(c[t * 4 + 3])
      : "r"(a[t * 4]), "r"(a[t * 4 + 1]), "r"(a[t * 4 + 2]), "r"(a[t * 4 + 3]), "r"(b[t * 2]),
        "r"(b[t * 2 + 1]));
}
