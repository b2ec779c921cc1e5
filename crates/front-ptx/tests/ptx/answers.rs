//! The host's side of a file that uses `cases.h`. The tests of the LLVM reader use this file too.

use std::path::{Path, PathBuf};
use std::process::Command;
use warpsmith_testing::output_of;

/// A path for a compiler's output, which stays after the test so that a failure can be read.
pub fn scratch(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{name}", env!("CARGO_PKG_NAME")))
}

pub struct Case {
    pub name: String,
    tolerance: f32,
    printed: Vec<String>,
    pub words: Vec<u32>,
}

/// Builds and runs the host's side of a file, and gives the input and each kernel's answer.
pub fn answers(source: &Path, program: &Path, defines: &[&str]) -> (Vec<u32>, Vec<Case>) {
    let flags = ["-x", "c++", "-w", "-fno-strict-aliasing", "-o"];
    output_of(Command::new("c++").args(defines).args(flags).arg(program).arg(source));
    let output = output_of(&mut Command::new(program));
    let words = |line: &str| line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect();
    let mut sections = output.split("\n# ");
    let input = words(sections.next().unwrap());
    let cases = sections.map(|section| {
        let [title, printed @ .., last] = &*section.lines().collect::<Vec<_>>() else {
            panic!("{section}")
        };
        let (name, tolerance) = title.split_once(' ').unwrap();
        let printed = sorted(printed.iter().copied());
        Case {
            name: name.into(),
            tolerance: tolerance.parse().unwrap(),
            printed,
            words: words(last),
        }
    });
    (input, cases.collect())
}

fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<_> = lines.map(String::from).collect();
    lines.sort();
    lines
}

impl Case {
    pub fn judge(&self, words: &[u32], printed: &str) -> Result<(), String> {
        let agree = |&(&got, &want): &(&u32, &u32)| {
            let (x, y) = (f32::from_bits(got), f32::from_bits(want));
            let is_near = (x - y).abs() <= self.tolerance * y.abs().max(1.0);
            got == want || self.tolerance > 0.0 && is_near
        };
        let mut pairs = words.iter().zip(&self.words).enumerate();
        if let Some((at, (got, want))) = pairs.find(|(_, pair)| !agree(pair)) {
            return Err(format!(
                "word {} of thread {} is {got:#x}, not {want:#x}",
                at % 16,
                at / 16
            ));
        }
        match sorted(printed.lines()) {
            printed if printed == self.printed => Ok(()),
            printed => Err(format!("{printed:#?}\nis not {:#?}", self.printed)),
        }
    }
}
