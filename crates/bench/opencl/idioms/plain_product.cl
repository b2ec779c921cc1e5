// {"global": [256, 256], "local": [16, 16], "n": 256, "buffers": [["f4", 65536, -1, 1], ["f4", 65536, -1, 1], ["f4", 65536, 0, 0]]}
kernel void plain_product(global const float *a, global const float *b, global float *c, int n) {
  int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}
