// {"global": [65536], "local": [64], "n": 64, "buffers": [["f4", 65536, 0, 0]]}
kernel void random_walks(global float *ends, int n) {
  uint state = get_global_id(0) * 2654435761u + 1;
  float price = 100;
  for (int step = 0; step < n; step++) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    price *= exp(0.02f * ((state >> 8) / 16777216.0f - 0.5f));
  }
  ends[get_global_id(0)] = fmax(price - 100, 0.0f);
}
