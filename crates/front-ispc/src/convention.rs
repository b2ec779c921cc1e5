//! How arguments reach a function that is not inlined.
//!
//! Uniform numbers and pointers travel as C passes them. All else is in a *block* of memory, whose
//! address comes last and whose first word has a bit for each active program instance. So a C
//! function can be called through an ISPC pointer. A task has all its arguments in the block.

use crate::header::c_name;
use crate::layout::Layout;
use crate::tree::{FunctionId, Linkage, Unit, Variable};
use crate::types::{Basic, Kind, Rate, Signature, Type};
use std::ops::Range;
use warpsmith_ir::{self as ir, Entity, Entry, Parameter, ParameterType};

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
pub struct Launchable {
    pub function: FunctionId,
    pub entry: Entry,
    /// Where each parameter is in the block.
    pub places: Vec<Range<usize>>,
    /// Whether the function's body names each.
    pub is_used: Vec<bool>,
    pub block_bytes: usize,
    pub is_task: bool,
    /// It launches tasks, or calls what does.
    pub launches: bool,
}

impl Unit {
    /// A bool is a byte.
    pub(crate) fn parameter_type(&self, ty: Type) -> ParameterType {
        let is_plain = ty.rate == Rate::Uniform && self.types.slice_width(ty).is_none();
        if is_plain && (ty.is_pointer() || ty.is_reference()) {
            return ParameterType::Pointer;
        }
        match ty.number().filter(|_| is_plain && ty.is_scalar()) {
            Some(basic) if basic.is_float() => ParameterType::Float(basic.ir()),
            Some(basic) => ParameterType::Integer(basic.max(Basic::I8).ir()),
            None => ParameterType::Bytes { size: self.types.layout(ty).size as u32, align: 8 },
        }
    }

    pub(crate) fn block(&self, signature: &Signature, convention: Convention) -> Block {
        let mut layout = Layout { size: 4, align: 16, leaves: 0 };
        let mut place = |ty: Type| {
            if ty == Type::VOID {
                return None;
            }
            let is_for_c = !matches!(
                self.parameter_type(ty),
                ParameterType::Bytes { .. } | ParameterType::Float(ir::Type::F16)
            );
            let is_passed = is_for_c && convention != Convention::Task;
            (!is_passed).then(|| layout.append(self.types.layout(ty)))
        };
        let params = signature.params.iter().map(|&ty| place(ty)).collect();
        Block { params, result: place(signature.result), layout }
    }

    /// The exports and the tasks that the file defines, in its order.
    pub fn launchables(&self) -> Vec<Launchable> {
        let is_entry = |&id: &FunctionId| {
            let function = &self.functions[id];
            function.body.is_some()
                && (function.linkage == Linkage::Export || self.signature(id).is_task)
        };
        self.functions.keys().filter(is_entry).map(|id| self.launchable(id)).collect()
    }

    pub fn launchable(&self, function: FunctionId) -> Launchable {
        let data = &self.functions[function];
        let signature = self.signature(function);
        let block = self.block(signature, Convention::Task);
        let (mut params, mut places, mut is_used) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (&ty, offset)) in signature.params.iter().zip(block.params).enumerate() {
            let pointee = self.types.target(ty).and_then(|target| self.innermost(target).number());
            params.push(Parameter {
                name: data.param_names.get(index).cloned().unwrap_or_default(),
                ty: self.parameter_type(ty),
                pointee: pointee.map(c_name),
            });
            let start = offset.unwrap_or(0) as usize;
            places.push(start..start + self.types.layout(ty).size as usize);
            let variable = data.body.as_ref().and_then(|it| it.variables.get(Variable::new(index)));
            is_used.push(variable.is_none_or(|variable| variable.last_use != 0));
        }
        Launchable {
            function,
            entry: Entry { name: data.name.clone(), params, required_block: None, location: None },
            places,
            is_used,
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
            Convention::Task if !self.signature(function).is_task => {
                format!("{}.task", data.symbol)
            }
            _ => data.symbol.clone(),
        }
    }
}
