//! Runs a grid: its blocks one at a time, and the warps of each in turns.

use crate::access::read_bits;
use crate::barrier::Absence;
use crate::block::Block;
use crate::findings::{Findings, coordinates};
use crate::program::{Preset, Program};
use crate::progress::{FIRST_PROBE, PROBE_SPACING, Probe};
use crate::race::Races;
use crate::register::{Mask, Register};
use crate::traffic::{LineCount, Touch, Traffic};
use crate::warp::{Control, Warp};
use crate::{Context, Memory, memory};
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{Class, Diagnostic, Entity, ParamKind, Severity, Space, Special, Symbol};

/// How many turns of loops a warp runs before the next has a go, in case it spins on that one.
const TURNS_AT_A_TIME: u32 = 64;
/// A block that has made this many stray accesses has most likely run off an end for good.
const MAX_STRAYS: u64 = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// Laid out by [`Kernel::param_layout`](warpsmith_ir::Kernel::param_layout).
    pub args: &'a [u8],
    /// Symbols that live in the caller's allocations, each with its address. The context keeps a
    /// copy of every other symbol for the program.
    pub linked: &'a [(Symbol, u64)],
    /// Whether to fill in [`Counts::lines`].
    pub count_accesses: bool,
    /// How many steps the warps of one block may take before the launch is given up.
    pub max_block_steps: u64,
}

