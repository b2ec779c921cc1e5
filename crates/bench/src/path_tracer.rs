//! A path tracer, whose lanes diverge, against the same Rust on the host.

use crate::{Contender, Result, compare, race_for};
use std::hint::black_box;
use warpsmith::prelude::*;

type Real = f32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Data, Pod)]
#[repr(C)]
struct Vec3 {
    x: Real,
    y: Real,
    z: Real,
}

#[device]
impl Vec3 {
    const fn new(x: Real, y: Real, z: Real) -> Vec3 {
        Vec3 { x, y, z }
    }
    fn each(self, change: impl Fn(Real) -> Real) -> Vec3 {
        Vec3::new(change(self.x), change(self.y), change(self.z))
    }
    fn add(self, o: Vec3) -> Vec3 {
        Vec3::new(self.x + o.x, self.y + o.y, self.z + o.z)
    }
    fn sub(self, o: Vec3) -> Vec3 {
        Vec3::new(self.x - o.x, self.y - o.y, self.z - o.z)
    }
    fn mul(self, o: Vec3) -> Vec3 {
        Vec3::new(self.x * o.x, self.y * o.y, self.z * o.z)
    }
    fn scale(self, by: Real) -> Vec3 {
        self.each(|c| by * c)
    }
    fn at(self, axis: usize) -> Real {
        match axis {
            0 => self.x,
            1 => self.y,
            _ => self.z,
        }
    }
    fn dot(self, other: Vec3) -> Real {
        self.x * other.x + self.y * other.y + self.z * other.z
    }
    fn unit(self) -> Vec3 {
        self.scale(1.0 / self.dot(self).sqrt())
    }
}

#[derive(Clone, Copy, Data)]
struct Ray {
    origin: Vec3,
    direction: Vec3,
}

#[derive(Clone, Copy, PartialEq, Data, Pod)]
#[repr(transparent)]
struct MaterialId(u32);
const MIRROR: MaterialId = MaterialId(1);

#[derive(Clone, Copy, Data)]
struct Hit {
    t: Real,
    normal: Vec3,
    albedo: Vec3,
    material: MaterialId,
}

#[derive(Clone, Copy, Data, Pod)]
#[repr(C)]
struct Sphere {
    centre: Vec3,
    radius: Real,
    albedo: Vec3,
    material: MaterialId,
}

#[device]
impl Sphere {
    fn hit(&self, ray: &Ray, limit: Real) -> Option<Hit> {
        let offset = ray.origin.sub(self.centre);
        let b = offset.dot(ray.direction);
        let discriminant = b * b - offset.dot(offset) + self.radius * self.radius;
        let t = (discriminant >= 0.0).then(|| -b - discriminant.sqrt())?;
        (1e-3..limit).contains(&t).then(|| {
            let normal = offset.add(ray.direction.scale(t)).scale(1.0 / self.radius);
            Hit { t, normal, albedo: self.albedo, material: self.material }
        })
    }
}

#[derive(Clone, Copy, Default, Data, Pod)]
#[repr(C)]
struct Node {
    low: Vec3,
    high: Vec3,
    first: u32,
    count: u32,
}

#[device]
impl Node {
    fn meets(&self, origin: Vec3, inverse: Vec3, limit: Real) -> bool {
        let (a, b) = (self.low.sub(origin).mul(inverse), self.high.sub(origin).mul(inverse));
        let near = (0..3).map(|axis| a.at(axis).min(b.at(axis))).fold(0.0, f32::max);
        near <= (0..3).map(|axis| a.at(axis).max(b.at(axis))).fold(limit, f32::min)
    }
}

#[derive(Clone, Copy, Data)]
struct Bvh<'a> {
    nodes: &'a [Node],
    shapes: &'a [Sphere],
}

#[device]
impl Bvh<'_> {
    fn hit(&self, ray: &Ray, mut limit: Real) -> Option<Hit> {
        let inverse = ray.direction.each(|c| c.recip());
        let (mut stack, mut depth, mut best) = ([0u32; 32], 1, None);
        while depth > 0 {
            depth -= 1;
            let node = &self.nodes[stack[depth] as usize];
            if !node.meets(ray.origin, inverse, limit) {
                continue;
            }
            if node.count == 0 {
                (stack[depth], stack[depth + 1]) = (node.first, node.first + 1);
                depth += 2;
            } else {
                for shape in &self.shapes[node.first as usize..][..node.count as usize] {
                    if let Some(hit) = shape.hit(ray, limit) {
                        (limit, best) = (hit.t, Some(hit));
                    }
                }
            }
        }
        best
    }
}

#[derive(Clone, Copy, Data)]
struct Rng(u32);

