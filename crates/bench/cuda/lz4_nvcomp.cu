// nvCOMP's batched LZ4 on each file named, tiled to 512 MiB, in 4 KiB and 64 KiB chunks.
// Data stays on the device; GB/s counts uncompressed bytes; the round trip is verified.
#include "timing.cuh"
#include <cstring>
#include <fstream>
#include <iterator>
#include <nvcomp/lz4.h>

constexpr size_t TOTAL = 512u << 20;

static void **chunk_pointers(char *base, size_t stride, size_t chunks) {
  std::vector<void *> pointers(chunks);
  for (size_t i = 0; i < chunks; i++) pointers[i] = base + i * stride;
  return upload(pointers);
}

static void measure(const char *name, const std::vector<char> &data, char *input, size_t chunk) {
  const size_t chunks = TOTAL / chunk;
  const auto pack_opts = nvcompBatchedLZ4CompressDefaultOpts;
  const auto unpack_opts = nvcompBatchedLZ4DecompressDefaultOpts;
  size_t slot, pack_temp, unpack_temp;
  CHECK(nvcompBatchedLZ4CompressGetMaxOutputChunkSize(chunk, pack_opts, &slot));
  CHECK(nvcompBatchedLZ4CompressGetTempSize(chunks, chunk, pack_opts, &pack_temp, TOTAL, 0));
  CHECK(nvcompBatchedLZ4DecompressGetTempSize(chunks, chunk, unpack_opts, &unpack_temp, TOTAL, 0));
  slot = (slot + 15) / 16 * 16;

  char *packed = device_array<char>(slot * chunks), *output = device_array<char>(TOTAL);
  char *temp = device_array<char>(std::max(pack_temp, unpack_temp));
  CHECK(cudaMemset(output, 0xa5, TOTAL));
  void **inputs = chunk_pointers(input, chunk, chunks),
       **packs = chunk_pointers(packed, slot, chunks);
  void **outputs = chunk_pointers(output, chunk, chunks);
  size_t *sizes = upload(std::vector<size_t>(chunks, chunk));
  size_t *packed_sizes = device_array<size_t>(chunks), *output_sizes = device_array<size_t>(chunks);
  auto *statuses = device_array<nvcompStatus_t>(chunks);

  double pack_ms = median_ms(
      [&] {
        CHECK(nvcompBatchedLZ4CompressAsync(inputs, sizes, chunk, chunks, temp, pack_temp, packs,
                                            packed_sizes, pack_opts, statuses, 0));
      },
      5);
  double unpack_ms = median_ms(
      [&] {
        CHECK(nvcompBatchedLZ4DecompressAsync(packs, packed_sizes, sizes, output_sizes, chunks,
                                              temp, unpack_temp, outputs, unpack_opts, statuses,
                                              0));
      },
      5);
  CHECK(download(output, TOTAL) != data);

  size_t packed_bytes = 0;
  for (size_t size : download(packed_sizes, chunks)) packed_bytes += size;
  printf("%-10s chunk %6zu  ratio %6.3f  compress %7.1f GB/s  decompress %7.1f GB/s\n", name, chunk,
         (double)TOTAL / packed_bytes, TOTAL / pack_ms / 1e6, TOTAL / unpack_ms / 1e6);
  for (void *pointer : std::vector<void *>{packed, output, temp, inputs, packs, outputs, sizes,
                                           packed_sizes, output_sizes, statuses})
    CHECK(cudaFree(pointer));
}

int main(int argc, char **argv) {
  for (int arg = 1; arg < argc; arg++) {
    std::ifstream stream(argv[arg], std::ios::binary);
    std::vector<char> file{std::istreambuf_iterator<char>(stream), {}}, data(TOTAL);
    CHECK(file.empty());
    for (size_t at = 0; at < TOTAL; at += file.size())
      memcpy(&data[at], file.data(), std::min(file.size(), TOTAL - at));
    char *input = upload(data);
    const char *slash = strrchr(argv[arg], '/');
    for (size_t chunk : {4096, 65536}) measure(slash ? slash + 1 : argv[arg], data, input, chunk);
    CHECK(cudaFree(input));
  }
}
