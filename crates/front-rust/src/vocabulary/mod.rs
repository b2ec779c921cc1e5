//! The words that kernels have beyond Rust's own. Those that make sense for one thread alone work
//! on the host too, so that a `#[device]` function can be tested there.

use crate::probe::{Call, Function, twin};
use crate::{Data, Integer, Number};
use bytemuck::{Pod, bytes_of};

#[track_caller]
fn on_host(name: &str) -> ! {
    panic!("`{name}` works only in a kernel: the host has no grid, block or warp")
}

/// Declares each function with the twin that `#[device]` would give it.
macro_rules! vocabulary {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $([$($generics:tt)*])? ($($arg:ident: $type:ty),*) -> $result:ty
        $(as $described:ty)? $(= $host:expr)?;
    )*) => {$(
        $(#[$doc])*
        #[track_caller]
        #[allow(unused_variables, unreachable_code)]
        pub fn $name$(<$($generics)*>)?($($arg: $type),*) -> $result {
            $(return $host;)?
            on_host(stringify!($name))
        }

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        pub enum $name {}

        impl $name {
            #[doc(hidden)]
            pub fn __twin$(<$($generics)*>)?($(_: $type),*)
                -> Call<$result, impl Fn() -> Function + Copy> {
                const PATH: &str = concat!(module_path!(), "::", stringify!($name));
                twin(|| Function::BuiltIn(PATH, <first!($($described,)? $result)>::device_type()))
            }
        }
    )*};
}

/// A documentation test of these lines, in a kernel.
macro_rules! example {
    ($($line:expr),* $(,)?) => {
        concat!(
            "\n\n```\n# use warpsmith::prelude::*;\n# #[kernel] fn example(out: &mut [u32]) {\n",
            "// In one block of 32 threads, where `out` is a buffer of 256 zeros:\n",
            $($line, "\n",)*
            "# }\n# let (device, grid) = (Device::best()?, Grid::new([1; 3], [32, 1, 1]));\n",
            "# example(&device, grid.shared_bytes(128), &mut device.zeros(256)?)?;\n",
            "# device.wait()?;\n# Ok::<(), warpsmith::Error>(())\n```\n"
        )
    };
}

macro_rules! first {
    ($first:ty $(, $rest:ty)?) => {
        $first
    };
}

mod atomics;
mod matrices;
mod memory;
mod threads;

pub use {atomics::*, matrices::*, memory::*, threads::*};

vocabulary! {
    /// `a.min(b)`, for integers and floats alike.
    #[doc = example!("assert_eq!(min(f32::NAN, 2.0), 2.0);")]
    fn min[T: Number](a: T, b: T) -> T = if b < a || a.partial_cmp(&a).is_none() { b } else { a };
    /// `a.max(b)`, for integers and floats alike.
    #[doc = example!("assert_eq!(max(-1, 2), 2);")]
    fn max[T: Number](a: T, b: T) -> T = if a < b || a.partial_cmp(&a).is_none() { b } else { a };
    /// The high half of the full product.
    #[doc = example!("assert_eq!(mul_hi(1u32 << 31, 6), 3);")]
    fn mul_hi[T: Integer](a: T, b: T) -> T =
        T::__from_wide(a.__to_wide().wrapping_mul(b.__to_wide()) >> T::BITS);
    /// The high half of the pair after a shift by `count % 32`.
    #[doc = example!("assert_eq!(funnel_shift_left(0x12, 0x3400_0000, 8), 0x1234);")]
    fn funnel_shift_left(high: u32, low: u32, count: u32) -> u32 =
        high << (count % 32) | low.unbounded_shr(32 - count % 32);
    /// The low half of the pair after a shift by `count % 32`.
    #[doc = example!("assert_eq!(funnel_shift_right(0x12, 0x3400_0000, 24), 0x1234);")]
    fn funnel_shift_right(high: u32, low: u32, count: u32) -> u32 =
        low >> (count % 32) | high.unbounded_shl(32 - count % 32);

    /// The same items, in a loop that has this many copies of its body, which must be a constant.
    ///
    /// A loop whose turns are constant and no more than that becomes straight code. Short loops do
    /// so unasked, which `unroll(1, ..)` prevents.
    #[doc = example!(
        "let mut sum = 0;",
        "for i in unroll(4, 0..out.len()) {",
        "    sum += out[i];",
        "}",
        "assert_eq!(sum, 0);",
    )]
    fn unroll[I: IntoIterator](copies: usize, items: I) -> I::IntoIter as () = items.into_iter();
}

/// Runs `work` with no checks of bounds, alignment or arithmetic, in it or in anything that it
/// calls. Assertions stay. The checker still makes every check, and so does the host.
///
/// # Safety
///
/// None of those checks may fail.
#[doc = example!(
    "// SAFETY: `out` has an element for each thread.",
    "unsafe { unchecked(|| out[global_index()] = 1) };",
)]
pub unsafe fn unchecked<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum unchecked {}

impl unchecked {
    #[doc(hidden)]
    pub fn __twin<R>(_: impl FnOnce() -> R) -> Call<R, impl Fn() -> Function + Copy> {
        twin(|| Function::BuiltIn(concat!(module_path!(), "::unchecked"), <()>::device_type()))
    }
}
