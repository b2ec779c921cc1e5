//! A short way to write test kernels on arrays of 32-bit words.

use std::ops::{Deref, DerefMut};
use warpsmith_check::{Arg, Ran, run};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Axis, Builder, Kernel, Label, Op, Order, Ordering, Param, ParamKind,
    Scope, SlotData, Space, Special, SymbolData, Type, Value,
};

pub const RELAXED: Ordering = Ordering { order: Order::Relaxed, scope: Scope::Device };
pub const ACQUIRE: Ordering = Ordering { order: Order::Acquire, ..RELAXED };
pub const RELEASE: Ordering = Ordering { order: Order::Release, ..RELAXED };

#[derive(Clone, Copy)]
pub struct Array {
    pub space: Space,
    pub base: Value,
}

pub struct Test {
    pub kernel: Kernel,
    builder: Builder,
    args: Vec<Arg>,
}

impl Deref for Test {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Test {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Test {
    pub fn new() -> Self {
        let mut test = Self { kernel: Kernel::new("k"), builder: Builder::default(), args: vec![] };
        test.line(1);
        test
    }

    /// Puts what follows on this line of `k.rs`.
    pub fn line(&mut self, line: u32) -> &mut Self {
        self.span = self.kernel.span("k.rs", line, 0);
        self
    }

    pub fn buffer(&mut self, name: &str, contents: &[u32]) -> Array {
        let kind = ParamKind::Buffer { align: 16, writable: true };
        self.kernel.params.push(Param::new(name, kind));
        self.args.push(Arg::buffer(contents));
        Array { space: Space::Global, base: self.param(Type::I64) }
    }

    pub fn symbol(&mut self, name: &str, space: Space, words: Option<u32>) -> Array {
        let size = words.map(|words| 4 * words);
        let data = SymbolData { name: name.into(), space, size, align: 16, init: Vec::new() };
        let symbol = self.kernel.symbols.push(data);
        Array { space, base: self.value(Op::SymbolAddress(symbol), &[], space.address_type()) }
    }

    pub fn shared(&mut self, name: &str, words: u32) -> Array {
        self.symbol(name, Space::Shared, Some(words))
    }

    pub fn private(&mut self, name: &str, words: u32) -> Array {
        let slot = self.slots.push(SlotData { name: name.into(), size: 4 * words, align: 16 });
        Array { space: Space::Private, base: self.value(Op::SlotAddress(slot), &[], Type::I32) }
    }

    pub fn thread(&mut self) -> Value {
        self.special(Special::ThreadIdx(Axis::X))
    }

    pub fn block_index(&mut self) -> Value {
        self.special(Special::BlockIdx(Axis::X))
    }

    pub fn address(&mut self, array: Array, index: Value) -> Value {
        let index = self.resize(index, array.space.address_type(), true);
        let offset = self.alu_with(Alu::Mul, index, 4);
        self.add(array.base, offset)
    }

    pub fn read(&mut self, array: Array, index: Value) -> Value {
        let address = self.address(array, index);
        self.load(Type::I32, Access::new(array.space, 4), address)
    }

    pub fn write(&mut self, array: Array, index: Value, value: Value) {
        let address = self.address(array, index);
        self.store(Access::new(array.space, 4), address, value);
    }

    /// An atomic update that gives the old value.
    pub fn update(
        &mut self,
        op: AtomicOp,
        ordering: Ordering,
        array: Array,
        index: Value,
        operands: &[Value],
    ) -> Value {
        let access = Access::new(array.space, 4).ordered(ordering.order, ordering.scope);
        let args = [&[self.address(array, index), self.bool(true)], operands].concat();
        self.value(Op::Atomic(op, access), &args, Type::I32)
    }

    /// Adds 1 to the first element.
    pub fn count(&mut self, ordering: Ordering, array: Array) -> Value {
        let (zero, one) = (self.i32(0), self.i32(1));
        self.update(AtomicOp::Update(Alu::Add), ordering, array, zero, &[one])
    }

