// {"global": [1048576], "local": [256], "n": 1000, "buffers": [["f4", 1048576, 0, 1], ["f4", 1048576, 0, 0]]}
kernel void flat_laplace(global const float *in, global float *out, int width) {
  int i = get_global_id(0), x = i % width, y = i / width, height = get_global_size(0) / width;
  if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
    out[y * width + x] = in[(y - 1) * width + x] + in[(y + 1) * width + x] + in[y * width + x - 1] + in[y * width + x + 1] - 4 * in[i];
}
