// {"global": [16384], "local": [256], "n": 4194304, "buffers": [["u1", 4194304, 0, 256], ["u4", 16384, 0, 0]]}
kernel void local_histogram(global const uchar *bytes, global uint *counts, int n) {
  local uint own[256];
  own[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[bytes[i]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  counts[get_global_id(0)] = own[get_local_id(0)];
}
