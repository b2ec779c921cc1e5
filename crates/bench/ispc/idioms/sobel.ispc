// The strength of edges in an image of bytes, with its border repeated.

static inline int at(const uniform uint8 image[], uniform int width, uniform int height, int x, uniform int y) {
    return image[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
}

export void sobel(uniform int width, uniform int height, const uniform uint8 image[], uniform uint8 edges[]) {
    for (uniform int y = 0; y < height; ++y)
        foreach (x = 0 ... width) {
            int across = 0, down = 0;
            for (uniform int k = -1; k <= 1; ++k) {
                const uniform int weight = k == 0 ? 2 : 1;
                across += weight * (at(image, width, height, x + 1, y + k) - at(image, width, height, x - 1, y + k));
                down += weight * (at(image, width, height, x + k, y + 1) - at(image, width, height, x + k, y - 1));
            }
            edges[y * width + x] = min(abs(across) + abs(down), 255);
        }
}
