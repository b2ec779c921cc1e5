//! Values, with Rust's operators and the methods of its numbers.

use super::Handle;
use crate::library::{self, Receiver};
use crate::source::syntax::Operator;
use crate::trace::control::select;
use crate::trace::operators::binary;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, unsupported};
use crate::{Data, Float, Integer, Number};
use half::{bf16, f16};
use std::marker::PhantomData;
use std::ops;

/// A value of type `T` that each thread of the kernel computes.
///
/// Wherever one is taken, a plain `T` will do: it becomes a constant.
#[doc = example!(
    "let x = 2 * Val::new(3u32) * 7;",
    "let (pair, list) = (Val::new((1u32, 2.5f32)), Val::array([x, x.count_ones()]));",
    "out.set(0, x.gt(40).select(list.at(1), 0) + pair.field::<f32>(\"1\").cast::<u32>());",
    "assert(out.at(0).eq(5), \"3 + 2\");",
)]
#[derive(Debug)]
pub struct Val<T>(pub(super) Handle, pub(super) PhantomData<fn() -> T>);

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<T> {}

impl<T: Data> From<T> for Val<T> {
    #[track_caller]
    fn from(value: T) -> Self {
        Self::traced(|| Term::constant(&T::device_type(), &value.device_value()))
    }
}

impl<T> Val<T> {
    pub(super) fn term(self) -> Flow<Term> {
        self.0.place()?.read()
    }
}

impl<T: Data> Val<T> {
    /// A constant.
    #[track_caller]
    pub fn new(value: T) -> Self {
        value.into()
    }

    /// The value that `make` traces. It is refused unless it is a `T`.
    #[track_caller]
    pub(super) fn traced(make: impl FnOnce() -> Flow<Term>) -> Self {
        Self(Handle::to_place(|| make()?.coerce(&T::device_type()).map(Place::of)), PhantomData)
    }

    /// A field of a struct by its name, or of a tuple by its number.
    #[track_caller]
    pub fn field<U: Data>(self, name: &str) -> Val<U> {
        Val::traced(|| match self.0.place()? {
            // The tag would be field 0, and the others hold nothing unless their variant is
            // present.
            whole if whole.ty().record().is_some_and(|record| !record.variants.is_empty()) => {
                unsupported(format_args!("the field `{name}` of an enum"))
            }
            whole
                if matches!(whole.ty().std_name(), Some("MatrixA" | "MatrixB" | "Accumulator")) =>
            {
                unsupported(format_args!("the fields of a matrix"))
            }
            whole => whole.field(name)?.read(),
        })
    }

    #[track_caller]
    fn method<R: Data>(self, name: &str, args: &[Handle]) -> Val<R> {
        Val::traced(|| {
            let args = args.iter().map(|arg| arg.place()?.read()).collect::<Flow<Vec<_>>>()?;
            let receiver = Receiver::new(name, self.0.place()?, false)?;
            library::method(name, receiver, &args, Some(R::device_type()))
        })
    }

    #[track_caller]
    fn operator<U>(self, operator: Operator, other: Val<U>) -> Self {
        Self::traced(|| binary(operator, self.term()?, other.term()?))
    }
}

impl Val<bool> {
    /// `if self { if_true } else { if_false }`, for values that are already computed.
    #[track_caller]
    pub fn select<T: Data>(self, if_true: Val<T>, if_false: impl Into<Val<T>>) -> Val<T> {
        let if_false = if_false.into();
        Val::traced(|| select(self.term()?.num()?, if_true.term()?, if_false.term()?))
    }

    /// As Rust's `self as U`.
    #[track_caller]
    pub fn cast<U: Integer>(self) -> Val<U> {
        self.method("cast", &[])
    }
}

impl<T: Data, const N: usize> Val<[T; N]> {
    /// The array of these elements.
    #[track_caller]
    pub fn array(elements: [Val<T>; N]) -> Self {
        Self::traced(|| Term::array(elements.into_iter().map(Val::term).collect::<Flow<_>>()?))
    }

    /// `self[index]`
    #[track_caller]
    pub fn at(self, index: impl Into<Val<usize>>) -> Val<T> {
        let index = index.into();
        Val::traced(|| self.0.place()?.index(index.term()?.num()?)?.read())
    }
}

macro_rules! method {
    ($name:ident [$($arg:ident: $type:ty),*] $result:ty) => {
        #[doc = concat!("As Rust's `", stringify!($name), "`.")]
        #[track_caller]
        pub fn $name(self $(, $arg: impl Into<Val<$type>>)*) -> Val<$result> {
            self.method(stringify!($name), &[$($arg.into().0),*])
        }
    };
}

