//! PTX that no card would load is refused, and nothing else is called invalid.

use crate::answers::scratch;
use crate::harness::import;
use std::collections::BTreeSet;
use std::process::Command;
use warpsmith_ir::{Class, Diagnostic};
use warpsmith_testing::have;

const REGISTERS: [&str; 10] =
    ["b16", "u16", "f16", "b32", "u32", "s32", "f32", "b64", "s64", "f64"];
const FIRST_LINE: usize = 5;

/// A kernel with a register named after each type, and a line for each instruction.
fn module(version: &str, instructions: &[impl AsRef<str>]) -> String {
    let mut text = format!(".version {version}\n.target sm_90\n.address_size 64\n.entry k() {{");
    for ty in REGISTERS.iter().chain(&["pred"]) {
        text += &format!(" .reg .{ty} %{ty};");
    }
    for instruction in instructions {
        text += &format!("\n{};", instruction.as_ref());
    }
    text + "\n}\n"
}

fn refusal(instruction: &str) -> Option<Diagnostic> {
    import(&module("8.4", &[instruction]), "k").err()
}

#[test]
fn refusals_say_what_is_wrong_and_where() {
    for (instruction, why) in [
        ("ld.global.f16 %f16, [%b64]", "has a type that the instruction does not take"),
        ("and.u32 %u32, %u32, 1", "has a type that the instruction does not take"),
        ("cvt.rn.f32.f16 %f32, %f16", "cannot take `.rn`"),
        ("cvt.f32.s32 %f32, %s32", "needs one of `.rn`, `.rz`, `.rm`, `.rp`"),
        ("cvt.sat.s32.s16 %s32, %b16", "cannot take `.sat`"),
        ("fma.f32 %f32, %f32, %f32, %f32", "needs one of `.rn`"),
        ("add.rn.rz.f32 %f32, %f32, %f32", "do not go together"),
        ("sin.f32 %f32, %f32", "needs `.approx`"),
        ("ld.acquire.u32 %u32, [%b64]", "needs one of `.cta`"),
        ("add.f32 %f32, %u32, %f32", "has a `.u32` register where it needs `.f32`"),
        ("add.u32 %b64, %u32, %u32", "has a `.b64` register where it needs `.u32`"),
        ("ld.f32 %f64, [%b64]", "has a `.f64` register where it needs `.f32`"),
        ("mul.f32 %f32, %f32, 2", "has an integer literal where it needs `.f32`"),
        ("st.v2.u32 [%b64], {%u32, %f32}", "whose types differ"),
        ("add.u32 %u32, %tid.x, 1", "cannot read `%tid.x`"),
        ("mma.sync.aligned.m16n8k12.row.col.f32.f16.f16.f32", "do not go together"),
        ("setmaxnreg.inc.sync.aligned.u32 100", "a multiple of 8"),
    ] {
        let error = refusal(instruction).unwrap_or_else(|| panic!("{instruction} is accepted"));
        assert!(error.class == Class::Invalid && error.message.contains(why), "{error}");
        assert_eq!(error.notes[0].location.line as usize, FIRST_LINE, "{error}");
    }
}

#[test]
fn the_oldest_files_need_not_round_a_mad() {
    let mad = ["mad.f32 %f32, %f32, %f32, %f32"];
    assert!(import(&module("3.1", &mad), "k").is_ok());
    assert!(import(&module("3.2", &mad), "k").is_err());
}

const VALID: &[&str] = &[
    "add.s32 %b32, %b32, %b32",
    "add.rn.f32 %b32, %b32, %b32",
    "sub.f16 %b16, %b16, %b16",
    "mul.wide.u32 %b64, %b32, %b32",
    "mad.lo.s64 %b64, %b64, %b64, %b64",
    "fma.rn.bf16x2 %b32, %b32, %b32, %b32",
    "div.rn.f64 %b64, %b64, %b64",
    "sqrt.approx.f32 %b32, %b32",
    "min.f32 %b32, %b32, %b32",
    "neg.s16 %b16, %b16",
    "xor.b32 %b32, %b32, %b32",
    "shr.u64 %b64, %b64, %b32",
    "popc.b64 %b32, %b64",
    "setp.lt.u32 %pred, %b32, %b32",
    "set.eq.u32.f32 %b32, %b32, %b32",
    "selp.f32 %b32, %b32, %b32, %pred",
    "cvt.s32.s16 %b32, %b16",
    "cvt.rzi.u32.f32 %b32, %b32",
    "cvt.rn.f16.f32 %b16, %b32",
    "cvt.f64.f32 %b64, %b32",
    "mov.u32 %b32, %b32",
    "mov.b64 %b64, {%b32, %b32}",
    "ld.global.u16 %b32, [%b64]",
    "st.global.v2.f32 [%b64], {%b32, %b32}",
    "atom.global.add.u32 %b32, [%b64], %b32",
    "shfl.sync.idx.b32 %b32, %b32, %b32, %b32, %b32",
];
const WORDS: &[&str] = &[
    "rn", "rz", "rni", "ftz", "sat", "relu", "approx", "b16", "u16", "f16", "bf16", "b32", "u32",
    "s32", "f32", "f16x2", "b64", "s64", "f64", "u8",
];

/// The instruction with one word dropped, added or changed, or with one register of another type.
fn neighbours(instruction: &str) -> Vec<String> {
    let (opcode, operands) = instruction.split_once(' ').unwrap();
    let words: Vec<_> = opcode.split('.').collect();
    let mut found = Vec::new();
    // ptxas reads these as part of the mnemonic.
    let first = if matches!(words[1], "wide" | "lo") { 2 } else { 1 };
    for at in first..words.len() {
        let (before, after) = (&words[..at], &words[at + 1..]);
        let mut variants = vec![[before, after].concat()];
        for &word in WORDS {
            variants.push([before, &[word], after].concat());
            variants.push([before, &[word], &words[at..]].concat());
        }
        found.extend(variants.iter().map(|words| format!("{} {operands}", words.join("."))));
    }
    for (at, _) in instruction.match_indices("%b") {
        let (before, after) = (&instruction[..at], &instruction[at + 4..]);
        let others = REGISTERS.iter().filter(|ty| !before.ends_with('[') || ty.ends_with("64"));
        found.extend(others.map(|ty| format!("{before}%{ty}{after}")));
    }
    found
}

#[test]
fn the_reader_refuses_just_what_ptxas_does() {
    if !have("ptxas") {
        return;
    }
    let instructions: Vec<_> = VALID.iter().flat_map(|valid| neighbours(valid)).collect();
    let path = scratch("validity.ptx");
    std::fs::write(&path, module("8.4", &instructions)).unwrap();
    let output = Command::new("ptxas").arg("-arch=compute_90").arg(path).output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    let line_of = |complaint: &str| {
        complaint.split_once("; error")?.0.rsplit_once("line ")?.1.parse::<usize>().ok()
    };
    let refused: BTreeSet<_> = complaints.lines().filter_map(line_of).collect();
    assert!(refused.len() > 1000 && refused.len() + 300 < instructions.len(), "{complaints}");

    let mut differences = Vec::new();
    for (line, instruction) in (FIRST_LINE..).zip(&instructions) {
        match (refusal(instruction), refused.contains(&line)) {
            (None, false) => {}
            (Some(error), false) if error.class == Class::Unsupported => {}
            (Some(error), true) if error.class == Class::Invalid => {}
            (ours, _) => {
                differences.push(format!("{instruction}: {:?}", ours.map(|it| it.message)))
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
