// {"global": [2097152], "local": [256], "n": 0, "buffers": [["u1", 6291456, 0, 256], ["u1", 2097152, 0, 0]]}
kernel void rgb_to_grey(global const uchar *rgb, global uchar *grey, int n) {
  int i = get_global_id(0);
  grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
