// {"global": [65536], "local": [128], "n": 16, "buffers": [["f4", 1048576, 0, 1], ["f4", 256, 0, 1], ["i4", 65536, 0, 0]]}
kernel void nearest_centre(global const float *points, global const float *centres, global int *nearest, int features) {
  int point = get_global_id(0), best = 0;
  float least = INFINITY;
  for (int centre = 0; centre < 16; centre++) {
    float distance = 0;
    for (int f = 0; f < features; f++) {
      float d = points[point * features + f] - centres[centre * features + f];
      distance += d * d;
    }
    if (distance < least) least = distance, best = centre;
  }
  nearest[point] = best;
}
