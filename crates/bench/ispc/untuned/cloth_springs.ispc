// The pull of four springs on each point of a cloth.

export void cloth_springs(uniform int side, uniform int rounds, const uniform float x[], const uniform float y[], uniform float pull[]) {
    const uniform int offsets[4] = {-1, 1, -side, side};
    for (uniform int round = 0; round < rounds; ++round)
        foreach (i = side ... side * (side - 1)) {
            float sum = 0;
            for (uniform int k = 0; k < 4; ++k) {
                const float dx = x[i + offsets[k]] - x[i], dy = y[i + offsets[k]] - y[i];
                sum += dx * (1 - 0.1f * rsqrt(dx * dx + dy * dy + 1e-3f));
            }
            pull[i] = sum;
        }
}
