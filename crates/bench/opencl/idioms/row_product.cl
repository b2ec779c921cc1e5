// {"global": [2048], "local": [64], "n": 2048, "buffers": [["f4", 4194304, -1, 1], ["f4", 2048, -1, 1], ["f4", 2048, 0, 0]]}
kernel void row_product(global const float *matrix, global const float *x, global float *y, int n) {
  int row = get_global_id(0);
  float sum = 0;
  for (int k = 0; k < n; k++) sum += matrix[row * n + k] * x[k];
  y[row] = sum;
}
