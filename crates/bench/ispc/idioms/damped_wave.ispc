// Functions of doubles.

export void damped_wave(uniform int count, const uniform double times[], uniform double out[]) {
    foreach (i = 0 ... count) {
        const double t = times[i];
        out[i] = exp(-t) * cos(5 * t) + log(t);
    }
}
