// {"global": [1024, 1024], "local": [16, 16], "n": 1024, "buffers": [["u1", 1048576, 0, 2], ["u1", 1048576, 0, 0]]}
kernel void life(global const uchar *cells, global uchar *next, int n) {
  int x = get_global_id(0), y = get_global_id(1), alive = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) alive += cells[((y + dy) & (n - 1)) * n + ((x + dx) & (n - 1))];
  next[y * n + x] = alive == 3 || (alive == 4 && cells[y * n + x]);
}
