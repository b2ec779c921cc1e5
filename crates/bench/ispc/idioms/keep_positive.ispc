// Packs the positive values together.

export void keep_positive(uniform int count, const uniform int values[], uniform int kept[]) {
    uniform int used = 0;
    foreach (i = 0 ... count) {
        const int value = values[i];
        if (value > 0)
            used += packed_store_active(&kept[used], value);
    }
    kept[count] = used;
}
