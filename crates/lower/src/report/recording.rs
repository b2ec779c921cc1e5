//! The device's side: turning checks and prints into writes to the report buffer.

use super::{
    ALARM, Attachment, CURSOR, HEADER_BYTES, LAST_RESORT, MAX_FIELDS, PRINT_BYTES, site_number,
};
use warpsmith_ir::Function;
use warpsmith_ir::Purpose;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Inst, Kernel, Label, Message, Op, Order, Region, Scope, Space,
    Span, Type, Value, Values,
};
use warpsmith_opt::{edit, rewrite};

/// Replaces each `Print` with a record, whose room an atomic add reserves.
pub fn lower_prints(kernel: &mut Kernel) {
    let Some(report) = Attachment::of(kernel) else { return };
    for function in kernel.functions_mut() {
        if function.has(|data| matches!(data.op, Op::Print(_))) {
            lower_prints_in(function, report);
        }
    }
}

fn lower_prints_in(function: &mut Function, report: Attachment) {
    rewrite(function, |b, data| {
        let Op::Print(message) = data.op else { return None };
        let fields = field_words(b, &data.args);
        let size = b.i64(8 * (1 + fields.len() as u64));
        let cursor = report.address(b, CURSOR);
        let start = atomic(b, AtomicOp::Update(Alu::Add), cursor, &[size]);
        let fits = b.alu_with(Alu::LtU, start, PRINT_BYTES as u64);
        b.when(fits, |b| {
            let buffer = report.address(b, 0);
            let record = b.add(buffer, start);
            let site = b.i32(site_number(message));
            let first = first_word(b, site, report);
            store_words(b, record, HEADER_BYTES, &[first]);
            store_words(b, record, HEADER_BYTES + 8, &fields);
        });
        Some(Values::new())
    });
}

/// Replaces each run of adjacent `Check`s with one branch into a cold region. All such regions
/// lead to one tail, which records the fault if it is the first, and ends the thread.
pub fn lower_checks(kernel: &mut Kernel) {
    let Some(report) = Attachment::of(kernel) else { return };
    let poll = kernel.message_for(Purpose::Poll);
    for function in kernel.functions_mut() {
        lower_checks_in(function, report, poll);
    }
}

fn lower_checks_in(function: &mut Function, report: Attachment, poll: Option<Message>) {
    let mut most_fields = None;
    function.walk(function.body, &mut |_, data| {
        if let Op::Check(..) = data.op {
            most_fields = most_fields.max(Some((data.args.len() - 1).min(MAX_FIELDS)));
        }
    });
    let Some(most_fields) = most_fields else { return };

    edit(function, |b| {
        let body = b.body;
        let insts = std::mem::take(&mut b[body].insts);
        b.span = Span::NONE;
        let tail = b.begin_block(&[vec![Type::I32], vec![Type::I64; most_fields]].concat());
        Lowering { report, poll, tail }.append(b, &insts);
        let record = b.end();

        b.span = Span::NONE;
        raise_alarm(b, report);
        let (no_fault, first) = (b.i64(0), first_word(b, record[0], report));
        let buffer = report.address(b, 0);
        let before = atomic(b, AtomicOp::CompareExchange, buffer, &[no_fault, first]);
        let is_first = b.alu(Alu::Eq, &[before, no_fault]);
        b.when(is_first, |b| {
            b.mark_cold();
            store_words(b, buffer, 8, &record[1..]);
        });
        end_thread(b);
    });
}

fn end_thread(b: &mut Builder) {
    let end = if b.is_callee() { Op::Exit } else { Op::Return };
    b.emit(end, &[], &[]);
}

struct Lowering {
    report: Attachment,
    /// The message of the checks that poll, if the kernel has any.
    poll: Option<Message>,
    tail: Label,
}

impl Lowering {
    fn append(&self, b: &mut Builder, mut insts: &[Inst]) {
        while let Some(&inst) = insts.first() {
            let records = |op| matches!(op, Op::Check(_, message) if Some(message) != self.poll);
            let run = insts.iter().take_while(|&&inst| records(b[inst].op)).count();
            let op = b[inst].op;
            if let Op::Check(..) = op {
                self.branch_on(b, &insts[..run.max(1)], run > 0);
            } else {
                b.append(inst);
                op.regions().iter().for_each(|&region| self.lower(b, region));
            }
            insts = &insts[run.max(1)..];
        }
    }

