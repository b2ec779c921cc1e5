// Error checking and event timing for the baselines.
#pragma once
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CHECK(call)                                                                                \
  do {                                                                                             \
    if (int status = (int)(call)) {                                                                \
      fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status);                   \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

template <class T> T *device_array(size_t count) {
  T *pointer;
  CHECK(cudaMalloc(&pointer, std::max<size_t>(count, 1) * sizeof(T)));
  return pointer;
}

template <class T> T *upload(const std::vector<T> &host) {
  T *pointer = device_array<T>(host.size());
  CHECK(cudaMemcpy(pointer, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return pointer;
}

template <class T> std::vector<T> download(const T *pointer, size_t count) {
  std::vector<T> host(count);
  CHECK(cudaMemcpy(host.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

// Median device time of `work` in milliseconds, after two warm-up runs.
template <class Work> double median_ms(Work work, int runs = 9) {
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  std::vector<float> times;
  for (int run = -2; run < runs; run++) {
    CHECK(cudaEventRecord(start));
    work();
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaGetLastError());
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    if (run >= 0) times.push_back(ms);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Fills with a hash of the index, in [0, scale).
template <class T> __global__ void fill_noise(T *data, size_t count, unsigned seed, double scale) {
  for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * (size_t)blockDim.x) {
    unsigned h = ((unsigned)i + seed * 0x9e3779b9u) * 0x85ebca6bu;
    h = (h ^ h >> 15) * 0xc2b2ae35u;
    data[i] = (T)((h ^ h >> 16) * (scale / 4294967296.0));
  }
}
