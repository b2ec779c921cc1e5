// The next level of a mipmap of RGBA bytes.

export void halve_image(uniform int width, uniform int height, const uniform uint8 image[], uniform uint8 half[]) {
    foreach (y = 0 ... height / 2, x = 0 ... width / 2) {
        const int upper = 4 * (2 * y * width + 2 * x);
        const int lower = upper + 4 * width;
        for (uniform int c = 0; c < 4; ++c)
            half[4 * (y * (width / 2) + x) + c] = ((int)image[upper + c] + image[upper + 4 + c] + image[lower + c] + image[lower + 4 + c] + 2) >> 2;
    }
}
