// {"global": [1024, 512], "local": [32, 8], "n": 1024, "buffers": [["u1", 1048576, 0, 256], ["u1", 524288, 0, 0]]}
kernel void small_median(global const uchar *in, global uchar *out, int width) {
  int x = get_global_id(0), y = get_global_id(1);
  uchar window[9];
  for (int k = 0; k < 9; k++) window[k] = in[(y + k / 3) * width + min(x + k % 3, width - 1)];
  for (int i = 0; i < 5; i++)
    for (int j = i + 1; j < 9; j++)
      if (window[j] < window[i]) { uchar t = window[i]; window[i] = window[j]; window[j] = t; }
  out[y * width + x] = window[4];
}
