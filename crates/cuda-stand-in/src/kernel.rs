//! Compiling and running PTX.

use crate::{Failure, Result};
use warpsmith_check::{Context, Launch, Program};
use warpsmith_ir::limits::{MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID};
use warpsmith_ir::{Class, Diagnostic, ParamKind, Space};

/// What a block may have without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

pub struct Kernel {
    pub program: Program,
    pub fixed_shared_bytes: u32,
    pub max_dynamic_shared_bytes: u32,
}

pub struct Queued {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub is_cooperative: bool,
    pub args: Vec<u8>,
}

impl Queued {
    pub fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Self {
        Self { grid, block, shared_bytes, is_cooperative: false, args: Vec::new() }
    }
}

pub fn compile(ptx: &[u8]) -> std::result::Result<Vec<Kernel>, Diagnostic> {
    let module = warpsmith_front_ptx::Module::parse("<jit>", ptx)?;
    let each = module.entries().iter().map(|entry| {
        let kernel = module.kernel(&entry.name)?;
        let shared = kernel.symbols.values().filter(|symbol| symbol.space == Space::Shared);
        let fixed_shared_bytes: u32 = shared.filter_map(|symbol| symbol.size).sum();
        let max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES
            .checked_sub(fixed_shared_bytes)
            .ok_or_else(|| Diagnostic::error(Class::Limit, "too much shared data"))?;
        Ok(Kernel { program: Program::new(kernel)?, fixed_shared_bytes, max_dynamic_shared_bytes })
    });
    each.collect()
}

impl Kernel {
    /// The offset and the size of each parameter.
    pub fn params(&self) -> Vec<(usize, usize)> {
        let kernel = self.program.kernel();
        let sizes =
            kernel.params.iter().zip(kernel.body.params()).map(|(param, &value)| {
                match param.kind {
                    ParamKind::Bytes { size, .. } => size as usize,
                    _ => kernel.body.ty(value).bytes() as usize,
                }
            });
        kernel.param_layout().offsets.into_iter().map(|it| it as usize).zip(sizes).collect()
    }

    pub fn accepts(&self, launch: &Queued) -> bool {
        let within =
            |given: [u32; 3], most: [u32; 3]| (0..3).all(|it| (1..=most[it]).contains(&given[it]));
        let kernel = self.program.kernel();
        within(launch.grid, MAX_GRID)
            && within(launch.block, MAX_BLOCK)
            && launch.block.iter().product::<u32>()
                <= kernel.max_threads.unwrap_or(MAX_BLOCK_THREADS)
            && kernel.block.is_none_or(|required| required == launch.block)
            && (launch.is_cooperative || !kernel.synchronises_grid())
            && launch.shared_bytes <= self.max_dynamic_shared_bytes
    }

    pub fn run(&self, checker: &mut Context, queued: &Queued) -> Result {
        let launch = Launch::new(queued.grid, queued.block, &queued.args);
        let launch = Launch {
            shared_bytes: queued.shared_bytes,
            is_cooperative: queued.is_cooperative,
            ..launch
        };
        let outcome = self.program.launch(checker, &launch);
        print!("{}", outcome.printed);
        // Hardware notices neither races nor unwritten memory.
        let mut noticed =
            outcome.errors().filter(|it| !matches!(it.class, Class::Race | Class::Uninit));
        noticed.next().map_or(Ok(()), |error| {
            Err(match error.class {
                Class::Bounds => Failure::IllegalAddress,
                Class::Align => Failure::MisalignedAddress,
                Class::Assert => Failure::Assert,
                _ => Failure::LaunchFailed,
            })
        })
    }
}
