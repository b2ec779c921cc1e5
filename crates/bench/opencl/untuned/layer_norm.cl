// {"global": [262144], "local": [128], "n": 512, "buffers": [["f4", 1048576, -1, 1], ["f4", 512, 0, 1], ["f4", 1048576, 0, 0]]}
kernel void layer_norm(global const float *x, global const float *gain, global float *y, int n) {
  local float sums[128], squares[128];
  int t = get_local_id(0), start = get_group_id(0) * n;
  float sum = 0, square = 0;
  for (int i = t; i < n; i += 128) sum += x[start + i], square += x[start + i] * x[start + i];
  sums[t] = sum, squares[t] = square;
  for (int gap = 64; gap > 0; gap >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < gap) sums[t] += sums[t + gap], squares[t] += squares[t + gap];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float mean = sums[0] / n, scale = rsqrt(squares[0] / n - mean * mean + 1e-5f);
  for (int i = t; i < n; i += 128) y[start + i] = (x[start + i] - mean) * scale * gain[i];
}
