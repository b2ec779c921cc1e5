//! `warpsmith run` and `warpsmith check`.

use crate::argument::{Argument, Start};
use crate::findings::Reports;
use crate::mistakes::{self, Suspect};
use crate::options::Launch;
use crate::output::{Batch, Manner, Output, show};
use crate::progress::Progress;
use crate::source::Source;
use crate::{crash, usage, usage_with_help};
use std::io::Write;
use std::path::PathBuf;
use warpsmith::{
    Device, DeviceKind, Error, ErrorKind, Function, Grid, LineAccesses, Result, Suppressions,
};
use warpsmith_driver::process;
use warpsmith_npy::Array;

pub fn run(options: &Launch, device: &str) -> Result<()> {
    let reports = Reports::new(&options.findings, || inputs(options), &options.save)?;
    let mut opened = None;
    let outcome = load_and_run(options, device, reports.takes_stdout(), &mut opened);
    let tolerated = opened.as_ref().map_or(Vec::new(), Device::tolerated_findings);
    reports.finish(outcome, tolerated)
}

/// Leaves the device in `opened`, whatever then goes wrong.
fn load_and_run(
    options: &Launch,
    device: &str,
    is_stdout_taken: bool,
    opened: &mut Option<Device>,
) -> Result<()> {
    let function = choose_kernel(&options.source)?;
    let outputs = outputs(options)?;
    let device = &*opened.insert(Device::open(device)?);
    device.confine_kernels();
    for path in &options.findings.suppress {
        device.suppress(&Suppressions::load(path)?);
    }
    let mut arguments = arguments(options, &function, device)?;
    let needs = function.usage(&Vec::from_iter(arguments.iter().map(Argument::is_buffer)))?;
    function.signature().check(&Vec::from_iter(arguments.iter_mut().map(Argument::as_arg)))?;
    let grid = mistakes::grid(options, function.signature(), &needs)?;
    let suspects = mistakes::arrays(options, &arguments, &needs)?;

    let mut table = Vec::new();
    let mut work = || {
        let mut launch = || launch(&function, device, grid, &mut arguments, &suspects);
        if !options.count_accesses {
            return launch();
        }
        table = table_of(&device.count_accesses(launch)?);
        Ok(())
    };
    if is_stdout_taken || outputs.iter().any(|(_, output)| *output == Output::Stdout) {
        let (printed, worked) = device.divert_prints(work)?;
        let shown = show_apart(table.iter().fold(printed, |text, line| text + line + "\n"));
        worked.and(shown)?;
    } else {
        work()?;
        show(table)?;
    }
    save(&outputs, &arguments)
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

fn inputs(options: &Launch) -> Vec<PathBuf> {
    let mut inputs = options.source.file.inputs();
    inputs.extend_from_slice(&options.args);
    inputs.extend_from_slice(&options.findings.suppress);
    inputs.extend(Suppressions::files_in_environment());
    inputs
}

fn outputs(options: &Launch) -> Result<Vec<(usize, Output)>> {
    if options.save.is_empty() {
        return Ok(Vec::new());
    }
    let inputs = inputs(options);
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

fn arguments(options: &Launch, function: &Function, device: &Device) -> Result<Vec<Argument>> {
    let is_ispc = options.source.file.is_ispc();
    let allocate = |bytes, start| match start {
        Start::Unwritten if device.kind() == DeviceKind::Check => device.unwritten(bytes),
        _ if is_ispc => device.fenced_zeros(bytes),
        _ => device.zeros(bytes),
    };
    let arguments = options.args.iter().enumerate().map(|(index, word)| {
        Argument::new(index, word, function.signature().params().get(index).copied(), allocate)
    });
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    for &(index, _) in &options.save {
        if !arguments.get(index).is_some_and(Argument::is_buffer) {
            return Err(usage(format!(
                "--save={index}: argument {index} is not a buffer (arguments count from 0)"
            )));
        }
    }
    Ok(arguments)
}

/// Runs the kernel to its end.
fn launch(
    function: &Function,
    device: &Device,
    grid: Grid,
    arguments: &mut [Argument],
    suspects: &[Suspect],
) -> Result<()> {
    // An empty buffer stands in for each suspect, so that to touch it is a fault.
    let stand_ins = suspects.iter().map(|_| device.zeros::<u8>(0));
    let mut stand_ins = stand_ins.collect::<Result<Vec<_>>>()?;
    let mut args: Vec<_> = arguments.iter_mut().map(Argument::as_arg).collect();
    for (suspect, empty) in suspects.iter().zip(&mut stand_ins) {
        args[suspect.index] = empty.into();
    }
    if !device.is_gpu() && device.kind() != DeviceKind::Check {
        crash::report_stray_accesses();
    }
    let _progress = Progress::of(device);
    // SAFETY: whoever runs the command vouches for the kernel, as for any program that they run.
    let ran = unsafe { function.launch(device, grid, &args) }.and_then(|()| device.wait());
    match (ran, suspects.first()) {
        (Err(error), Some(suspect)) if error.kind().is_fault() => Err(suspect.refusal.clone()),
        (ran, _) => ran,
    }
}

fn save(outputs: &[(usize, Output)], arguments: &[Argument]) -> Result<()> {
    // What goes into a stream cannot be taken back, so it waits until every file is ready.
    let (files, streams): (Vec<_>, Vec<_>) =
        outputs.iter().partition(|(_, output)| matches!(output, Output::File(_)));
    let mut batch = Batch::default();
    for (index, output) in files.into_iter().chain(streams) {
        if let Argument::Buffer(header, buffer) = &arguments[*index] {
            let array = Array { header: header.clone(), bytes: buffer.to_vec()? };
            batch.write(output, Manner::default(), |file| array.write(file))?;
        }
    }
    batch.commit()
}

/// Shows text on standard error, since standard output takes a file.
fn show_apart(text: String) -> Result<()> {
    if !text.is_empty() && process::stderr_is_stdout() {
        return Err(usage_with_help(
            "what the run prints would mix with the file on standard output",
            "send standard error elsewhere, or save to a file",
        ));
    }
    let lost = |cause| Error::new(ErrorKind::Io, format!("cannot write standard error: {cause}"));
    std::io::stderr().write_all(text.as_bytes()).map_err(lost)
}

fn table_of(lines: &[LineAccesses]) -> Vec<String> {
    let heading = "      global  uncoalesced       shared    conflicts  line".to_owned();
    let rows = lines.iter().map(|it| {
        let counts = [it.global_requests, it.uncoalesced, it.shared_requests, it.bank_conflicts];
        format!("{}  {}:{}", counts.map(|count| format!("{count:12}")).join(" "), it.file, it.line)
    });
    [heading].into_iter().chain(rows).collect()
}
