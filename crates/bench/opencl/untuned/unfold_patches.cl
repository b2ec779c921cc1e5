// {"global": [262144], "local": [256], "n": 128, "buffers": [["f4", 262144, 0, 1], ["f4", 2359296, 0, 0]]}
kernel void unfold_patches(global const float *image, global float *columns, int side) {
  int i = get_global_id(0), x = i % side, y = i / side % side, channel = i / (side * side);
  for (int k = 0; k < 9; k++) {
    int u = x + k % 3 - 1, v = y + k / 3 - 1;
    bool inside = u >= 0 && v >= 0 && u < side && v < side;
    columns[((channel * 9 + k) * side + y) * side + x] = inside ? image[(channel * side + v) * side + u] : 0;
  }
}
