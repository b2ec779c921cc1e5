//! Why a kernel is slow on the CPU, by source line.

use crate::grid::{check_block, usual_block};
use crate::level::host_level;
use crate::{Error, Result, Sources};
use std::fmt;
use warpsmith_back_x86::{Cost, Options};
use warpsmith_ir::{Kernel, Space};
use warpsmith_lower::{Native, report};

/// One cost on one line of a kernel. It prints as `blur.rs:14: gather: ...`.
/// See `Kernel::remarks`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Remark {
    /// The file, as the kernel's compiler named it. It is empty if the kernel has no lines.
    pub file: String,
    /// The line in that file, from 1, or else 0.
    pub line: u32,
    /// What the cost is.
    pub kind: RemarkKind,
}

/// See [`Remark`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RemarkKind {
    /// Neighbouring threads load from scattered places.
    Gather,
    /// Neighbouring threads store to scattered places.
    Scatter,
    /// An atomic, or arithmetic that the vector unit lacks, runs for one thread at a time.
    LaneByLane,
    /// Neighbouring threads leave a loop at different times, and wait for the last.
    DivergentLoop,
    /// The compiler could not prove an index to be in bounds.
    BoundsCheck,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str("(no line): ")?,
            line => write!(f, "{}:{line}: ", self.file)?,
        }
        f.write_str(match self.kind {
            RemarkKind::Gather => "gather: neighbouring lanes load from scattered places",
            RemarkKind::Scatter => "scatter: neighbouring lanes store to scattered places",
            RemarkKind::LaneByLane => "lane by lane: the vector unit has no such operation",
            RemarkKind::DivergentLoop => "divergent loop: lanes that leave it wait for the last",
            RemarkKind::BoundsCheck => "bounds check: the index is not proved to be in bounds",
        })
    }
}

/// For a launch in blocks of this size, or as by `Grid::over`. Call it on a deep stack.
pub fn remarks(
    mut kernel: Kernel,
    block: Option<[u32; 3]>,
    sources: &Sources,
) -> Result<Vec<Remark>> {
    let block = block.or(kernel.block).unwrap_or_else(|| usual_block(&kernel));
    check_block(block, &kernel)?;
    kernel.block = Some(block);
    // This code never runs, so variables need not be linked.
    kernel.relocations.clear();
    for symbol in kernel.symbols.values_mut().filter(|symbol| symbol.space == Space::Global) {
        symbol.space = Space::Constant;
        symbol.size = Some(1);
        symbol.init.clear();
    }
    let refused = |refusal| Error::with_sources(&refusal, sources);
    report::attach(&mut kernel, Native::NONE).map_err(refused)?;
    let program =
        warpsmith_back_x86::compile(kernel, host_level()?, &Options::DEFAULT).map_err(refused)?;
    Ok(by_line(program.remarks))
}

/// In the order of their lines, with each kind once on a line.
pub(crate) fn by_line(found: Vec<warpsmith_back_x86::Remark>) -> Vec<Remark> {
    let describe = |found: warpsmith_back_x86::Remark| Remark {
        file: found.location.as_ref().map_or(String::new(), |it| it.file.to_string()),
        line: found.location.map_or(0, |it| it.line),
        kind: match found.cost {
            Cost::Gather => RemarkKind::Gather,
            Cost::Scatter => RemarkKind::Scatter,
            Cost::LaneByLane => RemarkKind::LaneByLane,
            Cost::DivergentLoop => RemarkKind::DivergentLoop,
            Cost::BoundsCheck => RemarkKind::BoundsCheck,
        },
    };
    let mut remarks: Vec<_> = found.into_iter().map(describe).collect();
    remarks.sort();
    remarks.dedup();
    remarks
}
