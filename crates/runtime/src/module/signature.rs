//! What an imported kernel takes, and whether some arguments fit that.

use super::element::Element;
use super::names::demangled;
use crate::{Argument, Error, Result, Slice};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::fmt;
use warpsmith_ir::{Alu, Entry, ParameterType, Type, float};

/// It prints as `saxpy(int32, f32, pointer, pointer)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    name: String,
    params: Vec<ParamType>,
    /// Empty, unless the source's names are worth printing.
    pub(super) param_names: Vec<String>,
    /// What the source says that each parameter points to.
    pub(super) elements: Vec<Option<Element>>,
    required_block: Option<[u32; 3]>,
}

/// What the source says of a parameter. PTX keeps neither signs nor the types behind pointers.
/// See [`Signature`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamType {
    /// An integer of this many bytes, signed or not. One of 8 bytes also takes a buffer.
    Integer(usize),
    /// An IEEE float of this many bytes.
    Float(usize),
    /// A `bf16`.
    Bfloat16,
    /// The address of a buffer, or 0.
    Pointer,
    /// A struct of this many bytes, passed by value.
    Struct(usize),
}

/// A number is converted to its parameter's type. It is an error if an integer does not fit, or if
/// a float is given for one.
#[derive(Clone, Copy)]
pub struct RawArg<'a>(pub(super) Given<'a>);

#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Integer(i128),
    Float(f64),
    Bytes(&'a [u8]),
    Buffer { slice: Slice<'a>, element_bytes: usize },
}

/// An argument in the form that its parameter has.
pub(super) enum Fitted<'a> {
    Number { bits: [u8; 8], bytes: usize },
    Other(Argument<'a>),
}

impl Signature {
    pub(super) fn of(entry: &Entry) -> Self {
        let params = entry.params.iter().map(|param| match param.ty {
            ParameterType::Integer(ty) => ParamType::Integer(ty.bytes() as usize),
            ParameterType::Float(Type::BF16) => ParamType::Bfloat16,
            ParameterType::Float(ty) => ParamType::Float(ty.bytes() as usize),
            ParameterType::Pointer => ParamType::Pointer,
            ParameterType::Bytes { size, .. } => ParamType::Struct(size as usize),
        });
        let mangled = Element::of_mangled(&entry.name).filter(|it| it.len() == entry.params.len());
        let stated = entry.params.iter().map(|param| Element::named(param.pointee.as_deref()?));
        Self {
            name: entry.name.clone(),
            params: params.collect(),
            param_names: Vec::new(),
            elements: mangled.unwrap_or_else(|| stated.collect()),
            required_block: entry.required_block,
        }
    }

    /// The kernel's name in the file, which may be mangled.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of each parameter.
    pub fn params(&self) -> &[ParamType] {
        &self.params
    }

    /// The one size of block that the kernel may be launched with, if it declares one.
    pub fn required_block(&self) -> Option<[u32; 3]> {
        self.required_block
    }

    /// The error that a launch would give for these arguments. It serves the command, and is not stable.
    #[doc(hidden)]
    pub fn check(&self, args: &[RawArg<'_>]) -> Result<()> {
        self.fit(args).map(drop)
    }

    /// The arguments as a launch takes them.
    pub(super) fn fit<'a>(&self, args: &[RawArg<'a>]) -> Result<SmallVec<[Fitted<'a>; 16]>> {
        let explained = |message| Error::argument(message).help(format!("the kernel is {self}"));
        let (wanted, given) = (self.params.len(), args.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(explained(format!(
                "the kernel takes {wanted} argument{plural}, not {given}"
            )));
        }
        let fit = |(index, (&param, &RawArg(arg))): (usize, (&ParamType, &RawArg<'a>))| {
            param.fit(arg).ok_or_else(|| {
                explained(format!(
                    "argument {index} is {arg}, and the kernel takes {}",
                    param.wants()
                ))
            })
        };
        self.params.iter().zip(args).enumerate().map(fit).collect()
    }
}

impl ParamType {
    fn fit(self, arg: Given<'_>) -> Option<Fitted<'_>> {
        let number = |bits: u64, bytes| Some(Fitted::Number { bits: bits.to_le_bytes(), bytes });
        match (self, arg) {
            (Self::Integer(bytes), Given::Integer(value)) => {
                let count = 1i128 << (8 * bytes);
                if (-count / 2..count).contains(&value) {
                    number(value as u64, bytes)
                } else {
                    None
                }
            }
            (_, Given::Integer(value)) if let Some(ty) = self.float_type() => {
                let alu = if value < 0 { Alu::SignedToFloat } else { Alu::UnsignedToFloat };
                number(alu.evaluate(Type::I64, ty, [value as u64, 0, 0]), ty.bytes() as usize)
            }
            (_, Given::Float(value)) if let Some(ty) = self.float_type() => {
                let bits = float::encode(ty, value);
                let overflows = float::decode(ty, bits).is_finite() != value.is_finite();
                if overflows { None } else { number(bits, ty.bytes() as usize) }
            }
            (Self::Bfloat16, Given::Bytes(_)) => Self::Float(2).fit(arg),
            (Self::Pointer, Given::Integer(0)) => number(0, 8),
            (Self::Pointer | Self::Integer(8), Given::Buffer { slice, .. }) => {
                Some(Fitted::Other(Argument::Buffer(slice)))
            }
            (Self::Integer(size) | Self::Float(size) | Self::Struct(size), Given::Bytes(bytes)) => {
                (bytes.len() == size).then_some(Fitted::Other(Argument::Value(bytes)))
            }
            _ => None,
        }
    }

    fn wants(self) -> String {
        match self {
            Self::Integer(8) => "a 64-bit integer or a buffer".into(),
            Self::Integer(bytes) => format!("an integer of {} bits", 8 * bytes),
            Self::Float(_) => format!("an {self}"),
            Self::Bfloat16 => format!("a {self}"),
            Self::Pointer => "a buffer".into(),
            Self::Struct(bytes) => format!("a struct of {bytes} bytes"),
        }
    }

    fn float_type(self) -> Option<Type> {
        match self {
            Self::Bfloat16 => Some(Type::BF16),
            Self::Float(2) => Some(Type::F16),
            Self::Float(4) => Some(Type::F32),
            Self::Float(_) => Some(Type::F64),
            _ => None,
        }
    }
}

impl Fitted<'_> {
    pub fn as_argument(&self) -> Argument<'_> {
        match self {
            Self::Number { bits, bytes } => Argument::Value(&bits[..*bytes]),
            Self::Other(argument) => *argument,
        }
    }
}

