//! The command line, and its help.

use crate::source::{Source, SourceFile};
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;

const EXIT_STATUS: &str = "\
Exit status:
  0  done, perhaps with warnings
  1  the kernel or the data is at fault: error[race], error[bounds], error[data], ...
  2  bad usage, bad source, or something unsupported";

const EXAMPLES: &str = "\
Examples:
  warpsmith check saxpy.ptx --grid 4 --block 256 -- 1000 2.5 x.npy 'f32[1000]'
  warpsmith run saxpy.ptx --grid 4 --block 256 --save=3=out.npy -- 1000 2.5 x.npy y.npy";

/// Run, check and compile GPU kernels, with or without a GPU.
#[derive(Parser)]
#[command(name = "warpsmith", version, after_help = format!("{EXAMPLES}\n\n{EXIT_STATUS}"))]
pub struct Options {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a kernel, and save the buffers that it writes
    #[command(after_help = format!("{EXAMPLES}\n\n{EXIT_STATUS}"))]
    Run {
        #[command(flatten)]
        launch: Launch,
        /// cpu, check, cuda, vulkan, cuda:N, vulkan:N, or auto for $WARPSMITH_DEVICE or else the best there is
        #[arg(long, default_value = "auto")]
        device: String,
    },
    /// Run a kernel on the checker, which reports races, stray accesses and more
    #[command(after_help = format!("{EXAMPLES}\n\n{EXIT_STATUS}"))]
    Check(Launch),
    /// Compile kernels to a file, with no device
    Build(Build),
    /// List the kernels in a file, one name a line
    List {
        #[command(flatten)]
        file: SourceFile,
        /// Add each kernel's signature
        #[arg(long, short)]
        verbose: bool,
    },
    /// Compress a file to the standard LZ4 frame format, or decompress one
    #[command(version, after_help = EXIT_STATUS)]
    Lz4(crate::lz4::Options),
    /// Compile ISPC to an object and a header, with ispc's own flags
    #[command(disable_help_flag = true, override_help = crate::ispc::HELP)]
    Ispc {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// List this machine's devices, best first
    Devices,
    /// Verify the library's kernels on a device, and time them
    Bench(crate::bench::Options),
}

#[derive(Args)]
pub struct Launch {
    #[command(flatten)]
    pub source: Source,
    /// How many blocks; missing dimensions are 1
    #[arg(long, value_name = "X,Y,Z", default_value = "1", value_parser = dimensions)]
    pub grid: [u32; 3],
    /// How many threads in a block; missing dimensions are 1 [default: what the kernel requires, or 1 if it does not look]
    #[arg(long, value_name = "X,Y,Z", value_parser = dimensions)]
    pub block: Option<[u32; 3]>,
    /// Shared memory for each block, besides what the kernel declares; needed if the kernel uses it
    #[arg(long, value_name = "N")]
    pub shared_bytes: Option<usize>,
    /// How many blocks in a cluster; missing dimensions are 1 [default: what the kernel requires, or no clusters]
    #[arg(long, value_name = "X,Y,Z", value_parser = dimensions)]
    pub cluster: Option<[u32; 3]>,
    /// Keep all the blocks resident together, as is done anyway for a kernel that calls grid.sync()
    #[arg(long)]
    pub cooperative: bool,
    /// After the run, save the buffer of ARG number INDEX, counting from 0
    #[arg(long, value_name = "INDEX=OUT.npy", value_parser = indexed::<PathBuf>)]
    pub save: Vec<(usize, PathBuf)>,
    /// Pass the bytes of ARG number INDEX as they lie, whatever its dtype and order
    #[arg(long, value_name = "INDEX")]
    pub raw: Vec<usize>,
    /// Count uncoalesced accesses and bank conflicts by source line (checker only)
    #[arg(long)]
    pub count_accesses: bool,
    #[command(flatten)]
    pub findings: crate::findings::Options,
    /// A number; a .npy file, for a buffer or a struct passed by value; 'f32[1024]', for zeros;
    /// or 'unwritten:f32[1024]', for memory that the kernel must write before it reads
    #[arg(last = true, value_name = "ARG")]
    pub args: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub source: Source,
    /// What to write
    #[arg(long, required_unless_present = "remarks", requires = "output")]
    pub target: Option<Format>,
    /// Where to write it; - is standard output
    #[arg(
        long,
        short,
        value_name = "OUT",
        required_unless_present = "remarks",
        requires = "target"
    )]
    pub output: Option<PathBuf>,
    /// List by source line what is slow on the CPU: gathers, scatters, work that goes lane by lane,
    /// divergent loops and bounds checks
    #[arg(long)]
    pub remarks: bool,
    /// The oldest card that the PTX runs on, or the only one, such as sm_90a [default: sm_80, or what
    /// the kernels' instructions need]
    #[arg(long)]
    pub arch: Option<String>,
    /// Specialise for this size of block [default: work for any]
    #[arg(long, value_name = "X,Y,Z", value_parser = dimensions)]
    pub block: Option<[u32; 3]>,
    /// Lanes in a Vulkan subgroup; other targets ignore it
    #[arg(long, value_name = "N", default_value_t = 32)]
    pub subgroup: u32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// PTX, for NVIDIA GPUs
    Ptx,
    /// SPIR-V, for Vulkan 1.3
    Spirv,
    /// An ELF object of x86-64 code, with AVX2
    X86,
    /// The same with AVX-512
    X86Avx512,
    /// The optimised intermediate form, for people to read
    Ir,
}

fn dimensions(text: &str) -> Result<[u32; 3], String> {
    let given: Result<Vec<u32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    match given {
        Ok(given) if given.len() <= 3 => Ok([0, 1, 2].map(|axis| *given.get(axis).unwrap_or(&1))),
        _ => Err("write one to three whole numbers with commas between them, such as 16,16".into()),
    }
}

pub fn indexed<T: for<'a> From<&'a str>>(text: &str) -> Result<(usize, T), String> {
    let parts = text.split_once('=').filter(|(_, value)| !value.is_empty());
    let parsed = parts.and_then(|(index, value)| Some((index.parse().ok()?, value.into())));
    parsed.ok_or_else(|| "write an index, then `=`, then the rest".into())
}
