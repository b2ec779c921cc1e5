// {"global": [4096], "local": [64], "n": 1024, "buffers": [["i1", 4194304, -127, 127], ["f4", 131072, 0, 0.1], ["f4", 1024, -1, 1], ["f4", 4096, 0, 0]]}
kernel void quantised_dot(global const char *weights, global const float *scales, global const float *x, global float *y, int n) {
  int row = get_global_id(0);
  float sum = 0;
  for (int block = 0; block < n / 32; block++) {
    float part = 0;
    for (int k = 0; k < 32; k++) part += weights[row * n + block * 32 + k] * x[block * 32 + k];
    sum += part * scales[row * (n / 32) + block];
  }
  y[row] = sum;
}
