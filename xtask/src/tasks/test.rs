//! The workspace's tests, and short runs of the fuzzers.

use super::WARPSMITH;
use crate::command::cmd;
use crate::environment::Environment;
use crate::need::Need::{self, Program};
use crate::step::{Step, step};

const FUZZER: &str = "target/debug/warpsmith-fuzz";
const RUST_FUZZER: &str = "target/debug/warpsmith-fuzz-rust";
const KERNEL_TESTS: &str = "cargo test --workspace --test kernels";

pub fn steps(environment: &Environment) -> Vec<Step> {
    let lavapipe = || [Need::lavapipe(environment)];
    vec![
        step("workspace").run(cmd("cargo test --workspace")),
        // This one needs 8 GiB on the CPU, which is too much to ask of every `cargo test`.
        step("huge").run(cmd(KERNEL_TESTS).args(["--", "--ignored", "huge::"])),
        // Where the processor has AVX-512, that is what the other steps use.
        step("avx2").run(cmd(KERNEL_TESTS).env("WARPSMITH_CPU", "avx2")),
        step("fuzz/ir").build().run(cmd(format!("{FUZZER} --seed 0 --seconds 60 --programs 300"))),
        step("fuzz/rust")
            .needs(lavapipe())
            .build()
            .run(cmd(format!("{RUST_FUZZER} --seed 0 --batches 3 --devices cpu,check,vulkan"))),
        validation_layer().needs(lavapipe()),
        subgroups(4).needs(lavapipe()),
        subgroups(16).needs(lavapipe()),
        step("bundle-runner")
            .needs([Program("python3")])
            .run(cmd("python3 scripts/test_gpu_bundle.py")),
    ]
}

/// The loader passes over a missing layer in silence, so this shows that it watched the tests.
fn validation_layer() -> Step {
    let devices = cmd(WARPSMITH).arg("devices").env("VK_LOADER_DEBUG", "layer");
    let wave = cmd("target/debug/examples/wave --size 48").env("WARPSMITH_DEVICE", "vulkan");
    step("vulkan/validation")
        .build()
        .run(devices.must_print(&["Insert instance layer", "validation"]))
        .run(wave.in_folder("target"))
}

/// The other tests use lavapipe's usual subgroups, of 8.
fn subgroups(lanes: u32) -> Step {
    let on_vulkan =
        |filter: &[&str]| cmd(KERNEL_TESTS).args(filter).env("WARPSMITH_DEVICE", "vulkan");
    let commands = [
        cmd(WARPSMITH).arg("devices").must_print(&[&format!("subgroups of {lanes}")]),
        on_vulkan(&["warps::"]),
        on_vulkan(&["lz4::batches", "--", "--skip", "corpus"]),
        cmd(format!("{FUZZER} --seed {lanes}000 --programs 100 --routes vulkan,narrow-vulkan")),
    ];
    let bits = (32 * lanes).to_string();
    step(format!("vulkan/subgroups-{lanes}"))
        .build()
        .run_each(commands.map(|command| command.env("LP_NATIVE_VECTOR_WIDTH", &bits)))
}
