//! The CUDA device, end to end, with the stand-in loaded in place of NVIDIA's driver.

#![cfg(target_os = "linux")]

#[path = "../../warpsmith/examples/cudarc.rs"]
mod example;
#[path = "../../warpsmith/tests/runtime/launches.rs"]
mod launches;
#[path = "../../warpsmith/tests/runtime/memory.rs"]
mod memory;
#[path = "../../runtime/tests/contexts/streams.rs"]
mod streams;
#[path = "../../warpsmith/tests/runtime/variables.rs"]
mod variables;

use libloading::Library;
use std::process::Command;
use std::sync::LazyLock;
use warpsmith::{Device, DeviceKind, ErrorKind, Grid, Module, Result};
use warpsmith_fuzz::{Case, Failure, Route, generate, judge};
use warpsmith_runtime::Context;

static STAND_IN: LazyLock<Library> = LazyLock::new(|| {
    let path = std::env::current_exe().unwrap().with_file_name("libwarpsmith_cuda_stand_in.so");
    // SAFETY: the library runs nothing when it is loaded.
    unsafe { Library::new(path) }.unwrap()
});

fn devices() -> [Device; 1] {
    LazyLock::force(&STAND_IN);
    [Device::open("cuda").unwrap()]
}

fn contexts() -> [Context; 1] {
    LazyLock::force(&STAND_IN);
    [Context::open("cuda").unwrap()]
}

/// Calls a function of the stand-in that gives one word.
fn ask(function: &str) -> usize {
    let mut answer = 0;
    // SAFETY: both functions that are asked for have this type.
    unsafe {
        STAND_IN.get::<extern "system" fn(&mut usize) -> i32>(function).unwrap()(&mut answer)
    };
    answer
}

fn store_through_a_pointer() -> Result<warpsmith::Function> {
    let text = ".version 7.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 p) { .reg .u64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p], 7; }";
    Module::from_ptx(text)?.function("k")
}

/// Runs one test of this file in a process of its own, and gives true inside that process.
fn is_alone(test: &str) -> bool {
    if std::env::var_os("STAND_IN_ALONE").is_some() {
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", test]).env("STAND_IN_ALONE", "1").env_remove("WARPSMITH_DEVICE");
    let output = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
    false
}

#[test]
fn the_gpu_is_described_and_preferred() -> Result<()> {
    if is_alone("the_gpu_is_described_and_preferred") {
        assert_eq!(devices()[0].to_string(), "cuda:0 (Stand-in, sm_90, 8 GiB, CUDA 13.0)");
        assert_eq!(Device::best()?.kind(), DeviceKind::Cuda);
        let names = Device::names().into_iter().filter(|name| !name.starts_with("vulkan"));
        assert_eq!(Vec::from_iter(names), ["cuda:0", "cuda:1", "cpu", "check"]);
        assert_eq!(Device::open("cuda:2").unwrap_err().kind(), ErrorKind::Device);
    }
    Ok(())
}

#[test]
fn nothing_leaks_and_no_context_stays_current() -> Result<()> {
    if is_alone("nothing_leaks_and_no_context_stays_current") {
        let [device] = devices();
        let mut word = device.zeros::<u32>(1)?;
        let one = Grid::new([1; 3], [1; 3]);
        // SAFETY: the kernel writes one word. It is dropped while its launch is still queued.
        let launch =
            || unsafe { store_through_a_pointer()?.launch(&device, one, &[(&mut word).into()]) };
        device.time(launch)?;
        assert_eq!(word.to_vec()?, [7]);
        let (store, live) = (store_through_a_pointer()?, ask("standInLiveObjects"));
        for _ in 0..10_000 {
            // SAFETY: as above. Here it is the buffer that is dropped.
            unsafe { store.launch(&device, one, &[(&mut device.zeros::<u32>(1)?).into()]) }?;
        }
        drop(store);
        device.wait()?;
        assert!(live > 0 && ask("standInLiveObjects") == live);
        drop((word, device));
        assert_eq!((ask("standInLiveObjects"), ask("cuCtxGetCurrent")), (0, 0));
    }
    Ok(())
}

#[test]
fn a_stray_access_that_the_gpu_notices_is_a_fault() -> Result<()> {
    if is_alone("a_stray_access_that_the_gpu_notices_is_a_fault") {
        let [device] = devices();
        // SAFETY: the stand-in runs kernels on the checker.
        unsafe { store_through_a_pointer()?.launch(&device, Grid::over(1), &[0.into()]) }?;
        assert_eq!(device.wait().unwrap_err().kind(), ErrorKind::Bounds);
        assert!(device.zeros::<u8>(1).unwrap_err().to_string().contains("cannot use it again"));
        let failure = judge(&generate(&Case::new(0)), &[Route::Cuda]).unwrap_err();
        assert!(failure.to_string().contains(Failure::IN_DRIVER), "{failure}");
    }
    Ok(())
}

#[test]
fn the_fuzzer_has_routes_through_the_driver() {
    LazyLock::force(&STAND_IN);
    assert!(Route::available().contains(&Route::Cuda));
    for seed in 0..30 {
        let verdict = judge(&generate(&Case::new(seed)), &[Route::PlainCuda, Route::Cuda]);
        verdict.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn a_refusal_by_the_driver_shows_its_log() {
    LazyLock::force(&STAND_IN);
    let gpu = warpsmith_driver::cuda::Gpu::open(0).unwrap();
    let refusal = warpsmith_driver::cuda::Function::load(gpu, "nonsense", "k", Vec::new()).err();
    assert!(refusal.unwrap().to_string().contains("ptxas: error"));
}

#[test]
fn two_gpus_share_a_kernel_and_a_thread() -> Result<()> {
    let ([first], store) = (devices(), store_through_a_pointer()?);
    let mut words = [first.zeros::<u32>(1)?, Device::open("cuda:1")?.zeros(1)?];
    for word in &mut words {
        // SAFETY: the kernel writes one word.
        unsafe { store.launch(&word.device().clone(), Grid::new([1; 3], [1; 3]), &[word.into()]) }?;
    }
    assert_eq!([words[1].to_vec()?, words[0].to_vec()?], [[7], [7]]);
    Ok(())
}

#[test]
fn cudarc_shares_a_stream_memory_and_a_kernel() {
    LazyLock::force(&STAND_IN);
    example::main().unwrap();
}

#[test]
fn a_stream_is_borrowed_only_where_it_keeps_order() -> Result<()> {
    let [owner] = devices();
    let stream = owner.cuda_stream().unwrap();
    // SAFETY: `owner` outlives each of these, and 2 is the stream that each thread has.
    let borrow = |ordinal, stream| unsafe { Device::from_cuda_stream(ordinal, stream) };
    assert!(borrow(1, stream).unwrap_err().to_string().contains("primary context of GPU 1"));
    let per_thread = std::ptr::without_provenance_mut(2);
    assert!(borrow(0, per_thread).unwrap_err().to_string().contains("each thread"));
    for stream in [stream, std::ptr::null_mut()] {
        assert_eq!(borrow(0, stream)?.upload(&[1, 2])?.to_vec()?, [1, 2]);
    }
    assert_eq!(owner.upload(&[3])?.to_vec()?, [3], "the stream is still there");
    Ok(())
}
