// Moves particles that are kept as an array of structs.

struct Particle { float x, y, z, mass, vx, vy, vz, age; };

export void particle_step(uniform int count, uniform int rounds, uniform Particle particles[]) {
    for (uniform int round = 0; round < rounds; ++round)
        foreach (i = 0 ... count) {
            Particle p = particles[i];
            p.vy -= 0.01f * p.mass;
            p.x += 0.01f * p.vx, p.y += 0.01f * p.vy, p.z += 0.01f * p.vz;
            p.age += 1;
            particles[i] = p;
        }
}
