// The normal of each triangle of an indexed mesh.

struct Vector { float x, y, z; };

export void face_normals(uniform int count, const uniform Vector vertices[], const uniform int corners[], uniform Vector normals[]) {
    foreach (i = 0 ... count) {
        const Vector a = vertices[corners[3 * i]], b = vertices[corners[3 * i + 1]], c = vertices[corners[3 * i + 2]];
        const Vector u = {b.x - a.x, b.y - a.y, b.z - a.z}, v = {c.x - a.x, c.y - a.y, c.z - a.z};
        Vector n = {u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x};
        const float scale = rsqrt(n.x * n.x + n.y * n.y + n.z * n.z + 0.01f);
        n.x *= scale, n.y *= scale, n.z *= scale;
        normals[i] = n;
    }
}