#[device]
impl Rng {
    fn real(&mut self) -> Real {
        self.0 = self.0.wrapping_mul(747796405).wrapping_add(2891336453);
        let word = (self.0 >> ((self.0 >> 28) + 4) ^ self.0).wrapping_mul(277803737);
        ((word >> 22 ^ word) >> 8) as Real / 16777216.0
    }
    fn vector(&mut self) -> Vec3 {
        Vec3::new(self.real(), self.real(), self.real()).each(|c| 2.0 * c - 1.0)
    }
}

#[device]
fn pixel(world: &Bvh, index: usize, side: usize) -> Vec3 {
    let (mut rng, mut sum) = (Rng(index as u32), Vec3::default());
    for _ in 0..4 {
        let u = ((index % side) as Real + rng.real()) / side as Real - 0.5;
        let v = ((index / side) as Real + rng.real()) / side as Real - 0.5;
        let mut ray =
            Ray { origin: Vec3::new(0.0, 0.0, -22.0), direction: Vec3::new(u, v, 1.0).unit() };
        let mut through: Vec3 = Vec3::new(1.0, 1.0, 1.0);
        for _ in 0..5 {
            let Some(hit) = world.hit(&ray, Real::INFINITY) else {
                sum = sum.add(through.scale(0.6 + 0.4 * ray.direction.y));
                break;
            };
            let direction = if hit.material.0 == MIRROR.0 {
                ray.direction
                    .add(hit.normal.scale(2.0 * ray.direction.each(|c| -c).dot(hit.normal)))
            } else {
                hit.normal.add(rng.vector().scale(0.5))
            };
            ray = Ray {
                origin: ray.origin.add(ray.direction.scale(hit.t)),
                direction: direction.unit(),
            };
            through = through.mul(hit.albedo);
        }
    }
    sum.scale(0.25)
}

#[kernel]
fn render(nodes: &[Node], shapes: &[Sphere], side: usize, image: &mut [Vec3]) {
    if let Some(out) = image.get_mut(global_index()) {
        *out = pixel(&Bvh { nodes, shapes }, global_index(), side);
    }
}

fn build(nodes: &mut Vec<Node>, at: usize, shapes: &mut [Sphere], first: usize, axis: usize) {
    let bound = |sign: Real, pick: fn(Real, Real) -> Real| {
        let along =
            |axis| shapes.iter().map(|s| s.centre.at(axis) + sign * s.radius).reduce(pick).unwrap();
        Vec3::new(along(0), along(1), along(2))
    };
    let (low, high) = (bound(-1.0, Real::min), bound(1.0, Real::max));
    nodes[at] = Node { low, high, first: first as u32, count: shapes.len() as u32 };
    if shapes.len() > 2 {
        shapes.sort_by(|a, b| a.centre.at(axis).total_cmp(&b.centre.at(axis)));
        let (child, middle) = (nodes.len(), shapes.len() / 2);
        (nodes[at].first, nodes[at].count) = (child as u32, 0);
        nodes.extend([Node::default(); 2]);
        build(nodes, child, &mut shapes[..middle], first, (axis + 1) % 3);
        build(nodes, child + 1, &mut shapes[middle..], first + middle, (axis + 1) % 3);
    }
}

pub fn measure() -> Result<()> {
    const SIDE: usize = 192;
    let (mut rng, mut nodes) = (Rng(7), vec![Node::default()]);
    let mut shapes = Vec::from_iter((0..1000).map(|i| Sphere {
        centre: rng.vector().scale(8.0),
        radius: 0.2 + 0.4 * rng.real(),
        albedo: rng.vector().each(|c| 0.6 + 0.3 * c),
        material: MaterialId(i % 3),
    }));
    build(&mut nodes, 0, &mut shapes, 0, 0);
    let world = Bvh { nodes: &nodes, shapes: &shapes };
    let on_host = || Vec::from_iter((0..SIDE * SIDE).map(|index| pixel(&world, index, SIDE)));

    let device = Device::cpu_with_threads(1)?;
    let (nodes, shapes) = (device.upload(&nodes)?, device.upload(&shapes)?);
    let (grid, mut image) = (Grid::over(SIDE * SIDE), device.zeros(SIDE * SIDE)?);
    render(&device, grid, &nodes, &shapes, SIDE, &mut image)?;
    if image.to_vec()? != on_host() {
        return Err("the image differs from the host's".into());
    }
    let mut contenders: [Contender<'_>; 2] = [
        Box::new(|| Ok(render(&device, grid, &nodes, &shapes, SIDE, &mut image)?)),
        Box::new(|| {
            black_box(on_host());
            Ok(())
        }),
    ];
    let times = race_for(10, &mut contenders)?;
    compare("path tracer", times[0], "rustc", times[1]);
    Ok(())
}