    fn lower(&self, b: &mut Builder, region: Region) {
        let insts = std::mem::take(&mut b[region].insts);
        b.within(region, |b| self.append(b, &insts));
    }

    fn branch_on(&self, b: &mut Builder, checks: &[Inst], records: bool) {
        b.span = b[checks[0]].span;
        let conditions: Vec<_> = checks.iter().map(|&check| b[check].args[0]).collect();
        let all_hold = conditions[1..].iter().fold(conditions[0], |all, &next| b.and(all, next));
        b.begin_if(all_hold, &[]);
        b.begin_else();
        b.mark_cold();
        if records {
            // The tail is too late for this: there a lane may wait for its warp, which is polling.
            if self.poll.is_some() {
                raise_alarm(b, self.report);
            }
            let record = first_failure(b, checks, b[self.tail].results.len());
            b.break_to(self.tail, &record);
        } else {
            end_thread(b);
        }
        b.end();
    }
}

/// The site and the fields of the first of `checks` that fails, as this many values.
fn first_failure(b: &mut Builder, checks: &[Inst], values: usize) -> Values {
    // Going backwards lets an earlier failure override a later one.
    let mut record = vec![None; values];
    for &check in checks.iter().rev() {
        let (Op::Check(_, message), args) = (b[check].op, b[check].args.clone()) else {
            unreachable!("a run holds only checks")
        };
        let own = [vec![b.i32(site_number(message))], field_words(b, &args[1..])].concat();
        for (slot, word) in record.iter_mut().zip(own) {
            *slot = Some(match *slot {
                Some(later) if later != word => b.select(args[0], later, word),
                _ => word,
            });
        }
    }
    let unused = b.undef(Type::I64);
    record.into_iter().map(|word| word.unwrap_or(unused)).collect()
}

/// Records a fault that may only be the effect of another, which then takes its place.
pub(super) fn record_last_resort(b: &mut Builder, report: Attachment, message: Message) {
    raise_alarm(b, report);
    let site = b.i32(site_number(message));
    let record = first_word(b, site, report);
    let address = report.address(b, LAST_RESORT);
    b.store(relaxed(), address, record);
}

fn raise_alarm(b: &mut Builder, report: Attachment) {
    let (address, raised) = (report.address(b, ALARM), b.i32(1));
    b.store(relaxed(), address, raised);
}

fn field_words(b: &mut Builder, fields: &[Value]) -> Vec<Value> {
    let word = |&field| match b.bits(field) {
        Some(bits) => b.i64(bits),
        None => {
            let bits = b.bitcast(field, b.ty(field).as_int());
            b.resize(bits, Type::I64, false)
        }
    };
    fields.iter().take(MAX_FIELDS).map(word).collect()
}

fn first_word(b: &mut Builder, site: Value, report: Attachment) -> Value {
    let tag = report.tag(b);
    let (low, tag) = (b.resize(site, Type::I64, false), b.resize(tag, Type::I64, false));
    let high = b.alu_with(Alu::Shl, tag, 32);
    b.or(low, high)
}

fn store_words(b: &mut Builder, base: Value, offset: usize, words: &[Value]) {
    for (index, &word) in words.iter().enumerate() {
        let address = b.alu_with(Alu::Add, base, (offset + 8 * index) as u64);
        b.store(Access::new(Space::Global, 8), address, word);
    }
}

/// No order is needed: threads read only the alarm, and the host reads after the launch has ended.
pub(super) fn relaxed() -> Access {
    Access::new(Space::Global, 8).ordered(Order::Relaxed, Scope::Device)
}

fn atomic(b: &mut Builder, op: AtomicOp, address: Value, operands: &[Value]) -> Value {
    let args = [&[address, b.bool(true)], operands].concat();
    b.value(Op::Atomic(op, relaxed()), &args, Type::I64)
}
