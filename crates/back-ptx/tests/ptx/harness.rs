use crate::card::{self, card};
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::process::Command;
use warpsmith_back_ptx::Arch;
use warpsmith_back_ptx::{Options, Ptx, compile, prepare};
use warpsmith_check::{Arg, Ran, run};
use warpsmith_driver::Shape;
use warpsmith_front_ptx::Module;
use warpsmith_ir::{
    Access, Alu, Axis, Builder, Kernel, Op, Param, ParamKind, Space, Special, Symbol, SymbolData,
    Type, Value,
};

/// Between them, these take every path that depends on the architecture or on the optimiser.
pub const OPTIONS: [Options; 3] = [
    Options::for_card(70),
    Options { optimise: false, ..Options::for_card(80) },
    Options::for_card(90),
];

const SHARED_BYTES: u32 = 256;

/// A kernel under construction, with its arguments.
pub struct Test {
    pub kernel: Kernel,
    builder: Builder,
    pub args: Vec<Arg>,
    /// The argument that holds each output, and the output's type.
    outputs: Vec<(usize, Type, String)>,
    threads: u32,
    pub thread: Value,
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
    /// A kernel for one block of this many threads.
    pub fn new(threads: u32) -> Self {
        let (mut kernel, mut builder) = (Kernel::new("test"), Builder::default());
        builder.span = kernel.span("test.rs", 1, 1);
        let thread = builder.special(Special::ThreadIdx(Axis::X));
        Self { kernel, builder, args: Vec::new(), outputs: Vec::new(), threads, thread }
    }

    pub fn argument(&mut self, kind: ParamKind, ty: Type, arg: Arg) -> Value {
        self.kernel.params.push(Param::new(format!("arg{}", self.args.len()), kind));
        self.args.push(arg);
        self.param(ty)
    }

    /// A buffer whose final bytes are compared.
    pub fn buffer(&mut self, bytes: Vec<u8>) -> Value {
        self.outputs.push((self.args.len(), Type::I8, "a buffer".into()));
        self.argument(
            ParamKind::Buffer { align: 256, writable: true },
            Type::I64,
            Arg::Buffer(bytes),
        )
    }

    pub fn symbol(
        &mut self,
        name: &str,
        space: Space,
        size: Option<u32>,
        init: &[u8],
    ) -> (Symbol, Value) {
        let data = SymbolData { name: name.into(), space, size, align: 16, init: init.into() };
        let symbol = self.kernel.symbols.push(data);
        (symbol, self.value(Op::SymbolAddress(symbol), &[], space.address_type()))
    }

    /// The address of this thread's element.
    pub fn own(&mut self, base: Value, stride: u32) -> Value {
        let (thread, ty) = (self.thread, self.ty(base));
        let index = self.resize(thread, ty, false);
        let offset = self.alu_with(Alu::Mul, index, stride.into());
        self.add(base, offset)
    }

    /// A value that is `bits(thread)` in each thread.
    pub fn input(&mut self, ty: Type, mut bits: impl FnMut(u32) -> u64) -> Value {
        let bytes = (0..self.threads).flat_map(|thread| bits(thread).to_le_bytes()).collect();
        let base = self.buffer(bytes);
        let address = self.own(base, 8);
        let loaded = self.load(
            if ty.is_bool() { Type::I8 } else { ty },
            Access::new(Space::Constant, 8),
            address,
        );
        if ty.is_bool() { self.alu_with(Alu::LtS, loaded, 0) } else { loaded }
    }

    /// Stores each thread's `value`, to be compared as a value of its type.
    pub fn output(&mut self, what: impl Into<String>, mut value: Value) {
        if self.ty(value).is_bool() {
            value = self.resize(value, Type::I8, false);
        }
        let ty = self.ty(value);
        let base = self.buffer(vec![0; (self.threads * ty.bytes()) as usize]);
        *self.outputs.last_mut().unwrap() = (self.args.len() - 1, ty, what.into());
        let address = self.own(base, ty.bytes());
        self.store(Access::new(Space::Global, ty.bytes()), address, value);
    }

