use crate::devices;
use warpsmith::{Device, ErrorKind, Grid, Module, RawArg, Result};

const ONE: Grid = Grid::new([1; 3], [1; 3]);

fn module(body: &str) -> Result<Module> {
    Module::from_ptx(&format!(".version 7.0\n.target sm_80\n.address_size 64\n{body}"))
}

#[test]
fn variables_are_shared_by_kernels_and_kept_for_each_device() -> Result<()> {
    let module = module(
        ".global .u32 total = 40;
         .global .u64 pointer = generic(total);
         .entry bump() { red.global.add.u32 [total], 1; }
         .entry fetch(.param .u64 out) {
             .reg .u64 %a, %b;
             .reg .u32 %v;
             ld.global.u64 %a, [pointer];
             ld.u32 %v, [%a];
             ld.param.u64 %b, [out];
             st.global.u32 [%b], %v;
         }",
    )?;
    for device in devices() {
        let mut out = device.zeros::<u32>(1)?;
        // SAFETY: the kernels use the module's variables and one word of `out`.
        unsafe {
            module.function("bump")?.launch(&device, ONE, &[])?;
            module.function("bump")?.launch(&device, Grid::new([1; 3], [2, 1, 1]), &[])?;
            module.function("fetch")?.launch(&device, ONE, &[(&mut out).into()])?;
        }
        assert_eq!(out.to_vec()?, [43], "on {device}");
    }
    Ok(())
}

#[test]
fn a_kernel_is_found_by_any_cpp_name_that_is_unique() -> Result<()> {
    let names = ["_ZN2ns4fillIfEEvPT_", "_ZN2ns4fillIiEEvPT_", "_Z5saxpyifPKfPf", "f"];
    let module = module(&names.map(|name| format!(".entry {name}() {{ ret; }}\n")).concat())?;
    let found = |name| module.function(name).map(|it| it.signature().name().to_owned());
    for name in ["saxpy", "saxpy(int,float,float const*,float*)", names[2]] {
        assert_eq!(found(name)?, names[2]);
    }
    for name in ["ns::fill<int>", "fill<int>", "ns::fill<int>(int*)", "void ns::fill<int>(int*)"] {
        assert_eq!(found(name)?, names[1]);
    }
    assert!(found("fill").unwrap_err().to_string().contains("ns::fill<float>"));
    assert!(found("float").unwrap_err().to_string().contains("no kernel `float`"));
    Ok(())
}

#[test]
fn arguments_are_held_to_the_signature() -> Result<()> {
    let function =
        module(".entry k(.param .u8 a, .param .f32 b, .param .b8 c[6]) { ret; }")?.function("k")?;
    let device = Device::open("check")?;
    let (buffer, six) = (device.zeros::<u8>(1)?, RawArg::bytes(&[0u16; 3]));
    function.check(&device, ONE, &[255.into(), 2.into(), six])?;
    function.check(&device, ONE, &[(-128).into(), f32::NAN.into(), six])?;
    let misfits: [&[RawArg]; 6] = [
        &[1.into(), 2.into()],
        &[256.into(), 2.into(), six],
        &[1.0.into(), 2.into(), six],
        &[1.into(), 1e39.into(), six],
        &[1.into(), (&buffer).into(), six],
        &[1.into(), 2.into(), RawArg::bytes(&[0u8; 5])],
    ];
    for args in misfits {
        let text = function.check(&device, ONE, args).unwrap_err().to_string();
        assert!(text.contains("k(int8, f32, struct of 6 bytes)"), "{text}");
    }
    Ok(())
}

#[test]
fn a_required_block_is_used_and_enforced() -> Result<()> {
    let function = module(".entry k() .reqntid 96 { ret; }")?.function("k")?;
    let device = Device::open("check")?;
    function.check(&device, Grid::over(1000), &[])?;
    assert_eq!(function.check(&device, ONE, &[]).unwrap_err().kind(), ErrorKind::Argument);
    Ok(())
}

#[test]
fn an_error_shows_the_line_of_text_in_memory() {
    let refused = module(".entry k() {\n  frobnicate.b32;\n}").and_then(|it| it.function("k"));
    let text = refused.unwrap_err().to_string();
    assert!(text.contains("<ptx>:5") && text.contains("  frobnicate.b32;"), "{text}");
}

#[test]
fn an_error_on_a_huge_line_gives_only_its_place() {
    let text = format!(".entry k() {{ frobnicate; /*{}*/ }}", "a".repeat(1 << 20));
    let text = module(&text).and_then(|it| it.function("k")).unwrap_err().to_string();
    assert!(text.contains("<ptx>:4") && !text.contains("aaa"), "{text}");
}

#[test]
fn the_checker_holds_a_kernel_to_a_shared_borrow() -> Result<()> {
    let device = Device::open("check")?;
    let saxpy = Module::load("tests/saxpy.ptx")?.function("saxpy")?;
    let (x, mut y) = (device.upload(&[1f32, 2.0])?, device.zeros::<f32>(2)?);
    let error = saxpy.check(&device, ONE, &[1.into(), 2.into(), (&x).into(), (&y).into()]);
    assert_eq!((error.unwrap_err().kind(), y.to_vec()?), (ErrorKind::Bounds, vec![0.0; 2]));

    y.copy_from(&x)?;
    let (low, mut high) = y.split_at_mut(1)?;
    saxpy.check(&device, ONE, &[1.into(), 3.into(), (&low).into(), (&mut high).into()])?;
    assert_eq!(y.to_vec()?, [1.0, 5.0]);
    Ok(())
}

#[test]
fn a_number_is_rounded_to_the_kind_of_half_that_its_parameter_has() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let source = "target triple = \"nvptx64-nvidia-cuda\"
        define ptx_kernel void @k(half %a, bfloat %b, bfloat %c, ptr %out) {
          %second = getelementptr i16, ptr %out, i64 1
          %third = getelementptr i16, ptr %out, i64 2
          store half %a, ptr %out
          store bfloat %b, ptr %second
          store bfloat %c, ptr %third
          ret void
        }";
    std::fs::write(folder.path().join("k.ll"), source).unwrap();
    let (device, module) = (Device::open("check")?, Module::load(folder.path().join("k.ll"))?);
    let mut out = device.zeros::<u16>(3)?;
    let args = [1.5.into(), 1.5.into(), 100_000.into(), (&mut out).into()];
    module.function("k")?.check(&device, ONE, &args)?;
    assert_eq!(out.to_vec()?, [0x3e00, 0x3fc0, 0x47c3]);
    Ok(())
}
