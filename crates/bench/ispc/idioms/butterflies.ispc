// One stage of an FFT on interleaved complex numbers.

export void butterflies(uniform int count, uniform int rounds, const uniform float data[], const uniform float twiddles[], uniform float out[]) {
    for (uniform int round = 0; round < rounds; ++round)
        foreach (i = 0 ... count / 2) {
            const int j = i + count / 2;
            const float wr = twiddles[2 * i], wi = twiddles[2 * i + 1], ar = data[2 * i], ai = data[2 * i + 1];
            const float br = data[2 * j] * wr - data[2 * j + 1] * wi, bi = data[2 * j] * wi + data[2 * j + 1] * wr;
            out[2 * i] = ar + br, out[2 * i + 1] = ai + bi;
            out[2 * j] = ar - br, out[2 * j + 1] = ai - bi;
        }
}
