// {"global": [262144], "local": [64], "n": 16, "buffers": [["u8", 262144, 0, 1125899906842624], ["u8", 262144, 0, 0]]}
kernel void wide_hash(global const ulong *keys, global ulong *out, int n) {
  ulong z = keys[get_global_id(0)];
  for (int round = 0; round < n; round++) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ z >> 27) * 0x94d049bb133111ebul + round;
  }
  out[get_global_id(0)] = z % 1000003;
}
