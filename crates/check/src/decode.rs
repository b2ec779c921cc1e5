//! Turns a kernel's tree of regions into a flat list of steps, and gives each value a register.

use crate::arithmetic::specialised;
use crate::lifetimes::Lifetimes;
use crate::polls::Branches;
use crate::program::{Action, Code, Pc, Preset, Reg, Routine, Step};
use crate::replicas::{Threads, partly_needed_loads};
use crate::traits::stores_result;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Claim, Class, Def, Diagnostic, Entity, Function, Inst, InstData, Kernel, Label, Local, Op,
    Queue, Region, SideTable, Span, Type, Value, WarpOp,
};

type Regs = SmallVec<[Reg; 4]>;

const MAX_STEPS: usize = 1 << 22;

pub(crate) fn decode(kernel: &Kernel) -> Result<Code, Diagnostic> {
    let mut code = Code::default();
    let mut presets = FxHashMap::default();
    for (index, function) in kernel.functions().enumerate() {
        let mut refused = None;
        function.walk(function.body, &mut |_, data| {
            let is_vector = data.results.iter().any(|&result| function.ty(result).is_vector());
            if is_vector || matches!(data.op, Op::Lanes(_) | Op::Warp(WarpOp::Custom(_))) {
                refused.get_or_insert(data);
            }
        });
        if let Some(InstData { op, span, .. }) = refused {
            let message = format!("the interpreter was given {op:?}, which is a back end's own");
            return Err(Diagnostic::error(Class::Internal, message).at(kernel.locate(*span)));
        }
        let branches = Branches::of(function);
        let decoder = Decoder {
            function,
            is_kernel: index == 0,
            lifetimes: Lifetimes::of(function),
            polls: branches.polls(function),
            waits: branches.waits(function),
            partly_needed: if index == 0 {
                partly_needed_loads(kernel)
            } else {
                FxHashMap::default()
            },
            queue: None,
            code: &mut code,
            presets: &mut presets,
            homes: SideTable::beside(&function.values),
            free: Vec::new(),
            dying: SideTable::default(),
            open: Vec::new(),
            first_local: 0,
            results: Regs::new(),
            span: Span::NONE,
        };
        let routine = decoder.routine();
        code.routines.push(routine);
    }
    if code.steps.len() > MAX_STEPS {
        return Err(kernel.refusal(Class::Limit, "is too large to check"));
    }
    Ok(code)
}

struct Decoder<'a> {
    function: &'a Function,
    is_kernel: bool,
    lifetimes: Lifetimes,
    polls: SideTable<Value, bool>,
    waits: SideTable<Value, bool>,
    partly_needed: FxHashMap<Inst, Threads>,
    /// The queue of the latest `Claim::Begin`, until its `End`.
    queue: Option<Queue>,
    code: &'a mut Code,
    presets: &'a mut FxHashMap<Preset, Reg>,
    homes: SideTable<Value, Option<Reg>>,
    free: Vec<Reg>,
    /// The registers that are free again after each instruction.
    dying: SideTable<Inst, Regs>,
    open: Vec<Label>,
    first_local: Reg,
    results: Regs,
    span: Span,
}

