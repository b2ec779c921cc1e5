// {"global": [1024, 1024], "local": [16, 8], "n": 1024, "buffers": [["f4", 1048576, 0, 1], ["f4", 1048576, 0, 0]]}
kernel void rotate_image(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  int u = (222 * (x - n / 2) - 128 * (y - n / 2)) / 256 + n / 2, v = (128 * (x - n / 2) + 222 * (y - n / 2)) / 256 + n / 2;
  if (u >= 0 && u < n && v >= 0 && v < n) out[y * n + x] = in[v * n + u];
}