impl<'a> Launch<'a> {
    pub fn new(grid: [u32; 3], block: [u32; 3], args: &'a [u8]) -> Self {
        Self {
            grid,
            block,
            shared_bytes: 0,
            args,
            linked: &[],
            count_accesses: false,
            max_block_steps: 1 << 30,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Errors, then warnings.
    pub diagnostics: Vec<Diagnostic>,
    pub printed: String,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// The IR instructions that threads ran, leaving out jumps, copies and built-in values.
    pub thread_instructions: u64,
    /// In order of file and line.
    pub lines: Vec<LineCount>,
}

impl Outcome {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

/// The state of one launch. Its warps are kept apart, so that one can be borrowed beside this.
pub(crate) struct Machine<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
    pub memory: &'a mut Memory,
    /// The value of each parameter.
    pub params: Vec<u64>,
    /// The address of each symbol that is not shared.
    pub symbols: Vec<u64>,
    /// The allocations that nothing may write.
    pub read_only: Vec<usize>,
    /// The one that is running.
    pub block: Block,
    pub races: Races,
    pub probe: Option<Box<Probe>>,
    /// What the running step has accessed, if a probe or the counts want to know.
    pub touches: Vec<Touch>,
    pub traffic: Traffic,
    pub findings: Findings,
    pub printed: Vec<u8>,
    pub has_lost_prints: bool,
    pub counts: Counts,
}

/// The launch cannot go on, and the reason has been reported.
pub(crate) struct Stopped;

impl Program {
    /// Runs the kernel to its end, carrying on after faults where it can.
    pub fn launch(&self, context: &mut Context, launch: &Launch) -> Outcome {
        self.try_launch(context, launch)
            .unwrap_or_else(|refusal| Outcome { diagnostics: vec![refusal], ..Outcome::default() })
    }

    fn try_launch(&self, context: &mut Context, launch: &Launch) -> Result<Outcome, Diagnostic> {
        let threads = launch.block.iter().fold(1u32, |all, &size| all.saturating_mul(size));
        if threads > MAX_BLOCK_THREADS {
            let message = format!("a block may have at most {MAX_BLOCK_THREADS} threads");
            return Err(Diagnostic::error(Class::Limit, message));
        }
        let mut symbols = context.symbols_of(self)?;
        for &(symbol, address) in launch.linked {
            symbols[symbol.index()] = address;
        }
        let memory = &mut context.memory;
        let params = self.read_params(memory, launch.args)?;
        let mut machine = Machine {
            program: self,
            launch,
            memory,
            read_only: self.read_only(&params, &symbols),
            params,
            symbols,
            block: Block::new(&self.kernel, launch.shared_bytes),
            races: Races::new(self, threads),
            probe: None,
            touches: Vec::new(),
            traffic: Traffic::default(),
            findings: Findings::default(),
            printed: Vec::new(),
            has_lost_prints: false,
            counts: Counts::default(),
        };
        machine.run_grid(threads);
        let Machine { params, findings, printed, has_lost_prints, mut counts, traffic, .. } =
            machine;
        counts.lines = traffic.finish(self);
        for (param, address) in self.kernel.params.iter().zip(params) {
            if let ParamKind::Bytes { .. } = param.kind {
                memory.free(address);
            }
        }
        let printed = String::from_utf8_lossy(&printed).into_owned();
        let mut diagnostics = findings.finish(self);
        if has_lost_prints {
            let most = crate::execute::MAX_PRINTED_BYTES >> 20;
            let message =
                format!("some of what the kernel printed was lost: the checker keeps {most} MiB");
            diagnostics
                .push(Diagnostic::error(Class::Limit, message).help("print from fewer threads"));
        }
        Ok(Outcome { diagnostics, printed, counts })
    }

    /// The allocations of constant symbols, and those that only read-only parameters point into.
    fn read_only(&self, params: &[u64], symbols: &[u64]) -> Vec<usize> {
        let params = self.kernel.params.iter().zip(params).map(|(param, &address)| {
            let reads = matches!(
                param.kind,
                ParamKind::Bytes { .. } | ParamKind::Buffer { writable: false, .. }
            );
            (memory::nearest(address), reads)
        });
        let symbols =
            self.kernel.symbols.values().zip(symbols).map(|(symbol, &address)| {
                (memory::nearest(address), symbol.space == Space::Constant)
            });
        let (read, written): (Vec<_>, Vec<_>) =
            params.chain(symbols).partition(|&(_, reads)| reads);
        let allocations = read.into_iter().map(|(index, _)| index);
        allocations.filter(|&index| !written.contains(&(index, false))).collect()
    }

    fn read_params(&self, memory: &mut Memory, args: &[u8]) -> Result<Vec<u64>, Diagnostic> {
        let (kernel, layout) = (&self.kernel, self.kernel.param_layout());
        if args.len() < layout.size as usize {
            let (name, size) = (&kernel.name, layout.size);
            let message = format!("`{name}` takes {size} bytes of arguments, not {}", args.len());
            return Err(Diagnostic::error(Class::Invalid, message));
        }
        let params = kernel.params.iter().zip(kernel.body.params()).zip(layout.offsets);
        let values = params.map(|((param, &value), offset)| {
            let (bytes, ty) = (&args[offset as usize..], kernel.body.ty(value));
            match param.kind {
                ParamKind::Bytes { size, .. } => {
                    memory.allocate_with(size.into(), &bytes[..size as usize])
                }
                _ if ty.is_bool() => Ok(u64::from(bytes[0] != 0)),
                _ => Ok(read_bits(&bytes[..ty.bytes() as usize]) as u64),
            }
        });
        values.collect()
    }
}

impl Machine<'_> {
    fn run_grid(&mut self, threads: u32) {
        let width = self.program.kernel.warp_width;
        let starts = (0..threads).step_by(width as usize);
        let mut warps: Vec<Warp> = starts.map(|first_thread| self.new_warp(first_thread)).collect();
        for block in 0..self.blocks() {
            self.block.restart_as(block);
            if self.run_block(&mut warps, threads).is_err() {
                break;
            }
        }
    }

    pub fn blocks(&self) -> u64 {
        self.launch.grid.iter().fold(1, |all, &size| all.saturating_mul(size.into()))
    }

    fn new_warp(&self, first_thread: u32) -> Warp {
        let registers = vec![Register::default(); self.program.code.registers as usize];
        let mut warp = Warp { first_thread, registers, ..Warp::default() };
        for &(home, preset) in &self.program.code.presets {
            let register = &mut warp[home];
            match preset {
                Preset::Constant(bits) => register.fill(bits),
                Preset::Undef => register.unset(),
                Preset::Param(index) => register.fill(self.params[index]),
                Preset::Symbol(symbol) => match self.program.kernel.symbols[symbol].space {
                    Space::Shared => register.fill(self.block.shared.address_of(symbol)),
                    _ => register.fill(self.symbols[symbol.index()]),
                },
                Preset::Special(special) => {
                    register.bits =
                        std::array::from_fn(|lane| self.special(special, first_thread, lane));
                }
            }
        }
        warp
    }

    fn special(&self, special: Special, first_thread: u32, lane: usize) -> u64 {
        let Launch { grid, block, shared_bytes, .. } = *self.launch;
        match special {
            Special::ThreadIdx(axis) => {
                coordinates(u64::from(first_thread) + lane as u64, block)[axis as usize]
            }
            Special::BlockIdx(_) => 0,
            Special::BlockDim(axis) => block[axis as usize].into(),
            Special::GridDim(axis) => grid[axis as usize].into(),
            Special::LaneId => lane as u64,
            Special::ClusterDim(_) => 1,
            Special::HasClusters | Special::GridWorkspace { .. } => 0,
            Special::DynamicSharedBytes => shared_bytes.into(),
        }
    }

    fn run_block(&mut self, warps: &mut [Warp], threads: u32) -> Result<(), Stopped> {
        self.races.start_block(self.block.index);
        let block_index = coordinates(self.block.index, self.launch.grid);
        for &(home, preset) in &self.program.code.presets {
            if let Preset::Special(Special::BlockIdx(axis)) = preset {
                warps.iter_mut().for_each(|warp| warp[home].fill(block_index[axis as usize]));
            }
        }
        for warp in warps.iter_mut() {
            let count = self.program.kernel.warp_width.min(threads - warp.first_thread);
            let live = Mask::MAX >> (Mask::BITS - count);
            let mut frames = std::mem::take(&mut warp.control.frames);
            frames.clear();
            warp.control = Control { pc: 0, active: live, live, frames, barrier: None };
            (warp.absence, warp.faulted) = (Absence::default(), 0);
            warp.calls.clear();
            warp.stack.clear();
            self.enter(warp, 0)?;
        }
        let mut next_probe = FIRST_PROBE;
        while self.run_round(warps, TURNS_AT_A_TIME)? {
            if self.block.steps > self.launch.max_block_steps {
                let message =
                    format!("a block has not ended after {} steps", self.launch.max_block_steps);
                let help =
                    "if it does end, check it on a smaller input, or raise `WARPSMITH_CHECK_STEPS`";
                return Err(self.stop(warps, message, help));
            }
            if self.block.strays > MAX_STRAYS {
                let message = format!("a block has not ended after {MAX_STRAYS} stray accesses");
                return Err(self.stop(warps, message, "a stray read gives zero, which may be why"));
            }
            if self.block.steps > next_probe {
                next_probe = self.block.steps * PROBE_SPACING;
                self.probe(warps)?;
            }
        }
        Ok(())
    }

    /// Gives each warp that can run a go of this many turns, and says whether any thread is left.
    pub fn run_round(&mut self, warps: &mut [Warp], turns: u32) -> Result<bool, Stopped> {
        let can_run = |warp: &Warp| warp.control.live != 0 && warp.control.barrier.is_none();
        for warp in warps.iter_mut().filter(|warp| can_run(warp)) {
            self.run_warp(warp, turns)?;
        }
        if !warps.iter().any(can_run) {
            self.release(warps);
        }
        Ok(warps.iter().any(can_run))
    }
}
