// Maps each byte through a table, if it is over a threshold.

export void byte_table(uniform int count, const uniform uint8 table[], const uniform uint8 bytes[], uniform uint8 out[]) {
    foreach (i = 0 ... count)
        if (bytes[i] > 20)
            out[i] = table[bytes[i]];
}
