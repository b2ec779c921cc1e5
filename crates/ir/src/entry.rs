//! A kernel as its source declares it: what a caller needs to know before it is translated.

use crate::{Location, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub params: Vec<Parameter>,
    /// The one block size that it may be launched with.
    pub required_block: Option<[u32; 3]>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub ty: ParameterType,
    /// The name in C of what a pointer points to, if the file says. PTX never does.
    pub pointee: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterType {
    /// An integer of either sign: compilers declare `int` as `.u32`. One of 64 bits may be a pointer.
    Integer(Type),
    /// Declared as a pointer, or plainly used as an address.
    Pointer,
    /// Declared as a float, or as bits that the kernel computes with as a float.
    Float(Type),
    /// A struct or an array, passed by value.
    Bytes { size: u32, align: u32 },
}
