//! Writes a lowered kernel as PTX text. ptxas schedules it and allocates its registers, so each
//! value simply gets a register of its own.

/// Appends one instruction.
macro_rules! put {
    ($emitter:expr, $($format:tt)*) => {
        $emitter.instruction(format_args!($($format)*))
    };
}

mod arithmetic;
mod bulk;
mod clusters;
mod control;
mod heap;
mod memory;
mod module;
mod names;
mod operand;
mod reports;
mod uses;
mod warp;
mod warpgroup;
mod webs;

pub use module::Module;

use control::Layout;
use operand::{Bank, Operand, stored};
use smallvec::SmallVec;
use std::fmt::{self, Write};
use uses::Use;
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{
    Class, Clock, ClusterOp, Def, Diagnostic, Function, Inst, InstData, Kernel, Local, Op,
    ParamKind, SideTable, Span, Special, Symbol, Value,
};

use warpsmith_lower::PrivateMemory;
use warpsmith_opt::has;

type Operands = SmallVec<[Operand; 4]>;

/// The most bytes of parameters before PTX 8.1.
const OLD_PARAM_BYTES: u32 = 4096;

struct Emitter<'a> {
    module: &'a mut Module,
    kernel: &'a Kernel,
    function: &'a Function,
    symbols: SideTable<Symbol, String>,
    params: Vec<String>,
    uses: SideTable<Value, Use>,
    webs: webs::Webs,
    web_registers: SideTable<Value, Option<Operand>>,
    /// Other blocks of a cluster may use its shared memory.
    meets_other_blocks: bool,

    text: String,
    operands: SideTable<Value, Option<Operand>>,
    locals: SideTable<Local, Option<Operand>>,
    /// How many registers of each bank are in use.
    registers: [u32; Bank::ALL.len()],
    /// The place in the source of the instruction at hand, and the last that `.loc` stated.
    span: Span,
    stated: Span,
    layout: Layout,
    /// The size of the buffer that passes arguments to `vprintf`.
    print_bytes: usize,
    refusal: Option<Diagnostic>,
}

/// Adds the kernel with this index to `module`.
pub fn write_entry(module: &mut Module, index: usize, kernel: &Kernel) -> Result<(), Diagnostic> {
    let (name, function) = (module.entry(index).to_owned(), &kernel.body);
    let (private, mut variables) = (PrivateMemory::of(&kernel.body, kernel, 1)?, String::new());
    let mut emitter = Emitter {
        symbols: module.symbols(kernel, &mut variables)?,
        params: (0..kernel.params.len())
            .map(|at| module.fresh(format!("{name}_param_{at}")))
            .collect(),
        uses: uses::find(kernel),
        webs: webs::find(kernel),
        web_registers: SideTable::default(),
        meets_other_blocks: kernel.cluster.is_some()
            || has(kernel, |inst| matches!(inst.op, Op::Cluster(ClusterOp::Map | ClusterOp::Wait))),
        module,
        kernel,
        function,
        text: String::with_capacity(16 << 10),
        operands: SideTable::beside(&function.values),
        locals: SideTable::default(),
        registers: Default::default(),
        span: Span::NONE,
        stated: Span::NONE,
        layout: Layout::default(),
        print_bytes: 0,
        refusal: None,
    };
    emitter.load_params();
    emitter.body();
    emitter.refusal.take().map_or(Ok(()), Err)?;
    let head = emitter.head(&name, &variables, &private).expect("writing to a string cannot fail");
    emitter.module.code.extend([&head, &emitter.text, "}\n"]);
    Ok(())
}

