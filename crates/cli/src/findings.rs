//! Suppressing a launch's findings, and writing them for other programs.

use crate::output::{Batch, Manner, Output};
use crate::usage;
use clap::Args;
use std::io::Write;
use std::path::PathBuf;
use warpsmith::{Error, Finding, Report, Result};

#[derive(Args)]
#[group(id = "findings")]
pub struct Options {
    /// Suppress the checker's findings that fit a line of this file, such as: race kernel=scan* file=lib.cuh:10-20
    #[arg(long, value_name = "RULES")]
    pub suppress: Vec<PathBuf>,
    /// Write the findings as JSON, even if there are none; - is standard output
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// The same, as SARIF 2.1.0
    #[arg(long, value_name = "OUT")]
    sarif: Option<PathBuf>,
}

type Format = fn(&Report) -> String;

/// The reports that were asked for.
pub struct Reports(Vec<(Output, Format)>);

impl Reports {
    /// `saved` are the launch's other outputs.
    pub fn new(
        options: &Options,
        inputs: impl Fn() -> Vec<PathBuf>,
        saved: &[(usize, PathBuf)],
    ) -> Result<Self> {
        let mut reports = Vec::new();
        let formats: [(_, Format); 2] =
            [(&options.json, Report::to_json), (&options.sarif, Report::to_sarif)];
        for (path, format) in formats {
            let Some(path) = path else { continue };
            let output = Output::new(path, &inputs())?;
            let is_same = |other: &Output| *other == output;
            let is_saved = |(_, path): &(_, PathBuf)| {
                Output::new(path, &[] as &[PathBuf]).is_ok_and(|other| is_same(&other))
            };
            let is_taken =
                saved.iter().any(is_saved) || reports.iter().any(|(other, _)| is_same(other));
            if is_taken && !matches!(output, Output::Special(_)) {
                return Err(usage(format!("two outputs are named {}", path.display())));
            }
            reports.push((output, format));
        }
        Ok(Self(reports))
    }

    pub fn takes_stdout(&self) -> bool {
        self.0.iter().any(|(output, _)| *output == Output::Stdout)
    }

    /// Writes them however the launch has ended, and gives the command's outcome.
    pub fn finish(self, outcome: Result<()>, tolerated: Vec<Finding>) -> Result<()> {
        tell_of_suppressed(&tolerated);
        let errors = outcome.as_ref().err().map_or(&[][..], Error::findings);
        let written = self.write(&Report::new(errors.iter().cloned().chain(tolerated)));
        // A report that is missing matters more to whoever asked for it than what it would have said.
        if let (Err(error), Err(_)) = (&outcome, &written) {
            let _ = writeln!(std::io::stderr(), "{error}\n");
        }
        written.and(outcome)
    }

    fn write(&self, report: &Report) -> Result<()> {
        let mut batch = Batch::default();
        for (output, format) in &self.0 {
            batch
                .write(output, Manner::default(), |out| out.write_all(format(report).as_bytes()))?;
        }
        batch.commit()
    }
}

fn tell_of_suppressed(tolerated: &[Finding]) {
    let words = match tolerated.iter().filter(|finding| finding.is_suppressed).count() {
        0 => return,
        1 => "1 finding was".into(),
        several => format!("{several} findings were"),
    };
    let _ = writeln!(std::io::stderr(), "note: {words} suppressed");
}
