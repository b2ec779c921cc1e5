//! Imported functions that call themselves.

use crate::devices;
use warpsmith::{Device, DeviceKind, ErrorKind, Grid, Module, Result};

/// Each kernel `sums` writes `step * (0 + 1 + ... + thread)`, and counts its calls in `calls`.
const PTX: &str = "
    .version 7.0
    .target sm_80
    .address_size 64
    .const .u32 step = 3;
    .global .u32 calls;
    .func (.reg .u32 %sum) sum_to(.reg .u32 %n) {
        .local .u32 own;
        .reg .pred %is_last;
        .reg .u32 %step, %less, %kept;
        red.global.add.u32 [calls], 1;
        mov.u32 %sum, 0;
        setp.eq.u32 %is_last, %n, 0;
        @%is_last ret;
        st.local.u32 [own], %n;
        sub.u32 %less, %n, 1;
        call (%sum), sum_to, (%less);
        ld.const.u32 %step, [step];
        ld.local.u32 %kept, [own];
        mad.lo.u32 %sum, %kept, %step, %sum;
        ret;
    }
    .entry sums(.param .u64 out) {
        .reg .u32 %thread, %sum;
        .reg .u64 %out;
        mov.u32 %thread, %tid.x;
        call (%sum), sum_to, (%thread);
        ld.param.u64 %out, [out];
        mad.wide.u32 %out, %thread, 4, %out;
        st.global.u32 [%out], %sum;
    }";

const LLVM: &str = r#"
    target triple = "nvptx64-nvidia-cuda"
    @step = addrspace(4) externally_initialized global i32 3
    @calls = addrspace(1) global i32 0
    @next = addrspace(1) global ptr @sum_to
    declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    define i32 @sum_to(i32 %n) {
      %old = atomicrmw add ptr addrspace(1) @calls, i32 1 monotonic
      %is_last = icmp eq i32 %n, 0
      br i1 %is_last, label %last, label %more
    last:
      ret i32 0
    more:
      %less = sub i32 %n, 1
      %callee = load ptr, ptr addrspace(1) @next
      %rest = call i32 CALLEE(i32 %less)
      %step = load i32, ptr addrspace(4) @step
      %term = mul i32 %n, %step
      %sum = add i32 %rest, %term
      ret i32 %sum
    }
    define ptx_kernel void @sums(ptr %out) {
      %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %sum = call i32 @sum_to(i32 %thread)
      %place = getelementptr i32, ptr %out, i32 %thread
      store i32 %sum, ptr %place
      ret void
    }"#;

const THREADS: u32 = 40;

fn sums(module: &Module, device: &Device) -> Result<Vec<u32>> {
    let mut out = device.zeros::<u32>(THREADS as usize)?;
    let grid = Grid::new([1; 3], [THREADS, 1, 1]);
    // SAFETY: each thread writes its own element.
    unsafe { module.function("sums")?.launch(device, grid, &[(&mut out).into()]) }?;
    out.to_vec()
}

#[test]
fn the_cpu_and_the_checker_run_them_and_gpus_say_why_not() -> Result<()> {
    let llvm = |callee| Module::from_bytes("sums.ll", LLVM.replace("CALLEE", callee).as_bytes());
    for module in [Module::from_ptx(PTX)?, llvm("@sum_to")?, llvm("%callee")?] {
        for device in devices() {
            module.write_variable(&device, "step", &[5u32])?;
            let found = sums(&module, &device);
            let is_host = matches!(device.kind(), DeviceKind::Cpu | DeviceKind::Check);
            if !is_host || device.name() == "round-trip" {
                let error = found.unwrap_err();
                assert!(
                    error.kind() == ErrorKind::Unsupported && error.to_string().contains("recurs"),
                    "{error}"
                );
                continue;
            }
            let expected: Vec<u32> = (0..THREADS).map(|n| 5 * n * (n + 1) / 2).collect();
            assert_eq!(found?, expected, "{module:?} on {device}");
            assert_eq!(
                module.read_variable::<u32>(&device, "calls")?,
                [THREADS * (THREADS + 1) / 2]
            );
        }
    }
    Ok(())
}
