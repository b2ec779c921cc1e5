// {"global": [2097152], "local": [256], "n": 3136, "buffers": [["f4", 2097152, -1, 1], ["f4", 64, 0, 1], ["f4", 64, 0, 1], ["f4", 2097152, 0, 0]]}
kernel void channel_bias(global const float *x, global const float *scale, global const float *bias, global float *y, int plane) {
  size_t i = get_global_id(0), channel = i / plane % 64;
  y[i] = fmax(x[i] * scale[channel] + bias[channel], 0.0f);
}
