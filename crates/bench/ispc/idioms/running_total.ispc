// An exclusive prefix sum, a gang at a time.

export void running_total(uniform int count, const uniform int values[], uniform int totals[]) {
    uniform int carried = 0;
    foreach (i = 0 ... count) {
        const int value = values[i];
        totals[i] = carried + exclusive_scan_add(value);
        carried += reduce_add(value);
    }
}