    pub fn signal(&mut self, ordering: Ordering, array: Array, index: Value, value: Value) {
        let address = self.address(array, index);
        self.store(
            Access::new(array.space, 4).ordered(ordering.order, ordering.scope),
            address,
            value,
        );
    }

    pub fn poll(&mut self, ordering: Ordering, array: Array, index: Value) -> Value {
        let address = self.address(array, index);
        self.load(
            Type::I32,
            Access::new(array.space, 4).ordered(ordering.order, ordering.scope),
            address,
        )
    }

    /// Spins until an element is not zero.
    pub fn wait(&mut self, ordering: Ordering, array: Array, index: Value) {
        self.repeat(|k, label, _| {
            let flag = k.poll(ordering, array, index);
            k.only(flag, Alu::Ne, 0, |k| k.break_to(label, &[]));
        });
    }

    /// Spins until the first element is at least this.
    pub fn wait_for(&mut self, ordering: Ordering, array: Array, least: u64) {
        self.repeat(|k, label, _| {
            let (zero, least) = (k.i32(0), k.i32(least as u32));
            let seen = k.poll(ordering, array, zero);
            let is_enough = k.alu(Alu::LeU, &[least, seen]);
            k.when(is_enough, |b| b.break_to(label, &[]));
        });
    }

    /// An endless loop, whose body gets its label and the number of the turn.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Label, Value)) {
        let zero = self.i32(0);
        let (label, params) = self.begin_loop(&[zero], &[]);
        body(self, label, params[0]);
        let next = self.alu_with(Alu::Add, params[0], 1);
        self.continue_to(label, &[next]);
        self.end();
    }

    pub fn times(&mut self, count: u64, body: impl FnOnce(&mut Self, Value)) {
        self.repeat(|k, label, turn| {
            k.only(turn, Alu::Eq, count, |k| k.break_to(label, &[]));
            body(k, turn);
        });
    }

    pub fn fence(&mut self, scope: Scope) {
        self.act(Op::Fence(Ordering { order: Order::SeqCst, scope }));
    }

    pub fn act(&mut self, op: Op) {
        self.emit(op, &[], &[]);
    }

    /// `if compare(value, constant) { body }`
    pub fn only(
        &mut self,
        value: Value,
        compare: Alu,
        constant: u64,
        body: impl FnOnce(&mut Self),
    ) {
        let condition = self.alu_with(compare, value, constant);
        self.begin_if(condition, &[]);
        body(self);
        self.end();
    }

    pub fn finish(mut self) -> (Kernel, Vec<Arg>) {
        self.kernel.body = self.builder.finish();
        (self.kernel, self.args)
    }

    pub fn run(self, blocks: u32, threads: u32) -> Ran {
        let (kernel, args) = self.finish();
        run(&kernel, [blocks, 1, 1], [threads, 1, 1], 64, &args).unwrap()
    }

    /// What a run reports, such as `error[race]`, in order.
    pub fn verdict(self, blocks: u32, threads: u32) -> String {
        let reports = self.run(blocks, threads).outcome.diagnostics;
        let heads = reports
            .iter()
            .map(|report| format!("{:?}[{}]", report.severity, report.class.name()).to_lowercase());
        heads.collect::<Vec<_>>().join(" ")
    }

    /// All that a run reports.
    pub fn text(self, blocks: u32, threads: u32) -> String {
        let reports = self.run(blocks, threads).outcome.diagnostics;
        reports.iter().map(|report| format!("{report}\n")).collect()
    }

    /// The first buffer, after a run that must report nothing.
    #[track_caller]
    pub fn output(self, blocks: u32, threads: u32) -> Vec<u32> {
        let ran = self.run(blocks, threads);
        assert_eq!(ran.outcome.diagnostics, []);
        ran.buffer(0)
    }
}
