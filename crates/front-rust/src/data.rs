//! The types that kernels can hold, and their values on the way from the host.

use crate::probe::{Samples, identity_of};
use crate::types::{Origin, Prim, Ty};
use half::{bf16, f16};
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds, RangeInclusive};

/// A type that kernels can hold.
///
/// These are `bool`, `char`, the integers of up to 64 bits, the floats, and arrays, slices,
/// tuples, references, ranges, `Option`s and `Result`s of them. Derive it for a struct or an enum:
/// it cannot be implemented by hand. See the derive macro of this name.
#[diagnostic::on_unimplemented(
    message = "kernels cannot hold a `{Self}`",
    label = "not a type that devices have",
    note = "use numbers of up to 64 bits, arrays, slices, tuples and `Option`; put \
            `#[derive(Data)]` on a struct or an enum of your own"
)]
pub trait Data {
    #[doc(hidden)]
    fn device_type() -> Ty;

    #[doc(hidden)]
    fn device_value(&self) -> Constant;

    /// A value to try patterns on. An enum gives the variant at this position.
    #[doc(hidden)]
    fn device_sample(samples: &mut Samples, variant: usize) -> Option<Box<Self>>;
}

/// A value that the host has computed.
#[derive(Debug, PartialEq)]
pub enum Constant {
    Bits(u64),
    /// The fields of a struct or a tuple, or the elements of an array or a slice.
    Parts(Vec<Constant>),
    /// A variant, by its position in the enum, and its fields.
    Variant(usize, Vec<Constant>),
    Text(String),
}

