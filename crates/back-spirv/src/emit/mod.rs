//! Writes one prepared kernel as an entry point.
//!
//! Integers are unsigned, and a half is the 16-bit integer with its bits. What the IR carries
//! through jumps goes through variables, as in code from glslang; drivers make those registers.

mod arithmetic;
mod control;
mod interface;
mod memory;
mod module;
mod tiles;
mod unrolling;
mod warp;

pub use module::Module;

use crate::lower::{Memory, TileStep, TileVariable, Workgroup};
use crate::{Dispatch, Feature, Options, Plan};
use control::Flow;
use module::{Id, Section, text};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, ExecutionMode, ExecutionModel, Op as S, StorageClass, Word};
use warpsmith_ir::{
    Class, Def, Diagnostic, Function, Inst, Kernel, Op, Scalar, SideTable, Span, Type, Value,
    WarpOp,
};

/// Real names are far shorter, and a longer one would not fit an instruction.
const MAX_NAME_BYTES: usize = 65_535;

struct Emitter<'a> {
    module: &'a mut Module,
    kernel: &'a Kernel,
    function: &'a Function,
    options: &'a Options,
    workgroup: Workgroup,
    memory: Memory,
    tile_steps: &'a [TileStep],
    tiles: FxHashMap<TileVariable, Vec<Id>>,
    /// The function's own variables, which must come first in it.
    variables: Section,
    code: Section,
    ids: SideTable<Value, Id>,
    flow: Flow,
    arrays: memory::Arrays,
    built_ins: FxHashMap<BuiltIn, Id>,
    /// The module's variables that this entry point uses.
    interface: Vec<Id>,
    uses_floats: bool,
    span: Span,
    /// The first feature that it needs and may not use.
    missing: Option<(Feature, Span)>,
}

pub fn write_entry(
    module: &mut Module,
    kernel: &Kernel,
    Plan { workgroup, memory, tile_steps }: Plan,
    options: &Options,
) -> Result<Dispatch, Diagnostic> {
    if kernel.name.contains('\0') || kernel.name.len() > MAX_NAME_BYTES {
        return Err(kernel.refusal(Class::Unsupported, "has a name that SPIR-V cannot hold"));
    }
    let function = &kernel.body;
    let mut emitter = Emitter {
        module,
        kernel,
        function,
        options,
        workgroup,
        memory,
        tile_steps: &tile_steps,
        tiles: FxHashMap::default(),
        variables: Section::default(),
        code: Section::default(),
        ids: SideTable::beside(&function.values),
        flow: Flow::of(function),
        arrays: memory::Arrays::of(function, &tile_steps),
        built_ins: FxHashMap::default(),
        interface: Vec::new(),
        uses_floats: false,
        span: Span::NONE,
        missing: None,
    };
    let entry = emitter.load_arguments()?;
    emitter.region(function.body);
    emitter.finish()?;
    Ok(entry)
}

