//! Compiles the IR to SPIR-V 1.6, for Vulkan 1.3.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! `docs/vulkan.md` says how a module that stands alone is launched. A kernel with a report buffer
//! attached is for our own runtime, and takes the further arguments that [`Dispatch`] lists.

#![forbid(unsafe_code)]

mod emit;
mod features;
mod lockstep;
mod lower;
pub mod probe;

pub use features::Feature;

use lower::{Memory, TileStep, Workgroup, lavapipe};
use warpsmith_ir::{Class, Diagnostic, Family, Kernel, Phase, Type};
use warpsmith_lower::{
    Ability, drop_proxy_fences, lower_frees_with_no_heap, lower_lone_blocks, refuse_missing,
    report, *,
};
use warpsmith_opt::passes::{drop_dead_code, merge_accesses, promote_locals, screen_checks};
use warpsmith_opt::{Calls, enter, flatten, optimise, run, tidy};

/// The specialization constant that holds the size of the shared memory that a launch adds. Those
/// before it hold the size of the block.
pub const DYNAMIC_SHARED_BYTES_ID: u32 = 3;
/// The one that holds the address of a word, to which a module that stands alone reports faults.
pub const FAULT_ADDRESS_ID: u32 = 4;

#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to run more than the passes that are needed.
    pub optimise: bool,
    /// How many invocations a subgroup has.
    pub subgroup: u32,
    /// What the module may use.
    pub features: Vec<Feature>,
    pub max_push_bytes: u32,
    pub arithmetic: Arithmetic,
    /// M, N and K, each 8 or 16, of a product of cooperative matrices of `f16` with sums of `f32`.
    pub cooperative_shape: Option<[u32; 3]>,
    /// Whether to steer around the ways in which Mesa's software driver departs from Vulkan.
    pub is_for_lavapipe: bool,
}

/// Which operations the driver rounds as IEEE 754 does, although Vulkan does not make it. Each
/// field is for `f32` and then `f64`. The others are written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arithmetic {
    pub fused_multiply_add: [bool; 2],
    pub division: [bool; 2],
    pub square_root: [bool; 2],
}

impl Arithmetic {
    pub const EXACT: Self =
        Self { fused_multiply_add: [true; 2], division: [true; 2], square_root: [true; 2] };
    /// What to expect of a desktop GPU.
    pub const USUAL: Self = Self { division: [false; 2], square_root: [false; 2], ..Self::EXACT };
}

/// For a module that stands alone.
impl Default for Options {
    fn default() -> Self {
        Self {
            optimise: true,
            subgroup: 32,
            features: Feature::ALL.iter().copied().filter(|it| it.is_usual()).collect(),
            max_push_bytes: 128,
            arithmetic: Arithmetic::USUAL,
            cooperative_shape: None,
            is_for_lavapipe: false,
        }
    }
}

impl Options {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

#[derive(Clone, Debug)]
pub struct Spirv {
    pub words: Vec<u32>,
    pub entries: Vec<Dispatch>,
}

/// What a launch needs to know of one kernel.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub name: String,
    /// The size of the argument block, which is a multiple of 4.
    pub argument_bytes: u32,
    /// Whether the push constants are the argument block, rather than its address.
    pub pushes_arguments: bool,
    /// Where the block holds two words: how many blocks along x precede this dispatch, and how many
    /// the whole launch has.
    pub grid_offset: Option<u32>,
    /// Where the block holds the address of a copy of these bytes, aligned to 256.
    pub tables: Option<(u32, Vec<u8>)>,
    /// How much shared memory a block has, without what a launch adds.
    pub shared_bytes: u32,
    /// If the workgroup is a row of full subgroups, how many of the block's threads each carries.
    pub subgroup_threads: Option<u32>,
}

/// Compiles unoptimised IR into one module, with an entry point for each kernel.
pub fn compile(kernels: Vec<Kernel>, options: &Options) -> Result<Spirv, Diagnostic> {
    if !matches!(options.subgroup, 1 | 2 | 4 | 8 | 16 | 32 | 64 | 128) {
        let message =
            format!("a subgroup has a power of two lanes, up to 128, not {}", options.subgroup);
        return Err(Diagnostic::error(Class::Unsupported, message));
    }
    let (mut module, mut entries) = (emit::Module::default(), Vec::new());
    for mut kernel in kernels {
        let plan = prepare(&mut kernel, options)?;
        entries.push(emit::write_entry(&mut module, &kernel, plan, options)?);
    }
    Ok(Spirv { words: module.finish(), entries })
}

