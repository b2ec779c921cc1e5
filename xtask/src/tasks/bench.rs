//! The timings of docs/performance.md. They need an idle machine.

use crate::command::{Cmd, cmd};
use crate::environment::{Environment, entries};
use crate::need::Need::{self, Program, Supplied};
use crate::step::{Step, step};
use std::path::Path;

const RELEASE_COMMAND: &str = "target/release/warpsmith";

pub fn steps(environment: &Environment) -> Vec<Step> {
    let has_ispc = Program("ispc").is_met(environment);
    let ispc = || [Supplied("`ispc`", has_ispc), Program("cc")];
    let build_command = || cmd("cargo build --release --package warpsmith-cli");
    let build_host = || cmd("cargo build --release -p warpsmith-bench --example host");
    let mut import = environment.command(Path::new("python3"));
    let has_pyopencl =
        import.args(["-c", "import pyopencl"]).output().is_ok_and(|it| it.status.success());
    // The baselines may use all of this processor. A folder of their own saves a rebuild later.
    let primitives = cmd("cargo run --release --target-dir target/native -p warpsmith-bench")
        .arg("primitives")
        .env("RUSTFLAGS", "-Ctarget-cpu=native");
    vec![
        step("rust/ispc").needs(ispc()).run(race().args(["stencil", "mandelbrot"])),
        step("rust/matmul").run(race().arg("matmul")),
        step("rust/path-tracer").run(race().arg("path-tracer")),
        step("ispc")
            .needs(ispc())
            .needs([Need::NUMPY])
            .run(build_command())
            .run_each(["untuned", ".", "slow", "idioms"].map(compare_ispc)),
        step("opencl")
            .needs([Supplied("pyopencl", has_pyopencl), Program("clang-19"), Need::NUMPY])
            .run(build_host())
            .run_each(["untuned", ".", "idioms"].map(compare_opencl)),
        step("numpy")
            .needs([Need::NUMPY])
            .run(build_host())
            .run(compare_cpu("library").args(&environment.corpus)),
        step("launch").run(cmd("cargo bench -p warpsmith --bench launch")),
        step("compiling").run(race().arg("compiling")),
        step("checker").run(cmd("cargo bench -p warpsmith-check")),
        step("primitives").run(primitives),
        step("lz4/size")
            .needs([corpus(environment), Program("xz"), Program("lz4")])
            .run(cmd("cargo test --workspace --test kernels liblz4 -- --show-output")),
        lz4_speed(environment),
        step("library").run(build_command()).run(cmd(RELEASE_COMMAND).arg("bench")),
    ]
}

fn compare_ispc(folder: &str) -> Cmd {
    cmd(format!(
        "crates/bench/compare_ispc.py {RELEASE_COMMAND} --wide --programs crates/bench/ispc/{folder}"
    ))
}

fn compare_cpu(what: &str) -> Cmd {
    cmd(format!("crates/bench/compare_cpu.py target/release/examples/libhost.so {what}"))
}

fn compare_opencl(folder: &str) -> Cmd {
    compare_cpu("opencl").arg(format!("crates/bench/opencl/{folder}"))
}

fn race() -> Cmd {
    cmd("cargo run --release -p warpsmith-bench")
}

fn corpus(environment: &Environment) -> Need {
    Supplied("a folder of `.xz` files in $WARPSMITH_CORPUS", environment.corpus.is_some())
}

fn lz4_speed(environment: &Environment) -> Step {
    let mut step = step("lz4/speed").needs([corpus(environment), Program("xz")]);
    let mut archives = environment.corpus.as_deref().map_or(Vec::new(), entries);
    archives.retain(|path| path.extension().is_some_and(|it| it == "xz"));
    for archive in archives {
        let plain = Path::new("target/corpus").join(archive.file_stem().unwrap_or_default());
        step = step.run(cmd("xz -dc").arg(&archive).output_to(&plain)).run(race().arg(&plain));
    }
    step
}
