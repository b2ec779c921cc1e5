//! Makes it a fault, on every device, for lanes to wait for each other in different `.sync` steps.
//!
//! Cards pair those up, but the IR runs the arms of a branch one after the other. Only a run shows
//! whether a warp parts there, so lanes that miss a member leave word of it in shared memory.

use super::scratch::{Scratch, shared_bytes};
use super::special::warp_number;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Class, Function, InstData, Kernel, Label, Message, MessageData,
    Op, Order, Region, Scope, SideTable, Space, Special, Symbol, Type, Value, WarpOp,
};
use warpsmith_opt::rewrite;

const PAIRED: &str = "lanes of one warp wait for each other on different ways through a branch, \
    which is not supported: move the `.sync` instruction out of it";
const EXPECT_LANES: Op = Op::Warp(WarpOp::ExpectLanes);
/// Eight bytes for each warp of the largest block.
const RECORDS: Scratch = Scratch { name: "<missed lanes>", bytes: 8 * 32 };

pub fn forbid_pairing(kernel: &mut Kernel) {
    if !could_pair(kernel) || !RECORDS.fits_after(shared_bytes(kernel)) {
        return;
    }
    let (records, message) =
        (RECORDS.add_to(kernel), kernel.messages.push(MessageData::text(PAIRED)));
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            if inst.op == EXPECT_LANES {
                note_absence(b, records, message, inst.args[0]);
            }
            None
        });
    }
    let mut is_first = true;
    rewrite(&mut kernel.body, |b, _| {
        if std::mem::take(&mut is_first) {
            let (address, nothing) = (record_of_warp(b, records), b.i64(0));
            b.store(relaxed(), address, nothing);
            b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        }
        None
    });
}

/// A warp's record has the lanes that were missed in its low half, and those that missed them above.
fn note_absence(b: &mut Builder, records: Symbol, message: Message, members: Value) {
    let always = b.bool(true);
    let active = b.value(Op::Warp(WarpOp::Ballot), &[always], Type::I32);
    let inactive = b.not(active);
    let absent = b.and(members, inactive);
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
    let (start, warp) = (b.value(Op::SymbolAddress(records), &[], Type::I32), warp_number(b));
    let offset = b.alu_with(Alu::Mul, warp, 8);
    b.add(start, offset)
}

fn relaxed() -> Access {
    Access::new(Space::Shared, 8).ordered(Order::Relaxed, Scope::Block)
}

/// Whether two places that may wait lie on different ways through a function, or a turn of a loop
/// may skip one.
fn could_pair(kernel: &Kernel) -> bool {
    kernel.functions().any(|it| it.any(it.body, &mut |inst: &InstData| inst.op == EXPECT_LANES))
        && kernel.functions().any(|it| Waits::default().may_cross(it, it.body, Passed::default()))
}

/// The places that may wait, numbered from 1 in program order.
#[derive(Default)]
struct Waits {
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

impl Waits {
    fn may_cross(&mut self, function: &Function, region: Region, mut passed: Passed) -> bool {
        for &inst in &function[region].insts {
            let before = self.count;
            match function[inst].op {
                EXPECT_LANES | Op::Call(_) if passed.most != before => return true,
                EXPECT_LANES | Op::Call(_) => {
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
