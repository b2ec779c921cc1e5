// {"global": [2097152], "local": [128], "n": 8, "buffers": [["u1", 2097160, 0, 4], ["u1", 8, 0, 4], ["u1", 2097152, 0, 0]]}
kernel void find_pattern(global const uchar *text, global const uchar *pattern, global uchar *lengths, int n) {
  int i = get_global_id(0), k = 0;
  while (k < n && text[i + k] == pattern[k]) k++;
  lengths[i] = k;
}
