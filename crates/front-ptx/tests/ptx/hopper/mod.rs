//! What came with sm_80 and sm_90: mbarriers, clusters, bulk and tensor copies. Also the heap and the clocks.

mod bulk;
mod clusters;
mod launches;
mod mbarriers;
mod targets;
mod tensors;

use std::process::Command;
use warpsmith::{Buffer, Device, ErrorKind, Function, Grid, Module, RawArg, Result, Target};
use warpsmith_testing::{have, output_of};

pub const FORMS: &str = include_str!("forms.ptx");

/// How many words `in` and `out` have, unless a test makes its own.
const WORDS: u32 = 1024;

/// A kernel `k` with `%in` and `%out`. `%t` is the thread's number in its block, `%g` its number in the
/// grid, `%at` its word of `%out`, and `%first` holds in thread 0. `body` starts on line 10.
fn kernel(directives: &str, body: &str) -> String {
    kernel_with("", "", directives, body)
}

fn kernel_with(outside: &str, params: &str, directives: &str, body: &str) -> String {
    format!(
        ".version 8.7\n.target sm_90a\n.address_size 64\n{outside}
.entry k(.param .u64 in, .param .u64 out {params}) {directives} {{
.reg .b32 %r<20>, %t, %g; .reg .b64 %rd<9>, %in, %out, %at; .reg .pred %p<9>, %first;
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0;
mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %g, %r0, %r1, %t;
mad.wide.u32 %at, %g, 4, %out;
{body}
}}\n"
    )
}

/// Waits for the phase of this parity.
fn wait(barrier: &str, parity: &str) -> String {
    format!(
        "{{ .reg .pred %over; spin: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %over, [{barrier}], {parity};
        @!%over bra spin; }}"
    )
}

/// Has thread 0 initialise `bar` for so many arrivals, before any thread goes on.
fn init(count: u32) -> String {
    format!(
        ".shared .align 8 .b64 bar; @%first mbarrier.init.shared.b64 [bar], {count};
        fence.mbarrier_init.release.cluster; fence.proxy.async; bar.sync 0;"
    )
}

fn input(index: u32) -> u32 {
    index.wrapping_mul(0x9e37_79b9) >> 8
}

/// A device, and a form of the kernel for it.
struct Route {
    name: String,
    device: Device,
    function: Function,
}

impl Route {
    fn new(device: &str, ptx: &str, form: &str) -> Option<Self> {
        let function = Module::from_ptx(ptx).and_then(|it| it.function("k"));
        let function = function.unwrap_or_else(|error| panic!("{ptx}\n{error}"));
        let name = format!("{form} on {device}");
        Some(Self { name, device: Device::open(device).ok()?, function })
    }

    /// The checker and the CPU, and the checker again after the kernel is written for each of `archs`.
    fn all(ptx: &str, archs: &[&str]) -> Vec<Self> {
        let mut routes =
            Vec::from_iter(["check", "cpu"].iter().flat_map(|it| Self::new(it, ptx, "the source")));
        for arch in archs {
            let written = routes[0].function.listing(&Target::ptx_named(arch).unwrap());
            let written = written.unwrap_or_else(|error| panic!("{arch}: {error}"));
            assemble(&written, arch);
            routes.extend(Self::new("check", &written, arch));
        }
        routes
    }

    fn launch(&self, grid: Grid, args: &[RawArg]) -> Result<()> {
        // SAFETY: the checker runs each kernel first, and a faulty one is confined on the CPU.
        unsafe { self.function.launch(&self.device, grid, args) }?;
        self.device.wait()
    }

    /// Gives `out`, which starts as zeros.
    fn run(&self, grid: Grid) -> Result<Vec<u32>> {
        let numbers = self.device.upload(&Vec::from_iter((0..WORDS).map(input)))?;
        let mut out: Buffer<u32> = self.device.zeros(WORDS as usize)?;
        self.launch(grid, &[(&numbers).into(), (&mut out).into()])?;
        out.to_vec()
    }
}

fn assemble(ptx: &str, arch: &str) {
    if !have("ptxas") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let mut command = Command::new("ptxas");
    output_of(command.args([&format!("-arch={arch}"), "-O1", "k.ptx"]).current_dir(&folder));
}

fn grid(blocks: u32, threads: u32) -> Grid {
    Grid::new([blocks, 1, 1], [threads, 1, 1])
}

/// Every route must leave `expected` of its index in each of the first `count` words of `out`.
#[track_caller]
fn check(ptx: &str, archs: &[&str], grid: Grid, count: u32, expected: impl Fn(u32) -> u32) {
    let expected = Vec::from_iter((0..count).map(expected));
    for route in Route::all(ptx, archs) {
        let out = route.run(grid).unwrap_or_else(|error| panic!("{}: {error}", route.name));
        assert_eq!(out[..count as usize], expected, "{}", route.name);
    }
}

/// The kernel must fault on each of these devices, with the CPU's confined as the command has it.
#[track_caller]
fn check_fault(ptx: &str, devices: &[&str], grid: Grid, kind: ErrorKind, words: &str) {
    for route in devices.iter().flat_map(|device| Route::new(device, ptx, "the source")) {
        route.device.confine_kernels();
        let Err(error) = route.run(grid) else { panic!("{ptx}\nruns as {}", route.name) };
        let is_right = error.kind() == kind && error.to_string().contains(words);
        assert!(is_right, "{ptx}\n{}: {error}", route.name);
    }
}
