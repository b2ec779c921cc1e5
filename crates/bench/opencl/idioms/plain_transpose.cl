// {"global": [1024, 1024], "local": [16, 16], "n": 1024, "buffers": [["f4", 1048576, 0, 1], ["f4", 1048576, 0, 0]]}
kernel void plain_transpose(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  out[x * n + y] = in[y * n + x];
}
