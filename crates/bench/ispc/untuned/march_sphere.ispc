// Marches rays through a field of distances.

static inline float distance_to_scene(float x, float y, float z) {
    x -= 2 * floor(x / 2 + 0.5f), y -= 2 * floor(y / 2 + 0.5f);
    return sqrt(x * x + y * y + (z - 6) * (z - 6)) - 0.7f;
}

export void march_sphere(uniform int side, uniform float depths[]) {
    foreach_tiled (row = 0 ... side, column = 0 ... side) {
        const float u = (float)column / side - 0.5f, v = (float)row / side - 0.5f;
        const float scale = 1 / sqrt(u * u + v * v + 1);
        float t = 0;
        for (int step = 0; step < 64 && t < 20; ++step) {
            const float d = distance_to_scene(t * u * scale, t * v * scale, t * scale);
            if (d < 1e-3f) break;
            t += d;
        }
        depths[row * side + column] = min(t, 20.0f);
    }
}
