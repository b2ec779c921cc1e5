//! The ARGs of a launch: numbers, `.npy` files, and arrays that start as zeros or unwritten.

use crate::number::Number;
use crate::usage;
use std::fs::File;
use std::path::Path;
use warpsmith::{Buffer, Error, ErrorKind, ParamType, RawArg, Result};
use warpsmith_npy::{Array, Dtype, Header};

pub enum Argument {
    Number(Number),
    Struct(Header, Vec<u8>),
    Buffer(Header, Buffer<u8>),
}

/// What a new buffer holds. Only the checker tells the two apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Zeros,
    Unwritten,
}

impl Argument {
    /// `param` is missing if there are too many ARGs, which the launch will explain. `allocate` gives
    /// so many bytes on the device.
    pub fn new(
        index: usize,
        word: &Path,
        param: Option<ParamType>,
        allocate: impl Fn(usize, Start) -> Result<Buffer<u8>>,
    ) -> Result<Self> {
        let upload = |header, bytes: &[u8]| {
            let mut buffer = allocate(bytes.len(), Start::Zeros)?;
            buffer.copy_from_slice(bytes).map(|()| Self::Buffer(header, buffer))
        };
        let text = word.to_string_lossy();
        match Number::parse(&text, param) {
            // Metal takes even its numbers by reference.
            Some(Number::Typed(dtype, bytes)) if param == Some(ParamType::Pointer) => {
                return upload(Header { dtype, shape: Vec::new(), fortran_order: false }, &bytes);
            }
            Some(number) => return Ok(Self::Number(number)),
            None => {}
        }
        let is_struct = matches!(param, Some(ParamType::Struct(_)));
        if let Some((header, start)) = fresh(&text) {
            if is_struct && start == Start::Unwritten {
                return Err(usage(format!(
                    "argument {index} is a struct passed by value, and only a buffer can start unwritten"
                )));
            }
            let buffer = allocate(header.data_bytes().unwrap_or(usize::MAX), start)?;
            return Ok(if is_struct {
                Self::Struct(header, buffer.to_vec()?)
            } else {
                Self::Buffer(header, buffer)
            });
        }
        if !word.exists() && !text.to_lowercase().ends_with(".npy") {
            return Err(usage(format!(
                "argument {index}, `{text}`, is not a number, a .npy file, or zeros such as f32[1024]"
            )));
        }
        let Array { header, bytes } = File::open(word).and_then(Array::read).map_err(|error| {
            let is_too_large = error.kind() == std::io::ErrorKind::OutOfMemory;
            let kind = if is_too_large { ErrorKind::Memory } else { ErrorKind::Io };
            Error::new(kind, format!("cannot read argument {index}, {text}: {error}"))
        })?;
        if is_struct { Ok(Self::Struct(header, bytes)) } else { upload(header, &bytes) }
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self, Self::Buffer(..))
    }

    pub fn header(&self) -> Option<&Header> {
        match self {
            Self::Number(_) => None,
            Self::Struct(header, _) | Self::Buffer(header, _) => Some(header),
        }
    }

    pub fn as_arg(&mut self) -> RawArg<'_> {
        match self {
            Self::Number(number) => number.as_arg(),
            Self::Struct(_, bytes) => RawArg::bytes(bytes),
            Self::Buffer(_, buffer) => buffer.into(),
        }
    }
}

/// Reads `f32[1024]`, `f32[32,32]` or `unwritten:f32[1024]`.
fn fresh(text: &str) -> Option<(Header, Start)> {
    let (array, start) = match text.strip_prefix("unwritten:") {
        Some(array) => (array, Start::Unwritten),
        None => (text, Start::Zeros),
    };
    let (name, lengths) = array.strip_suffix(']')?.split_once('[')?;
    let shape = lengths.split(',').map(|len| len.trim().parse().ok()).collect::<Option<_>>()?;
    Some((Header { dtype: Dtype::named(name)?, shape, fortran_order: false }, start))
}
