// {"global": [1048576], "local": [256], "n": 0, "buffers": [["u1", 4194304, 0, 256], ["u1", 4194304, 0, 256], ["u1", 4194304, 0, 0]]}
kernel void rgba_over(global const uchar *top, global const uchar *bottom, global uchar *out, int n) {
  int i = 4 * get_global_id(0), alpha = top[i + 3];
  int r = (top[i] * alpha + bottom[i] * (255 - alpha)) / 255;
  int g = (top[i + 1] * alpha + bottom[i + 1] * (255 - alpha)) / 255;
  int b = (top[i + 2] * alpha + bottom[i + 2] * (255 - alpha)) / 255;
  out[i] = r, out[i + 1] = g, out[i + 2] = b, out[i + 3] = 255;
}
