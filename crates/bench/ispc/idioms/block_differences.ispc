// Sums of absolute differences between blocks of 16 by 16 bytes, as in a search for motion.

export void block_differences(uniform int width, const uniform uint8 a[], const uniform uint8 b[], uniform int costs[]) {
    for (uniform int block = 0; block < 1024; ++block)
        for (uniform int shift = 0; shift < 8; ++shift) {
            const uniform int corner = block / 32 * 16 * width + block % 32 * 16;
            int sum = 0;
            foreach (y = 0 ... 16, x = 0 ... 16)
                sum += abs((int)a[corner + y * width + x] - (int)b[corner + (y + shift) * width + x]);
            costs[8 * block + shift] = reduce_add(sum);
        }
}
