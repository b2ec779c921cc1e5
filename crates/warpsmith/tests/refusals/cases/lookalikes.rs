//! Code of the user's that lacks `#[device]`, and is spelled like code that kernels have.
#![allow(unstable_name_collisions)]

use warpsmith::prelude::*;

macro_rules! extensions {
    ($($trait:ident for $type:ty: $name:ident($($arg:ty)?) -> $result:ty;)*) => {$(
        trait $trait: Sized {
            fn $name(self $(, _: $arg)?) -> $result {
                Default::default()
            }
        }

        impl $trait for $type {}
    )*};
}

extensions! {
    Abs for u32: abs() -> u32;
    DivCeil for i32: div_ceil(i32) -> i32;
    Digit for u32: is_ascii_digit() -> bool;
    Ones for bool: count_ones() -> u32;
    Least for [f32; 2]: min([f32; 2]) -> [f32; 2];
    Length for [f32; 2]: len() -> f32;
    Ring for isize: rem(usize) -> usize;
    Field for u64: add(u64) -> u64;
    Interval for &[f32; 2]: contains(&f32) -> bool;
}

#[kernel]
fn methods(x: u32, pair: [f32; 2], out: &mut [u32]) {
    out[0] = x.abs(); // error: put `#[device]` on a trait
    out[1] = (x as i32).div_ceil(2) as u32; // error: put `#[device]` on a trait
    out[2] = u32::from(x.is_ascii_digit()); // error: put `#[device]` on a trait
    out[3] = (x > 1).count_ones(); // error: put `#[device]` on a trait
    out[4] = pair.min([2.0, 0.0])[1] as u32; // error: put `#[device]` on a trait
    out[5] = pair.len() as u32; // error: KernelsCallOnlyMethodsWithTheDeviceAttribute
    out[6] = u32::from((x..x).eq(1..1)); // error: write a loop
    out[(x as isize).rem(4)] = 1; // error: put `#[device]` on a trait
    out[7] = u64::from(x).add(16) as u32; // error: put `#[device]` on a trait
    out[8] = u32::from(pair.contains(&1.0)); // error: KernelsCallOnlyMethodsWithTheDeviceAttribute
}

trait Wrapping {
    fn get_unchecked(&self, index: usize) -> &u32;
}

impl Wrapping for [u32; 4] {
    fn get_unchecked(&self, index: usize) -> &u32 {
        &self[index % 4]
    }
}

#[kernel]
fn safe_by_another_meaning(row: [u32; 4], out: &mut [u32]) {
    out[0] = *row.get_unchecked(9); // error: KernelsCallOnlyMethodsWithTheDeviceAttribute
    out[1] = unsafe { *row[..].get_unchecked(3) };
}

trait Sample {
    fn from_f32(level: f32) -> Self;
}

impl Sample for i16 {
    fn from_f32(level: f32) -> i16 {
        (level * 32767.0) as i16
    }
}

#[device]
fn sample(level: f32) -> i16 {
    i16::from_f32(level) // error: with_the_device_attribute
}

mod padded {
    #[derive(Clone, Copy, warpsmith::Data)]
    pub struct Shape {
        pub width: u32,
    }

    #[derive(Clone, Copy, warpsmith::Data)]
    pub struct Padded {
        width: u32,
        shape: Shape,
    }

    impl std::ops::Deref for Padded {
        type Target = Shape;

        fn deref(&self) -> &Shape {
            &self.shape
        }
    }
}

#[device]
fn through_deref(padded: padded::Padded) -> u32 {
    padded.width // error: FieldsWithoutDeref
}

/// rustc looks for no inherent method on a number whose type is still open.
mod untyped {
    trait Magnitude: Sized {
        fn abs(self) -> f32 {
            2.0
        }

        fn pow(&self, _: u32) -> u32 {
            2
        }
    }

    impl Magnitude for f32 {}
    impl Magnitude for u32 {}

    #[warpsmith::kernel]
    fn literals(out: &mut [u32]) {
        out[0] = 7.0.abs() as u32; // error: KernelsNeedASuffixOnThisNumber
        out[1] = 7.pow(out[1]); // error: KernelsNeedASuffixOnThisNumber
        out[2] = 7.abs() as u32; // error: multiple `abs` found
    }
}

mod own_macros {
    use std::assert_ne as assert_eq;
    use warpsmith::prelude::*;

    macro_rules! debug_assert {
        ($($tokens:tt)*) => { assert!($($tokens)*) };
    }

    macro_rules! panic {
        ($($tokens:tt)*) => { () };
    }

    #[kernel]
    fn macros(out: &mut [u32]) {
        debug_assert!(out[0] > 1); // error: is ambiguous
        assert_eq!(out[0], 1); // error: is ambiguous
        panic!("carries on"); // error: is ambiguous
    }
}

fn main() {}
