// Mixes two tracks of 16-bit samples.

export void mix_audio(uniform int count, uniform int rounds, const uniform int16 a[], const uniform int16 b[], uniform int16 out[]) {
    for (uniform int round = 0; round < rounds; ++round)
        foreach (i = 0 ... count)
            out[i] = saturating_add(a[i], (int16)(b[i] >> 1));
}
