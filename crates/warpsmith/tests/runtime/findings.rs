//! The parts of an error.

use crate::devices;
use warpsmith::{Device, ErrorKind, Finding, Grid, Module, Result};

const PTX: &str = ".version 7.0
.target sm_80
.address_size 64
.entry clash(.param .u64 word) {
    .reg .u64 %word;
    .reg .u32 %block;
    ld.param.u64 %word, [word];
    mov.u32 %block, %ctaid.x;
    st.global.u32 [%word], %block;
    st.global.u32 [%word + 4], %block;
}
.entry fail() {
    trap;
}";

fn places(finding: &Finding) -> Vec<(&str, u32, &str)> {
    finding.places.iter().map(|it| (&*it.file, it.line, &*it.label)).collect()
}

#[test]
fn each_fault_of_a_launch_is_a_finding() -> Result<()> {
    let (device, clash) = (Device::open("check")?, Module::from_ptx(PTX)?.function("clash")?);
    let mut word = device.zeros::<u32>(1)?;
    let two_blocks = Grid::new([2, 1, 1], [1; 3]);
    let error = clash.check(&device, two_blocks, &[(&mut word).into()]).unwrap_err();

    let [stray, race] = error.findings() else { panic!("{error}") };
    assert_eq!([error.kind(), stray.kind], [ErrorKind::Bounds; 2]);
    assert_eq!(places(stray), [("<ptx>", 10, "written by thread 0 of block 0")]);
    assert_eq!(stray.places[0].column, Some(5));
    assert_eq!(race.kind, ErrorKind::Race);
    let mut writes = places(race);
    writes.sort();
    let writers = ["written by thread 0 of block 0", "written by thread 0 of block 1"];
    assert_eq!(writes, writers.map(|label| ("<ptx>", 9, label)));
    assert_eq!(error.to_string(), format!("{stray}\n\n{race}"));
    Ok(())
}

#[test]
fn a_fault_has_its_place_on_every_device() -> Result<()> {
    let fail = Module::from_ptx(PTX)?.function("fail")?;
    for device in devices() {
        // SAFETY: the kernel touches no memory.
        let launched = unsafe { fail.launch(&device, Grid::new([1; 3], [1; 3]), &[]) };
        let error = launched.and_then(|()| device.wait()).unwrap_err();
        let [trap] = error.findings() else { panic!("{error}") };
        assert_eq!((trap.kind, trap.places[0].line), (ErrorKind::Assert, 13), "on {device}");
    }
    Ok(())
}

#[test]
fn help_is_kept_apart_from_the_message() {
    let error = Device::open("abacus").unwrap_err();
    let [refusal] = error.findings() else { panic!("{error}") };
    assert_eq!(refusal.message, "there is no device named `abacus`");
    assert_eq!((refusal.places.len(), refusal.help.len()), (0, 1));
}

#[test]
fn the_checker_holds_an_imported_kernel_to_its_view() -> warpsmith::Result<()> {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 words) { .reg .b32 %t; .reg .b64 %at;
        mov.u32 %t, %tid.x; ld.param.u64 %at, [words]; mad.wide.u32 %at, %t, 4, %at; st.u32 [%at], %t; }";
    let (function, device) = (Module::from_ptx(ptx)?.function("k")?, Device::open("check")?);
    let mut words = device.zeros::<u32>(12)?;
    for (threads, fault) in [(4, None), (5, Some(ErrorKind::Bounds))] {
        let mut view = words.slice_mut(4..8)?;
        let ran =
            function.check(&device, Grid::new([1; 3], [threads, 1, 1]), &[(&mut *view).into()]);
        assert_eq!(ran.err().map(|error| error.kind()), fault);
    }
    assert_eq!(words.to_vec()?, [0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0]);
    Ok(())
}
