// {"global": [32768], "local": [128], "n": 32, "buffers": [["f4", 131072, 0, 20], ["i4", 1048576, 0, 32768], ["f4", 131072, 0, 0]]}
kernel void neighbour_forces(global const float4 *places, global const int *neighbours, global float4 *forces, int n) {
  int i = get_global_id(0), atoms = get_global_size(0);
  float4 own = places[i], force = 0;
  for (int j = 0; j < n; j++) {
    float4 d = own - places[neighbours[j * atoms + i]];
    float square = d.x * d.x + d.y * d.y + d.z * d.z + 1;
    if (square < 200) force += d * (d.w / square);
  }
  forces[i] = force;
}
