// {"global": [1024, 512], "local": [32, 8], "n": 2048, "buffers": [["f4", 2097152, -1, 1], ["f4", 524288, 0, 0]]}
kernel void max_pool(global const float *in, global float *out, int width) {
  int x = get_global_id(0), y = get_global_id(1);
  global const float *corner = in + 2 * y * width + 2 * x;
  out[y * (width / 2) + x] = fmax(fmax(corner[0], corner[1]), fmax(corner[width], corner[width + 1]));
}
