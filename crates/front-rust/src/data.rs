//! The types that kernels can hold, and their values on the way from the host.

use crate::types::{Origin, Prim, Ty};
use half::{bf16, f16};
use std::cmp::Ordering;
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
}

/// A value that the host has computed.
#[derive(Debug)]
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
    ($([$($generics:tt)*] $type:ty => $ty:expr, |$value:pat_param| $constant:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Data for $type {
            fn device_type() -> Ty {
                $ty
            }

            fn device_value(&self) -> Constant {
                let $value = self;
                $constant
            }
        }
    )*};
}

macro_rules! primitives {
    ($($type:ty => $prim:ident $(by $bits:ident)?),*) => {
        data! {$([] $type => Ty::Prim(Prim::$prim), |&x| Constant::Bits(x$(.$bits())? as u64);)*}
    };
}

primitives! {
    bool => Bool, char => Char,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => U64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => I64,
    f16 => F16 by to_bits, bf16 => BF16 by to_bits, f32 => F32 by to_bits, f64 => F64 by to_bits
}

macro_rules! tuples {
    ($(($($type:ident $value:ident),*))*) => {
        data! {$(
            [$($type: Data),*] ($($type,)*) => Ty::tuple([$($type::device_type()),*]),
                |($($value,)*)| Constant::Parts(vec![$($value.device_value()),*]);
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

/// An enum of the standard library's or of ours, whose variants have no fields.
pub(crate) fn plain_enum(name: &'static str, first_tag: i128, variants: &[&'static str]) -> Ty {
    let variants = variants.iter().zip(first_tag..).map(|(&name, tag)| (name, tag, Vec::new()));
    Ty::enumeration(name, Origin::Std, variants.collect())
}

data! {
    [T: Data, const N: usize] [T; N] => Ty::Array(T::device_type().into(), N as u64),
        |array| array[..].device_value();
    [T: Data] [T] => Ty::Slice(T::device_type().into()),
        |slice| Constant::Parts(slice.iter().map(T::device_value).collect());
    [T: Data + ?Sized] &T => Ty::Ref(T::device_type().into()), |&target| T::device_value(target);
    [T: Data + ?Sized] &mut T => <&T>::device_type(), |target| T::device_value(target);
    [] str => TEXT, |text| Constant::Text(text.into());
    [T: Data] Option<T> => Ty::option(T::device_type()), |option| {
        Constant::Variant(option.is_some().into(), option.iter().map(T::device_value).collect())
    };
    [T: Data, E: Data] Result<T, E> => Ty::result(T::device_type(), E::device_type()),
        |result| match result {
            Ok(value) => Constant::Variant(0, vec![value.device_value()]),
            Err(error) => Constant::Variant(1, vec![error.device_value()]),
        };
    [T: Data] Range<T> => bounds::<T>("Range"), |range| (&range.start, &range.end).device_value();
    [T: Data] RangeInclusive<T> => bounds::<T>("RangeInclusive"),
        |range| match range.end_bound() {
            // Only a range of integers that has been run to its end says this.
            Bound::Excluded(_) => (1u8, 0u8).device_value(),
            _ => (range.start(), range.end()).device_value(),
        };
    [] Ordering => plain_enum("Ordering", -1, &["Less", "Equal", "Greater"]),
        |&ordering| Constant::Variant((ordering as i8 + 1) as usize, Vec::new());
    [T: ?Sized] std::marker::PhantomData<T> => Ty::tuple([]), |_| ().device_value();
    [] std::convert::Infallible => Ty::tuple([]), |_| ().device_value();
    [] std::num::TryFromIntError => Ty::tuple([]), |_| ().device_value();
    [] std::array::TryFromSliceError => Ty::tuple([]), |_| ().device_value();
    [] crate::Dim3 => Ty::std_struct("Dim3",
        ["x", "y", "z"].map(|axis| (axis, u32::device_type())).into()),
        |dim| [dim.x, dim.y, dim.z].device_value();
    [] crate::Order => plain_enum("Order", 0,
        &["Relaxed", "Acquire", "Release", "AcqRel", "SeqCst"]),
        |&order| Constant::Variant(order as usize, Vec::new());
    [] crate::Scope => plain_enum("Scope", 0, &["Block", "Device", "System"]),
        |&scope| Constant::Variant(scope as usize, Vec::new());
    [] crate::MatrixLayout => plain_enum("MatrixLayout", 0, &["RowMajor", "ColumnMajor"]),
        |&layout| Constant::Variant(layout as usize, Vec::new());
    [T: Data] crate::MatrixA<T> => fragment::<[u32; 4], T>("MatrixA"), |it| (it.0, [0u8; 0]).device_value();
    [T: Data] crate::MatrixB<T> => fragment::<[u32; 4], T>("MatrixB"), |it| (it.0, [0u8; 0]).device_value();
    [] crate::Accumulator => fragment::<[f32; 8], f32>("Accumulator"), |it| (it.0, [0u8; 0]).device_value();
    [T: Data, const N: usize] crate::Shared<T, N> => <&[T]>::device_type(),
        |shared| shared[..].device_value();
}
