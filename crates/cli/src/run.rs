//! `warpsmith run` and `warpsmith check`.

use crate::argument::Argument;
use crate::options::Launch;
use crate::output::{Output, show};
use crate::source::Source;
use crate::{crash, usage, warn};
use warpsmith::{Device, DeviceKind, Function, Grid, LineAccesses, Result, Signature};
use warpsmith_npy::Array;

pub fn run(options: &Launch, device: &str) -> Result<()> {
    let function = choose_kernel(&options.source)?;
    let signature = function.signature();
    let outputs = outputs(options)?;
    let device = Device::open(device)?;
    let arguments = options.args.iter().enumerate().map(|(index, word)| {
        Argument::new(index, word, signature.params().get(index).copied(), &device)
    });
    let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
    for &(index, _) in &outputs {
        if !matches!(arguments.get(index), Some(Argument::Buffer(..))) {
            return Err(usage(format!(
                "--save={index}: argument {index} is not a buffer (arguments count from 0)"
            )));
        }
    }

    let grid = grid(options, signature);
    let args: Vec<_> = arguments.iter_mut().map(Argument::as_arg).collect();
    if !device.is_gpu() && device.kind() != DeviceKind::Check {
        crash::report_stray_accesses();
    }
    // SAFETY: whoever runs the command vouches for the kernel, as for any program that they run.
    let launch = || unsafe { function.launch(&device, grid, &args) };
    if options.count_accesses {
        show_accesses(&device.count_accesses(launch)?)?;
    } else {
        launch()?;
        device.wait()?;
    }

    for (index, output) in outputs {
        if let Argument::Buffer(header, buffer) = &arguments[index] {
            let array = Array { header: header.clone(), bytes: buffer.to_vec()? };
            output.write(|file| array.write(file))?;
        }
    }
    Ok(())
}

/// A launch of one thread or of none passes almost any check, so neither goes unremarked.
fn grid(options: &Launch, signature: &Signature) -> Grid {
    let block = options.block.or(signature.required_block());
    if options.source.file.is_ispc() {
        // An export takes no notice of the grid.
    } else if options.grid.contains(&0) {
        warn("the grid has no blocks, so nothing runs");
    } else if block.is_none() {
        warn("without --block, each block has one thread");
    }
    Grid::new(options.grid, block.unwrap_or([1; 3])).shared_bytes(options.shared_bytes)
}

fn choose_kernel(source: &Source) -> Result<Function> {
    let (module, file) = (source.load()?, source.file.path.display());
    match (&source.kernel, module.names()) {
        (Some(name), _) => module.function(name),
        (None, [only]) => module.function(only),
        (None, []) => Err(usage(format!("{file} has no kernels"))),
        (None, several @ [first, second, ..]) => Err(usage(format!(
            "{file} has {} kernels, so choose one with --kernel: {first}, {second}{}",
            several.len(),
            if several.len() > 2 { ", or another that `warpsmith list` shows" } else { "" }
        ))),
    }
}

fn outputs(options: &Launch) -> Result<Vec<(usize, Output)>> {
    if options.save.is_empty() {
        return Ok(Vec::new());
    }
    let inputs = [options.source.file.inputs(), options.args.clone()].concat();
    let mut outputs = Vec::new();
    for (index, path) in &options.save {
        let output = Output::new(path, &inputs)?;
        if matches!(output, Output::File(_)) && outputs.iter().any(|(_, other)| *other == output) {
            return Err(usage(format!("--save names {} twice", path.display())));
        }
        outputs.push((*index, output));
    }
    Ok(outputs)
}

fn show_accesses(lines: &[LineAccesses]) -> Result<()> {
    let heading = "      global  uncoalesced       shared    conflicts  line".to_owned();
    let rows = lines.iter().map(|it| {
        let counts = [it.global_requests, it.uncoalesced, it.shared_requests, it.bank_conflicts];
        format!("{}  {}:{}", counts.map(|count| format!("{count:12}")).join(" "), it.file, it.line)
    });
    show([heading].into_iter().chain(rows))
}
