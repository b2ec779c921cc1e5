//! Makes a failing program small, by cutting its text. A cut that does not compile is just refused.

use crate::batch::{Judge, Verdict};
use anyhow::Result;
use std::ops::Range;

const CUTS_IN_A_BATCH: usize = 32;
const ANY_VALUE: &str = "Default::default()";

type Cut = (Range<usize>, &'static str);

/// Whole statements and items, and the contents of parentheses. The longest come first.
fn cuts(program: &str) -> Vec<Cut> {
    let (mut cuts, mut open) = (Vec::new(), Vec::new());
    // Where the current line of each open bracket began.
    let mut starts = vec![0];
    for (at, letter) in program.char_indices() {
        match letter {
            '(' | '[' | '{' => {
                open.push(at + 1);
                starts.push(at + 1);
            }
            ')' | ']' | '}' => {
                let start = open.pop().unwrap_or(at);
                starts.pop();
                if letter == ')' && at - start > ANY_VALUE.len() {
                    cuts.push((start..at, ANY_VALUE));
                }
            }
            '\n' if let Some(start) = starts.last_mut() => {
                cuts.push((*start..at + 1, ""));
                *start = at + 1;
            }
            _ => {}
        }
    }
    cuts.retain(|(range, _)| range.len() > 1);
    cuts.sort_by_key(|(range, _)| std::cmp::Reverse(range.len()));
    cuts
}

fn overlap(a: &Cut, b: &Cut) -> bool {
    a.0.start < b.0.end && b.0.start < a.0.end
}

fn apply(program: &str, cuts: &[Cut]) -> String {
    let (mut text, mut cuts) = (program.to_string(), cuts.to_vec());
    cuts.sort_by_key(|(range, _)| range.start);
    for (range, replacement) in cuts.into_iter().rev() {
        text.replace_range(range, replacement);
    }
    text
}

pub fn shrink(judge: &Judge, mut program: String, failure: &str) -> Result<String> {
    let fails_alike = |programs: Vec<String>| -> Result<Vec<bool>> {
        let is_alike = |verdict| match verdict {
            Verdict::Failed(again) => again.split(':').next() == failure.split(':').next(),
            _ => false,
        };
        Ok(judge.verdicts(&programs)?.into_iter().map(is_alike).collect())
    };
    loop {
        let (mut pending, mut made) = (cuts(&program), Vec::new());
        while !pending.is_empty() {
            let batch: Vec<_> = pending.drain(..pending.len().min(CUTS_IN_A_BATCH)).collect();
            let with = |more: &[Cut]| apply(&program, &[&made, more].concat());
            let alone = fails_alike(batch.chunks(1).map(with).collect())?;
            let mut good = Vec::new();
            for (cut, still_fails) in batch.into_iter().zip(alone) {
                if still_fails && !good.iter().any(|other| overlap(&cut, other)) {
                    good.push(cut);
                }
            }
            if good.len() > 1 && !fails_alike(vec![with(&good)])?[0] {
                pending.splice(..0, good.drain(1..));
            }
            made.extend(good);
            pending.retain(|cut| !made.iter().any(|other| overlap(cut, other)));
        }
        if made.is_empty() {
            return Ok(program);
        }
        program = apply(&program, &made);
    }
}
