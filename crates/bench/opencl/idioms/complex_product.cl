// {"global": [524288], "local": [128], "n": 0, "buffers": [["f4", 1048576, -1, 1], ["f4", 1048576, -1, 1], ["f4", 1048576, 0, 0]]}
kernel void complex_product(global const float2 *a, global const float2 *b, global float2 *c, int n) {
  int i = get_global_id(0);
  float2 p = a[i], q = b[i];
  c[i] = (float2)(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);
}
