// One time step of the 19-point wave stencil on a 512^3 f64 grid with a border of 4, in CUDA C++:
//   next = 2 * cur - next + vsq * (c0 * cur + sum over r = 1..3 of c_r * (six neighbours at
//   distance r))
// GB/s counts 32 bytes for each inner point.
#include "timing.cuh"
#include <cmath>

constexpr int N = 512, BORDER = 4, INNER = N - 2 * BORDER;
constexpr size_t POINTS = (size_t)N * N * N;

// One thread for each point.
__global__ void plain(int n, const double *__restrict__ c, const double *__restrict__ vsq,
                      const double *__restrict__ cur, double *__restrict__ next) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (min(x, min(y, z)) < BORDER || max(x, max(y, z)) >= n - BORDER) return;
  int plane = n * n, i = z * plane + y * n + x;
  double sum = c[0] * cur[i];
#pragma unroll
  for (int r = 1; r <= 3; r++)
    sum += c[r] * (cur[i + r] + cur[i - r] + cur[i + r * n] + cur[i - r * n] + cur[i + r * plane] +
                   cur[i - r * plane]);
  next[i] = 2 * cur[i] - next[i] + vsq[i] * sum;
}

// Each thread walks DEPTH points along z and keeps that column in registers.
template <int DEPTH>
__global__ void column(const double *__restrict__ c, const double *__restrict__ vsq,
                       const double *__restrict__ cur, double *__restrict__ next) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (min(x, y) < BORDER || max(x, y) >= N - BORDER) return;
  int i = (BORDER + blockIdx.z * DEPTH) * N * N + y * N + x;
  double window[7], coef[4] = {c[0], c[1], c[2], c[3]};
#pragma unroll
  for (int k = 0; k < 6; k++) window[k + 1] = cur[i + (k - 3) * N * N];
#pragma unroll 4
  for (int step = 0; step < DEPTH; step++, i += N * N) {
#pragma unroll
    for (int k = 0; k < 6; k++) window[k] = window[k + 1];
    window[6] = cur[i + 3 * N * N];
    double sum = coef[0] * window[3];
#pragma unroll
    for (int r = 1; r <= 3; r++)
      sum += coef[r] * (cur[i + r] + cur[i - r] + cur[i + r * N] + cur[i - r * N] + window[3 + r] +
                        window[3 - r]);
    next[i] = 2 * window[3] - next[i] + vsq[i] * sum;
  }
}

int main() {
  double *vsq = device_array<double>(POINTS), *cur = device_array<double>(POINTS),
         *next = device_array<double>(POINTS);
  double *coef = upload(std::vector<double>{0.5, -0.25, 0.125, -0.0625});
  fill_noise<<<1024, 256>>>(vsq, POINTS, 1, 1.0);
  fill_noise<<<1024, 256>>>(cur, POINTS, 2, 1.0);

  std::vector<double> expected;
  auto report = [&](const char *name, dim3 block, auto step) {
    fill_noise<<<1024, 256>>>(next, POINTS, 3, 1.0);
    step();
    std::vector<double> got = download(next + POINTS / 2, 16 * N * N);
    if (expected.empty()) expected = got;
    for (size_t i = 0; i < got.size(); i++) CHECK(!(fabs(got[i] - expected[i]) < 1e-12));
    double ms = median_ms(step);
    printf("%-10s block %3ux%-2ux%u %8.3f ms %7.0f GB/s\n", name, block.x, block.y, block.z, ms,
           32.0 * INNER * INNER * INNER / ms / 1e6);
  };

  printf("copy %.0f GB/s\n",
         16.0 * POINTS / median_ms([&] {
           CHECK(cudaMemcpyAsync(next, cur, 8 * POINTS, cudaMemcpyDeviceToDevice));
         }) / 1e6);
  for (dim3 block : {dim3(128, 1, 1), dim3(32, 8, 1), dim3(32, 4, 4), dim3(64, 2, 2)})
    report("plain", block, [&] {
      plain<<<dim3(N / block.x, N / block.y, N / block.z), block>>>(N, coef, vsq, cur, next);
    });
  for (dim3 block : {dim3(32, 8), dim3(64, 4), dim3(128, 2), dim3(32, 16)}) {
    report("column 8", block, [&] {
      column<8><<<dim3(N / block.x, N / block.y, INNER / 8), block>>>(coef, vsq, cur, next);
    });
    report("column 56", block, [&] {
      column<56><<<dim3(N / block.x, N / block.y, INNER / 56), block>>>(coef, vsq, cur, next);
    });
  }
}