impl Emitter<'_> {
    /// The entry's signature and declarations, which are known once its body is written.
    fn head(
        &mut self,
        name: &str,
        variables: &str,
        private: &PrivateMemory,
    ) -> Result<String, fmt::Error> {
        let (kernel, function) = (self.kernel, self.function);
        let mut head = format!("\n.visible .entry {name}(");
        for (at, (param, name)) in kernel.params.iter().zip(&self.params).enumerate() {
            head += if at == 0 { "\n\t.param " } else { ",\n\t.param " };
            match param.kind {
                ParamKind::Bytes { size, align } => {
                    write!(head, ".align {align} .b8 {name}[{size}]")
                }
                ParamKind::Buffer { align, .. } => {
                    write!(head, ".u64 .ptr .global .align {align} {name}")
                }
                _ => write!(head, ".{} {name}", stored(function.ty(function.params()[at]))),
            }?;
        }
        if kernel.param_layout().size > OLD_PARAM_BYTES {
            self.module.require_version(81);
        }
        head += "\n)\n";
        match kernel.block {
            // Code for one block size is wrong for any other, so the driver must refuse those.
            Some([x, y, z]) => writeln!(head, ".reqntid {x}, {y}, {z}"),
            None if kernel.max_threads.is_none() && warpgroup::has_products(function) => Ok(()),
            // Even with no bound, ptxas must leave enough registers for a block of any size.
            None => {
                writeln!(head, ".maxntid {}, 1, 1", kernel.max_threads.unwrap_or(MAX_BLOCK_THREADS))
            }
        }?;
        if let Some(registers) = warpgroup::initial_registers(function) {
            writeln!(head, ".maxnreg {registers}")?;
        }
        if let Some(blocks @ 1..) = kernel.min_blocks {
            writeln!(head, ".minnctapersm {blocks}")?;
        }
        if let Some([x, y, z]) = kernel.cluster.filter(|_| self.module.target.has_clusters()) {
            writeln!(head, ".explicitcluster\n.reqnctapercluster {x}, {y}, {z}")?;
        }
        writeln!(head, "{{")?;
        for (bank, count) in Bank::ALL.into_iter().zip(self.registers).filter(|it| it.1 > 0) {
            writeln!(head, "\t.reg .{} {}<{count}>;", bank.suffix(), bank.prefix())?;
        }
        for (slot, data) in function.slots.iter().filter(|it| private.offsets[it.0].is_some()) {
            let (name, align, size) = (self.slot_name(slot), data.align, data.size.max(1));
            writeln!(head, "\t.local .align {align} .b8 {name}[{size}];")?;
        }
        if self.print_bytes > 0 {
            writeln!(head, "\t.local .align 8 .b8 $print[{}];", self.print_bytes)?;
        }
        Ok(head + variables + "\n")
    }

    fn load_params(&mut self) {
        for (at, &value) in self.function.params().iter().enumerate() {
            if self.uses[value] == Use::None {
                continue;
            }
            let (to, ty, name) =
                (self.define(value), self.function.ty(value), self.params[at].clone());
            if let ParamKind::Bytes { .. } = self.kernel.params[at].kind {
                // The parameters' window lies inside that of global memory.
                self.module.require_version(77);
                put!(self, "cvta.param.u64 {to}, {name}");
            } else if ty.is_bool() {
                let byte = self.temporary(Bank::Word);
                put!(self, "ld.param.u8 {byte}, [{name}]");
                put!(self, "setp.ne.u32 {to}, {byte}, 0");
            } else {
                put!(self, "ld.param.{} {to}, [{name}]", stored(ty));
            }
        }
    }

    /// Writes an instruction that is neither a construct nor a jump.
    fn plain(&mut self, inst: Inst) {
        let data = &self.function[inst];
        match data.op {
            Op::Alu(_) if self.webs[data.results[0]].is_some() => _ = self.define(data.results[0]),
            Op::Alu(alu) => self.arithmetic(alu, data),
            Op::Math(math) => self.approximation(math, data),
            Op::Warp(op) => self.warp(op, data),
            Op::NamedBarrier(op) => self.named_barrier(op, data),
            Op::Special(special) => self.special(special, data.results[0]),
            Op::Cluster(op) => self.cluster(op, data),
            Op::Mbarrier(op) => self.mbarrier(op, data),
            Op::Bulk(op) => self.bulk(op, data),
            Op::ProxyFence(fence) => self.proxy_fence(fence, data),
            Op::Allocate | Op::Free => self.heap(data),
            Op::Clock(clock) => {
                let name = if clock == Clock::Cycles { "clock64" } else { "globaltimer" };
                let to = self.define(data.results[0]);
                put!(self, "mov.u64 {to}, %{name}");
            }
            Op::Get(local) => {
                let (to, from) = (self.define(data.results[0]), self.local(local));
                self.copy(to, from);
            }
            Op::Set(local) => {
                let (to, from) = (self.local(local), self.immediate(data.args[0]));
                self.copy(to, from);
            }
            Op::Check(..) => self.check(inst),
            Op::Print(message) => self.print(message, &data.args),
            _ => self.memory(data),
        }
    }

    /// Notes an instruction that a lowering should have removed.
    fn refuse(&mut self, inst: &InstData) {
        self.define_all(&inst.results);
        let message =
            format!("PTX has nothing for {:?} on {:?}", inst.op, self.function.types(&inst.args));
        self.refusal =
            Some(Diagnostic::error(Class::Internal, message).at(self.kernel.locate(inst.span)));
    }

    fn special(&mut self, special: Special, result: Value) {
        let (name, axis) = match special {
            Special::ThreadIdx(axis) => ("tid", Some(axis)),
            Special::BlockIdx(axis) => ("ctaid", Some(axis)),
            Special::BlockDim(axis) => ("ntid", Some(axis)),
            Special::GridDim(axis) => ("nctaid", Some(axis)),
            Special::LaneId => ("laneid", None),
            Special::DynamicSharedBytes => ("dynamic_smem_size", None),
            Special::ClusterDim(axis) => ("cluster_nctaid", Some(axis)),
            Special::GridWorkspace { high: true } => ("envreg1", None),
            Special::GridWorkspace { high: false } => ("envreg2", None),
            Special::HasClusters => {
                let (to, flag) = (self.define(result), self.temporary(Bank::Predicate));
                put!(self, "mov.pred {flag}, %is_explicit_cluster");
                return put!(self, "selp.u32 {to}, 1, 0, {flag}");
            }
        };
        let (to, axis) =
            (self.define(result), axis.map_or("", |it| [".x", ".y", ".z"][it as usize]));
        put!(self, "mov.u32 {to}, %{name}{axis}");
    }

    fn instruction(&mut self, text: fmt::Arguments) {
        self.line(format_args!("{text};"));
    }

    fn line(&mut self, text: fmt::Arguments) {
        self.flush_jump();
        if self.span != self.stated && self.span.line != 0 {
            let Span { file, line, column, .. } = self.span;
            if let Some(name) = self.kernel.files.get(usize::from(file)) {
                let _ = writeln!(self.text, "\t.loc {} {line} {column}", self.module.file(name));
            }
            self.stated = self.span;
        }
        let _ = writeln!(self.text, "\t{text}");
    }

    fn temporary(&mut self, bank: Bank) -> Operand {
        self.registers[bank as usize] += 1;
        Operand::Register(bank, self.registers[bank as usize] - 1)
    }

    /// Gives `value` a register.
    fn define(&mut self, value: Value) -> Operand {
        let register = match self.webs[value] {
            Some(web) => self.web_register(web),
            None => self.temporary(Bank::of(self.function.ty(value))),
        };
        *self.operands[value].insert(register)
    }

    /// It is untyped, since a web may have floats and integers.
    fn web_register(&mut self, web: Value) -> Operand {
        let register = self.web_registers[web].unwrap_or_else(|| self.temporary(Bank::Word));
        *self.web_registers[web].insert(register)
    }

    fn define_all(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.define(value)).collect()
    }

    fn local(&mut self, local: Local) -> Operand {
        let known = self.locals[local];
        let register =
            known.unwrap_or_else(|| self.temporary(Bank::of(self.function.locals[local])));
        *self.locals[local].insert(register)
    }

    /// `value` as a source for `mov`, which takes immediates of every type.
    fn immediate(&self, value: Value) -> Operand {
        let bank = Bank::of(self.function.ty(value));
        match self.function.def(value) {
            Def::Const(bits) => Operand::Immediate(bank, bits),
            Def::Undef => Operand::Immediate(bank, 0),
            _ => self.operands[value].expect("a value is defined before it is used"),
        }
    }

    /// `value` in a register.
    fn register(&mut self, value: Value) -> Operand {
        let operand = self.immediate(value);
        let Operand::Immediate(bank, _) = operand else { return operand };
        let register = self.temporary(bank);
        self.copy(register, operand);
        register
    }

    /// `value` as a source for most instructions, which take no immediate predicates or halves.
    fn source(&mut self, value: Value) -> Operand {
        match Bank::of(self.function.ty(value)) {
            Bank::Predicate | Bank::Half => self.register(value),
            _ => self.immediate(value),
        }
    }

    fn sources(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.source(value)).collect()
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        if to != from {
            put!(self, "mov.{} {to}, {from}", to.bank().suffix());
        }
    }
}
