//! A launch: what it is given, and what comes of it.

use crate::access::read_bits;
use crate::attempt::check_grid;
use crate::program::Program;
use crate::traffic::LineCount;
use crate::{Context, Memory, memory};
use warpsmith_ir::limits::{MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS, resident_blocks};
use warpsmith_ir::{Class, Diagnostic, Entity, ParamKind, Severity, Space, Symbol};

/// The size of the memory through which CUDA's headers synchronise a grid.
const WORKSPACE_BYTES: u64 = 8;

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The blocks of a cluster, unless the kernel fixes that.
    pub cluster: Option<[u32; 3]>,
    /// Whether all the blocks are resident together. They are anyway if the kernel synchronises its grid.
    pub is_cooperative: bool,
    /// Laid out by [`Kernel::param_layout`](warpsmith_ir::Kernel::param_layout).
    pub args: &'a [u8],
    /// The parameters that are views of an allocation, each with its count of bytes.
    pub views: &'a [(usize, u64)],
    /// Symbols that live in the caller's allocations, each with its address. The context keeps a
    /// copy of every other symbol for the program.
    pub linked: &'a [(Symbol, u64)],
    /// Whether to fill in [`Counts::lines`].
    pub count_accesses: bool,
    /// How many steps may pass with no block ending before the launch is given up.
    pub max_block_steps: u64,
    pub host: &'a dyn Host,
}

/// What the checker asks of the machine that it runs on.
pub trait Host: Sync {
    /// How many threads may share a launch.
    fn threads(&self) -> usize {
        1
    }

    /// Whether it can spare so many more bytes.
    fn has_room(&self, _bytes: usize) -> bool {
        true
    }

    /// Hears about once a second how many blocks have ended, and how many there are. Each new order starts from zero.
    fn progress(&self, _done: u64, _all: u64) {}
}

impl Host for () {}

impl<'a> Launch<'a> {
    pub fn new(grid: [u32; 3], block: [u32; 3], args: &'a [u8]) -> Self {
        Self {
            grid,
            block,
            shared_bytes: 0,
            cluster: None,
            is_cooperative: false,
            args,
            views: &[],
            linked: &[],
            count_accesses: false,
            max_block_steps: 1 << 30,
            host: &(),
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

/// All that stays the same in every run of a launch.
pub(crate) struct Setting<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
    pub memory: &'a Memory,
    /// The value of each parameter.
    pub params: Vec<u64>,
    /// The address of each symbol that is not shared.
    pub symbols: Vec<u64>,
    /// The allocations that nothing may write.
    pub read_only: Vec<usize>,
    /// The views that are less than their whole allocation.
    pub views: Vec<(usize, u64)>,
    pub workspace: u64,
    pub threads: u32,
    pub cluster: Option<[u32; 3]>,
    pub cluster_blocks: usize,
    /// How many clusters the grid has, and how many a card would hold at once.
    pub clusters: u64,
    pub capacity: u64,
    pub is_cooperative: bool,
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.iter().fold(1, |all, &size| all.saturating_mul(size.into()))
}

fn over_limit(message: String) -> Diagnostic {
    Diagnostic::error(Class::Limit, message)
}

impl Program {
    /// Runs the kernel to its end, carrying on after faults where it can.
    pub fn launch(&self, context: &mut Context, launch: &Launch) -> Outcome {
        let mut temporaries = Vec::new();
        let outcome = self.try_launch(context, launch, &mut temporaries);
        temporaries.into_iter().for_each(|address| context.memory.free(address));
        outcome
            .unwrap_or_else(|refusal| Outcome { diagnostics: vec![refusal], ..Outcome::default() })
    }

    fn try_launch(
        &self,
        context: &mut Context,
        launch: &Launch,
        temporaries: &mut Vec<u64>,
    ) -> Result<Outcome, Diagnostic> {
        let threads = volume(launch.block);
        if threads > MAX_BLOCK_THREADS.into() {
            return Err(over_limit(format!(
                "a block may have at most {MAX_BLOCK_THREADS} threads"
            )));
        }
        let cluster = self.kernel.cluster.or(launch.cluster);
        let cluster_blocks = cluster_blocks(cluster.unwrap_or([1; 3]), launch.grid)?;
        let shared_bytes = self.kernel.fixed_shared_bytes() + u64::from(launch.shared_bytes);
        let (blocks, room) = (volume(launch.grid), resident_blocks(threads as u32, shared_bytes));
        let is_cooperative = launch.is_cooperative || self.traits.synchronises_grid;
        if is_cooperative && blocks > room {
            return Err(over_limit(format!(
                "a cooperative launch has {blocks} blocks, and a card holds only {room} of these"
            )));
        }
        let mut symbols = context.symbols_of(self)?;
        for &(symbol, address) in launch.linked {
            symbols[symbol.index()] = address;
        }
        let memory = &mut context.memory;
        let params = self.read_params(memory, launch.args, temporaries)?;
        let mut workspace = 0;
        if self.traits.synchronises_grid {
            workspace = memory.allocate_with(WORKSPACE_BYTES, &[])?;
            temporaries.push(workspace);
        }
        let is_part = |&(param, bytes): &(usize, u64)| {
            let allocation = memory.allocation(memory::nearest(params[param]));
            allocation.is_some_and(|it| bytes < it.bytes.len() as u64)
        };
        let views = launch.views.iter().copied().filter(is_part).collect();
        let (outcome, changes) = check_grid(&Setting {
            program: self,
            launch,
            memory,
            read_only: self.read_only(&params, &symbols),
            params,
            symbols,
            views,
            workspace,
            threads: threads as u32,
            cluster,
            cluster_blocks: cluster_blocks as usize,
            clusters: if threads == 0 { 0 } else { blocks / cluster_blocks },
            capacity: room / cluster_blocks,
            is_cooperative,
        });
        changes.apply(memory);
        Ok(outcome)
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

    /// Those that are passed in memory are added to `temporaries`.
    fn read_params(
        &self,
        memory: &mut Memory,
        args: &[u8],
        temporaries: &mut Vec<u64>,
    ) -> Result<Vec<u64>, Diagnostic> {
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
                    let copy = memory.allocate_with(size.into(), &bytes[..size as usize]);
                    copy.inspect(|&address| temporaries.push(address))
                }
                _ if ty.is_bool() => Ok(u64::from(bytes[0] != 0)),
                _ => Ok(read_bits(&bytes[..ty.bytes() as usize]) as u64),
            }
        });
        values.collect()
    }
}

fn cluster_blocks(cluster: [u32; 3], grid: [u32; 3]) -> Result<u64, Diagnostic> {
    let blocks = volume(cluster);
    if !(1..=MAX_CLUSTER_BLOCKS.into()).contains(&blocks) {
        return Err(over_limit(format!(
            "a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks, not {blocks}"
        )));
    }
    if grid.iter().zip(cluster).any(|(all, each)| all % each != 0) {
        let message = format!("a grid of {grid:?} is no whole number of clusters of {cluster:?}");
        return Err(Diagnostic::error(Class::Invalid, message));
    }
    Ok(blocks)
}
