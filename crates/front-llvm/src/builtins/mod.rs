//! Functions that a module calls but does not define.
//!
//! Each dialect has a table of names, as do LLVM's own intrinsics. The name chooses the table, so
//! OpenCL that was compiled for `nvptx64` works too. What they have in common is in `maths`, `grid`
//! and `lanes`.

mod air;
mod atomics;
mod grid;
mod intrinsics;
mod lanes;
mod maths;
mod nvvm;
mod opencl;

pub use grid::Position;
pub use maths::of_floats;
pub use nvvm::Fragments;

use crate::model::TypeId;
use crate::translate::{Place, Translator, Typed};
use crate::{Dialect, Result, unsupported};
use warpsmith_ir::{Builder, Diagnostic, Op, Type, Value, Values};

/// What we leave out on purpose, with words that the names of its built-ins hold.
const REFUSED: [(&str, &[&str]); 4] = [
    ("ray tracing is", &["intersect", "acceleration_structure"]),
    (
        "textures, images and samplers are",
        &["texture", "_depth", "sampler", "image", "nvvm.tex", "nvvm.tld", "nvvm.su"],
    ),
    ("Metal's tensors are", &["_tensor", "air.tensor"]),
    ("function tables and indirect commands are", &["function_table", "_command", "air.command"]),
];

pub fn refused_feature(name: &str) -> Option<&'static str> {
    REFUSED.iter().find(|it| it.1.iter().any(|word| name.contains(word))).map(|it| it.0)
}

pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<Typed>,
    pub result: TypeId,
    /// Of what the first two arguments point to, or 0.
    pub alignments: [u32; 2],
}

impl Call<'_> {
    /// The error for a name that no table has, or for arguments that the built-in does not take.
    fn unknown(&self) -> Diagnostic {
        let name = self.name;
        unsupported(match refused_feature(name) {
            Some(feature) => format!("`{name}` is not defined, and {feature} not supported"),
            _ if name.starts_with("llvm.") || name.starts_with("air.") => {
                format!("the built-in `{name}` is not supported")
            }
            _ => format!(
                "`{name}` is called, but this file does not define it and it is not a supported built-in"
            ),
        })
    }

    fn arg(&self, index: usize) -> Result<&Typed> {
        self.args.get(index).ok_or_else(|| self.unknown())
    }

    fn scalar(&self, index: usize) -> Result<Value> {
        if let [only] = *self.arg(index)?.parts { Ok(only) } else { Err(self.unknown()) }
    }
}

impl Translator<'_> {
    pub fn built_in(&mut self, call: &Call) -> Result<Values> {
        let name = call.name;
        let values = match name.split_once('.') {
            Some(("llvm", rest)) if let Some(name) = rest.strip_prefix("nvvm.") => {
                self.nvvm(call, name)
            }
            Some(("llvm", name)) => self.intrinsic(call, name),
            Some(("air", name)) => self.air(call, name),
            _ if let Some(name) = name.strip_prefix("___metal_") => self.metal_library(call, name),
            _ if let Some(mangled) = opencl::Mangled::parse(name)
                && self.is_opencl() =>
            {
                self.opencl(call, mangled)
            }
            _ => self.cuda_library(call),
        }?;
        let fits = self
            .parts(call.result)?
            .iter()
            .map(|part| part.ty)
            .eq(values.iter().map(|&value| self.b.ty(value)));
        if fits { Ok(values) } else { Err(call.unknown()) }
    }

    /// In C++, a function such as `step(float, float)` is the user's, from another file.
    pub fn is_opencl(&self) -> bool {
        self.dialect == Dialect::OpenCl || !self.module.named("opencl.ocl.version").is_empty()
    }

    /// Emits an instruction that has no operands and no results.
    fn effect(&mut self, op: Op) -> Values {
        self.b.emit(op, &[], &[]);
        Values::new()
    }

    /// An integer argument, cut or extended with zeros to `ty`.
    fn int(&mut self, call: &Call, index: usize, ty: Type) -> Result<Value> {
        let value = call.scalar(index)?;
        if self.b.ty(value).is_float() {
            Err(call.unknown())
        } else {
            Ok(self.b.resize(value, ty, false))
        }
    }

    /// An argument that is a constant.
    fn known(&self, call: &Call, index: usize) -> Option<u64> {
        self.b.bits(call.scalar(index).ok()?)
    }

    fn pointer(&self, call: &Call, index: usize, align: u32) -> Result<Place> {
        self.place(call.arg(index)?, align).map_err(|_| call.unknown())
    }

    /// The type of the result's scalars.
    fn result_scalar(&mut self, call: &Call) -> Result<Type> {
        self.parts(call.result)?.first().map(|part| part.ty).ok_or_else(|| call.unknown())
    }

    /// Applies a function to each element of the first `arity` arguments. A scalar serves for all.
    fn each(
        &mut self,
        call: &Call,
        arity: usize,
        mut function: impl FnMut(&mut Builder, &[Value]) -> Option<Value>,
    ) -> Result<Values> {
        let args = call.args.get(..arity).ok_or_else(|| call.unknown())?;
        let lanes = args.iter().map(|arg| self.lanes(arg.ty)).max().unwrap_or(1);
        if !args.iter().all(|arg| {
            arg.parts.len() == self.lanes(arg.ty) && [1, lanes].contains(&arg.parts.len())
        }) {
            return Err(call.unknown());
        }
        let element = |lane: usize| {
            let operands: Values =
                args.iter().map(|arg| arg.parts[lane % arg.parts.len()]).collect();
            self.spend(1)?;
            function(&mut self.b, &operands).ok_or_else(|| call.unknown())
        };
        (0..lanes).map(element).collect()
    }

    /// Gives integers and bools the width of the call's result, if it has one.
    fn resized(&mut self, call: &Call, values: &[Value], signed: bool) -> Result<Values> {
        let Some(&part) = self.parts(call.result)?.first() else { return Ok(Values::new()) };
        let resize = |&value: &Value| match self.b.ty(value) {
            ty if ty.is_float() || !part.ty.is_int() => value,
            _ => self.b.resize(value, part.ty, signed),
        };
        Ok(values.iter().map(resize).collect())
    }

    /// Stores scalars of one type side by side, through a pointer argument.
    fn put(&mut self, call: &Call, index: usize, values: &[Value]) -> Result<()> {
        let ty = self.b.ty(*values.first().ok_or_else(|| call.unknown())?);
        let cells: Vec<_> =
            (0..values.len() as u64).map(|at| (at * u64::from(ty.bytes()), ty)).collect();
        let place = self.pointer(call, index, ty.bytes())?;
        self.claim_elements(place, values);
        self.store_cells(place, &cells, values, None)
    }

    /// A function of floats whose second result goes through its last argument.
    fn with_second_result(&mut self, call: &Call, name: &str, arity: usize) -> Result<Values> {
        let [first, second] = self.both_results(call, name, arity)?;
        self.put(call, arity, &second).map(|()| first)
    }

    fn both_results(&mut self, call: &Call, name: &str, arity: usize) -> Result<[Values; 2]> {
        let mut seconds = Values::new();
        let firsts = self.each(call, arity, |b, args| {
            let [first, second] = maths::with_two_results(b, name, args)?;
            seconds.push(second);
            Some(first)
        })?;
        Ok([firsts, seconds])
    }
}
