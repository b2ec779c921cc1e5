// {"global": [1024, 1024], "local": [64, 4], "n": 1024, "buffers": [["f4", 1048576, 0, 1], ["f4", 1048576, 0, 0]]}
kernel void periodic_heat(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  int left = (x + n - 1) % n, right = x == n - 1 ? 0 : x + 1, up = (y + n - 1) % n, down = (y + 1) % n;
  out[y * n + x] = 0.25f * (in[y * n + left] + in[y * n + right] + in[up * n + x] + in[down * n + x]);
}
