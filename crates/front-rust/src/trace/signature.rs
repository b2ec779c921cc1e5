//! A kernel's parameters: how each reaches the device, and what the body then sees.

use super::memory::Memory;
use super::num::Num;
use super::place::Place;
use super::term::Term;
use super::{Flow, refuse, with};
use crate::data::{Constant, Data};
use crate::types::{Prim, Ty};
use bytemuck::Pod;
use std::any::{TypeId, type_name};
use std::ops::Range;
use warpsmith_ir::{Param, ParamKind, Space};

/// The room for arguments that every CUDA device has, less what a launch adds of its own.
const MAX_VALUE_BYTES: u64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    Shared,
    Mutable,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub passing: Passing,
    /// The value's type, or the type of a buffer's elements.
    pub type_id: TypeId,
    pub type_name: &'static str,
    ty: Ty,
    host_size: usize,
    /// The body sees a reference to the buffer's first element, not a slice.
    single: bool,
    /// The bytes of a value that make each IR parameter: all, if it holds a large array.
    pieces: Vec<Range<usize>>,
}

impl Parameter {
    pub fn value<T: Data + 'static>(name: &str) -> Self {
        Self::new(name, T::device_type(), TypeId::of::<T>(), type_name::<T>(), size_of::<T>())
    }

    pub fn buffer<T: Data + Pod>(name: &str, passing: Passing, single: bool) -> Self {
        Self { passing, single, ..Self::value::<T>(name) }
    }

    fn new(name: &str, ty: Ty, type_id: TypeId, type_name: &'static str, host_size: usize) -> Self {
        let bytes = |(prim, at): (Prim, u64)| at as usize..at as usize + prim.ir().bytes() as usize;
        let pieces = match ty.holds_large_array() {
            true => std::iter::once(0..ty.size() as usize).collect(),
            false => ty.scalars().into_iter().map(bytes).collect(),
        };
        let (name, passing) = (name.into(), Passing::Value);
        Self { name, passing, type_id, type_name, ty, host_size, single: false, pieces }
    }

    /// How many bytes [`encode`](Self::encode) fills.
    pub fn value_bytes(&self) -> usize {
        if self.passing == Passing::Value { self.ty.size() as usize } else { 0 }
    }

    /// Writes a value into `bytes`, which start as zeros, and gives each IR parameter's share.
    pub fn encode<'a>(
        &self,
        value: &Constant,
        bytes: &'a mut [u8],
    ) -> impl Iterator<Item = &'a [u8]> {
        value.write(&self.ty, bytes);
        let bytes = &*bytes;
        self.pieces.iter().map(move |piece| &bytes[piece.clone()])
    }

    fn add(&self, suffix: &str, kind: ParamKind, prim: Prim) -> Num {
        with(|state| {
            state.kernel.params.push(Param::new(format!("{}{suffix}", self.name), kind));
            Num { prim, value: state.b.param(prim.ir()) }
        })
    }

    /// Adds the IR's parameters, and gives the value that the body sees.
    pub(crate) fn declare(&self) -> Flow<Term> {
        let Self { name, ty, .. } = self;
        if ty.holds_reference() {
            let what = format!("the parameter `{name}` holds a reference");
            return refuse(what, "pass each buffer on its own, written as `&[T]` or `&mut [T]`");
        }
        if self.passing == Passing::Value {
            return self.declare_value();
        }
        // Bounds checks count elements, so they protect nothing if the sizes differ.
        if ty.size() != self.host_size as u64 {
            let what = format!("the elements of `{name}` have another size on the host");
            return refuse(what, "use numbers, arrays, and `#[repr(C)]` structs of them");
        }
        let writable = self.passing == Passing::Mutable;
        let address = self.add("", ParamKind::Buffer { align: ty.align(), writable }, Prim::U64);
        let length = Some(self.add("_len", ParamKind::Length, Prim::U64));
        let space = if writable { Space::Global } else { Space::Constant };
        let memory = Memory::new(&Ty::Slice(ty.clone().into()), space, address);
        let slice = Place::Memory(Memory { length, ..memory });
        Ok(if self.single { slice.index(Num::usize(0))? } else { slice }.into())
    }

    fn declare_value(&self) -> Flow<Term> {
        let ty = &self.ty;
        if ty.size() > MAX_VALUE_BYTES {
            let what = format!("the parameter `{}` has over {MAX_VALUE_BYTES} bytes", self.name);
            return refuse(what, "pass it in a buffer");
        }
        if ty.holds_large_array() {
            let kind = ParamKind::Bytes { size: ty.size() as u32, align: ty.align() };
            let memory = Memory::new(ty, Space::Constant, self.add("", kind, Prim::U64));
            return Place::Memory(memory).read();
        }
        let mut scalars = ty.scalars().into_iter().map(|(prim, offset)| {
            let suffix = if self.pieces.len() > 1 { format!("_{offset}") } else { String::new() };
            if prim == Prim::Bool {
                !self.add(&suffix, ParamKind::Scalar, Prim::U8).is_zero()
            } else {
                self.add(&suffix, ParamKind::Scalar, prim)
            }
        });
        Ok(Term::from_scalars(ty, &mut scalars))
    }
}
