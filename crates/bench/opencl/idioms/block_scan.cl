// {"global": [1048576], "local": [256], "n": 0, "buffers": [["i4", 1048576, 0, 100], ["i4", 1048576, 0, 0]]}
kernel void block_scan(global const int *in, global int *out, int n) {
  local int sums[256];
  int t = get_local_id(0);
  sums[t] = in[get_global_id(0)];
  for (int gap = 1; gap < 256; gap *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    int before = t >= gap ? sums[t - gap] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[t] += before;
  }
  out[get_global_id(0)] = sums[t];
}
