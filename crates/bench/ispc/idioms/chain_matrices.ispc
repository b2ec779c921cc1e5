// Multiplies neighbouring 4 by 4 matrices, with uniform short vectors for the rows.

struct Matrix { float<4> rows[4]; };

export void chain_matrices(uniform int count, uniform int rounds, const uniform Matrix locals[], uniform Matrix worlds[]) {
    for (uniform int round = 0; round < rounds; ++round)
        for (uniform int i = 1; i < count; ++i) {
            const uniform Matrix a = locals[i], b = locals[i - 1];
            for (uniform int r = 0; r < 4; ++r)
                worlds[i].rows[r] = a.rows[r].x * b.rows[0] + a.rows[r].y * b.rows[1] + a.rows[r].z * b.rows[2] + a.rows[r].w * b.rows[3];
        }
}
