// Hashes keys of 16 bytes with multiplies and rotations.

static inline uint32 rotated(uint32 x, uniform int by) { return x << by | x >> (32 - by); }

export void mix_keys(uniform int count, const uniform uint32 keys[], uniform uint32 hashes[]) {
    for (uniform int seed = 0; seed < 8; ++seed)
        foreach (i = 0 ... count) {
            uint32 hash = seed;
            for (uniform int word = 0; word < 4; ++word)
                hash = rotated(hash ^ rotated(keys[4 * i + word] * 0x85ebca6bu, 15) * 0x27d4eb2fu, 13) * 5 + 1;
            hashes[i] = hash ^ hash >> 16;
        }
}
