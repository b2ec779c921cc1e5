//! Devices that lack something. What modules compute is tested through `warpsmith` and the fuzzer.

use warpsmith_back_spirv::{Feature, Options, compile};
use warpsmith_ir::{
    Access, Alu, Builder, Class, Kernel, Op, Param, ParamKind, Space, Type, WarpOp,
};

/// Doubles a number in a buffer.
fn kernel(ty: Type) -> Kernel {
    let mut b = Builder::default();
    let (address, access) = (b.param(Type::I64), Access::new(Space::Global, ty.bytes()));
    let value = b.load(ty, access, address);
    let twice = b.alu(if ty.is_float() { Alu::FAdd } else { Alu::Add }, &[value, value]);
    b.store(access, address, twice);
    let param = Param::new("data", ParamKind::Buffer { align: 8, writable: true });
    Kernel { params: vec![param], body: b.finish(), ..Kernel::new("double") }
}

#[test]
fn a_missing_feature_is_named_and_stops_only_the_kernels_that_need_it() {
    for (ty, feature, name) in [
        (Type::I8, Feature::Int8, "shaderInt8"),
        (Type::I8, Feature::Buffer8, "storageBuffer8BitAccess"),
        (Type::I16, Feature::Int16, "shaderInt16"),
        (Type::BF16, Feature::Buffer16, "storageBuffer16BitAccess"),
        (Type::F16, Feature::Float16, "shaderFloat16"),
        (Type::F64, Feature::Float64, "shaderFloat64"),
    ] {
        let mut options = Options::default();
        options.features.retain(|&other| other != feature);
        let refusal = compile(vec![kernel(ty)], &options).unwrap_err();
        assert_eq!(refusal.class, Class::Unsupported);
        assert!(refusal.to_string().contains(name), "{refusal}");
        compile(vec![kernel(Type::F32), kernel(Type::I64)], &options).unwrap();
    }
}

fn without(feature: Feature) -> Options {
    let mut options = Options::default();
    options.features.retain(|&other| other != feature);
    options
}

#[test]
fn floats_need_ieee_behaviour_unless_they_ask_for_fast_maths() {
    use Feature::*;
    for (ty, features) in [
        (Type::F32, [SpecialValues32, RoundToEven32]),
        (Type::F64, [SpecialValues64, RoundToEven64]),
    ] {
        for feature in features {
            let refusal = compile(vec![kernel(ty)], &without(feature)).unwrap_err();
            assert!(refusal.to_string().contains(feature.name()), "{refusal}");
            let fast = Kernel { fast_math: true, ..kernel(ty) };
            compile(vec![fast, kernel(Type::I32)], &without(feature)).unwrap();
        }
    }
}

#[test]
fn warp_operations_need_lanes_that_meet_again() {
    let mut b = Builder::default();
    let (address, always) = (b.param(Type::I64), b.bool(true));
    let lanes = b.value(Op::Warp(WarpOp::Ballot), &[always], Type::I32);
    b.store(Access::new(Space::Global, 4), address, lanes);
    let votes = Kernel { body: b.finish(), ..kernel(Type::I32) };
    let options = without(Feature::MaximalReconvergence);
    let refusal = compile(vec![votes], &options).unwrap_err();
    assert!(refusal.to_string().contains("shaderMaximalReconvergence"), "{refusal}");
    compile(vec![kernel(Type::I32)], &options).unwrap();
}
