//! Writes random Rust, and compares what each device makes of it with what the host does.

mod batch;
mod generate;
mod puzzle;
mod random;
mod shrink;

use anyhow::{Context, Result};
use batch::{Judge, Verdict};
use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

const BATCH: u64 = 32;

/// Compares devices with the host on random Rust, and prints a small form of each program that fails.
///
/// Build the library first: `cargo build -p warpsmith -p warpsmith-fuzz-rust`.
#[derive(Parser)]
struct Options {
    /// The first program's seed; the others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many batches of 32 programs to try, at most.
    #[arg(long, default_value_t = u64::MAX, hide_default_value = true)]
    batches: u64,
    /// How long to go on starting batches.
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    #[arg(long, default_value = "cpu,check")]
    devices: String,
    /// Print the reason for each program that is refused, or is no valid Rust.
    #[arg(long)]
    refusals: bool,
    /// Report every program that fails, and shrink none.
    #[arg(long)]
    keep_going: bool,
    /// Print the first program, and stop.
    #[arg(long)]
    print: bool,
    /// Judge this file, which has a `pub fn probe(u32) -> u64`.
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
}

/// Most puzzles are refused, and each refusal has its batch compiled again, so they are kept apart.
fn is_puzzle(seed: u64) -> bool {
    seed / BATCH % 3 == 2
}

fn program(seed: u64) -> String {
    if is_puzzle(seed) { puzzle::puzzle(seed) } else { generate::program(seed) }
}

#[derive(Default)]
struct Tally {
    agreed: u64,
    invalid: u64,
    refused: u64,
    failed: u64,
}

fn campaign(judge: &Judge, options: &Options) -> Result<bool> {
    let (start, mut tallies) = (Instant::now(), [Tally::default(), Tally::default()]);
    for batch in (0..options.batches).take_while(|_| start.elapsed().as_secs() < options.seconds) {
        let first = options.seed + batch * BATCH;
        let programs: Vec<_> = (first..first + BATCH).map(program).collect();
        let verdicts = judge.verdicts(&programs).with_context(|| format!("from seed {first}"))?;
        for ((seed, verdict), program) in (first..).zip(verdicts).zip(programs) {
            let tally = &mut tallies[usize::from(is_puzzle(seed))];
            match verdict {
                Verdict::Agreed => tally.agreed += 1,
                Verdict::Invalid(error) => {
                    tally.invalid += 1;
                    if options.refusals {
                        println!("seed {seed} is no valid Rust: {error}");
                    }
                }
                Verdict::Refused(reason) => {
                    tally.refused += 1;
                    if options.refusals {
                        println!("seed {seed} is refused: {reason}");
                    }
                }
                Verdict::Failed(failure) => {
                    tally.failed += 1;
                    println!("seed {seed} fails: {failure}");
                    if !options.keep_going {
                        println!("{}", shrink::shrink(judge, program, &failure)?);
                        return Ok(false);
                    }
                }
            }
        }
    }
    for (kind, Tally { agreed, invalid, refused, failed }) in
        ["programs", "puzzles"].iter().zip(&tallies)
    {
        println!(
            "{kind}: {agreed} agreed, {refused} refused, {failed} failed, {invalid} no valid Rust"
        );
    }
    // Refusing everything would never be wrong.
    let is_vacuous = tallies[0].refused + tallies[0].invalid > tallies[0].agreed;
    if is_vacuous {
        println!("too many programs were refused; see why with --refusals");
    }
    Ok(!is_vacuous && tallies.iter().all(|tally| tally.failed == 0))
}

fn replay(judge: &Judge, program: String) -> Result<bool> {
    let verdict = judge.verdicts(&[program])?.remove(0);
    match &verdict {
        Verdict::Agreed => println!("agreed"),
        Verdict::Invalid(error) => println!("no valid Rust: {error}"),
        Verdict::Refused(reason) => println!("refused: {reason}"),
        Verdict::Failed(failure) => println!("fails: {failure}"),
    }
    Ok(!matches!(verdict, Verdict::Failed(_)))
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let libraries = std::env::current_exe()?.with_file_name("");
    let judge = Judge { libraries, devices: options.devices.clone() };
    let has_passed = match &options.replay {
        Some(file) => replay(&judge, std::fs::read_to_string(file)?)?,
        None if options.print => {
            print!("{}", program(options.seed));
            true
        }
        None => campaign(&judge, &options)?,
    };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
