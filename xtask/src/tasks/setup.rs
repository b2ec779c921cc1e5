//! The outside tools, for x86-64 Debian. Only Debian's packages go outside the tools' folder.

use crate::Result;
use crate::command::{Cmd, cmd};
use crate::environment::Environment;
use crate::need::Need::{self, DebianPackage, File, Program};
use crate::step::{Step, step};
use std::fs;
use std::path::Path;

const PYTHON_PACKAGES: &str = "numpy mpmath ruff mypy \
    nvidia-cuda-nvcc==13.0.* nvidia-nvvm==13.0.* nvidia-cuda-crt==13.0.* \
    nvidia-cuda-runtime==13.0.* nvidia-cuda-cccl==13.0.* nvidia-cuda-nvdisasm==13.5.*";

/// conda-forge has these for a Rust that is new enough, but not aarch64 Linux.
pub const CROSS_TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
const CROSS_VERSION: &str = "1.96.0";

pub fn steps(environment: &Environment) -> Vec<Step> {
    let tools = &environment.tools;
    let clangs = ["clang-14", "clang-19", "clang-22", "llvm-dis-14", "llvm-dis-19", "llvm-dis-22"];
    let loader = ["libvulkan1", "libegl1", "libxext6"];
    let mlx = "--platform macosx_14_0_arm64 --only-binary=:all: --no-deps mlx-metal==0.32.5";
    let vulkan = ["mesa-lavapipe", "spirv-tools", "vulkan-validation-layers"];
    vec![
        step("python/environment")
            .provides([File("pip", tools.join("bin/pip"))])
            .run(cmd("python3 -m venv").arg(tools)),
        step("python/packages").run(pip_install(environment, PYTHON_PACKAGES)),
        step("c++").provides([Program("c++")]).run_each(apt_install("g++")),
        step("compressors")
            .provides(["lz4", "xz"].map(Program))
            .run_each(apt_install("lz4 xz-utils")),
        step("clang").provides(clangs.map(Program)).run_each(apt_install(
            "--no-install-recommends clang-14 clang-19 clang-22 llvm-14 llvm-19 llvm-22",
        )),
        step("mlx")
            .provides([Need::mlx(environment)])
            .run(pip_install(environment, mlx).arg("--target").arg(tools.join("mlx"))),
        step("vulkan/driver")
            .provides([Need::lavapipe(environment)])
            .run(conda_create(&environment.vulkan()).args(vulkan)),
        step("vulkan/loader")
            .provides(loader.map(DebianPackage))
            .run_each(apt_install(&format!("--no-install-recommends {}", loader.join(" ")))),
        step("vulkan/layer").call("give the validation layer's manifest a full path", locate_layer),
        step("cross").provides([cross_toolchain(environment)]).run(install_cross(environment)),
    ]
}

pub fn cross_toolchain(environment: &Environment) -> Need {
    File("a Rust for other systems", environment.cross_rustc())
}

/// It names the environment's own pip, so that nothing can land among the system's packages.
fn pip_install(environment: &Environment, packages: &str) -> Cmd {
    let pip = environment.tools.join("bin/pip");
    Cmd::at(&pip).args(["install", "--quiet"]).args(packages.split_whitespace())
}

fn apt_install(packages: &str) -> [Cmd; 2] {
    [cmd("apt-get update -qq"), cmd(format!("apt-get install -y -qq {packages}"))]
}

fn conda_create(prefix: &Path) -> Cmd {
    cmd("micromamba create --quiet --yes --prefix").arg(prefix).args(["--channel", "conda-forge"])
}

fn install_cross(environment: &Environment) -> Cmd {
    // Build scripts and macros run on the host, so they need its library.
    let targets = CROSS_TARGETS.into_iter().chain(["x86_64-unknown-linux-gnu"]);
    conda_create(&environment.tools.join("cross"))
        .arg("--no-deps")
        .arg(format!("rust={CROSS_VERSION}"))
        .args(targets.map(|target| format!("rust-std-{target}={CROSS_VERSION}")))
}

/// The manifest has a bare file name, which the loader would look for only among the system's.
fn locate_layer(environment: &Environment) -> Result<()> {
    let manifest = environment.vulkan_layers().join("VkLayer_khronos_validation.json");
    let text = fs::read_to_string(&manifest)?;
    let located = format!("\"{}/lib/libVkLayer", environment.vulkan().display());
    let changed = text.replace("\"libVkLayer", &located);
    if changed != text {
        // The file may be a hard link into micromamba's cache, which other prefixes share.
        fs::remove_file(&manifest)?;
        fs::write(&manifest, changed)?;
    }
    Ok(())
}
