//! The bounds for kernels that are generic over numbers.

use crate::Data;
use crate::probe::{BuiltIn, Present, Scalar};
use bytemuck::Pod;
use half::{bf16, f16};
use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops;
use warpsmith_ir::{Alu, Type, float};

/// What the functions of the prelude need of a number on the host. Only this crate can name it,
/// but `T: Number` brings its methods into scope, so their names keep out of the way.
pub trait Sealed: Sized {
    /// An integer, or a float's nearest integer towards zero.
    fn __to_wide(self) -> i128;
    fn __from_wide(value: i128) -> Self;
    fn __to_float(self) -> Option<f64>;
    fn __from_float(value: f64) -> Self;
    fn __plus(self, other: Self) -> Self;
    fn __minus(self, other: Self) -> Self;
}

/// An integer of up to 64 bits, or a float.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[device]
/// fn mean<T: Number>(a: T, b: T) -> f32 {
///     (a.cast::<f32>() + b.cast::<f32>()) / 2.0
/// }
///
/// assert_eq!(mean(u8::MAX, 0), 127.5);
/// ```
pub trait Number:
    Sealed
    + Data
    + Scalar
    + BuiltIn
    + Pod
    + Default
    + Debug
    + Display
    + PartialOrd
    + Send
    + Sync
    + Sum
    + Product
    + ops::Add<Output = Self>
    + ops::Sub<Output = Self>
    + ops::Mul<Output = Self>
    + ops::Div<Output = Self>
    + ops::Rem<Output = Self>
    + ops::AddAssign
    + ops::SubAssign
    + ops::MulAssign
    + ops::DivAssign
    + ops::RemAssign
{
    /// What to keep a long sum in: `f32` for `f16` and `bf16`, and otherwise this type.
    type Wide: Number;

    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `self as U`, for generic code and for `f16` and `bf16`.
    fn cast<U: Number>(self) -> U {
        self.__to_float().map_or_else(|| U::__from_wide(self.__to_wide()), U::__from_float)
    }

    #[doc(hidden)]
    fn __number(self) -> Present {
        Present
    }
}

/// A number that devices can update atomically: one of 32 or 64 bits.
/// See [`atomic_add`](crate::vocabulary::atomic_add()).
#[diagnostic::on_unimplemented(
    message = "devices have no atomic updates of a `{Self}`",
    note = "use a number of 32 or 64 bits"
)]
pub trait Atomic: Number {}

macro_rules! atomic {
    ($($type:ty)*) => {$(impl Atomic for $type {})*};
}

atomic!(u32 i32 u64 i64 usize isize f32 f64);

