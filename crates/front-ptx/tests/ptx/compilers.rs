//! The kernels in `tests/cuda`, compiled by nvcc or clang, against the answers of the host's compiler.

use crate::answers::{Case, answers, scratch};
use crate::harness::Route;
use std::path::Path;
use std::process::Command;
use warpsmith_check::Arg;
use warpsmith_testing::{have, output_of};

fn run(route: Route, ptx: &str, input: &[u32], case: &Case) -> Result<(), String> {
    let args = [Arg::buffer(input), Arg::buffer(&vec![0u32; case.words.len()])];
    let ran = route.run(ptx, &case.name, 2, 64, &args)?;
    case.judge(&ran.buffer(1), &ran.outcome.printed)
}

/// Compilers, with the flags that make them write PTX.
const NVCC: &str = "nvcc -ptx";
const CLANG: &str = "clang-19 -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 \
    --cuda-feature=+ptx70 -nocudainc -nocudalib -include tests/cuda/clang.h -S";

fn check(compiler: &str, file: &str, flags: &[&str]) {
    let (compiler, to_ptx) = compiler.split_once(' ').unwrap();
    if !have(compiler) || !have("c++") {
        return;
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cuda/{file}.cu"));
    let program = scratch(&format!("{file}{}", flags[0]));
    let defines: Vec<_> = flags.iter().copied().filter(|flag| flag.starts_with("-D")).collect();
    let (input, cases) = answers(&source, &program, &defines);
    let ptx = program.with_extension("ptx");
    let mut compile = Command::new(compiler);
    compile.args(to_ptx.split(' ')).args(flags).args(["-w", "-o"]).args([&ptx, &source]);
    output_of(&mut compile);
    let ptx = std::fs::read_to_string(ptx).unwrap();
    let mut failures = Vec::new();
    for (case, route) in cases.iter().flat_map(|case| Route::ALL.map(|route| (case, route))) {
        failures.extend(
            run(route, &ptx, &input, case)
                .err()
                .map(|why| format!("{}, {route:?}: {why}", case.name)),
        );
    }
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! builds {
    ($compiler:ident; $($test:ident: $file:literal, $flags:expr;)*) => {$(
        #[test]
        fn $test() {
            check($compiler, $file, &$flags);
        }
    )*};
}

builds! {
    NVCC;
    scalar: "scalar", ["-arch=sm_80"];
    scalar_unoptimised: "scalar", ["-G", "-arch=sm_80"];
    scalar_with_fast_maths: "scalar", ["--use_fast_math", "-DFAST_MATHS", "-lineinfo", "-arch=sm_100"];
    warps: "warps", ["-arch=sm_80"];
    warps_unoptimised: "warps", ["-G", "-DUNOPTIMISED", "-arch=sm_80"];
    warps_for_new_cards: "warps", ["-arch=sm_120"];
    libraries: "libraries", ["-arch=sm_80", "-lineinfo"];
    libraries_unoptimised: "libraries", ["-G", "-arch=sm_90"];
    matrices: "matrices", ["-arch=sm_90"];
}

builds! {
    CLANG;
    idioms: "idioms", ["-O2", "-g"];
    idioms_unoptimised: "idioms", ["-O0", "-g"];
}
