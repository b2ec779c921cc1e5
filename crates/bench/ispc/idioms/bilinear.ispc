// Samples a texture at scattered places.

export void bilinear(uniform int count, const uniform float texture[], const uniform float u[], const uniform float v[], uniform float out[]) {
    foreach (i = 0 ... count) {
        const int x = (int)u[i], y = (int)v[i];
        const int at = y * 257 + x;
        const float s = u[i] - x, t = v[i] - y;
        const float upper = texture[at] + s * (texture[at + 1] - texture[at]);
        const float lower = texture[at + 257] + s * (texture[at + 258] - texture[at + 257]);
        out[i] = upper + t * (lower - upper);
    }
}
