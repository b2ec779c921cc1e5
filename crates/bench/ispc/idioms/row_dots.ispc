// A matrix times a vector, with the gang along each row.

export void row_dots(uniform int rows, uniform int length, const uniform float matrix[], const uniform float x[], uniform float y[]) {
    for (uniform int round = 0; round < 8; ++round)
        for (uniform int row = 0; row < rows; ++row) {
            float sum = 0;
            foreach (k = 0 ... length)
                sum += matrix[row * length + k] * x[k];
            y[row] = reduce_add(sum);
        }
}
