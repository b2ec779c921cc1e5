//! Metal's container. `constants.bc` is `constants.ll` as `llvm-as-14` writes it, with
//! Apple's wrapper.

use crate::harness::{assert_gives, assert_same, imported, launch, load};
use warpsmith::{Device, ErrorKind, Grid};

pub const BITCODE: &[u8] = include_bytes!("../air/constants.bc");
pub const KERNEL: u8 = 2;

/// A library of functions, each with its name, its stage and its bitcode.
pub fn library(functions: &[(&str, u8, &[u8])]) -> Vec<u8> {
    let (mut list, mut code) = (Vec::new(), Vec::new());
    for &(name, stage, bitcode) in functions {
        let tags: [(&[u8], &[u8]); 5] = [
            (b"TYPE", &[stage]),
            (b"NAME", &[name.as_bytes(), &[0]].concat()),
            (b"HASH", &[0; 32]),
            (b"MDSZ", &(bitcode.len() as u64).to_le_bytes()),
            (b"OFFT", &[0, 0, code.len() as u64].map(u64::to_le_bytes).concat()),
        ];
        let tags = tags
            .map(|(tag, value)| [tag, &(value.len() as u16).to_le_bytes(), value].concat())
            .concat();
        list.extend([&(tags.len() as u32 + 8).to_le_bytes(), &*tags, b"ENDT"].concat());
        code.extend_from_slice(bitcode);
    }
    let code_at = 88 + 4 + list.len();
    let places =
        [code_at + code.len(), 88, list.len(), code_at, 0, code_at, 0, code_at, code.len()];
    let places = places.map(|place| (place as u64).to_le_bytes());
    [
        b"MTLB",
        &[0; 12][..],
        places.as_flattened(),
        &(functions.len() as u32).to_le_bytes(),
        &list,
        &code,
    ]
    .concat()
}

#[test]
fn the_bitcode_is_that_of_the_text() {
    let text = imported(include_bytes!("../air/constants.ll")).unwrap();
    assert_same(&imported(BITCODE).unwrap(), &text);
}

#[test]
fn a_fault_in_bitcode_names_its_function_and_its_instruction() {
    let scale = load(".air", BITCODE).unwrap().function("scale").unwrap();
    let (checker, grid) = (Device::open("check").unwrap(), Grid::new([1, 1, 1], [3, 1, 1]));
    let fault = launch(&checker, &scale, grid, &mut [vec![0f32; 2], vec![0.0; 3]]).unwrap_err();
    assert!(fault.to_string().contains(".air(scale):3"), "{fault}");
}

#[test]
fn only_the_function_that_is_asked_for_is_read() {
    let plain = library(&[
        ("broken", KERNEL, b"not bitcode"),
        ("shade", 1, b""),
        ("scale", KERNEL, BITCODE),
    ]);
    let slices = [0xcbfe_babe, 1, 0, 0, 28, plain.len() as u32, 0].map(u32::to_be_bytes);
    for bytes in [[slices.as_flattened(), &plain].concat(), plain] {
        let mut module = load(".metallib", bytes).unwrap();
        assert_eq!(module.names(), ["broken", "scale"]);
        module.set_constant(7, &[3.into(), 1.into()]).unwrap();
        assert_gives(&module.function("scale").unwrap(), 2, &[&[1.0f32, 2.0]], &[4.0, 7.0]);
        assert_eq!(module.function("broken").unwrap_err().kind(), ErrorKind::Invalid);
        let refusal = module.function("shade").unwrap_err();
        assert!(refusal.to_string().contains("`shade` is a Metal fragment function"), "{refusal}");
    }
}

#[test]
fn a_library_loads_from_memory() {
    let bytes = library(&[("scale", KERNEL, BITCODE)]);
    let mut module = warpsmith::Module::from_bytes("scale.metallib", &bytes).unwrap();
    module.set_constant(7, &[3.into(), 1.into()]).unwrap();
    assert_gives(&module.function("scale").unwrap(), 2, &[&[1.0f32, 2.0]], &[4.0, 7.0]);
}
