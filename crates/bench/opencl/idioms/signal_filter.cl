// {"global": [262144], "local": [64], "n": 63, "buffers": [["f4", 262144, -1, 1], ["f4", 63, -1, 1], ["f4", 262144, 0, 0]]}
kernel void signal_filter(global const float *in, global const float *taps, global float *out, int n) {
  int i = get_global_id(0), length = get_global_size(0);
  float sum = 0;
  for (int k = 0; k < n; k++) {
    int at = i + k - n / 2;
    if (at >= 0 && at < length) sum += taps[k] * in[at];
  }
  out[i] = sum;
}
