// {"global": [262144], "local": [64], "n": 65536, "buffers": [["u4", 262144, 0, 1073741824], ["i4", 262144, 0, 0]]}
kernel void sorted_search(global const uint *keys, global int *places, int n) {
  uint key = keys[get_global_id(0)];
  int low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (middle * 16384u + keys[middle] % 16384 < key) low = middle + 1; else high = middle;
  }
  places[get_global_id(0)] = low;
}
