//! Bulk and tensor copies, for devices that lack them: each is done at once, by the thread that starts it.
//!
//! Claims around its accesses tell the checker how long it would really have gone on. A shared address
//! here may be a cluster address.

mod checks;
mod chunks;
mod maps;
mod tensors;

pub use maps::{Swizzle, TensorMap};

use checks::Checks;
use chunks::{CHUNK, Mover, repeat};
use tensors::Tensor;
use warpsmith_ir::{
    Access, Alu, Builder, BulkCopy, BulkOp, Claim, ClusterOp, CopyOperands, Direction, Kernel,
    MbarrierOp, Op, ProxyFence, Queue, Reduction, Scope, Space, Type, Value, Values, WarpOp,
};
use warpsmith_opt::{has, rewrite};

/// The longest pattern of a swizzle.
const SWIZZLE_ALIGNMENT: u32 = 1024;

/// A swizzle follows the bits of the shared address. Compilers count on the launch's shared memory to start
/// a pattern, as it does on a card when there is no other.
pub fn align_for_swizzles(kernel: &mut Kernel) {
    if !has(kernel, |inst| matches!(inst.op, Op::Bulk(BulkOp::Copy(copy)) if copy.is_tensor())) {
        return;
    }
    for data in kernel.symbols.values_mut().filter(|data| data.size.is_none()) {
        data.align = data.align.max(SWIZZLE_ALIGNMENT);
    }
}

pub fn lower_bulk_copies(kernel: &mut Kernel) {
    if !has(kernel, |inst| matches!(inst.op, Op::Bulk(_))) {
        return;
    }
    kernel.edit_functions(|function, kernel| {
        let mut checks = Checks::new(kernel);
        rewrite(function, |b, inst| {
            let Op::Bulk(op) = inst.op else { return None };
            lower(b, &mut checks, op, &inst.args);
            Some(Values::new())
        });
    });
}

/// For compiled code whose copies are emulated, and so see all that loads do.
pub fn drop_proxy_fences(kernel: &mut Kernel) {
    let is_fence = |op| matches!(op, Op::ProxyFence(_));
    for function in kernel.functions_mut().filter(|it| it.has(|inst| is_fence(inst.op))) {
        rewrite(function, |_, inst| is_fence(inst.op).then(Values::new));
    }
}

fn lower(b: &mut Builder, checks: &mut Checks, op: BulkOp, args: &[Value]) {
    let queue = Queue::BulkStores;
    match op {
        BulkOp::Copy(form) => {
            lane_by_lane(b, args, |b, args| copy(b, checks, form, form.operands(args)));
        }
        BulkOp::Commit => claim(b, Claim::Commit(queue)),
        BulkOp::Wait { pending, reads_only } => {
            claim(b, Claim::Wait { queue, pending, reads_only })
        }
        BulkOp::Post(reduction) => post(b, checks, reduction, args),
        BulkOp::Replace(field, space) => maps::replace(b, field, space, args[0], args[1]),
        BulkOp::Publish(scope) => publish(b, checks, scope, args[0], args[1]),
        // Any barrier of the cluster shows an emulated mbarrier to the others.
        BulkOp::FenceInits => {}
    }
}

fn claim(b: &mut Builder, claim: Claim) {
    b.emit(Op::Claim(claim), &[], &[]);
}

/// Makes what `work` emits one piece of a queue's work.
fn in_queue<T>(b: &mut Builder, queue: Queue, work: impl FnOnce(&mut Builder) -> T) -> T {
    claim(b, Claim::Begin(queue));
    let result = work(b);
    claim(b, Claim::End);
    result
}

/// Runs `visit` on the number of each bit that is set, lowest first.
fn for_each_bit(b: &mut Builder, bits: Value, visit: impl FnOnce(&mut Builder, Value)) {
    let (label, params) = b.begin_loop(&[bits], &[]);
    let left = params[0];
    let is_done = b.alu_with(Alu::Eq, left, 0);
    b.when(is_done, |b| b.break_to(label, &[]));
    let lowest = b.alu(Alu::TrailingZeros, &[left]);
    visit(b, lowest);
    let below = b.alu_with(Alu::Sub, left, 1);
    let rest = b.and(left, below);
    b.continue_to(label, &[rest]);
    b.end();
}