/// Each line gives names that share a signature.
macro_rules! methods_of {
    ($(impl[$($generics:tt)*] $type:ty { $([$($name:ident)+] $args:tt -> $result:ty;)* })*) => {$(
        impl<$($generics)*> Val<$type> {
            $($(method!($name $args $result);)+)*
        }
    )*};
}

methods_of! {
    impl[T: Data + PartialOrd] T {
        [eq ne lt le gt ge] [other: T] -> bool;
    }
    impl[T: Number] T {
        [min max midpoint div_euclid rem_euclid] [other: T] -> T;
        [clamp] [low: T, high: T] -> T;
    }
    impl[T: Number + ops::Neg] T {
        [abs signum] [] -> T;
    }
    impl[T: Integer] T {
        [count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones ilog2 ilog10] [] -> u32;
        [reverse_bits swap_bytes to_be to_le wrapping_neg isqrt] [] -> T;
        [wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem] [other: T] -> T;
        [saturating_add saturating_sub saturating_mul saturating_div] [other: T] -> T;
        [checked_add checked_sub checked_mul checked_div checked_rem] [other: T] -> Option<T>;
        [overflowing_add overflowing_sub overflowing_mul] [other: T] -> (T, bool);
        [rotate_left rotate_right wrapping_shl wrapping_shr unbounded_shl unbounded_shr] [count: u32] -> T;
        [checked_shl checked_shr] [count: u32] -> Option<T>;
        [pow wrapping_pow saturating_pow] [exponent: u32] -> T;
        [checked_pow] [exponent: u32] -> Option<T>;
    }
    impl[T: Float] T {
        [sqrt rsqrt cbrt recip floor ceil trunc fract round round_ties_even to_degrees to_radians] [] -> T;
        [exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh] [] -> T;
        [atan2 hypot powf log copysign] [other: T] -> T;
        [powi] [exponent: i32] -> T;
        [mul_add] [a: T, b: T] -> T;
        [is_nan is_finite is_infinite is_normal is_subnormal is_sign_positive is_sign_negative] []
            -> bool;
    }
    impl[T: Data] Option<T> {
        [is_some is_none] [] -> bool;
        [unwrap] [] -> T;
        [unwrap_or] [other: T] -> T;
    }
}

macro_rules! unsigned {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        methods_of! {
            impl[] $unsigned {
                [abs_diff div_ceil next_multiple_of] [other: $unsigned] -> $unsigned;
                [next_power_of_two] [] -> $unsigned;
                [is_power_of_two] [] -> bool;
            }
            impl[] $signed {
                [abs_diff] [other: $signed] -> $unsigned;
                [unsigned_abs] [] -> $unsigned;
            }
        }
    )*};
}

unsigned!(u8, i8; u16, i16; u32, i32; u64, i64; usize, isize;);

macro_rules! bits {
    ($($float:ty, $bits:ty;)*) => {$(
        methods_of! { impl[] $float { [to_bits] [] -> $bits; } }

        impl Val<$float> {
            /// As Rust's `from_bits`.
            #[track_caller]
            pub fn from_bits(bits: Val<$bits>) -> Self {
                Self::traced(|| library::function("from_bits", &[bits.term()?], Some(<$float>::device_type())))
            }
        }
    )*};
}

bits!(f16, u16; bf16, u16; f32, u32; f64, u64;);

impl<T: Number> Val<T> {
    /// `self as U`
    #[track_caller]
    pub fn cast<U: Number>(self) -> Val<U> {
        self.method("cast", &[])
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*; $($shift:ident $shift_method:ident),*; $($unary:ident $unary_method:ident),*) => {
        $(impl<T: Data + ops::$trait<Output = T>, R: Into<Val<T>>> ops::$trait<R> for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.operator(Operator::$trait, other.into())
            }
        })*
        $(impl<T: Integer, R: Into<Val<u32>>> ops::$shift<R> for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $shift_method(self, count: R) -> Self {
                self.operator(Operator::$shift, count.into())
            }
        })*
        $(impl<T: Data + ops::$unary<Output = T>> ops::$unary for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $unary_method(self) -> Self {
                self.method(stringify!($unary_method), &[])
            }
        })*
    };
}

operators! {
    Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor;
    Shl shl, Shr shr;
    Neg neg, Not not
}

/// Lets a constant stand on the left too, as in `1.0 - x`.
macro_rules! constants_first {
    ($($type:ty),*) => {$(
        constants_first!($type: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
    ($type:ty: $($trait:ident $method:ident),*) => {$(
        impl ops::$trait<Val<$type>> for $type {
            type Output = Val<$type>;

            #[track_caller]
            fn $method(self, other: Val<$type>) -> Val<$type> {
                Val::new(self).operator(Operator::$trait, other)
            }
        }
    )*};
}

constants_first!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64);