impl Decoder<'_> {
    fn routine(mut self) -> Routine {
        let function = self.function;
        let (first_step, first_register) = (self.pc(), self.code.registers);
        self.first_local = first_register;
        self.code.registers += function.locals.len() as u32;
        let locals = first_register..self.code.registers;
        self.results = function.results.iter().map(|_| self.fresh()).collect();
        let mut params = Vec::new();
        for (index, &param) in function.params().iter().enumerate() {
            let home =
                if self.is_kernel { self.preset(Preset::Param(index)) } else { self.fresh() };
            self.homes[param] = Some(home);
            params.push(home);
        }
        self.region(function.body);
        self.control(Action::Leave);
        let (steps, registers) = (first_step..self.pc(), first_register..self.code.registers);
        Routine { steps, registers, params, results: self.results.to_vec(), locals }
    }

    fn region(&mut self, region: Region) {
        for &inst in &self.function[region].insts {
            self.instruction(inst);
            self.free.extend(std::mem::take(&mut self.dying[inst]));
        }
    }

    fn instruction(&mut self, inst: Inst) {
        let function = self.function;
        let data = &function[inst];
        self.span = data.span;
        let mut args = self.registers_of(&data.args);
        let first_local = self.first_local;
        let home_of = |local: Local| first_local + local.index() as Reg;
        let alias = match data.op {
            Op::Special(special) => Some(self.preset(Preset::Special(special))),
            Op::KernelParam(index) => Some(self.preset(Preset::Param(index as usize))),
            Op::SymbolAddress(symbol) => Some(self.preset(Preset::Symbol(symbol))),
            Op::Get(local) if self.lifetimes.stays_in_local(data.results[0]) => {
                Some(home_of(local))
            }
            _ => None,
        };
        if alias.is_some() {
            self.homes[data.results[0]] = alias;
            return;
        }
        let results: Regs = data.results.iter().map(|&result| self.define(result, inst)).collect();
        let action = match data.op {
            Op::Alu(alu) => {
                args.resize(3, args[0]);
                let (from, to) = (function.ty(data.args[0]), function.ty(data.results[0]));
                Action::Alu(alu, from, specialised(alu, from, to))
            }
            Op::Set(local) if !self.lifetimes.is_read(local) => return,
            Op::Get(local) => return self.moves(&[home_of(local)], &results),
            Op::Set(local) => return self.moves(&args, &[home_of(local)]),
            Op::Call(callee) => Action::Call(callee.index() + 1),
            Op::Block(_) | Op::If(_) | Op::Loop(_) => return self.construct(inst, args),
            Op::Break(label) => {
                let results = self.registers_of(&function[label].results);
                return self.jump(&args, &results, Action::Break(self.levels_out(label)));
            }
            Op::Continue(label) => {
                let params = self.registers_of(&function[function[label].op.regions()[0]].params);
                return self.jump(&args, &params, Action::Continue(self.levels_out(label)));
            }
            Op::Return if self.is_kernel => Action::Op(Op::Exit),
            Op::Return => {
                let results = self.results.clone();
                return self.jump(&args, &results, Action::Break(self.open.len() as u32));
            }
            // Each of a block's copies is a group by itself, which its end closes.
            Op::Claim(Claim::End) if self.queue.take() != Some(Queue::BlockCopies) => return,
            op => Action::Op(op),
        };
        if let Op::Claim(Claim::Begin(queue)) = data.op {
            self.queue = Some(queue);
        }
        let queue =
            if let Op::AsyncCopy { .. } = data.op { Some(Queue::Copies) } else { self.queue };
        let [polls, waits] = [&self.polls, &self.waits]
            .map(|decides| data.results.iter().any(|&result| decides[result]));
        let typed = data.results.first().or(data.args.last());
        let ty = typed.map_or(Type::BOOL, |&value| function.ty(value));
        let is_used = data.results.iter().any(|&result| self.lifetimes.is_used(result));
        self.code.steps.push(Step {
            action,
            args,
            results,
            ty,
            is_used,
            polls,
            waits,
            stores_result: stores_result(function, data),

            queue,
            needed_by: self.partly_needed.remove(&inst).map(Box::new),

            span: data.span,
        });
    }

    fn construct(&mut self, label: Label, args: Regs) {
        let function = self.function;
        let InstData { op, span, .. } = function[label];
        self.open.push(label);
        match op {
            Op::If(arms) => {
                let first = self.lifetimes.runs_in_order(arms);
                let opening = self.control(Action::End);
                self.code.steps[opening as usize].args = args;
                self.region(arms[usize::from(!first)]);
                let middle = self.control(Action::End);
                self.region(arms[usize::from(first)]);
                let close = self.control(Action::End);
                self.code.steps[opening as usize].action = Action::If { first, close: middle };
                self.code.steps[middle as usize].action = Action::Else { close };
            }
            _ => {
                let body = op.regions()[0];
                let params: Regs = function[body].params.iter().map(|_| self.take()).collect();
                for (&param, &home) in function[body].params.iter().zip(&params) {
                    self.homes[param] = Some(home);
                }
                self.moves(&args, &params);
                let opening = self.control(Action::End);
                self.region(body);
                self.span = span;
                let close = self.control(match op {
                    Op::Loop(_) => Action::Repeat { start: opening + 1 },
                    _ => Action::End,
                });
                self.code.steps[opening as usize].action = Action::Enter { close };
                self.free.extend(params);
            }
        }
        self.open.pop();
    }

    fn levels_out(&self, label: Label) -> u32 {
        self.open.iter().rev().take_while(|&&open| open != label).count() as u32
    }

    fn jump(&mut self, from: &[Reg], to: &[Reg], action: Action) {
        self.moves(from, to);
        self.control(action);
    }

    /// Copies as if all at once: a source that an earlier copy would overwrite is first set aside.
    fn moves(&mut self, from: &[Reg], to: &[Reg]) {
        let mut from = Regs::from_slice(from);
        let mut spares = Regs::new();
        for (index, source) in from.iter_mut().enumerate() {
            if to[..index].contains(source) {
                let spare = self.take();
                self.copy(std::mem::replace(source, spare), spare);
                spares.push(spare);
            }
        }
        from.iter().zip(to).for_each(|(&from, &to)| self.copy(from, to));
        self.free.extend(spares);
    }

    fn copy(&mut self, from: Reg, to: Reg) {
        if from != to {
            let pc = self.control(Action::Move);
            let step = &mut self.code.steps[pc as usize];
            step.args.push(from);
            step.results.push(to);
        }
    }

    fn control(&mut self, action: Action) -> Pc {
        let (args, results) = (Regs::new(), Regs::new());
        self.code.steps.push(Step {
            action,
            args,
            results,
            ty: Type::BOOL,
            is_used: false,
            polls: false,
            waits: false,
            stores_result: false,
            queue: None,
            needed_by: None,
            span: self.span,
        });
        self.pc() - 1
    }

    fn pc(&self) -> Pc {
        self.code.steps.len() as Pc
    }

    fn registers_of(&mut self, values: &[Value]) -> Regs {
        let homes =
            values.iter().map(|&value| match (self.function.def(value), self.homes[value]) {
                (_, Some(home)) => home,
                (Def::Const(bits), None) => self.preset(Preset::Constant(bits)),
                (_, None) => self.preset(Preset::Undef),
            });
        homes.collect()
    }

    fn define(&mut self, value: Value, source: Inst) -> Reg {
        let home = self.take();
        self.homes[value] = Some(home);
        self.dying[self.lifetimes.last_user(value).unwrap_or(source)].push(home);
        home
    }

    fn preset(&mut self, preset: Preset) -> Reg {
        if let Some(&home) = self.presets.get(&preset) {
            return home;
        }
        let home = self.fresh();
        self.presets.insert(preset, home);
        self.code.presets.push((home, preset));
        home
    }

    fn take(&mut self) -> Reg {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }

    fn fresh(&mut self) -> Reg {
        self.code.registers += 1;
        self.code.registers - 1
    }
}
