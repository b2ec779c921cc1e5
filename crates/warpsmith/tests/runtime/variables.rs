//! The host's reads and writes of a module's variables.

use crate::devices;
use warpsmith::{Device, ErrorKind, Grid, Module, Result};

/// Each kernel `scale` does `ns::total += factor * table[1]`, and `pointer` points at `factor`.
const PTX: &str = "
    .version 7.0
    .target sm_80
    .address_size 64
    .extern .const .u32 factor;
    .const .u64 pointer = generic(factor);
    .visible .const .u32 factor = 2;
    .const .u32 table[3] = {10, 20, 30};
    .global .u32 _ZN2ns5totalE = 1;
    .global .u16 unused[2] = {7};
    .entry scale() {
        .reg .u64 %pointer;
        .reg .u32 %factor, %entry;
        ld.const.u64 %pointer, [pointer];
        ld.u32 %factor, [%pointer];
        ld.const.u32 %entry, [table + 4];
        mul.lo.u32 %entry, %entry, %factor;
        red.global.add.u32 [_ZN2ns5totalE], %entry;
    }";

const LLVM: &str = r#"
    target triple = "nvptx64-nvidia-cuda"
    @factor = addrspace(4) externally_initialized constant i32 2
    @pointer = addrspace(4) global ptr addrspacecast (ptr addrspace(4) @factor to ptr)
    @table = addrspace(4) externally_initialized global [3 x i32] [i32 10, i32 20, i32 30]
    @_ZN2ns5totalE = addrspace(1) externally_initialized global i32 1
    @unused = addrspace(1) global [2 x i16] [i16 7, i16 0]
    define ptx_kernel void @scale() {
      %pointer = load ptr, ptr addrspace(4) @pointer
      %factor = load i32, ptr %pointer
      %place = getelementptr i32, ptr addrspace(4) @table, i64 1
      %entry = load i32, ptr addrspace(4) %place
      %product = mul i32 %entry, %factor
      %old = atomicrmw add ptr addrspace(1) @_ZN2ns5totalE, i32 %product monotonic
      ret void
    }"#;

fn modules() -> Result<[Module; 2]> {
    Ok([Module::from_ptx(PTX)?, Module::from_bytes("scale.ll", LLVM.as_bytes())?])
}

/// Launches `scale` on one thread, and gives the total.
fn scale(module: &Module, device: &Device) -> Result<u32> {
    // SAFETY: the kernel uses only the module's variables.
    unsafe { module.function("scale")?.launch(device, Grid::new([1; 3], [1; 3]), &[]) }?;
    Ok(module.read_variable(device, "total")?[0])
}

#[test]
fn the_next_launch_sees_what_the_host_wrote() -> Result<()> {
    for module in modules()? {
        for device in devices() {
            assert_eq!(scale(&module, &device)?, 41, "{module:?} on {device}");
            module.write_variable(&device, "factor", &[3u32])?;
            assert_eq!(scale(&module, &device)?, 101, "{module:?} on {device}");
            module.write_variable(&device, "table", &[0u32, 100])?;
            module.write_variable(&device, "ns::total", &[5u32])?;
            assert_eq!(scale(&module, &device)?, 305, "{module:?} on {device}");
            assert_eq!(module.read_variable::<u32>(&device, "table")?, [0, 100, 30]);
        }
    }
    Ok(())
}

#[test]
fn variables_are_there_before_any_launch() -> Result<()> {
    for module in modules()? {
        for device in devices() {
            assert_eq!(module.read_variable::<u16>(&device, "unused")?, [7, 0]);
            // This links `factor` too, which the kernel must then share.
            assert_ne!(module.read_variable::<u64>(&device, "pointer")?, [0]);
            module.write_variable(&device, "factor", &[5u32])?;
            assert_eq!(scale(&module, &device)?, 101, "{module:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_name_or_a_size_that_does_not_fit_is_refused() -> Result<()> {
    let device = Device::open("check")?;
    for module in modules()? {
        let refusals = [
            module.write_variable(&device, "scale", &[0u8]),
            module.write_variable(&device, "factor", &[0u8; 5]),
            module.read_variable::<u64>(&device, "table").map(drop),
        ];
        assert_eq!(refusals.map(|it| it.unwrap_err().kind()), [ErrorKind::Argument; 3]);
        assert_eq!(scale(&module, &device)?, 41);
    }
    Ok(())
}

#[test]
fn a_table_that_nothing_can_write_is_no_variable() -> Result<()> {
    let text = LLVM.replace("externally_initialized global [3", "constant [3");
    let module = Module::from_bytes("scale.ll", text.as_bytes())?;
    for device in devices() {
        let refusal = module.write_variable(&device, "table", &[0u32]).unwrap_err();
        assert_eq!(refusal.findings()[0].message, "scale.ll has no variable `table`");
        assert_eq!(scale(&module, &device)?, 41, "on {device}");
    }
    Ok(())
}

#[test]
fn a_constant_of_a_function_hides_that_of_the_module() -> Result<()> {
    let own = ".entry scale() { .const .u32 table[2] = {0, 4};";
    let module = Module::from_ptx(&PTX.replace(".entry scale() {", own))?;
    for device in devices() {
        module.write_variable(&device, "table", &[0u32, 100])?;
        assert_eq!(scale(&module, &device)?, 9, "on {device}");
    }
    Ok(())
}

#[test]
fn the_checker_names_a_variable_and_keeps_a_constant_from_kernels() -> Result<()> {
    let device = Device::open("check")?;
    for (right, wrong, message) in [
        ("[table + 4]", "[table + 12]", "`table[3]` is out of bounds"),
        ("[_ZN2ns5totalE]", "[_ZN2ns5totalE + 4]", "`total[1]` is out of bounds"),
        ("ld.u32 %factor, [%pointer]", "st.u32 [%pointer], 0", "`factor` is read-only"),
    ] {
        let fault = scale(&Module::from_ptx(&PTX.replace(right, wrong))?, &device).unwrap_err();
        assert!(fault.findings()[0].message.contains(message), "{fault}");
    }
    Ok(())
}
