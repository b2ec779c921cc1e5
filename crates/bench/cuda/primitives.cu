// CUB's sum, inclusive scan, 256-bin histogram and radix sort on 2^28 random u32, and the host cost
// of one launch.
#include "timing.cuh"
#include <chrono>
#include <cub/cub.cuh>

__global__ void nothing(unsigned *) {}

int main() {
  const int count = 1 << 28;
  unsigned *input = device_array<unsigned>(count), *output = device_array<unsigned>(count);
  fill_noise<<<1024, 256>>>(input, count, 1, 4294967296.0);
  auto report = [&](const char *name, double bytes_per_item, auto call) {
    size_t temp_bytes = 0;
    CHECK(call(nullptr, temp_bytes));
    char *temp = device_array<char>(temp_bytes);
    double ms = median_ms([&] { CHECK(call(temp, temp_bytes)); });
    printf("%-10s %8.3f ms %7.0f GB/s\n", name, ms, bytes_per_item * count / ms / 1e6);
    CHECK(cudaFree(temp));
  };
  report("sum", 4, [&](void *temp, size_t &bytes) {
    return cub::DeviceReduce::Sum(temp, bytes, input, output, count);
  });
  report("scan", 8, [&](void *temp, size_t &bytes) {
    return cub::DeviceScan::InclusiveSum(temp, bytes, input, output, count);
  });
  report("histogram", 4, [&](void *temp, size_t &bytes) {
    return cub::DeviceHistogram::HistogramEven(temp, bytes, (unsigned char *)input, output, 257, 0,
                                               256, 4ll * count);
  });
  report("sort", 8, [&](void *temp, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(temp, bytes, input, output, count);
  });

  const int launches = 20000;
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; i++) nothing<<<1, 32>>>(output);
  CHECK(cudaDeviceSynchronize());
  printf(
      "launch %.2f us\n",
      std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
          launches);
}
