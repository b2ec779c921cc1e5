//! How arguments reach a function that is not inlined.
//!
//! Uniform numbers and pointers travel as C passes them. All else is in a *block* of memory, whose
//! address comes last and whose first word has a bit for each active program instance. So a C
//! function can be called through an ISPC pointer. A task has all its arguments in the block.

use crate::layout::Layout;
use crate::tree::{FunctionId, Linkage, Unit, Variable};
use crate::types::{Basic, Kind, Rate, Signature, Type};
use warpsmith_ir::{self as ir, Entity};

/// A calling convention.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Convention {
    C,
    Ispc,
    /// As a task system calls a task. Every program instance is active: the user's guide has a task
    /// start with the mask of its launch, but ispc's do not.
    Task,
}

pub struct Block {
    /// `None` for a parameter that travels as C passes it, and so for the result.
    pub params: Vec<Option<u64>>,
    pub result: Option<u64>,
    pub layout: Layout,
}

/// An export or a task, as the host sees it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub function: FunctionId,
    pub name: String,
    pub params: Vec<Parameter>,
    pub block_bytes: usize,
    pub is_task: bool,
    /// It launches tasks, or calls what does.
    pub launches: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: ParameterType,
    /// Where it is in the block.
    pub bytes: std::ops::Range<usize>,
    /// The type of the numbers that a pointer points to, unless it points to something else.
    pub pointee: Option<Basic>,
    /// Whether the function's body names it.
    pub is_used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterType {
    /// A bool is a byte.
    Number(ir::Type),
    Pointer,
    Bytes,
}

impl Unit {
    pub(crate) fn parameter_type(&self, ty: Type) -> ParameterType {
        match ty.number() {
            _ if ty.rate != Rate::Uniform || self.types.slice_width(ty).is_some() => {
                ParameterType::Bytes
            }
            _ if ty.is_pointer() || ty.is_reference() => ParameterType::Pointer,
            Some(basic) if ty.is_scalar() => ParameterType::Number(basic.max(Basic::I8).ir()),
            _ => ParameterType::Bytes,
        }
    }

    pub(crate) fn block(&self, signature: &Signature, convention: Convention) -> Block {
        let mut layout = Layout { size: 4, align: 16, leaves: 0 };
        let mut place = |ty: Type| {
            let is_for_c = !matches!(
                self.parameter_type(ty),
                ParameterType::Bytes | ParameterType::Number(ir::Type::F16)
            );
            let is_passed = is_for_c && convention != Convention::Task;
            (!is_passed && ty != Type::VOID).then(|| layout.append(self.types.layout(ty)))
        };
        let params = signature.params.iter().map(|&ty| place(ty)).collect();
        Block { params, result: place(signature.result), layout }
    }

    /// The exports and the tasks that the file defines, in its order.
    pub fn entries(&self) -> Vec<Entry> {
        let is_entry = |&id: &FunctionId| {
            let function = &self.functions[id];
            function.body.is_some()
                && (function.linkage == Linkage::Export || self.signature(id).is_task)
        };
        self.functions.keys().filter(is_entry).map(|id| self.entry(id)).collect()
    }

    pub fn entry(&self, function: FunctionId) -> Entry {
        let signature = self.signature(function);
        let block = self.block(signature, Convention::Task);
        let variables = self.functions[function].body.as_ref().map(|body| &body.variables);
        let params = signature.params.iter().zip(block.params).enumerate();
        let params = params.map(|(index, (&ty, offset))| {
            let variable = variables.and_then(|all| all.get(Variable::new(index)));
            let start = offset.unwrap_or(0) as usize;
            Parameter {
                ty: self.parameter_type(ty),
                bytes: start..start + self.types.layout(ty).size as usize,
                pointee: self.types.target(ty).and_then(|target| self.innermost(target).number()),
                is_used: variable.is_none_or(|variable| variable.last_use != 0),
            }
        });
        Entry {
            function,
            name: self.functions[function].name.clone(),
            params: params.collect(),
            block_bytes: block.layout.size as usize,
            is_task: signature.is_task,
            launches: self.call_graph.launches[function],
        }
    }

    /// The elements of an array, however deeply it nests.
    fn innermost(&self, mut ty: Type) -> Type {
        while let Kind::Array(..) = ty.kind {
            ty = self.types.part(ty, 0);
        }
        ty
    }

    /// The convention that other ISPC files use, and so do pointers.
    pub(crate) fn usual_convention(&self, function: FunctionId) -> Convention {
        let data = &self.functions[function];
        match data.linkage {
            _ if self.signature(function).is_task => Convention::Task,
            Linkage::C => Convention::C,
            Linkage::Export if data.body.is_none() => Convention::C,
            _ => Convention::Ispc,
        }
    }

    pub(crate) fn symbol(&self, function: FunctionId, convention: Convention) -> String {
        let data = &self.functions[function];
        match convention {
            Convention::C => data.name.clone(),
            Convention::Task if !self.signature(function).is_task => format!("{}.task", data.symbol),
            _ => data.symbol.clone(),
        }
    }
}
