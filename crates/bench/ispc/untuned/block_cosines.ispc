// Transforms the columns of blocks of 8 by 8 samples, with a program instance to each column.

export void block_cosines(uniform int blocks, const uniform float samples[], const uniform float basis[], uniform float out[]) {
    foreach (i = 0 ... 8 * blocks) {
        const int first = (i >> 3) * 64 + (i & 7);
        float column[8];
        for (uniform int k = 0; k < 8; ++k) column[k] = samples[first + 8 * k];
        for (uniform int u = 0; u < 8; ++u) {
            float sum = 0;
            for (uniform int k = 0; k < 8; ++k) sum += basis[8 * u + k] * column[k];
            out[first + 8 * u] = sum;
        }
    }
}
