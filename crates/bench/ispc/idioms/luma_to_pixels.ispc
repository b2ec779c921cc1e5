// Converts video with half as many samples of colour to RGBA.

export void luma_to_pixels(uniform int count, const uniform uint8 luma[], const uniform uint8 chroma[], uniform uint8 pixels[]) {
    foreach (i = 0 ... count) {
        const int y = 298 * ((int)luma[i] - 16), u = (int)chroma[i & ~1] - 128, v = (int)chroma[i | 1] - 128;
        pixels[4 * i] = clamp((y + 409 * v + 128) >> 8, 0, 255);
        pixels[4 * i + 1] = clamp((y - 100 * u - 208 * v + 128) >> 8, 0, 255);
        pixels[4 * i + 2] = clamp((y + 516 * u + 128) >> 8, 0, 255);
        pixels[4 * i + 3] = 255;
    }
}