/// Refuses what Vulkan cannot do. It comes before any emulation, which would hide what the source asked for.
pub fn fit_abilities(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    use Ability::*;
    run!(kernel, lower_frees_with_no_heap);
    // Libraries read a clock as they wait for an mbarrier, and a bulk copy needs one of those.
    let missing = [Clusters, BulkCopies, Mbarriers, GridSync, Heap, WideAtomics, Clocks];
    refuse_missing(kernel, &missing, "Vulkan")
        .map_err(|refusal| refusal.help("run it on the CPU, the checker or CUDA"))
}

/// What the passes have decided, beside the kernel that they leave.
struct Plan {
    workgroup: Workgroup,
    memory: Memory,
    tile_steps: Vec<TileStep>,
}

const EMITTED: Phase = {
    use Family::*;
    Phase::of(&[Maths, Specials, Barriers, Collectives, Custom])
};

/// Leaves only what SPIR-V has instructions for.
fn prepare(kernel: &mut Kernel, options: &Options) -> Result<Plan, Diagnostic> {
    let clean = |kernel: &mut Kernel| match options.optimise {
        true => tidy(kernel),
        false => run!(kernel, each promote_locals),
    };
    fit_abilities(kernel)?;
    run!(kernel, lower_synchronisation, Native::NONE)?;
    run!(kernel, lower_lone_blocks);
    run!(kernel, drop_proxy_fences);
    if options.optimise {
        optimise(kernel, Calls::None)?;
        run!(kernel, raise_alignment);
        run!(kernel, each merge_accesses);
        run!(kernel, each screen_checks);
    } else {
        flatten(kernel, Calls::None)?;
    }
    enter(kernel, Phase::SOURCE.with(&[Family::Custom]));
    let tile_steps = run!(kernel, lower::hold_tiles_in_variables, options);
    run!(kernel, lower_tiles);
    run!(kernel, lower::lower_waiting, options.subgroup);
    run!(kernel, report::leave_loops_after_fault);
    run!(kernel, report::lower_prints);
    run!(kernel, report::lower_checks);
    run!(kernel, lower::lower_reports_with_no_buffer)?;

    run!(kernel, lower_async_copies);
    run!(kernel, lower_matrices);
    run!(kernel, lower_gpu_maths, Gpu::Vulkan);
    run!(kernel, lower_halves, |_, _, _| false);
    run!(kernel, lower_narrow_ints);
    run!(kernel, lower::lower_generic_addresses);
    run!(kernel, lower_private_atomics);
    run!(kernel, lower::fence_sequential_writes);
    run!(kernel, lower::split_grid);
    let workgroup = run!(kernel, lower::form_warps, options.subgroup);
    clean(kernel);
    run!(kernel, lower_constant_division);
    run!(kernel, shorten_long_division);
    run!(kernel, lower::round_exactly, options.arithmetic)?;
    // A module that stands alone may run on any driver, so it gets the quirks that cost little.
    let may_meet_lavapipe = options.is_for_lavapipe || !report::is_attached(kernel);
    if options.is_for_lavapipe {
        run!(kernel, lavapipe::round_to_whole_numbers, &[Type::F32, Type::F64]);
    } else if may_meet_lavapipe {
        run!(kernel, lavapipe::round_to_whole_numbers, &[Type::F64]);
    }

    if run!(kernel, lockstep::keep_block_together) {
        clean(kernel);
    }
    if run!(kernel, lockstep::fold_warps, workgroup) {
        clean(kernel);
    }
    if options.is_for_lavapipe && run!(kernel, lavapipe::let_warps_take_turns) {
        clean(kernel);
    }
    let memory = run!(kernel, lower::place_memory, workgroup)?;
    run!(kernel, lower::lower_accesses, options);
    clean(kernel);
    if may_meet_lavapipe {
        run!(kernel, lavapipe::avoid_division_with_zero);
    }
    run!(kernel, lower::legalise, options);
    run!(kernel, lower::hide_constant_factors, options.is_for_lavapipe);
    if options.is_for_lavapipe && options.subgroup > 8 {
        run!(kernel, lavapipe::hide_wide_constants);
    }
    run!(kernel, each drop_dead_code);
    if options.is_for_lavapipe {
        run!(kernel, lavapipe::keep_nesting_shallow)?;
    }
    enter(kernel, EMITTED);
    Ok(Plan { workgroup, memory, tile_steps })
}
