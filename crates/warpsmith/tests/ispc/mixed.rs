//! Expressions and calls that mix types. `scripts/ispc-mixed` compares far more of them with ispc.

use crate::{call, devices, load};
use warpsmith::ispc::Compiler;
use warpsmith::{Device, ErrorKind, Module, Result};

const OVERLOADS: &str = "
enum Big { LARGE = 300 };
uniform int which(uniform int a, float b) { return 1; }
uniform int which(int a, uniform double b) { return 2; }
uniform int kept(const uniform int a, uniform uint b) { return 1; }
uniform int kept(uniform uint a, uniform int b) { return 2; }";

/// `out[0]` is zero, and keeps them from being constants.
const VARIABLES: &str = "
uniform uint8 u8 = 5 + out[0];
uniform int8 i8 = -7 + out[0];
uniform uint32 u32 = 4000000000 + out[0];
uniform int i32 = -7 + out[0];
uniform int64 i64 = -9 + out[0];
uniform float f32 = -2.5 + out[0];
uniform bool yes = !out[0];
float vf = 2.5 + out[0];
double vd = 0.25 + out[0];
uint16 vu16 = 9 + out[0];
const uniform int known = -3;
uniform int &named = i32;";

/// Each with what ispc 1.28.2 makes of it.
const CASES: &[(&str, f64)] = &[
    ("max(u8, -1)", 5.0),
    ("min(-1, u8)", -1.0),
    ("max(u8, 300)", 44.0),
    ("max(u8, known)", 5.0),
    ("max(vu16, -1)", 9.0),
    ("max(vf, -1)", 2.0),
    ("max(vf, 1)", 2.5),
    ("max(vf, (uniform int)1)", 2.0),
    ("min(vf, 1 + 2)", 2.0),
    ("clamp(vf, -1, 3)", 2.0),
    ("clamp(u8, -1, 300)", 5.0),
    ("min(f32, vd)", -2.5),
    ("min(u32, known)", 4000000000.0),
    ("min(u32, named)", 4000000000.0),
    ("max(u32, i64)", 4000000000.0),
    ("select(yes, u32, 300)", -294967296.0),
    ("select(yes, vf, yes)", 2.5),
    ("which(i32, 1.5f)", 1.0),
    ("which(1, f32)", 2.0),
    ("kept(known, known)", 1.0),
    ("kept(i32, i32)", 2.0),
    ("u8 + LARGE", 49.0),
    ("yes >= LARGE", 1.0),
    ("i8 / u8", 49.0),
    ("u32 > i32", 0.0),
    ("i64 * f32", 18.0),
    ("(uint32)f32", 4294967294.0),
    ("(uint64)-2.5f", 1.8446744073709552e19),
    ("0xffffffffl", -1.0),
    ("packmask(vf > 0) << 40 != 0", 1.0),
];

fn program<'a>(expressions: impl IntoIterator<Item = &'a str>) -> String {
    let store = |(at, text)| format!("results[{at}] = extract((varying double)({text}), 0);\n");
    let stores: String = expressions.into_iter().enumerate().map(store).collect();
    let heading = "export void f(uniform int out[], uniform double results[])";
    format!("{OVERLOADS}\n{heading} {{{VARIABLES}\n{stores}}}")
}

fn results(module: &Module, device: &Device, count: usize) -> Result<Vec<f64>> {
    let (zero, mut results) = (device.zeros::<i32>(1)?, device.zeros(count)?);
    call(module, "f", device, &[(&zero).into(), (&mut results).into()])?;
    results.to_vec()
}

#[test]
fn each_has_the_value_that_ispc_gives() -> Result<()> {
    let module = load(program(CASES.iter().map(|case| case.0)))?;
    for device in devices() {
        for (&(text, expected), found) in CASES.iter().zip(results(&module, &device, CASES.len())?)
        {
            assert_eq!(found, expected, "{text} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_small_literal_is_as_narrow_as_the_targets_elements() -> Result<()> {
    let file = tempfile::Builder::new().suffix(".ispc").tempfile().unwrap();
    std::fs::write(&file, program(["u8 * 60", "u8 * 20000"])).unwrap();
    let Some(device) = devices().into_iter().find(|it| it.name() == "cpu") else { return Ok(()) };
    for (target, expected) in [
        ("avx2-i32x8", [300.0, 100_000.0]),
        ("avx2-i16x16", [300.0, -31_072.0]),
        ("avx2-i8x32", [44.0, 100_000.0]),
    ] {
        let module = Compiler::new().target(target)?.load(&file)?;
        assert_eq!(results(&module, &device, 2)?, expected, "{target}");
    }
    Ok(())
}

#[test]
fn what_has_no_one_value_under_ispc_is_refused() {
    for text in ["yes << 3", "(vf > 0) << i32", "yes += 1"] {
        let error = load(program([text])).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(text),
            "{error}"
        );
    }
}
