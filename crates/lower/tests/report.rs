//! Kernels lowered for a report buffer run on the checker, which also proves the lowering race-free.

use warpsmith_check::{Arg, run};
use warpsmith_ir::{
    Access, Alu, Axis, Builder, Class, Diagnostic, Field, Kernel, MessageData, Op, Order, Param,
    ParamKind, Reading, Scope, Space, Special, Type, Value,
};
use warpsmith_lower::report::{self, BUFFER_BYTES, HEADER_BYTES, Header};

struct Test {
    kernel: Kernel,
    b: Builder,
    /// The address of a word that starts as zero.
    word: Value,
    thread: Value,
}

struct Reported {
    fault: Option<Diagnostic>,
    printed: String,
    loss: Option<Diagnostic>,
}

impl Test {
    fn new() -> Self {
        let (mut kernel, mut b) = (Kernel::new("k"), Builder::default());
        let kind = ParamKind::Buffer { align: 8, writable: true };
        kernel.params.push(Param::new("word", kind));
        let (word, thread) = (b.param(Type::I64), b.special(Special::ThreadIdx(Axis::X)));
        Self { kernel, b, word, thread }
    }

    fn say(&mut self, line: u32, text: &str, fields: &[Value]) -> warpsmith_ir::Message {
        self.b.span = self.kernel.span("k.rs", line, 0);
        let formats = fields.iter().map(|&field| Field::new(self.b.ty(field), Reading::Signed));
        self.kernel.messages.push(MessageData::with_fields(text, &formats.collect::<Vec<_>>()))
    }

    /// Fails in the thread with this number.
    fn check(&mut self, culprit: u64, class: Class, line: u32, text: &str, fields: &[Value]) {
        let holds = self.b.alu_with(Alu::Ne, self.thread, culprit);
        let message = self.say(line, text, fields);
        self.b.emit(Op::Check(class, message), &[&[holds], fields].concat(), &[]);
    }

    fn print(&mut self, text: &str, fields: &[Value]) {
        let message = self.say(1, text, fields);
        self.b.emit(Op::Print(message), fields, &[]);
    }

    fn load_word(&mut self, ty: Type) -> Value {
        let access = Access::new(Space::Global, 8).ordered(Order::Relaxed, Scope::Device);
        self.b.load(ty, access, self.word)
    }

    /// `for turn in 0..bound { body }`
    fn count_to(&mut self, bound: Value, body: impl FnOnce(&mut Self, warpsmith_ir::Label, Value)) {
        let zero = self.b.ty(bound);
        let zero = self.b.constant(zero, 0);
        let (label, turn) = self.b.begin_loop(&[zero], &[]);
        let done = self.b.alu(Alu::LeU, &[bound, turn[0]]);
        self.b.when(done, |b| b.break_to(label, &[]));
        body(self, label, turn[0]);
        let next = self.b.alu_with(Alu::Add, turn[0], 1);
        self.b.continue_to(label, &[next]);
        self.b.end();
    }

    fn leave_if_word_is_set(&mut self, label: warpsmith_ir::Label) {
        let word = self.load_word(Type::I32);
        let is_set = self.b.alu_with(Alu::Ne, word, 0);
        self.b.when(is_set, |b| b.break_to(label, &[]));
    }

    fn attached(mut self) -> (Kernel, report::Sites) {
        self.kernel.body = self.b.finish();
        let sites = report::attach(&mut self.kernel, warpsmith_lower::Native::NONE).unwrap();
        (self.kernel, sites)
    }

    fn gets_polled(self) -> bool {
        let (mut kernel, _) = self.attached();
        let before = kernel.body.size(kernel.body.body);
        report::leave_loops_after_fault(&mut kernel);
        kernel.body.size(kernel.body.body) > before
    }

    fn run(self, threads: u32) -> Reported {
        let (mut kernel, sites) = self.attached();
        report::leave_loops_after_fault(&mut kernel);
        report::lower_prints(&mut kernel);
        report::lower_checks(&mut kernel);
        let is_left = |op: Op| matches!(op, Op::Check(..) | Op::Print(_));
        assert!(!kernel.body.any(kernel.body.body, &mut |data| is_left(data.op)));

        let args = [Arg::buffer(&[0u64]), Arg::Buffer(vec![0; BUFFER_BYTES]), Arg::value(1u32)];
        let ran = run(&kernel, [1; 3], [threads, 1, 1], 0, &args).unwrap().clean().unwrap();
        let (header, records) = ran.args[1].split_first_chunk::<HEADER_BYTES>().unwrap();
        let (header, kernels) = (Header(*header), [&Test::new().attached().1, &sites]);
        let (printed, loss) = header.prints(&records[..header.print_bytes()], &kernels);
        Reported { fault: header.fault(&kernels), printed, loss }
    }
}

#[test]
fn checks_that_hold_report_nothing() {
    let mut test = Test::new();
    test.check(64, Class::Bounds, 2, "never", &[]);
    assert_eq!(test.run(64).fault, None);
}

#[test]
fn a_fault_has_its_class_line_and_fields() {
    let mut test = Test::new();
    let (byte, half) = (test.b.constant(Type::I8, 0xfe), test.b.float(Type::F16, 1.5));
    let real = test.b.convert(Alu::SignedToFloat, test.thread, Type::F32);
    let is_low = test.b.alu_with(Alu::LtU, test.thread, 40);
    test.check(37, Class::Assert, 7, "{} {} {} {} {}", &[test.thread, byte, half, real, is_low]);
    let fault = test.run(64).fault.unwrap().to_string();
    assert_eq!(fault, "error[assert]: 37 -2 1.5 37 true, in kernel `k`\n  --> k.rs:7");
}

