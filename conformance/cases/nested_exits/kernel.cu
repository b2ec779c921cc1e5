extern "C" __global__ void k(const unsigned *in, int *out) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, score = 0;
  unsigned v = in[t];
  for (int a = 0; a < (v & 15); a++) {
    if ((v >> a) % 3 == 0) continue;
    for (int b = 0;; b++) {
      unsigned w = in[(v + a * 7 + b) & 127];
      if (w % 5 == 0 || b > 9) break;
      if (w % 41 == 0) goto done;
      if (w % 53 == 0) {
        out[t] = -score;
        return;
      }
      switch (w & 7) {
      case 0:
        score += b;
      case 1:
        score ^= a;
        break;
      case 4:
        continue;
      default:
        score += 3;
      }
      score *= 3;
      score &= 0xffff;
    }
  }
  score += 1000;
done:
  out[t] = score;
}
