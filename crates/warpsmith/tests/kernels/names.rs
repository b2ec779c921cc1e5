//! A name means what rustc says, however it was imported, aliased or hidden.

use crate::harness::{hash_of, mix};
use std::array::from_fn;
use std::iter::zip;
use std::mem::take;
use warpsmith::prelude::*;

type Real = f32;
type Outline = Shape;

#[derive(Clone, Copy, PartialEq, Data)]
enum Shape {
    Dot,
    Disc(u32),
    Ring(u32),
}

#[derive(Clone, Copy, Data)]
#[repr(u8)]
enum Opcode {
    Load = 10,
    Store = 20,
    Reserved(),
}

#[derive(Clone, Copy, PartialEq, Data)]
struct Origin {
    x: u32,
}

#[allow(non_upper_case_globals)]
const Origin: Origin = Origin { x: 1 };

#[derive(Clone, Copy, Data)]
struct Material(u32);

impl Default for &Material {
    fn default() -> Self {
        &Material(128)
    }
}

mod fast {
    pub mod f32 {
        #[warpsmith::device]
        pub fn exp(x: f32) -> f32 {
            1.0 + x
        }
    }
}

#[device]
fn step(x: u32) -> u32 {
    x + 1
}

#[device]
fn twice(change: impl Fn(u32) -> u32, x: u32) -> u32 {
    change(change(x))
}

macro_rules! with_own_names {
    ($name:ident, $function:ident, $variable:ident) => {
        #[device]
        fn $name($variable: u32) -> u32 {
            let (step, x) = (|x: u32| x * 2, 100);
            step($function($variable)) + x
        }
    };
}

with_own_names!(hygienic, step, x);

same_as_host! {
    fn imported_functions(x: u32) -> u64 {
        let mut squares: [u32; 3] = from_fn(|i| i as u32 * x);
        let dot: u32 = zip(0..x, 1..).map(|(a, b)| a * b).sum();
        mix(hash_of(&[take(&mut squares[1]), dot]), hash_of(&squares))
    }

    fn imported_and_renamed_variants(x: u32) -> u32 {
        use Shape::{Disc as Ring, Dot, Ring as Disc};
        match [Shape::Disc(x), Disc(x), Dot, Outline::Disc(5)][x as usize % 4] {
            Dot => 0,
            Disc(radius) => radius + 100,
            Ring(radius) => radius + 200,
        }
    }

    fn aliases_of_types(x: u32) -> u32 {
        (Real::max(x as Real, 2.0) + Real::from(x as u8) + <Real>::sqrt(4.0)) as u32
    }

    fn functions_as_arguments(x: u32) -> u32 {
        let shapes = [x, 1].map(Shape::Disc);
        twice(step, x) + twice(u32::reverse_bits, x) + u32::from(matches!(shapes[0], Shape::Disc(3)))
    }

    fn a_module_named_like_a_type(x: u32) -> u32 {
        fast::f32::exp(x as f32) as u32
    }

    fn names_inside_and_outside_a_macro(x: u32) -> u32 {
        hygienic(x)
    }

    #[allow(non_upper_case_globals)]
    fn a_constant_named_like_its_struct(x: u32) -> bool {
        matches!(Origin { x }, Origin)
    }

    fn discriminants_beside_empty_brackets(x: u32) -> u32 {
        [Opcode::Load, Opcode::Store, Opcode::Reserved()][x as usize % 3] as u32
    }

    fn the_default_of_a_reference(x: u32) -> u32 {
        [Material(1), Material(2)].get(x as usize).unwrap_or_default().0
    }

    fn halves_round_as_their_crate_does(x: u32) -> u32 {
        let tiny = f64::from(x) * 1e-12;
        let half = f16::from_f64(1.0 + 1.0 / 2048.0 + tiny).to_bits();
        u32::from(half) << 16 | u32::from(bf16::from_f64(1.0 + 1.0 / 256.0 + tiny).to_bits())
    }

    fn a_cast_types_the_number_that_ends_a_block(x: u32) -> i64 {
        let mut count = i64::from(x);
        let negated = -{ count += 1; 3_000_000_000 } as i64;
        negated + count
    }
}