    pub fn finish(&self) -> Kernel {
        let mut kernel = self.kernel.clone();
        kernel.body = Builder::new((*self.builder).clone()).finish();
        kernel
    }

    pub fn run(&self, kernel: &Kernel) -> Ran {
        run(kernel, [1; 3], [self.threads, 1, 1], SHARED_BYTES, &self.args).unwrap()
    }

    pub fn run_ptx(&self, ptx: &Ptx) -> Ran {
        self.run(&import(&ptx.text, &ptx.entries[0]))
    }

    /// Holds the PTX for each of [`OPTIONS`] to the kernel's own results, and gives the last text.
    #[track_caller]
    pub fn check(&self) -> String {
        self.check_prepared();
        let [.., last] = OPTIONS.map(|options| {
            let ptx = compile(self.finish(), &options).unwrap();
            assemble(&ptx.text, options.arch.number);
            self.compare_run(self.run_ptx(&ptx), &ptx.text);
            if let Some(gpu) = card().filter(|gpu| gpu.arch >= options.arch.number) {
                let shape = Shape::new([1; 3], [self.threads, 1, 1], SHARED_BYTES);
                let (code, offsets) =
                    ((&*ptx.text, &*ptx.entries[0]), self.finish().param_layout().offsets);
                let got = card::run(gpu, code, offsets, &shape, &self.args).unwrap();
                self.compare(&got, &format_args!("{}\non {}:", ptx.text, gpu.name));
            }
            ptx.text
        });
        last
    }

    /// The same for the IR from which the PTX is written, in which the checker judges each mask.
    #[track_caller]
    pub fn check_prepared(&self) {
        for options in OPTIONS {
            let mut kernel = self.finish();
            prepare(&mut kernel, &options).unwrap();
            self.compare_run(self.run(&kernel), &kernel);
        }
    }

    #[track_caller]
    fn compare_run(&self, got: Ran, code: &impl Display) {
        let got = got.clean().unwrap_or_else(|error| panic!("{code}\n{error}"));
        assert_eq!(got.outcome.printed, self.compare(&got.args, code).outcome.printed);
    }

    /// Holds the final arguments to those of the kernel's own run, and gives that run.
    #[track_caller]
    fn compare(&self, got: &[Vec<u8>], code: &impl Display) -> Ran {
        let want = self.run(&self.finish()).clean().unwrap();
        for (arg, ty, what) in &self.outputs {
            let [got, want] = [got, &want.args].map(|args| elements(&args[*arg], *ty));
            for (at, (got, want)) in got.iter().zip(want).enumerate() {
                assert!(*got == want, "{code}\n{what}: element {at} is {got:x?}, not {want:x?}");
            }
        }
        want
    }
}

/// Each element's bits, or `None` for a NaN.
fn elements(bytes: &[u8], ty: Type) -> Vec<Option<u64>> {
    let each = bytes.chunks(ty.bytes() as usize).map(|bytes| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        (!ty.is_float() || !warpsmith_ir::float::decode(ty, bits).is_nan()).then_some(bits)
    });
    each.collect()
}

pub fn import(text: &str, entry: &str) -> Kernel {
    let kernel = Module::parse("kernel.ptx", text.as_bytes()).and_then(|it| it.kernel(entry));
    kernel.unwrap_or_else(|error| panic!("{text}\n{error}"))
}

/// Has ptxas assemble `text`.
#[track_caller]
pub fn assemble(text: &str, arch: u32) {
    // Today's ptxas reads PTX for sm_70, but makes code only for later cards.
    assemble_for(text, Arch::sm(arch.max(75)));
}

#[track_caller]
pub fn assemble_for(text: &str, arch: Arch) {
    if !warpsmith_testing::have("ptxas") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), text).unwrap();
    let arch = format!("-arch={arch}");
    let ran = Command::new("ptxas")
        .args([&arch, "-O1", "-Werror", "kernel.ptx"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(ran.status.success(), "{text}\n{}", String::from_utf8_lossy(&ran.stderr));
}
