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

#[derive(Clone, Copy, Data)]
struct Seed(u32);

impl Seed {
    fn clone(&self) -> Self {
        Self(self.0 ^ 0x9e37)
    }

    fn level(self) -> u32 {
        7
    }
}

#[device]
trait Level {
    fn level(self) -> u32;
}

#[device]
impl Level for Seed {
    fn level(self) -> u32 {
        self.0
    }
}

/// An `impl` for it does not show that it is for a reference.
type Borrowed<'a> = &'a Generation;

impl Generation {
    fn level(&self) -> u32 {
        7
    }
}

#[device]
impl Level for Borrowed<'_> {
    fn level(self) -> u32 {
        self.0
    }
}

/// The derived `max` takes `self`, so rustc finds it before the inherent one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Data)]
struct Corner(u32, u32);

#[device]
#[allow(dead_code)]
impl Corner {
    fn max(&self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

#[derive(Clone, Copy, Data)]
#[repr(u128)]
enum Wide {
    Low = 1,
    High = (1 << 64) + 1,
}

#[derive(Data)]
struct Labelled(&'static str, [u32; 4]);

#[device]
impl std::ops::Index<usize> for Corner {
    type Output = u32;

    fn index(&self, _: usize) -> &u32 {
        &self.0
    }
}

impl std::ops::Index<usize> for &Corner {
    type Output = u32;

    fn index(&self, _: usize) -> &u32 {
        &self.1
    }
}

/// Makes a test that each expression is refused, with those words.
macro_rules! refused {
    (|$x:ident, $out:ident, $pair:ident| $($case:literal: $code:expr => $words:literal,)*) => {
        #[kernel]
        fn lookalike<const CASE: u32>($out: &mut [u32]) {
            let ($x, mut $pair) = ($out[0], [Generation(1), Generation(2)]);
            $out[0] = match CASE {
                $($case => $code,)*
                _ => 0,
            };
        }

        const CASES: &[(fn() -> Result<&'static Kernel>, &str)] =
            &[$((lookalike::kernel::<$case>, $words)),*];
    };
}

const FIRST_LINE: usize = line!() as usize + 2;
refused! { |x, out, pair|
    0: min(x, 1) => "put `#[device]` on it",
    1: max(x, 1) => "put `#[device]` on it",
    2: cmp::min(x, 1) => "put `#[device]` on it",
    3: { drop(&mut out[1]); 0 } => "put `#[device]` on it",
    4: pair.clone()[0].0 => "derive `Copy`",
    5: pair.iter().cloned().fold(0, |sum, it| sum + it.0) => "derive `Copy`",
    6: pair.first().cloned().map_or(0, |it| it.0) => "derive `Copy`",
    7: { pair.fill(Generation(x)); 0 } => "derive `Copy`",
    8: { pair.clone_from_slice(&[Generation(x), Generation(x)]); 0 } => "derive `Copy`",
    9: u32::from(Lenient::One == Lenient::Other) => "use `matches!`",
    10: u32::from([Some(Lenient::One)].contains(&Some(Lenient::Other))) => "use `matches!`",
    11: u32::from(Backwards::High < Backwards::Low) => "use `matches!`",
    12: u32::from(Backwards::High == Lenient::One) => "put `#[device]` on the `impl`",
    13: (x > 1).then_some(Generation(x)).clone().map_or(0, |it| it.0) => "derive `Copy`",
    14: { let mut items = out.iter(); (&mut items).take(2).sum::<u32>() + items.sum::<u32>() } => "part-way",
    15: { let mut ranges = [0..x, 0..1]; u32::from(ranges[0].any(|it| it == 2)) } => "part-way",
    16: { let mut slot = Some(x); (0..3).map(move |_| slot.take().unwrap_or(1)).sum() } => "take `move` off",
    17: { let mut list = [x; 2]; (0..3).map(move |_| { list[0] += 1; list[0] }).sum() } => "take `move` off",
    18: { let mut both = (&x, [x; 40]); let first = || *both.0; both.0 = &1; first() + both.0 } => "as an argument",
    19: Generation::First().0 => "put `#[device]` on it",
    20: Seed(x).clone().0 => "an inherent method that lacks `#[device]`",
    21: Seed(x).level() + Level::level(Seed(x)) => "an inherent method that lacks `#[device]`",
    22: Corner(x, 9).max(Corner(5, 1)).1 => "cannot compare values of type `Corner`",
    23: u32::from(matches!(if x > 1 { Wide::Low } else { Wide::High }, Wide::Low)) => "over 64 bits",
    24: { let it = &mut Labelled("a", [x; 4]); it.1[x as usize] += 1; it.0.len() as u32 } => "holds a string",
    25: { let mut n = x; (0..).map(|_| n += 1).zip(0..2).count() as u32 + n } => "cannot `zip` a `map`",
    26: { let corner = &Corner(x, 9); corner[0] } => "both have an `Index`",
    27: pair[0].level() + Level::level(&pair[0]) => "an inherent method that lacks `#[device]`",
}

#[test]
fn lookalikes_are_refused_on_their_line() {
    for (line, (kernel, words)) in (FIRST_LINE..).zip(CASES) {
        let error = kernel().expect_err(&format!("line {line} is refused"));
        let (text, place) = (error.to_string(), format!("lookalikes.rs:{line}:"));
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{text}");
        assert!(text.contains(&place) && text.contains(words), "line {line}: {text}");
    }
}

/// On a type parameter, these come before the blanket `impl`s of the same names.
trait Bound: Number {
    fn into(self) -> Self {
        self + self
    }

    fn everywhere(self) -> u32 {
        2
    }
}

impl Bound for u32 {}

#[device]
trait Blanket: Sized {
    fn everywhere(self) -> u32 {
        1
    }
}

#[device]
impl<T: Copy> Blanket for T {}

/// The bounds of `U` must not vouch for `T`.
#[kernel]
fn bounded<T: Bound, U: Blanket + Into<u32>, const CASE: u32>(value: T, other: U, out: &mut [u32]) {
    if CASE == 0 {
        let same: T = value.into();
        out[0] = same.cast();
    }
    out[0] = value.everywhere();
    out[1] = other.everywhere();
}

#[test]
fn a_bound_that_may_hide_a_blanket_method_is_refused() {
    let kernels = [bounded::kernel::<u32, u8, 0>(), bounded::kernel::<u32, u8, 1>()];
    for (kernel, name) in kernels.into_iter().zip(["into", "everywhere"]) {
        let text = kernel.expect_err("it is refused").to_string();
        assert!(text.contains(&format!("which `{name}` this is")), "{text}");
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
