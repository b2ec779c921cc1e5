//! What a kernel needs the runtime for: the heap, clocks, and blocks that are resident together.

use crate::task::{Field, Supplied};
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, Builder, Class, ClusterOp, Diagnostic, InstData, Kernel, LaneOp, Op, Order, Scope,
    Space, Special, Type, Value, Values,
};
use warpsmith_lower::{Ability, Groups};
use warpsmith_opt::{edit, gather_ends, has, rewrite};

fn need(inst: &InstData) -> Option<&'static str> {
    match inst.op {
        Op::Cluster(_) => Some("uses its cluster"),
        _ => Ability::of(inst).map(Ability::words),
    }
}

/// For code that stands alone, and so is given a task with only its first fields.
pub fn refuse_services(kernel: &Kernel) -> Result<(), Diagnostic> {
    let mut refusal = Ok(());
    for function in kernel.functions() {
        function.walk(function.body, &mut |_, inst| {
            if let (Ok(()), Some(need)) = (&refusal, need(inst)) {
                let why = format!("{need}, which x86 code can do only when warpsmith launches it");
                refusal = Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(inst.span)));
            }
        });
    }
    refusal
}

/// Takes optimised IR, and leaves clocks and the addresses of a cluster to [`Memory`](crate::memory::Memory).
pub fn lower_services(kernel: &mut Kernel) {
    let is_shape = |op| matches!(op, Op::Special(Special::ClusterDim(_) | Special::HasClusters));
    if !has(kernel, |inst| need(inst).is_some() || is_shape(inst.op)) {
        return;
    }
    let has_barrier = has(kernel, |inst| matches!(inst.op, Op::Cluster(op) if op.is_barrier()));
    let services =
        Services { supplied: Supplied::of(kernel), cluster: kernel.cluster, block: kernel.block };
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| services.lower(b, inst));
    }
    if has_barrier {
        edit(&mut kernel.body, |b| {
            gather_ends(b);
            // A warp that has ended counts as arrived for good.
            let (address, always) = (services.own_arrivals(b), b.i32(u32::MAX));
            b.store(arrivals(), address, always);
            b.emit(Op::Return, &[], &[]);
        });
    }
}

/// Calls one of the host's functions, once for the gang. The operands must be uniform.
pub fn call(
    b: &mut Builder,
    supplied: Supplied,
    function: Field,
    operands: &[Value],
    results: &[Type],
) -> Values {
    let leading = [supplied.read(b, function, Type::I64), b.kernel_param(supplied.task, Type::I64)];
    b.results_of(Op::Lanes(LaneOp::Call), &[&leading, operands].concat(), results)
}

fn arrivals() -> Access {
    Access::new(Space::Global, 4).ordered(Order::Relaxed, Scope::Cluster)
}

struct Services {
    supplied: Supplied,
    cluster: Option<[u32; 3]>,
    block: Option<[u32; 3]>,
}

impl Services {
    fn lower(&self, b: &mut Builder, inst: &InstData) -> Option<Values> {
        let value = match inst.op {
            Op::Special(Special::ClusterDim(axis)) => {
                b.i32(self.cluster.map_or(1, |cluster| cluster[axis as usize]))
            }
            Op::Special(Special::HasClusters) => b.i32(self.cluster.is_some().into()),
            Op::Special(Special::GridWorkspace { high }) => {
                let address = self.supplied.read(b, Field::Workspace, Type::I64);
                b.extract(address, if high { 32 } else { 0 }, Type::I32)
            }

            Op::Allocate => {
                let alignment = inst.args.get(1).copied().unwrap_or_else(|| b.i64(1));
                return Some(self.call_for_each_lane(
                    b,
                    Field::Allocate,
                    &[inst.args[0], alignment],
                    &[Type::I64],
                ));
            }
            Op::Free => return Some(self.call_for_each_lane(b, Field::Free, &inst.args, &[])),
            Op::Cluster(op) if op.is_barrier() => {
                self.barrier(b, op);
                return Some(Values::new());
            }
            _ => return None,
        };
        Some(smallvec![value])
    }

    fn call_for_each_lane(
        &self,
        b: &mut Builder,
        function: Field,
        operands: &[Value],
        results: &[Type],
    ) -> Values {
        let lane = b.lane();
        let groups = Groups::begin(b, lane, results);
        let own = b.active_lanes();
        let own = b.alu(Alu::TrailingZeros, &[own]);
        let operands: Values = operands.iter().map(|&operand| b.read_lane(operand, own)).collect();
        let results = call(b, self.supplied, function, &operands, results);
        groups.end(b, &results)
    }

    fn warps_in_block(&self, b: &mut Builder) -> Value {
        let threads = b.block_threads(self.block);
        let past = b.alu_with(Alu::Add, threads, 31);
        b.alu_with(Alu::ShrU, past, 5)
    }

    fn arrivals_of(&self, b: &mut Builder, warp_in_cluster: Value) -> Value {
        let table = self.supplied.read(b, Field::Arrivals, Type::I64);
        let index = b.resize(warp_in_cluster, Type::I64, false);
        let offset = b.alu_with(Alu::Shl, index, 2);
        b.add(table, offset)
    }

    fn own_arrivals(&self, b: &mut Builder) -> Value {
        let (rank, warps) = (self.supplied.read(b, Field::Rank, Type::I32), self.warps_in_block(b));
        // Asking a lane makes the number uniform, and makes a gang of each warp.
        let (warp, active) = (b.warp_number(), b.active_lanes());
        let first = b.alu(Alu::TrailingZeros, &[active]);
        let (before, warp) = (b.mul(rank, warps), b.read_lane(warp, first));
        let index = b.add(before, warp);
        self.arrivals_of(b, index)
    }

    /// One processor runs the whole cluster, so the counts need no locks.
    fn barrier(&self, b: &mut Builder, op: ClusterOp) {
        let address = self.own_arrivals(b);
        let own = b.load(Type::I32, arrivals(), address);
        if op != ClusterOp::Wait {
            let more = b.alu_with(Alu::Add, own, 1);
            return b.store(arrivals(), address, more);
        }
        let (warps, blocks) =
            (self.warps_in_block(b), self.cluster.map_or(1, |[x, y, z]| x * y * z));
        let (all, zero) = (b.alu_with(Alu::Mul, warps, blocks.into()), b.i32(0));
        let (label, checked) = b.begin_loop(&[zero], &[]);
        let address = self.arrivals_of(b, checked[0]);
        let theirs = b.load(Type::I32, arrivals(), address);
        let has_arrived = b.alu(Alu::LeU, &[own, theirs]);
        let step = b.resize(has_arrived, Type::I32, false);
        let checked = b.add(checked[0], step);
        let is_open = b.alu(Alu::Eq, &[checked, all]);
        b.when(is_open, |b| b.break_to(label, &[]));
        b.continue_to(label, &[checked]);
        b.end();
    }
}
