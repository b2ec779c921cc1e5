//! CUDA C++ and OpenCL C through clang, against the answers of the host's compiler.

use crate::answers::{answers, scratch};
use crate::harness::{assert_same, devices, imported, launch};
use std::path::Path;
use std::process::Command;
use warpsmith::{Device, Grid, Module};
use warpsmith_testing::{have, output_of};

const CUDA: &str = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib \
    -Xclang -target-feature -Xclang +ptx70 -include tests/cuda/clang.h";
/// With NVIDIA's headers and libdevice, which clang finds by way of `ptxas`.
const TOOLKIT: &str = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -I tests/cuda";
const OPENCL: &str = "-x cl -cl-std=CL2.0 -target spir64";

/// The version of clang, and its flags. 14 has typed pointers.
const BUILDS: [(u32, &str); 5] =
    [(14, "-O2 -g"), (14, "-O0"), (19, "-O3"), (19, "-O0 -g"), (22, "-O2 -g")];

/// Gives the bitcode. `llvm-dis` judges its reader: the text that it prints must give the same IR.
fn compile(source: &Path, language: &str, version: u32, flags: &str) -> Option<Module> {
    let [clang, disassembler] = ["clang", "llvm-dis"].map(|tool| format!("{tool}-{version}"));
    if !(have(&clang) && have(&disassembler)) {
        return None;
    }
    let bitcode = scratch(&format!("{}-{version}{flags}.bc", source.file_name()?.display()));
    let options =
        [language, flags, "-w -c -emit-llvm -o"].into_iter().flat_map(str::split_whitespace);
    // CUDA 13 keeps CUB and libcu++ in a folder that clang does not look in.
    let path = std::env::var_os("PATH")?;
    let toolkit = std::env::split_paths(&path).filter(|folder| folder.join("nvcc").exists());
    let includes = toolkit.map(|folder| format!("-I{}/../include/cccl", folder.display()));
    output_of(Command::new(clang).args(includes).args(options).args([&bitcode, source]));
    output_of(Command::new(disassembler).arg(&bitcode));
    let [from_bitcode, from_text] = [&bitcode, &bitcode.with_extension("ll")]
        .map(|it| imported(&std::fs::read(it).unwrap()).unwrap());
    assert_same(&from_bitcode, &from_text);
    Some(Module::load(bitcode).unwrap())
}

/// Every case runs on the first device, which is the checker unless one was chosen, and on one of
/// the others in rotation.
fn check(language: &str, file: &str, builds: &[(u32, &str)]) {
    if !have("c++") || language == TOOLKIT && !have("nvcc") {
        return;
    }
    let (source, folder) = (Path::new(file), tempfile::tempdir().unwrap());
    let (input, cases) = answers(source, &folder.path().join("answers"), &[]);
    let (grid, mut failures) = (Grid::new([2, 1, 1], [64, 1, 1]).shared_bytes(256), Vec::new());
    let devices = devices();
    let (first, others) = devices.split_first().unwrap();
    for (turn, &(version, flags)) in builds.iter().enumerate() {
        let Some(module) = compile(source, language, version, flags) else { continue };
        for (at, case) in cases.iter().enumerate() {
            let other = others.iter().cycle().nth(turn + at);
            for device in std::iter::once(first).chain(other) {
                let mut buffers = [input.clone(), vec![0; case.words.len()]];
                let ran = module
                    .function(&case.name)
                    .and_then(|it| launch(device, &it, grid, &mut buffers));
                let judged =
                    ran.map_err(|it| it.to_string()).and_then(|it| case.judge(&buffers[1], &it));
                let place = format!("{}, clang {version} {flags}, {}", case.name, device.name());
                failures.extend(judged.err().map(|why| format!("{place}: {why}")));
            }
        }
    }
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! files {
    ($($name:ident: $language:ident, $file:literal, $builds:expr;)*) => {$(
        #[test]
        fn $name() {
            check($language, $file, &$builds);
        }
    )*};
}

files! {
    cuda_scalar: CUDA, "../front-ptx/tests/cuda/scalar.cu", BUILDS;
    cuda_idioms: CUDA, "../front-ptx/tests/cuda/idioms.cu", BUILDS;
    cuda_warps: CUDA, "../front-ptx/tests/cuda/warps.cu", BUILDS;
    cuda_programs: CUDA, "tests/cuda/programs.cu", BUILDS;
    cuda_recent: CUDA, "tests/cuda/recent.cu", BUILDS[2..];
    toolkit_libdevice: TOOLKIT, "../front-ptx/tests/cuda/scalar.cu", [(22, "-O1")];
    toolkit_libraries: TOOLKIT, "../front-ptx/tests/cuda/libraries.cu", [(22, "-O2"), (22, "-O0")];
    toolkit_matrices: TOOLKIT, "../front-ptx/tests/cuda/matrices.cu", [(22, "-O2")];
    opencl_maths: OPENCL, "tests/opencl/maths.cl", BUILDS;
    opencl_groups: OPENCL, "tests/opencl/groups.cl", BUILDS;
    opencl_extensions: OPENCL, "tests/opencl/extensions.cl", BUILDS[2..];
}

/// Each kernel's name starts with the class of its error, or with `fine`.
#[test]
fn the_checker_holds_opencl_to_its_promises() {
    let device = Device::open("check").unwrap();
    for (version, flags) in BUILDS {
        let source = Path::new("tests/opencl/faults.cl");
        let Some(module) = compile(source, OPENCL, version, flags) else { continue };
        for name in module.names() {
            let expected = name.split('_').next().unwrap();
            // An optimiser puts what it likes in place of an unwritten value.
            if expected == "uninit" && !flags.contains("-O0") {
                continue;
            }
            let (function, grid) = (module.function(name).unwrap(), Grid::new([1; 3], [64, 1, 1]));
            let ran = launch(&device, &function, grid, &mut [vec![0u32; 512], vec![0; 512]]);
            let found = ran.as_ref().map_or_else(|it| it.kind().to_string(), |_| "fine".into());
            assert_eq!(found, expected, "{name}, clang {version} {flags}: {ran:?}");
        }
    }
}

/// clang 14 calls a `__constant__` an externally initialised `global`, and 22 such a `constant`.
#[test]
fn the_host_writes_a_constant_of_cuda() {
    for (version, flags) in BUILDS {
        let source = Path::new("tests/cuda/symbols.cu");
        let Some(module) = compile(source, CUDA, version, flags) else { continue };
        let (device, one_thread) = (&devices()[0], Grid::new([1; 3], [1; 3]));
        module.write_variable(device, "weights", &[3u32, 4]).unwrap();
        let mut buffers = [vec![0u32]];
        launch(device, &module.function("weigh").unwrap(), one_thread, &mut buffers).unwrap();
        assert_eq!(buffers, [[34]], "clang {version} {flags}");
        assert_eq!(module.read_variable::<u32>(device, "launches").unwrap(), [1]);
    }
}