/// Gives each active lane a turn alone. Its operands are then uniform, so that a CPU runs scalar code.
fn lane_by_lane(b: &mut Builder, args: &[Value], serve: impl FnOnce(&mut Builder, &[Value])) {
    let active = b.active_lanes();
    for_each_bit(b, active, |b, served| {
        let broadcast = |&arg| if b.bits(arg).is_some() { arg } else { b.read_lane(arg, served) };
        let args: Values = args.iter().map(broadcast).collect();
        let lane = b.lane();
        let is_served = b.alu(Alu::Eq, &[lane, served]);
        b.when(is_served, |b| serve(b, &args));
    });
}

fn copy(b: &mut Builder, checks: &mut Checks, form: BulkCopy, operands: CopyOperands) {
    let CopyOperands { shared, far, extent, barrier, blocks } = operands;
    let is_remote =
        matches!(form.direction, Direction::Load { remote: true } | Direction::Multicast);
    let tensor = form.is_tensor().then(|| Tensor::read(b, checks, form, far, extent));
    let bytes = tensor.as_ref().map_or(extent[0], |tensor| tensor.bytes);
    if tensor.is_some() {
        checks.aligned(b, shared, 128, "a tensor copy's shared address");
    } else {
        checks.run_of_bytes(b, form, operands);
    }
    checks.in_shared(b, shared, bytes, is_remote);

    let mover = Mover::new(form, tensor.as_ref().map(|tensor| tensor.element));
    let transfer = |b: &mut Builder, shared| match &tensor {
        Some(tensor) => tensor.transfer(b, mover, shared),
        None => repeat(b, bytes, CHUNK, |b, offset| {
            let far_offset = b.resize(offset, b.ty(far), false);
            let (shared, far) = (b.add(shared, offset), b.add(far, far_offset));
            mover.whole(b, shared, far);
        }),
    };
    let Some(barrier) = barrier else {
        return in_queue(b, Queue::BulkStores, |b| transfer(b, shared));
    };
    let remote = form.direction != Direction::Load { remote: false };
    checks.barrier(b, barrier, remote);
    let deliver = |b: &mut Builder, [shared, barrier]: [Value; 2]| {
        in_queue(b, Queue::BulkLoads, |b| transfer(b, shared));
        complete(b, barrier, bytes, remote);
    };
    let Some(blocks) = blocks else { return deliver(b, [shared, barrier]) };
    checks.in_cluster(b, blocks);
    for_each_bit(b, blocks, |b, rank| {
        let there = |address| b.value(Op::Cluster(ClusterOp::Map), &[address, rank], Type::I32);
        let places = [shared, barrier].map(there);
        deliver(b, places);
    });
}

fn complete(b: &mut Builder, barrier: Value, bytes: Value, remote: bool) {
    b.emit(Op::Mbarrier(MbarrierOp::Complete { remote, of_copy: true }), &[barrier, bytes], &[]);
}

fn post(b: &mut Builder, checks: &mut Checks, reduction: Option<Reduction>, args: &[Value]) {
    let (to, barrier, values) = (args[0], args[1], &args[2..]);
    let size = b.ty(values[0]).bytes() * values.len() as u32;
    let (bytes, always) = (b.i32(size), b.bool(true));
    checks.aligned(b, to, size, "an asynchronous store's address");
    checks.in_shared(b, to, bytes, true);
    checks.barrier(b, barrier, true);
    in_queue(b, Queue::RemoteStores, |b| match reduction {
        Some(Reduction { combine, element: Some(element) }) => {
            chunks::combine(b, combine, element, Space::Shared, to, values[0]);
        }
        _ => {
            let store = Op::Store(Access::new(Space::Shared, size));
            b.emit(store, &[&[to, always], values].concat(), &[]);
        }
    });
    complete(b, barrier, bytes, true);
}

/// One lane copies the map, for all those that are here.
fn publish(b: &mut Builder, checks: &mut Checks, scope: Scope, to: Value, from: Value) {
    checks.aligned(b, to, maps::ALIGNMENT, "a tensor map's address");
    checks.aligned(b, from, CHUNK, "a tensor map's shared address");
    b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    let active = b.active_lanes();
    let (first, lane) = (b.alu(Alu::TrailingZeros, &[active]), b.lane());
    let [to, from] = [to, from].map(|address| b.read_lane(address, first));
    let is_first = b.alu(Alu::Eq, &[lane, first]);
    b.when(is_first, |b| {
        for offset in (0..BulkOp::MAP_BYTES.into()).step_by(CHUNK as usize) {
            let [to, from] = [to, from].map(|address| b.alu_with(Alu::Add, address, offset));
            let words = chunks::load(b, Space::Shared, from);
            chunks::store(b, Space::Global, to, &words);
        }
    });
    b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    b.emit(Op::ProxyFence(ProxyFence::ReleaseTensorMaps(scope)), &[], &[]);
}