impl<'a> RawArg<'a> {
    /// The bytes of a value as they are, for a struct or any other parameter of their size.
    pub fn bytes<T: Pod>(value: &'a [T]) -> Self {
        Self(Given::Bytes(bytemuck::cast_slice(value)))
    }

    #[doc(hidden)]
    pub fn buffer(slice: Slice<'a>, element_bytes: usize) -> Self {
        Self(Given::Buffer { slice, element_bytes })
    }

    pub(super) fn is_buffer(&self) -> bool {
        matches!(self.0, Given::Buffer { .. })
    }

    /// The addresses of a buffer.
    #[cfg(feature = "ispc")]
    pub(super) fn memory(self) -> Option<std::ops::Range<u64>> {
        let Given::Buffer { slice, element_bytes } = self.0 else { return None };
        Some(slice.address..slice.address + (slice.len * element_bytes) as u64)
    }
}

macro_rules! from_numbers {
    ($variant:ident as $wide:ty: $($ty:ty),*) => {$(
        impl From<$ty> for RawArg<'_> {
            fn from(number: $ty) -> Self {
                Self(Given::$variant(number as $wide))
            }
        }
    )*};
}

from_numbers!(Integer as i128: bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
from_numbers!(Float as f64: f32, f64);

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut params: Vec<_> = self.params.iter().map(ParamType::to_string).collect();
        for (param, name) in params.iter_mut().zip(&self.param_names) {
            *param = format!("{name}: {param}");
        }
        write!(f, "{}({})", self.name, params.join(", "))?;
        demangled(&self.name).map_or(Ok(()), |declared| write!(f, ", in C++ {declared}"))
    }
}

impl fmt::Display for ParamType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(bytes) => write!(f, "int{}", 8 * bytes),
            Self::Float(bytes) => write!(f, "f{}", 8 * bytes),
            Self::Bfloat16 => f.write_str("bf16"),
            Self::Pointer => f.write_str("pointer"),
            Self::Struct(bytes) => write!(f, "struct of {bytes} bytes"),
        }
    }
}

impl fmt::Display for Given<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "the number {value}"),
            Self::Float(value) => write!(f, "the number {value:?}"),
            Self::Bytes(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Buffer { .. } => f.write_str("a buffer"),
        }
    }
}

impl fmt::Debug for RawArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawArg({})", self.0)
    }
}