/// Declares a trait's methods, or implements them as the inherent methods of `$via`.
macro_rules! methods {
    (declare [$($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*]) => {$(
        #[doc = concat!("As the primitive types' `", stringify!($name), "`.")]
        fn $name(self $(, $arg: $type)*) -> $result;
    )*};
    ($via:ty [$($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*]) => {$(
        fn $name(self $(, $arg: $type)*) -> $result {
            Via::<$via>::back(<$via>::$name(Via::<$via>::there(self) $(, Via::<$via>::there($arg))*))
        }
    )*};
}

/// How a value travels to the type that has a method, and back. The halves go through `f32`.
trait Via<Wide> {
    type There;
    fn there(self) -> Self::There;
    fn back(value: Self::There) -> Self;
}

macro_rules! via {
    ($($type:ty),*; $($half:ty),*) => {
        $(impl<Wide> Via<Wide> for $type {
            type There = Self;

            fn there(self) -> Self {
                self
            }

            fn back(value: Self) -> Self {
                value
            }
        })*
        $(impl Via<f32> for $half {
            type There = f32;

            fn there(self) -> f32 {
                self.to_f32()
            }

            fn back(value: f32) -> Self {
                Self::from_f32(value)
            }
        })*
    };
}

via!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64; f16, bf16);

macro_rules! integer_methods {
    ($how:tt) => {
        methods! { $how [
            count_ones() -> u32; leading_zeros() -> u32; trailing_zeros() -> u32;
            rotate_left(count: u32) -> Self; rotate_right(count: u32) -> Self;
            reverse_bits() -> Self; swap_bytes() -> Self; pow(exponent: u32) -> Self;
            wrapping_add(other: Self) -> Self; wrapping_sub(other: Self) -> Self;
            wrapping_mul(other: Self) -> Self; wrapping_neg() -> Self;
            saturating_add(other: Self) -> Self; saturating_sub(other: Self) -> Self;
            saturating_mul(other: Self) -> Self;
            div_euclid(other: Self) -> Self; rem_euclid(other: Self) -> Self;
        ]}
    };
}

macro_rules! float_methods {
    ($how:tt) => {
        methods! { $how [
            abs() -> Self; sqrt() -> Self; cbrt() -> Self; recip() -> Self; signum() -> Self;
            floor() -> Self; ceil() -> Self; trunc() -> Self; fract() -> Self; round() -> Self;
            round_ties_even() -> Self; exp() -> Self; exp2() -> Self; exp_m1() -> Self;
            ln() -> Self; log2() -> Self; log10() -> Self; ln_1p() -> Self;
            sin() -> Self; cos() -> Self; tan() -> Self; asin() -> Self; acos() -> Self;
            atan() -> Self; sinh() -> Self; cosh() -> Self; tanh() -> Self; asinh() -> Self;
            acosh() -> Self; atanh() -> Self; atan2(other: Self) -> Self;
            hypot(other: Self) -> Self;
            powf(exponent: Self) -> Self; powi(exponent: i32) -> Self; copysign(sign: Self) -> Self;
            min(other: Self) -> Self; max(other: Self) -> Self;
            clamp(low: Self, high: Self) -> Self;
            is_nan() -> bool; is_finite() -> bool; is_infinite() -> bool;
        ]}
    };
}

/// An integer of up to 64 bits.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[device]
/// fn top_bit<T: Integer>(value: T) -> bool {
///     value >> (T::BITS - 1) != T::ZERO
/// }
///
/// assert!(top_bit(200u8));
/// ```
pub trait Integer:
    Number
    + Ord
    + ops::Not<Output = Self>
    + ops::BitAnd<Output = Self>
    + ops::BitOr<Output = Self>
    + ops::BitXor<Output = Self>
    + ops::Shl<u32, Output = Self>
    + ops::Shr<u32, Output = Self>
    + ops::BitAndAssign
    + ops::BitOrAssign
    + ops::BitXorAssign
    + ops::ShlAssign<u32>
    + ops::ShrAssign<u32>
{
    #[doc(hidden)]
    fn __integer(self) -> Present {
        Present
    }

    /// The width.
    const BITS: u32;

    integer_methods!(declare);
}

/// `f32`, `f64`, `f16` or `bf16`. It gives the last two the methods that the first two have.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[device]
/// fn sigmoid<T: Float>(x: T) -> T {
///     (T::ONE + (-x).exp()).recip()
/// }
///
/// assert_eq!(sigmoid(f16::ZERO).to_f32(), 0.5);
/// assert_eq!(f16::ONE.mul_add(f16::ONE, f16::from_f32(3.0)).rsqrt().to_f32(), 0.5);
/// ```
pub trait Float: Number + ops::Neg<Output = Self> {
    /// Infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// The step from one to the next value.
    const EPSILON: Self;

    float_methods!(declare);

    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;

    /// `1 / sqrt(self)`, which GPUs do in one step.
    fn rsqrt(self) -> Self {
        self.cast::<f64>().sqrt().recip().cast()
    }

    #[doc(hidden)]
    fn __float(self) -> Present {
        Present
    }
}

macro_rules! number {
    ($type:ty, $wide:ty, $zero:expr, $one:expr) => {
        impl Number for $type {
            type Wide = $wide;

            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
        }
    };
}

macro_rules! integers {
    ($($type:tt)*) => {$(
        number!($type, $type, 0, 1);

        impl Sealed for $type {
            fn __to_wide(self) -> i128 {
                self as i128
            }

            fn __from_wide(value: i128) -> Self {
                value as Self
            }

            fn __to_float(self) -> Option<f64> {
                None
            }

            fn __from_float(value: f64) -> Self {
                value as Self
            }

            fn __plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn __minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }

        impl Integer for $type {
            const BITS: u32 = Self::BITS;

            integer_methods!($type);
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// The IR's own evaluation rounds once, where going through another float would round twice.
macro_rules! floats {
    ($($type:tt via $via:tt: $ty:expr, $zero:expr, $one:expr;)*) => {$(
        number!($type, $via, $zero, $one);

        impl Sealed for $type {
            fn __to_wide(self) -> i128 {
                f64::from(self) as i128
            }

            fn __from_wide(value: i128) -> Self {
                let alu = if value < 0 { Alu::SignedToFloat } else { Alu::UnsignedToFloat };
                Self::from_bits(alu.evaluate(Type::I64, $ty, [value as u64, 0, 0]) as _)
            }

            fn __to_float(self) -> Option<f64> {
                Some(self.into())
            }

            fn __from_float(value: f64) -> Self {
                Self::from_bits(float::encode($ty, value) as _)
            }

            fn __plus(self, other: Self) -> Self {
                self + other
            }

            fn __minus(self, other: Self) -> Self {
                self - other
            }
        }

        impl Float for $type {
            const INFINITY: Self = Self::INFINITY;
            const NEG_INFINITY: Self = Self::NEG_INFINITY;
            const EPSILON: Self = Self::EPSILON;

            float_methods!($via);

            fn mul_add(self, a: Self, b: Self) -> Self {
                let bits = [self, a, b].map(|operand| operand.to_bits().into());
                Self::from_bits(Alu::Fma.evaluate($ty, $ty, bits) as _)
            }
        }
    )*};
}

floats! {
    f16 via f32: Type::F16, Self::ZERO, Self::ONE;
    bf16 via f32: Type::BF16, Self::ZERO, Self::ONE;
    f32 via f32: Type::F32, 0.0, 1.0;
    f64 via f64: Type::F64, 0.0, 1.0;
}
