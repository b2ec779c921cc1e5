//! A crate that tolerates no warning, and has no standard library.
#![no_std]
#![crate_type = "lib"]
#![deny(warnings, missing_docs, unused, rust_2018_idioms)]
#![forbid(unsafe_code)]

use warpsmith::prelude::*;

#[derive(Clone, Copy, Data, Pod)]
#[repr(C)]
struct Pair(u32, u32);

#[derive(Data)]
struct Rows<'a>(&'a [Pair], usize);

#[device]
impl<'a> Rows<'a> {
    fn row(&self, index: usize, keep: &impl Fn(u32) -> bool) -> Option<&'a Pair> {
        self.0.get(index * self.1).filter(|pair| keep(pair.1))
    }
}

/// It shares its name with a crate that is linked.
#[device]
fn core<'a, T: Copy + 'a>(values: &'a [T]) -> T {
    values[0]
}

/// A kernel.
#[kernel]
pub fn first(words: &[u32], out: &mut [u32]) {
    let rows = Rows(cast_slice(words), 2);
    out[0] = rows.row(1, &|x| x > 0).map_or(core(words), |pair| pair.0);
}

/// A trait for other crates.
#[device]
pub trait Doubled: Copy + ::core::ops::Add<Output = Self> {
    /// Twice the value.
    fn doubled(self) -> Self {
        self + self
    }
}

#[device]
impl Doubled for u32 {}

/// It panics in each way.
#[device]
pub fn checked(x: u32) -> u32 {
    assert_eq!(x, 1, "one");
    debug_assert!(matches!(x, 1));
    if x > 3 { panic!("big") } else if x > 2 { unreachable!() } else { x.doubled() }
}
