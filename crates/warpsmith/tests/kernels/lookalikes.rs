//! Code of the user's that is spelled like code which the tracer knows must never be taken for it.

use std::cmp::Ordering;
use warpsmith::prelude::*;
use warpsmith::{ErrorKind, Kernel, Result};

fn min(a: u32, b: u32) -> u32 {
    a + b
}

fn max<T: Copy>(a: T, _: T) -> T {
    a
}

mod cmp {
    pub fn min(a: u32, b: u32) -> u32 {
        a * b
    }
}

fn drop(x: &mut u32) {
    *x = 0;
}

#[derive(Data)]
struct Generation(u32);

#[device]
impl Generation {
    #[allow(non_snake_case)]
    fn First() -> Self {
        Self(1)
    }
}

impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone, Copy, Data)]
enum Lenient {
    One,
    Other,
}

impl PartialEq for Lenient {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq, Data)]
enum Backwards {
    High,
    Low,
}

impl PartialOrd for Backwards {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (*other as u8).partial_cmp(&(*self as u8))
    }
}

impl PartialEq<Lenient> for Backwards {
    fn eq(&self, _: &Lenient) -> bool {
        false
    }
}

/// Gives types methods that the standard library has only for others.
macro_rules! extensions {
    ($($trait:ident for $type:ty: $name:ident($($arg:ty)?) -> $result:ty;)*) => {$(
        #[allow(clippy::wrong_self_convention)]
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
    Signum for u64: signum() -> u64;
    DivCeil for i32: div_ceil(i32) -> i32;
    PowerOfTwo for i64: is_power_of_two() -> bool;
    Digit for u32: is_ascii_digit() -> bool;
    Ones for bool: count_ones() -> u32;
    Least for [f32; 2]: min([f32; 2]) -> [f32; 2];
    Greatest for (f32, f32): max((f32, f32)) -> (f32, f32);
    Length for [f32; 2]: len() -> f32;
}

const FIRST_CASE: u32 = line!() + 6;
#[kernel]
#[rustfmt::skip] #[allow(unstable_name_collisions)]
fn lookalike<const CASE: u32>(out: &mut [u32]) {
    let (x, mut pair) = (out[0], [Generation(1), Generation(2)]);
    out[0] = match CASE {
        0 => min(x, 1),
        1 => max(x, 1),
        2 => cmp::min(x, 1),
        3 => { drop(&mut out[1]); 0 }
        4 => pair[0].clone().0,
        5 => pair.clone()[0].0,
        6 => pair.iter().cloned().fold(0, |sum, it| sum + it.0),
        7 => pair.first().cloned().map_or(0, |it| it.0),
        8 => { pair.fill(Generation(x)); 0 }
        9 => { pair.clone_from_slice(&[Generation(x), Generation(x)]); 0 }
        10 => u32::from(Lenient::One == Lenient::Other),
        11 => u32::from([Some(Lenient::One)].contains(&Some(Lenient::Other))),
        12 => u32::from(Backwards::High < Backwards::Low),
        13 => u32::from(Backwards::High == Lenient::One),
        14 => x.abs(),
        15 => u64::from(x).signum() as u32,
        16 => (x as i32).div_ceil(2) as u32,
        17 => u32::from(i64::from(x).is_power_of_two()),
        18 => u32::from(x.is_ascii_digit()),
        19 => (x > 1).count_ones(),
        20 => [x as f32, 1.0].min([2.0, 0.0])[1] as u32,
        21 => (x as f32, 1.0f32).max((2.0, 0.0)).1 as u32,
        22 => [x as f32, 1.0].len() as u32,
        23 => u32::from((x..x).eq(1..1)),
        24 => { let mut items = out.iter(); (&mut items).take(2).sum::<u32>() + items.sum::<u32>() }
        25 => { let mut ranges = [0..x, 0..1]; u32::from(ranges[0].any(|it| it == 2)) }
        26 => { let mut slot = Some(x); (0..3).map(move |_| slot.take().unwrap_or(1)).sum() }
        27 => { let mut list = [x; 2]; (0..3).map(move |_| { list[0] += 1; list[0] }).sum() }
        28 => { let mut both = (&x, [x; 40]); let first = || *both.0; both.0 = &1; first() + both.0 }
        _ => Generation::First().0,
    };
}

#[test]
fn lookalikes_are_refused_on_their_line() {
    macro_rules! cases {
        ($($case:literal)*) => { [$(lookalike::kernel::<$case>()),*] };
    }
    let kernels: [Result<&Kernel>; _] =
        cases!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29);
    for (case, kernel) in (0..).zip(kernels) {
        let error = kernel.expect_err(&format!("case {case} is refused"));
        let (text, place) = (error.to_string(), format!("lookalikes.rs:{}:", FIRST_CASE + case));
        let cure = match case {
            0..4 => "put `#[device]` on it",
            4..10 => "derive `Copy`",
            10..14 => "use `matches!`",
            14..23 => "not the standard one",
            23 => "`eq` on `Range",
            24..26 => "part-way",
            26..28 => "take `move` off",
            28 => "as an argument",
            _ => "in lower case",
        };
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{text}");
        assert!(text.contains(&place) && text.contains(cure), "{text}");
    }
}

#[derive(Clone, Copy, Data)]
struct Wrapper<T>(T);

same_as_host! {
    #[allow(clippy::clone_on_copy)]
    fn traits_that_act_as_derived_ones_work(x: u32) -> u32 {
        let mut levels = [Backwards::High; 4];
        levels[x as usize % 4..].fill(Backwards::Low.clone());
        levels[0] = Wrapper(levels[3]).clone().0;
        levels.iter().cloned().filter(|&level| level == Backwards::Low).count() as u32
    }
}
