//! The tests in `functional/`, which follow the convention of ispc's own: `f_v`, `f_f` or `f_fu` must
//! give what `result` does. `scripts/ispc-tests` runs them as objects too, and under ispc.

use crate::{call, devices};
use std::path::Path;
use warpsmith::ispc::Compiler;
use warpsmith::{Device, DeviceKind, RawArg, Result};

const KINDS: [&str; 3] = ["f_v", "f_f", "f_fu"];

fn passes(path: &Path, device: &Device, gang: usize) -> Result<()> {
    let text = std::fs::read_to_string(path).unwrap();
    if text.contains("rule: skip on device=!cpu") && device.kind() != DeviceKind::Cpu {
        return Ok(());
    }
    let kind = KINDS.iter().position(|kind| text.contains(&format!("void {kind}("))).unwrap();
    let target = if gang == 32 { "avx2-i8x32".into() } else { format!("avx2-i32x{gang}") };
    let module = Compiler::new().define(format!("TEST_SIG={kind}")).target(&target)?.load(path)?;
    let counting = device.upload(&Vec::from_iter((1..=256u16).map(f32::from)))?;
    // They start out different, so that a test which writes nothing fails.
    let (mut got, mut wanted) = (device.upload(&vec![-1e20f32; gang])?, device.zeros::<f32>(gang)?);
    let args: [RawArg<'_>; 3] = [(&mut got).into(), (&counting).into(), 5.0f32.into()];
    call(&module, &format!("{}_cpu_entry_point", KINDS[kind]), device, &args[..=kind])?;
    call(&module, "result_cpu_entry_point", device, &[(&mut wanted).into()])?;
    assert_eq!(got.to_vec()?, wanted.to_vec()?, "{} on {device}", path.display());
    Ok(())
}

#[test]
fn each_test_gives_its_result_on_each_device() {
    // Cargo and the GPU bundle both run tests in their package's folder.
    let folder = Path::new("tests/ispc/functional");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().unwrap() == "ispc").collect();
    assert!(!paths.is_empty());
    for device in devices() {
        let gangs: &[usize] = if device.kind() == DeviceKind::Cpu { &[8, 16, 32] } else { &[32] };
        for (path, &gang) in paths.iter().flat_map(|path| gangs.iter().map(move |it| (path, it))) {
            passes(path, &device, gang)
                .unwrap_or_else(|error| panic!("{} on {device}: {error}", path.display()));
        }
    }
}
