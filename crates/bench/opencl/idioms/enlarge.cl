// {"global": [2048, 1024], "local": [32, 8], "n": 1024, "buffers": [["f4", 524288, -1, 1], ["f4", 2097152, 0, 0]]}
kernel void enlarge(global const float *in, global float *out, int width) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * 2 * width + x] = in[y / 2 * width + x / 2];
}
