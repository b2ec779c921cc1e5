// {"global": [2048, 1024], "local": [32, 8], "n": 2048, "buffers": [["f4", 2097152, -1, 1], ["f4", 2097152, 0, 0]]}
kernel void mirror(global const float *in, global float *out, int width) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * width + (width - 1 - x)] = in[y * width + x] + in[y * width + (width - 1 - x)];
}
