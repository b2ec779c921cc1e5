use warpsmith::{Device, Grid, RawArg};
use warpsmith_check::{Arg, Outcome, Ran};
use warpsmith_front_ptx::Module;
use warpsmith_ir::{Diagnostic, Kernel};

const SHARED_BYTES: u32 = 4096;

pub fn import(ptx: &str, name: &str) -> Result<Kernel, Diagnostic> {
    let kernel = Module::parse("test.ptx", ptx.as_bytes())?.kernel(name)?;
    warpsmith_ir::verify(&kernel).map(|()| kernel)
}

/// The kernel, after being written as PTX and read back.
pub fn round_trip(kernel: Kernel, arch: u32) -> Result<Kernel, Diagnostic> {
    let ptx = warpsmith_back_ptx::compile(kernel, &warpsmith_back_ptx::Options::for_card(arch))?;
    import(&ptx.text, &ptx.entries[0])
}

pub fn interpret(
    kernel: Kernel,
    blocks: u32,
    threads: u32,
    args: &[Arg],
) -> Result<Ran, Diagnostic> {
    warpsmith_check::run(&kernel, [blocks, 1, 1], [threads, 1, 1], SHARED_BYTES, args)
}

/// A way from PTX to results.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    Checker,
    /// The checker, after the lowerings for devices with no tensor cores and no asynchronous copies.
    Lowered,
    RoundTrip,
    Cpu,
    Vulkan,
}

impl Route {
    pub const ALL: [Self; 5] =
        [Self::Checker, Self::Lowered, Self::RoundTrip, Self::Cpu, Self::Vulkan];

    /// Runs a kernel that should do nothing wrong.
    pub fn run(
        self,
        ptx: &str,
        name: &str,
        blocks: u32,
        threads: u32,
        args: &[Arg],
    ) -> Result<Ran, String> {
        let device = match self {
            Self::Cpu => Device::open("cpu").ok(),
            Self::Vulkan => Device::open("vulkan").ok(),
            _ => None,
        };
        if let Some(device) = device {
            let grid =
                Grid::new([blocks, 1, 1], [threads, 1, 1]).shared_bytes(SHARED_BYTES as usize);
            return launch(&device, ptx, name, grid, args).map_err(|error| error.to_string());
        }
        let ran = import(ptx, name).and_then(|mut kernel| {
            match self {
                Self::Checker | Self::Cpu | Self::Vulkan => {}
                Self::Lowered => {
                    warpsmith_lower::lower_async_copies(&mut kernel);
                    warpsmith_lower::lower_matrices(&mut kernel);
                }
                Self::RoundTrip => kernel = round_trip(kernel, 90)?,
            }
            interpret(kernel, blocks, threads, args)?.clean()
        });
        ran.map_err(|error| error.to_string())
    }
}

fn launch(
    device: &Device,
    ptx: &str,
    name: &str,
    grid: Grid,
    args: &[Arg],
) -> warpsmith::Result<Ran> {
    let function = warpsmith::Module::from_ptx(ptx)?.function(name)?;
    let upload = |(Arg::Value(bytes) | Arg::Buffer(bytes)): &Arg| device.upload(bytes);
    let buffers = args.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
    let raw = args.iter().zip(&buffers).map(|(arg, buffer)| match arg {
        Arg::Value(bytes) => RawArg::bytes(bytes),
        Arg::Buffer(_) => buffer.into(),
    });
    // SAFETY: the tests run each kernel on the checker too, which finds any stray access.
    let printed = device
        .capture_prints(|| unsafe { function.launch(device, grid, &raw.collect::<Vec<_>>()) })?;
    let args = buffers.iter().map(|buffer| buffer.to_vec()).collect::<Result<_, _>>()?;
    Ok(Ran { outcome: Outcome { printed, ..Outcome::default() }, args })
}
