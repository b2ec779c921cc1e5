//! Where member masks are emulated, it is a fault for lanes to wait for each other in different places.
//!
//! Cards pair those up, but the IR runs the arms of a branch one after the other. Only a run shows
//! whether a warp parts there, so lanes that miss a member leave word of it in shared memory.

use super::scratch::{add_scratch, has_room};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Class, Function, Inst, InstData, Kernel, Label, Message,
    MessageData, Op, Order, Region, Scope, SideTable, Space, Special, Symbol, Type, Value, WarpOp,
};
use warpsmith_opt::{edit, rewrite};

const PAIRED: &str = "lanes of one warp wait for each other in different arms of a branch, \
    which is not supported: move the `.sync` instruction out of it";
const ABSENT: &str = "a member of a `.sync` instruction is not at it, which is not supported \
    where shared memory is full or is addressed by bare numbers";
const EXPECT_LANES: Op = Op::Warp(WarpOp::ExpectLanes);
/// Eight bytes for each warp of the largest block.
const RECORDS_BYTES: u32 = 8 * 32;

pub fn forbid_pairing(kernel: &mut Kernel) {
    if !could_pair(kernel) {
        return;
    }
    if !has_room(kernel, RECORDS_BYTES) {
        return forbid_absence(kernel);
    }
    let records = add_scratch(kernel, "<missed lanes>", RECORDS_BYTES);
    let message = kernel.messages.push(MessageData::text(PAIRED));
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            if inst.op == EXPECT_LANES {
                note_absence(b, records, message, inst.args[0]);
            }
            None
        });
    }
    let clear_record = |b: &mut Builder| {
        let address = record_of_warp(b, records);
        let nothing = b.i64(0);
        b.store(relaxed(), address, nothing);
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    };
    edit(&mut kernel.body, |b| b.prepend(b.body, clear_record));
}

/// With no room for records, a lane that waits elsewhere cannot be told from one that has ended.
fn forbid_absence(kernel: &mut Kernel) {
    let message = kernel.messages.push(MessageData::text(ABSENT));
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            if inst.op == EXPECT_LANES {
                let missed = missing_lanes(b, inst.args[0]);
                let is_whole = b.alu_with(Alu::Eq, missed, 0);
                b.emit(Op::Check(Class::Barrier, message), &[is_whole], &[]);
            }
            None
        });
    }
}

/// The members that exist and are not active.
pub fn missing_lanes(b: &mut Builder, members: Value) -> Value {
    let (absent, existing) = (absent_lanes(b, members), lanes_of_warp(b));
    b.and(absent, existing)
}

fn absent_lanes(b: &mut Builder, members: Value) -> Value {
    let active = b.active_lanes();
    let inactive = b.not(active);
    b.and(members, inactive)
}

/// A bit for each lane of this warp. A block's last warp may lack some.
fn lanes_of_warp(b: &mut Builder) -> Value {
    let threads = b.block_threads(None);
    let warp = b.warp_number();
    let before = b.alu_with(Alu::Mul, warp, 32);
    let left = b.sub(threads, before);
    let count = b.alu_with(Alu::MinU, left, 32);
    let (all, width) = (b.i32(u32::MAX), b.i32(32));
    let lacking = b.sub(width, count);
    b.alu(Alu::ShrU, &[all, lacking])
}

/// A warp's record has the lanes that were missed in its low half, and those that missed them above.
fn note_absence(b: &mut Builder, records: Symbol, message: Message, members: Value) {
    let (always, absent) = (b.bool(true), absent_lanes(b, members));
    let is_short = b.alu_with(Alu::Ne, absent, 0);
    b.when(is_short, |b| {
        b.mark_cold();
        let operands = [b.i32(1), b.special(Special::LaneId)];
        let own = b.alu(Alu::Shl, &operands);
        let [own, absent] = [own, absent].map(|lanes| b.resize(lanes, Type::I64, false));
        let [own_above, absent_above] = [own, absent].map(|lanes| b.alu_with(Alu::Shl, lanes, 32));
        let operands = [record_of_warp(b, records), always, b.or(own_above, absent)];
        let old = b.value(Op::Atomic(AtomicOp::Update(Alu::Or), relaxed()), &operands, Type::I64);
        let [was_not_missed, none_waits] = [own, absent_above].map(|lanes| {
            let noted = b.and(old, lanes);
            b.alu_with(Alu::Eq, noted, 0)
        });
        let is_alone = b.or(was_not_missed, none_waits);
        b.emit(Op::Check(Class::Barrier, message), &[is_alone], &[]);
    });
}

fn record_of_warp(b: &mut Builder, records: Symbol) -> Value {
    let (start, warp) = (b.value(Op::SymbolAddress(records), &[], Type::I32), b.warp_number());
    let offset = b.alu_with(Alu::Mul, warp, 8);
    b.add(start, offset)
}

fn relaxed() -> Access {
    Access::new(Space::Shared, 8).ordered(Order::Relaxed, Scope::Block)
}

fn could_pair(kernel: &Kernel) -> bool {
    kernel.functions().any(|it| it.any(it.body, &mut |inst: &InstData| inst.op == EXPECT_LANES))
        && kernel.functions().any(could_cross)
}

/// Whether two places that may wait lie on different ways through a function, or a turn of a loop
/// may skip one.
pub fn could_cross(function: &Function) -> bool {
    let waits = |inst: Inst| {
        matches!(function[inst].op, EXPECT_LANES | Op::Warp(WarpOp::Members(_)) | Op::Call(_))
    };
    could_cross_at(function, &waits)
}

/// The same, for just these places.
pub fn could_cross_at(function: &Function, waits: &dyn Fn(Inst) -> bool) -> bool {
    let mut places = Waits {
        is_place: waits,
        count: 0,
        at_breaks: SideTable::default(),
        at_continues: SideTable::default(),
    };
    places.may_cross(function, function.body, Passed::default())
}

/// The places that may wait, numbered from 1 in program order.
struct Waits<'a> {
    is_place: &'a dyn Fn(Inst) -> bool,
    count: u32,
    at_breaks: SideTable<Label, Option<Passed>>,
    at_continues: SideTable<Label, Option<Passed>>,
}

/// The last place that was passed, over all the ways to some point.
#[derive(Clone, Copy, Default)]
struct Passed {
    least: u32,
    most: u32,
}

impl Passed {
    fn merge_into(self, known: &mut Option<Self>) {
        let Self { least, most } = known.unwrap_or(self);
        *known = Some(Self { least: least.min(self.least), most: most.max(self.most) });
    }
}

impl Waits<'_> {
    fn may_cross(&mut self, function: &Function, region: Region, mut passed: Passed) -> bool {
        for &inst in &function[region].insts {
            let before = self.count;
            match function[inst].op {
                _ if (self.is_place)(inst) => {
                    if passed.most != before {
                        return true;
                    }
                    self.count += 1;
                    passed = Passed { least: self.count, most: self.count };
                }
                Op::Break(label) => passed.merge_into(&mut self.at_breaks[label]),
                Op::Continue(label) => passed.merge_into(&mut self.at_continues[label]),
                op => {
                    if op.regions().iter().any(|&inner| self.may_cross(function, inner, passed)) {
                        return true;
                    }
                    passed = self.at_breaks[inst].unwrap_or(passed);
                    if let Some(turn) = self.at_continues[inst] {
                        if self.count != before && turn.least != self.count {
                            return true;
                        }
                        passed.most = passed.most.max(turn.most);
                    }
                }
            }
        }
        false
    }
}