#[test]
fn the_earliest_failure_of_a_run_is_the_one_reported() {
    for failing in 1..8u32 {
        let mut test = Test::new();
        let mut checks = Vec::new();
        for index in 0..3 {
            let fields = vec![test.b.i32(10 + index); index as usize];
            let message = test.say(1 + index, &"{} ".repeat(fields.len()), &fields);
            let culprit = if failing >> index & 1 == 1 { 5 } else { 99 };
            let holds = test.b.alu_with(Alu::Ne, test.thread, culprit);
            checks.push((message, [vec![holds], fields].concat()));
        }
        for (message, args) in checks {
            test.b.emit(Op::Check(Class::Bounds, message), &args, &[]);
        }
        let expected = ["", "11 ", "12 12 "][failing.trailing_zeros() as usize];
        assert_eq!(test.run(32).fault.unwrap().message, format!("{expected}, in kernel `k`"));
    }
}

#[test]
fn only_the_first_fault_is_recorded_and_its_thread_ends() {
    let mut test = Test::new();
    test.check(0, Class::Bounds, 1, "first {}", &[test.thread]);
    test.b.emit(Op::Barrier, &[], &[]);
    test.check(33, Class::Assert, 2, "second {}", &[test.thread]);
    test.print("x", &[]);
    let reported = test.run(64);
    assert_eq!(reported.fault.unwrap().message, "first 0, in kernel `k`");
    assert_eq!(reported.printed.len(), 62);
}

#[test]
fn each_thread_prints_in_order() {
    let mut test = Test::new();
    let turns = test.b.i32(3);
    test.count_to(turns, |test, _, turn| test.print("{}:{}\n", &[test.thread, turn]));
    let reported = test.run(40);
    for thread in 0..40 {
        let prefix = format!("{thread}:");
        let own: String =
            reported.printed.lines().filter_map(|it| it.strip_prefix(&prefix)).collect();
        assert_eq!(own, "012");
    }
    assert_eq!(reported.loss, None);
}

#[test]
fn prints_that_do_not_fit_are_reported_as_lost() {
    let mut test = Test::new();
    let turns = test.b.i32(1000);
    test.count_to(turns, |test, _, turn| {
        test.print(&format!("x{}", "{}".repeat(100)), &[turn; 100])
    });
    let reported = test.run(32);
    assert_eq!(reported.printed.matches('x').count(), (16usize << 20).div_ceil(808));
    assert_eq!(reported.loss.unwrap().class, Class::Limit);
}

#[test]
fn threads_that_wait_for_a_faulted_one_leave() {
    let mut test = Test::new();
    test.check(40, Class::Bounds, 3, "before the flag was set", &[]);
    let (label, _) = test.b.begin_loop(&[], &[]);
    test.leave_if_word_is_set(label);
    test.b.end();
    assert_eq!(test.run(64).fault.unwrap().class, Class::Bounds);
}

#[test]
fn only_loops_that_a_fault_could_prolong_are_polled() {
    let polled = |bound: fn(&mut Test) -> Value, leaves_on_word: bool| {
        let mut test = Test::new();
        test.check(0, Class::Bounds, 1, "", &[]);
        let bound = bound(&mut test);
        test.count_to(bound, |test, label, _| {
            if leaves_on_word {
                test.leave_if_word_is_set(label);
            }
        });
        test.gets_polled()
    };
    assert!(!polled(|test| test.thread, false));
    assert!(!polled(|test| test.thread, true));
    assert!(!polled(|test| test.load_word(Type::I32), false));
    assert!(!polled(
        |test| test.b.load(Type::I64, Access::new(Space::Constant, 8), test.word),
        true
    ));
    assert!(polled(|test| test.load_word(Type::I64), false));
    assert!(polled(|test| test.b.i64(u64::MAX), true));
}

#[test]
fn a_warp_that_can_only_fault_as_one_does_not_poll() {
    for is_uniform in [true, false] {
        let mut test = Test::new();
        let tested =
            if is_uniform { test.b.special(Special::BlockIdx(Axis::X)) } else { test.thread };
        let (holds, message) = (test.b.alu_with(Alu::Ne, tested, 7), MessageData::text(""));
        let message = test.kernel.messages.push(message);
        test.b.emit(Op::Check(Class::Bounds, message), &[holds], &[]);
        let (label, _) = test.b.begin_loop(&[], &[]);
        let is_seventh = test.b.alu_with(Alu::Eq, test.thread, 7);
        let vote = Op::Warp(warpsmith_ir::WarpOp::Any);
        let is_here = test.b.value(vote, &[is_seventh], Type::BOOL);
        test.b.when(is_here, |b| b.break_to(label, &[]));
        test.b.end();
        assert_eq!(test.gets_polled(), !is_uniform);
    }
}

#[test]
fn a_scribbled_buffer_is_a_fault_and_not_a_panic() {
    let mut test = Test::new();
    test.print("{}", &[test.thread]);
    let (header, sites) = (Header([0xab; HEADER_BYTES]), test.attached().1);
    assert_eq!(header.fault(&[&sites]).unwrap().class, Class::Bounds);
    assert_eq!(header.prints(&vec![0xab; header.print_bytes()], &[&sites]).0, "");
}
