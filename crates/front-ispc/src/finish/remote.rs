//! Code that runs on the host while its memory is on another device.
//!
//! Pointers hold the device's addresses, so they mean the same to the tasks. Each access asks the
//! runtime for the host's copy of the allocation, which is fetched only then.

use crate::plan::{Plan, Service, external};
use warpsmith_ir::{
    Access, Alu, Builder, Class, Definition, InstData, Kernel, LaneOp, MessageData, Op, Space,
    Symbol, Type, Value, Values, WarpOp,
};
use warpsmith_lower::report::Site;
use warpsmith_opt::analysis::Divergence;
use warpsmith_opt::rewrite;

pub fn reach_into_device(kernel: &mut Kernel, plan: &mut Plan) {
    let mut accesses = Vec::new();
    kernel.body.walk(kernel.body.body, &mut |inst, data| {
        if let Some(access) = data.op.access() {
            accesses.push((inst, access.space));
        }
    });
    super::merge_spaces(kernel);
    let divergence = Divergence::of(kernel);
    // For each access that is the program's own: its report, and whether the gang makes it once.
    let mut sites = Vec::new();
    for (inst, space) in accesses {
        if space != Space::Global {
            sites.push(None);
            continue;
        }
        let inst = &kernel.body[inst];
        let is_uniform = inst.args[..2].iter().all(|&arg| divergence.is_uniform(arg));
        sites.push(Some((plan.reports.len() as u32, is_uniform)));
        plan.reports.push(Site {
            class: Some(Class::Bounds),
            message: MessageData::text("this access lies outside every buffer"),
            location: kernel.locate(inst.span),
        });
    }
    // A task may be given the address of a variable, so those too live on the device.
    for symbol in
        kernel.symbols.values_mut().filter(|it| it.space == Space::Shared && !it.name.is_empty())
    {
        (symbol.name, symbol.space) =
            (format!("{}.local{}", symbol.name, plan.data.len()), Space::Global);
        plan.data.push(Definition::zeros(
            symbol.name.clone(),
            symbol.size.unwrap_or(0) as usize,
            symbol.align,
        ));
    }
    let reach = kernel.symbols.push(external(&Service::Reach.symbol()));
    let mut sites = sites.into_iter();
    rewrite(&mut kernel.body, |b, inst| match inst.op {
        Op::SymbolAddress(symbol) if kernel.symbols[symbol].space == Space::Global => {
            Some(Values::from_slice(&[b.value(inst.op, &[], Type::I64)]))
        }
        Op::ToGeneric(_) if b.ty(inst.args[0]) == Type::I64 => Some(inst.args.clone()),
        op if op.access().is_some() => {
            let ((report, is_uniform), mut args) = (sites.next()??, inst.args.clone());
            let site = Reach::of(b, inst, reach, report);
            args[0] = if is_uniform {
                site.once(b, args[0], args[1])
            } else {
                site.by_allocation(b, args[0], args[1])
            };
            let types = b.types(&inst.results);
            let copy = b.emit(op, &args, &types);
            Some(b[copy].results.clone())
        }
        _ => None,
    });
}

struct Reach {
    reach: Symbol,
    bytes: u32,
    writes: bool,
    report: u32,
}

impl Reach {
    fn of(b: &Builder, inst: &InstData, reach: Symbol, report: u32) -> Self {
        let value = inst.results.first().unwrap_or(&inst.args[inst.args.len() - 1]);
        Self { reach, bytes: b.ty(*value).bytes(), writes: !matches!(inst.op, Op::Load(_)), report }
    }

    /// The end of the allocation around a uniform address, and the distance to the host's copy.
    fn window(&self, b: &mut Builder, address: Value) -> [Value; 2] {
        let reach = b.value(Op::SymbolAddress(self.reach), &[], Type::I64);
        let args =
            [reach, address, b.i32(self.bytes), b.i32(self.writes.into()), b.i32(self.report)];
        let window = b.value(Op::Lanes(LaneOp::Call), &args, Type::I64);
        let has_failed = b.alu_with(Alu::Eq, window, 0);
        b.when(has_failed, |b| _ = b.emit(Op::Exit, &[], &[]));
        [0, 8].map(|offset| {
            let word = b.alu_with(Alu::Add, window, offset);
            b.load(Type::I64, Access::new(Space::Global, 8), word)
        })
    }

    fn once(&self, b: &mut Builder, address: Value, predicate: Value) -> Value {
        let moved = |b: &mut Builder| {
            let [_, distance] = self.window(b, address);
            b.add(address, distance)
        };
        b.choose(predicate, Type::I64, moved, |_| address)
    }

    /// Serves the lanes that point into one allocation at a time, lowest first.
    fn by_allocation(&self, b: &mut Builder, address: Value, predicate: Value) -> Value {
        let (label, state) = b.begin_loop(&[predicate, address], &[Type::I64]);
        let (pending, moved, highest) = (state[0], state[1], b.i64(u64::MAX));
        let is_busy = b.value(Op::Warp(WarpOp::Any), &[pending], Type::BOOL);
        let is_done = b.not(is_busy);
        b.when(is_done, |b| b.break_to(label, &[moved]));
        let asked = b.select(pending, address, highest);
        let lowest = b.value(Op::Warp(WarpOp::Reduce(Alu::MinU)), &[asked], Type::I64);
        let [end, distance] = self.window(b, lowest);
        let last = b.alu_with(Alu::Sub, end, self.bytes.into());
        let (is_inside, own) = (b.alu(Alu::LeU, &[asked, last]), b.add(address, distance));
        let next = [b.xor(pending, is_inside), b.select(is_inside, own, moved)];
        b.continue_to(label, &next);
        b.end()[0]
    }
}