impl Constant {
    /// Lays out a value that holds no reference. `bytes` starts as zeros.
    pub(crate) fn write(&self, ty: &Ty, bytes: &mut [u8]) {
        let mut write_part = |index, part: &Self| {
            let (ty, offset) = ty.part(index);
            part.write(ty, &mut bytes[offset as usize..]);
        };
        match (self, ty.record()) {
            (Self::Bits(bits), _) => {
                let size = ty.size() as usize;
                bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            (Self::Parts(parts), _) => {
                parts.iter().enumerate().for_each(|(index, part)| write_part(index, part));
            }
            (Self::Variant(position, parts), Some(record)) => {
                let variant = &record.variants[*position];
                write_part(0, &Self::Bits(variant.tag as u64));
                variant.fields.clone().zip(parts).for_each(|(index, part)| write_part(index, part));
            }
            _ => {}
        }
    }
}

macro_rules! data {
    ($([$($generics:tt)*] $type:ty => $ty:expr, |$value:pat_param| $constant:expr,
        |$samples:pat_param, $variant:pat_param| $sample:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Data for $type {
            fn device_type() -> Ty {
                $ty
            }

            fn device_value(&self) -> Constant {
                let $value = self;
                $constant
            }

            #[allow(unreachable_code, unused_variables, clippy::diverging_sub_expression)]
            fn device_sample($samples: &mut Samples, $variant: usize) -> Option<Box<Self>> {
                Some($sample)
            }
        }
    )*};
}

macro_rules! primitives {
    ($($type:ty => $prim:ident $(by $bits:ident)?),*) => {
        data! {$(
            [] $type => Ty::Prim(Prim::$prim), |&x| Constant::Bits(x$(.$bits())? as u64),
                |samples, _| Box::new(<$type>::try_from(samples.number()).ok()?);
        )*}
    };
}

/// An enum of the standard library's or of ours, whose variants have no fields.
macro_rules! plain_enums {
    ($($type:ty as $name:literal: $($variant:ident),*;)*) => {
        data! {$(
            [] $type => {
                let variants = vec![$((Self::$variant as i128, Vec::new())),*];
                Ty::enumeration($name, Origin::Std, variants)
            }, |this| {
                let position = [$(Self::$variant),*].iter().take_while(|&it| it != this).count();
                Constant::Variant(position, Vec::new())
            }, |_, variant| Box::new(*[$(Self::$variant),*].get(variant)?);
        )*}
    };
}

plain_enums! {
    Ordering as "Ordering": Less, Equal, Greater;
    crate::Order as "Order": Relaxed, Acquire, Release, AcqRel, SeqCst;
    crate::Scope as "Scope": Block, Device, System;
    crate::MatrixLayout as "MatrixLayout": RowMajor, ColumnMajor;
}

primitives! {
    char => Char,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => U64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => I64,
    f16 => F16 by to_bits, bf16 => BF16 by to_bits, f32 => F32 by to_bits, f64 => F64 by to_bits
}

macro_rules! tuples {
    ($(($($type:ident $value:ident),*))*) => {
        data! {$(
            [$($type: Data),*] ($($type,)*) => Ty::tuple([$($type::device_type()),*]),
                |($($value,)*)| Constant::Parts(vec![$($value.device_value()),*]),
                |samples, _| Box::new(($(*samples.any::<$type>()?,)*));
        )*}
    };
}

tuples! {
    () (A a) (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f) (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h) (A a, B b, C c, D d, E e, F f, G g, H h, I i)
    (A a, B b, C c, D d, E e, F f, G g, H h, I i, J j)
    (A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k)
    (A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l)
}

pub(crate) const TEXT: Ty = Ty::Opaque("a string");

fn bounds<T: Data>(name: &'static str) -> Ty {
    Ty::std_struct(name, vec![("start", T::device_type()), ("end", T::device_type())])
}

/// An empty array tells the tracer the type of the elements.
fn fragment<Registers: Data, T: Data>(name: &'static str) -> Ty {
    let fields =
        vec![("registers", Registers::device_type()), ("elements", <[T; 0]>::device_type())];
    Ty::std_struct(name, fields)
}

fn sample_elements<T: Data>(samples: &mut Samples, count: usize) -> Option<Box<[T]>> {
    (0..count).map(|_| samples.any::<T>().map(|element| *element)).collect()
}

data! {
    [] bool => Ty::Prim(Prim::Bool), |&x| Constant::Bits(x.into()),
        |samples, _| Box::new(samples.number() % 2 == 1);
    [T: Data, const N: usize] [T; N] => Ty::Array(T::device_type().into(), N as u64),
        |array| array[..].device_value(),
        |samples, _| sample_elements(samples, N)?.try_into().ok()?;
    [T: Data] [T] => Ty::Slice(T::device_type().into()),
        |slice| Constant::Parts(slice.iter().map(T::device_value).collect()),
        |samples, _| sample_elements(samples, 2).unwrap_or_default();
    [T: Data + ?Sized] &T => Ty::Ref(T::device_type().into()), |&target| T::device_value(target),
        |samples, _| Box::new(&*samples.reference()?);
    [T: Data + ?Sized] &mut T => <&T>::device_type(), |target| T::device_value(target),
        |samples, _| Box::new(samples.reference()?);
    [] str => TEXT, |text| Constant::Text(text.into()), |_, _| "text".into();
    [T: Data] Option<T> => {
        let constructors = [identity_of(&()), identity_of(&Self::Some)];
        Ty::option(T::device_type()).with_constructors(&constructors)
    }, |option| {
        Constant::Variant(option.is_some().into(), option.iter().map(T::device_value).collect())
    }, |samples, variant| Box::new(if variant == 0 { None } else { Some(*samples.any()?) });
    [T: Data, E: Data] Result<T, E> => {
        let constructors = [identity_of(&Self::Ok), identity_of(&Self::Err)];
        Ty::result(T::device_type(), E::device_type()).with_constructors(&constructors)
    }, |result| match result {
        Ok(value) => Constant::Variant(0, vec![value.device_value()]),
        Err(error) => Constant::Variant(1, vec![error.device_value()]),
    }, |samples, variant| {
        Box::new(if variant == 0 { Ok(*samples.any()?) } else { Err(*samples.any()?) })
    };
    [T: Data] Range<T> => bounds::<T>("Range"), |range| (&range.start, &range.end).device_value(),
        |samples, _| Box::new(*samples.any()?..*samples.any()?);
    [T: Data] RangeInclusive<T> => bounds::<T>("RangeInclusive"),
        |range| match range.end_bound() {
            // Only a range of integers that has been run to its end says this.
            Bound::Excluded(_) => (1u8, 0u8).device_value(),
            _ => (range.start(), range.end()).device_value(),
        },
        |samples, _| Box::new(*samples.any()?..=*samples.any()?);
    [T: ?Sized] PhantomData<T> => Ty::tuple([]), |_| ().device_value(), |_, _| Box::new(PhantomData);
    [] std::convert::Infallible => Ty::tuple([]), |_| ().device_value(), |_, _| return None;
    [] std::num::TryFromIntError => Ty::tuple([]), |_| ().device_value(),
        |_, _| Box::new(u8::try_from(-1).err()?);
    [] std::array::TryFromSliceError => Ty::tuple([]), |_| ().device_value(),
        |_, _| Box::new(<[u8; 1]>::try_from(&[][..]).err()?);
    [] crate::Dim3 => Ty::std_struct("Dim3",
        ["x", "y", "z"].map(|axis| (axis, u32::device_type())).into()),
        |dim| [dim.x, dim.y, dim.z].device_value(), |_, _| Box::new(Self { x: 1, y: 2, z: 3 });
    [T: Data] crate::MatrixA<T> => fragment::<[u32; 4], T>("MatrixA"),
        |it| (it.0, [0u8; 0]).device_value(), |_, _| Box::new(Self::ZERO);
    [T: Data] crate::MatrixB<T> => fragment::<[u32; 4], T>("MatrixB"),
        |it| (it.0, [0u8; 0]).device_value(), |_, _| Box::new(Self::ZERO);
    [] crate::Accumulator => fragment::<[f32; 8], f32>("Accumulator"),
        |it| (it.0, [0u8; 0]).device_value(), |_, _| Box::new(Self::ZERO);
    // The host has no shared memory to refer to.
    [T: Data, const N: usize] crate::Shared<T, N> => <&[T]>::device_type(),
        |shared| shared[..].device_value(), |_, _| return None;
}
