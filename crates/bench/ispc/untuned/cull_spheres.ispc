// Tests spheres against the six planes of a view.

struct Sphere { float x, y, z, radius; };

export void cull_spheres(uniform int count, const uniform Sphere spheres[], const uniform float planes[], uniform int visible[]) {
    foreach (i = 0 ... count) {
        const Sphere s = spheres[i];
        bool inside = true;
        for (uniform int p = 0; p < 6; ++p)
            inside &= s.x * planes[4 * p] + s.y * planes[4 * p + 1] + s.z * planes[4 * p + 2] + planes[4 * p + 3] > -abs(s.radius);
        visible[i] = inside ? 1 : 0;
    }
}
