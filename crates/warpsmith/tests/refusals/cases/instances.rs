//! What rustc finds only as it generates code, which it does only if nothing else is wrong.

use warpsmith::prelude::*;

#[device] // error: an `impl` of `Shape` that lacks `#[device]`
trait Shape {
    fn area(&self) -> u32 {
        1
    }
}

#[derive(Clone, Copy, Data)]
struct Square(u32);

/// It must not get the twin of the trait's default.
impl Shape for Square {
    fn area(&self) -> u32 {
        self.0 * self.0
    }
}

#[kernel]
fn area(out: &mut [u32]) {
    out[0] = Square(out[1]).area();
}

static mut SCRATCH: [u32; 4] = [0; 4];

#[kernel]
fn changes_part_of_a_static(out: &mut [u32]) {
    unsafe { SCRATCH[1] = out[0] }; // error: mutable global memory
}

fn main() {
    changes_part_of_a_static::kernel().unwrap();
    area::kernel().unwrap();
}
