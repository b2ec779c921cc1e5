//! Whole kernels through the command, and the product as users get it.

use super::WARPSMITH;
use crate::command::{Cmd, cmd};
use crate::environment::{Environment, entries};
use crate::need::Need::{self, Program, Supplied};
use crate::step::{Step, step};
use std::path::{Path, PathBuf};

const CASES: &str = "conformance/cases";
const BUILT_CASES: &str = "target/cases";
/// The last builds each kernel to PTX, and runs that on the checker.
const ROUTES: [&str; 4] = ["--device=check", "--device=cpu", "--device=vulkan", "--round-trip"];

pub fn steps(environment: &Environment) -> Vec<Step> {
    let runner_needs = || [Need::NUMPY, Need::lavapipe(environment)];
    vec![
        cuda_cases("ptx", "nvcc").needs(runner_needs()),
        cuda_cases("O0.ll", "clang-19").needs(runner_needs()),
        cuda_cases("O2.ll", "clang-19").needs(runner_needs()),
        ispc_cases().needs(runner_needs()),
        ispc_objects(),
        count_instructions(),
        mlx_kernels(environment).needs(runner_needs()),
        survey("mlx/survey", environment, [(30, 0), (30, 0)]),
        survey("mlx-full-survey", environment, [(500, 1), (200, 2)]).long(),
        extra_cases(environment).needs(runner_needs()),
        extra_faults(environment),
        step("gpu-bundle")
            .needs(runner_needs())
            .needs(["nvcc", "clang-19", "strip", "unshare"].map(Program))
            .run(cmd(".ci/gpu-bundle")),
        step("install").needs(["git", "lz4"].map(Program)).run(cmd(".ci/install")),
        // `install` packages the crates too, and builds them together. This builds each by itself.
        step("package").long().run(cmd("cargo package --workspace")),
    ]
}

fn build_cases(form: &str) -> Cmd {
    cmd(format!("conformance/build_cases.py {BUILT_CASES} --form {form}"))
}

fn run_cases() -> Cmd {
    cmd("conformance/run_cases.py").arg(WARPSMITH)
}

fn cuda_cases(form: &str, compiler: &'static str) -> Step {
    step(format!("cases/{form}"))
        .needs([Program(compiler)])
        .build()
        .run(build_cases(form))
        .run_each(ROUTES.map(|route| run_cases().args([BUILT_CASES, "--form", form, route])))
        .run(
            run_cases()
                .args([BUILT_CASES, "--form", form, "--device=cpu"])
                .env("WARPSMITH_CPU", "avx2"),
        )
}

/// An export that launches has host code too, so its round trip is a device and not a file of PTX.
fn ispc_cases() -> Step {
    let on = |device| run_cases().args([CASES, "--form", "ispc", "--device", device]);
    step("cases/ispc").build().run_each(["check", "cpu", "vulkan", "round-trip"].map(on))
}

fn ispc_objects() -> Step {
    let tests = "crates/warpsmith/tests/ispc/functional";
    let line = format!("scripts/ispc-tests {WARPSMITH} {tests} --strict --route object --target");
    step("ispc-objects")
        .needs([Need::NUMPY, Program("cc")])
        .build()
        .run_each(ispc_targets().iter().map(|target| cmd(&line).arg(target)))
}

/// Those whose objects this processor can run.
fn ispc_targets() -> &'static [&'static str] {
    const ALL: [&str; 4] = ["avx2-i32x8", "avx2-i32x16", "avx512skx-x16", "avx512skx-x32"];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl") {
        return &ALL;
    }
    &ALL[..2]
}

fn count_instructions() -> Step {
    step("instructions")
        .needs(["python3", "nvcc", "clang-19", "ptxas", "nvdisasm"].map(Program))
        .build()
        .run_each(["ptx", "O0.ll"].map(build_cases))
        .run(cmd("conformance/count_instructions.py").args([WARPSMITH, BUILT_CASES]))
}

fn with_mlx(script: &str, environment: &Environment) -> Cmd {
    cmd(script).arg(WARPSMITH).arg(environment.mlx_library())
}

fn mlx_kernels(environment: &Environment) -> Step {
    let on = |device| with_mlx("conformance/run_mlx.py", environment).args(["--device", device]);
    step("mlx/kernels")
        .needs([Need::mlx(environment)])
        .build()
        .run_each(["check", "cpu", "vulkan"].map(on))
}

/// `samples` has a size and a seed for SPIR-V, and then for PTX.
fn survey(name: &str, environment: &Environment, samples: [(u32, u32); 2]) -> Step {
    let mut survey =
        step(name).needs([Need::mlx(environment), Program("spirv-val"), Program("ptxas")]).build();
    for (target, (size, seed)) in ["spirv", "ptx"].into_iter().zip(samples) {
        let options = format!("--target {target} --sample {size} --seed {seed} --at-least 1");
        let command = with_mlx("conformance/survey_metallib.py", environment);
        survey = survey.run(command.args(options.split(' ')));
    }
    survey
}

fn extra_folder(environment: &Environment, name: &str) -> Option<PathBuf> {
    let folder = environment.extras.as_ref()?.join(name);
    folder.is_dir().then_some(folder)
}

/// Cases with kernels from other projects. One that has the name of one of ours is a copy of it.
fn extra_cases(environment: &Environment) -> Step {
    let ours = environment.root.join(CASES);
    let is_new = |case: &Path| case.file_name().is_some_and(|name| !ours.join(name).exists());
    let mut cases = extra_folder(environment, "cases").map_or(Vec::new(), |it| entries(&it));
    cases.retain(|case| case.join("case.json").is_file() && is_new(case));
    step("extra/cases")
        .needs([Supplied("more cases in $WARPSMITH_SHARED/cases", !cases.is_empty())])
        .build()
        .run_each(ROUTES.map(|route| run_cases().args(&cases).arg(route)))
}

fn extra_faults(environment: &Environment) -> Step {
    let faults = extra_folder(environment, "faults");
    let step = step("extra/faults").needs([Supplied("$WARPSMITH_SHARED/faults", faults.is_some())]);
    let Some(faults) = faults else { return step };
    step.build().run(Cmd::at(&faults.join("run.sh")).arg(WARPSMITH).arg(faults.join("command")))
}
