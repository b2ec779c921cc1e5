//! The three routes of `docs/llvm.md`, run as that page gives them.

use super::manual::blocks;
use super::*;
use std::path::Path;

const PAGE: &str = include_str!("../../../../docs/llvm.md");

/// Writes the section's source file, runs its commands, and compares what they print with its text.
fn follow(folder: &Folder, heading: &str) {
    let section = PAGE.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
    let block = |kind| blocks(section).find(|it| it.0 == kind).unwrap().1;
    folder.write_sources(section);
    let ran = folder.run_script(block("sh"));
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert_eq!(String::from_utf8_lossy(&ran.stdout), block("text"));
}

fn saved(folder: &Folder) -> Vec<i32> {
    bytemuck::pod_collect_to_vec(&folder.load("out.npy").bytes)
}

#[test]
fn cuda_and_opencl_run_through_clang() {
    if have("clang-19") {
        let folder = Folder::new();
        follow(&folder, "CUDA C++");
        follow(&folder, "OpenCL C");
        assert_eq!(saved(&folder), Vec::from_iter((0..64).rev().map(|own| own * own)));
    }
}

#[test]
#[cfg(unix)]
fn a_kernel_of_mlx_runs() {
    let library = std::env::var("WARPSMITH_MLX").unwrap_or_default();
    if warpsmith_testing::require(!library.is_empty(), "MLX's library in WARPSMITH_MLX") {
        let folder = Folder::new();
        std::os::unix::fs::symlink(library, folder.0.path().join("mlx.metallib")).unwrap();
        follow(&folder, "Metal");
        assert_eq!(saved(&folder), Vec::from_iter((0..128).map(|at| 500 - 7 * at)));
    }
}

#[test]
fn metal_takes_constants_and_numbers_by_reference() {
    let folder = Folder::new();
    let air = Path::new(env!("CARGO_MANIFEST_DIR")).join("../front-llvm/tests/air/constants.bc");
    fs::copy(air, folder.0.path().join("k.air")).unwrap();
    assert_eq!(folder.run(0, "list k.air --verbose"), "scale(x: pointer, y: pointer)\n");
    folder.run(
        0,
        "check k.air --block 1 --constant 0=true --constant 7=0.5,2 --save=1=out.npy -- 3f32 0f32",
    );
    assert_eq!(folder.load("out.npy").bytes, 5f32.to_le_bytes());
    assert!(
        folder.run(2, "check k.air --block 1 --constant 7=1 -- 3f32 0f32").contains("<2 x float>")
    );
}