impl Emitter<'_> {
    fn instruction(&mut self, inst: Inst) {
        let data = &self.function[inst];
        self.span = data.span;
        let result = match data.op {
            Op::Alu(alu) => self.arithmetic(alu, data),
            Op::Math(math) => self.approximation(math, data),
            Op::Special(special) => self.special(special),
            Op::Load(access) => return self.load(access, data),
            Op::Store(access) => return self.store(access, data),
            Op::Atomic(op, access) => self.atomic(op, access, data),
            Op::Fence(ordering) => return self.fence(ordering),
            Op::Barrier => return self.barrier(spirv::Scope::Workgroup),
            Op::Warp(WarpOp::Custom(step)) => {
                return self.tile_step(&self.tile_steps[step as usize], &data.args);
            }
            Op::Warp(op) => return self.warp(op, data),
            Op::Block(_) | Op::If(_) | Op::Loop(_) => return self.construct(inst),
            Op::Break(_) | Op::Continue(_) => return self.jump(data),
            Op::Return | Op::Exit => return self.code.put(S::Return, &[]),
            Op::Unreachable => return self.code.put(S::Unreachable, &[]),
            op => unreachable!("{op:?} is lowered before it is written"),
        };
        self.ids[data.results[0]] = result;
    }

    /// Writes an instruction that has a result.
    fn put(&mut self, op: S, ty: Id, operands: &[Word]) -> Id {
        let id = self.module.id();
        self.code.put(op, &[&[ty, id], operands].concat());
        id
    }

    fn compute(&mut self, op: S, ty: Type, operands: &[Word]) -> Id {
        let ty = self.ty(ty);
        self.put(op, ty, operands)
    }

    /// The same bits as another type.
    fn reinterpret(&mut self, id: Id, from: Type, to: Type) -> Id {
        if self.ty(from) == self.ty(to) { id } else { self.compute(S::Bitcast, to, &[id]) }
    }

    fn need(&mut self, feature: Feature) {
        if !self.options.has(feature) {
            self.missing.get_or_insert((feature, self.span));
        }
    }

    fn require(&mut self, capability: Capability) {
        self.module.declare(capability);
        Feature::behind(capability).into_iter().for_each(|feature| self.need(feature));
    }

    fn ty(&mut self, ty: Type) -> Id {
        match ty.scalar {
            Scalar::Bool => return self.module.ty(S::TypeBool, &[]),
            Scalar::F32 | Scalar::F64 => return self.float_type(ty.bits()),
            Scalar::I8 => self.require(Capability::Int8),
            Scalar::I16 | Scalar::F16 | Scalar::BF16 => self.require(Capability::Int16),
            Scalar::I32 | Scalar::I64 => {}
        }
        self.module.ty(S::TypeInt, &[ty.bits(), 0])
    }

    fn float_type(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        if !self.kernel.fast_math {
            Feature::for_ieee(bits).iter().for_each(|&promise| self.need(promise));
        }
        self.uses_floats = true;
        self.module.ty(S::TypeFloat, &[bits])
    }

    /// A vector, or for one element that element.
    fn vector_type(&mut self, ty: Type, count: usize) -> Id {
        let element = self.ty(ty);
        if count == 1 { element } else { self.module.ty(S::TypeVector, &[element, count as Word]) }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let (id, words) = (self.ty(ty), [bits as Word, (bits >> 32) as Word]);
        match (ty, bits) {
            (Type::BOOL, 0) => self.module.constant(S::ConstantFalse, id, &[]),
            (Type::BOOL, _) => self.module.constant(S::ConstantTrue, id, &[]),
            _ => self.module.constant(S::Constant, id, &words[..ty.bytes().div_ceil(4) as usize]),
        }
    }

    fn operand(&mut self, value: Value) -> Id {
        match self.function.values[value] {
            (ty, Def::Const(bits)) => self.constant(ty, bits),
            // Arithmetic on SPIR-V's own undefined value could spoil the bits that are defined.
            (ty, Def::Undef) => self.constant(ty, 0),
            _ => self.ids[value],
        }
    }

    fn operands(&mut self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn variable(&mut self, ty: Id) -> Id {
        let (pointer, id) = (self.module.pointer(StorageClass::Function, ty), self.module.id());
        self.variables.put(S::Variable, &[pointer, id, StorageClass::Function as Word]);
        id
    }

    fn global_variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let id = self.module.variable(class, ty, initial);
        self.interface.push(id);
        id
    }

    fn finish(mut self) -> Result<(), Diagnostic> {
        let (id, label) = (self.module.id(), self.module.id());
        self.declare_workgroup_size(id);
        self.declare_float_modes(id);
        if let Workgroup::Subgroups { .. } = self.workgroup
            && self.options.has(Feature::MaximalReconvergence)
        {
            self.module.extensions.insert("SPV_KHR_maximal_reconvergence");
            let mode = ExecutionMode::MaximallyReconvergesKHR;
            self.module.modes.put(S::ExecutionMode, &[id, mode as Word]);
        }
        if let Some((feature, span)) = self.missing {
            let why = format!("needs Vulkan's `{}`, which this device lacks", feature.name());
            return Err(self.kernel.refusal(Class::Unsupported, why).at(self.kernel.locate(span)));
        }
        let module = self.module;
        let start = vec![ExecutionModel::GLCompute as Word, id];
        module
            .entry_points
            .put(S::EntryPoint, &[start, text(&self.kernel.name), self.interface].concat());
        let void = module.ty(S::TypeVoid, &[]);
        let signature = module.ty(S::TypeFunction, &[void]);
        module.functions.put(S::Function, &[void, id, 0, signature]);
        module.functions.put(S::Label, &[label]);
        module.functions.0.extend(self.variables.0.into_iter().chain(self.code.0));
        module.functions.put(S::FunctionEnd, &[]);
        if module.is_too_large() {
            return Err(self.kernel.refusal(Class::Limit, "is too large for a SPIR-V module"));
        }
        Ok(())
    }
}
