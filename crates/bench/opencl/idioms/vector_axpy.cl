// {"global": [262144], "local": [64], "n": 3, "buffers": [["f4", 1048576, -1, 1], ["f4", 1048576, -1, 1], ["f4", 1048576, 0, 0]]}
kernel void vector_axpy(global const float4 *x, global const float4 *y, global float4 *z, int n) {
  int i = get_global_id(0);
  z[i] = n * x[i] + y[i];
}
