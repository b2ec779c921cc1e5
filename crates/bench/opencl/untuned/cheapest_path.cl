// {"global": [1024, 1024], "local": [32, 4], "n": 1024, "buffers": [["i4", 1048576, 1, 1000], ["i4", 1048576, 0, 0]]}
kernel void cheapest_path(global const int *costs, global int *out, int n) {
  int to = get_global_id(0), from = get_global_id(1), best = costs[from * n + to];
  for (int via = 0; via < 8; via++) best = min(best, costs[from * n + via] + costs[via * n + to]);
  out[from * n + to] = best;
}
