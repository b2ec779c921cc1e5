// A loop whose length differs in each program instance.

export void collatz(uniform int count, uniform int steps[]) {
    foreach (i = 0 ... count) {
        uint32 n = i + 1;
        int taken = 0;
        while (n > 1 && taken < 400) {
            if (n % 2 == 0) n /= 2; else n = 3 * n + 1;
            ++taken;
        }
        steps[i] = taken;
    }
}
