// Linear light to bytes of sRGB.

export void tone_curve(uniform int count, const uniform float linear[], uniform uint8 encoded[]) {
    foreach (i = 0 ... count) {
        const float c = linear[i];
        const float curved = c < 0.0031308f ? 12.92f * c : 1.055f * pow(c, 1 / 2.4f) - 0.055f;
        encoded[i] = (uint8)(255 * curved + 0.5f);
    }
}
