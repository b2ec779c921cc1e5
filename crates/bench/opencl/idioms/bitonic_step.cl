// {"global": [1048576], "local": [256], "n": 64, "buffers": [["u4", 2097152, 0, 2147483648], ["u4", 2097152, 0, 0]]}
kernel void bitonic_step(global const uint *in, global uint *out, int gap) {
  uint t = get_global_id(0), low = t & (gap - 1), i = (t << 1) - low;
  uint a = in[i], b = in[i + gap];
  bool falls = i & 4096;
  out[i] = falls ? max(a, b) : min(a, b);
  out[i + gap] = falls ? min(a, b) : max(a, b);
}
