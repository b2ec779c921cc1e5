//! The `warpsmith` command.

mod argument;
mod bench;
mod crash;
mod dtype;
mod findings;
mod ispc;
mod lz4;
mod mistakes;
mod number;
mod options;
mod output;
mod progress;
mod run;
mod source;

use clap::Parser;
use options::{Build, Command, Format, Options};
use output::{Output, show};
use source::SourceFile;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;
use warpsmith::{Device, Error, ErrorKind, Module, Remark, Result, Target};

const EXIT_FAULT: u8 = 1;
const EXIT_REFUSED: u8 = 2;

fn main() -> ExitCode {
    crash::report_panics();
    let outcome = match Options::parse_from(arguments()).command {
        Command::Run { launch, device } => run::run(&launch, &device),
        Command::Check(launch) => run::run(&launch, "check"),
        Command::Build(options) => build(&options),
        Command::List { file, verbose } => list(&file, verbose),
        Command::Lz4(options) => lz4::run(&options),
        Command::Ispc { args } => ispc::run(&args),
        Command::Devices => devices(),
        Command::Bench(options) => bench::run(&options),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "{error}");
    let is_fault = error.kind().is_fault() || error.kind() == ErrorKind::Data;
    ExitCode::from(if is_fault { EXIT_FAULT } else { EXIT_REFUSED })
}

fn arguments() -> Vec<OsString> {
    let args: Vec<_> = std::env::args_os().collect();
    if args.get(1).is_some_and(|command| command == "lz4") {
        lz4::spell_out_levels(&args)
    } else {
        args
    }
}

fn usage(message: impl Display) -> Error {
    Error::new(ErrorKind::Argument, message)
}

fn usage_with_help(message: impl Display, help: impl Display) -> Error {
    usage(format!("{message}\n  = help: {help}"))
}

fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "warning: {message}");
}

fn build(options: &Build) -> Result<()> {
    let (Some(format), Some(path)) = (options.target, &options.output) else {
        return show(remarks(&options.source.load()?, options)?);
    };
    let target = match format {
        Format::Ptx => options.arch.as_deref().map_or(Ok(Target::ptx()), Target::ptx_named)?,
        Format::X86 => Target::x86(),
        Format::X86Avx512 => Target::x86_avx512(),
        Format::Ir => Target::ir(),
        Format::Spirv => Target::spirv_for(options.subgroup),
    };
    let target = options.block.map_or(target, |threads| target.block(threads));
    let output = Output::new(path, &options.source.file.inputs())?;
    let module = options.source.load()?;
    let bytes = match &options.source.kernel {
        Some(name) => module.function(name)?.build(&target)?,
        None => module.build(&target)?,
    };
    if options.remarks {
        // Standard output may be taking the code.
        let _ = writeln!(std::io::stderr(), "{}", remarks(&module, options)?.join("\n"));
    }
    output.write(|file| file.write_all(&bytes))
}

fn remarks(module: &Module, options: &Build) -> Result<Vec<String>> {
    let chosen = options.source.kernel.as_ref();
    let mut lines = Vec::new();
    for name in chosen.map_or(module.names(), std::slice::from_ref) {
        let remarks = module.function(name)?.remarks(options.block)?;
        lines.push(format!("{name}:{}", if remarks.is_empty() { " no remarks" } else { "" }));
        lines.extend(remarks.iter().map(Remark::to_string));
    }
    Ok(lines)
}

fn list(file: &SourceFile, verbose: bool) -> Result<()> {
    let module = file.load()?;
    if !verbose {
        return show(module.names());
    }
    let describe = |name: &String| match module.signature(name) {
        Ok(signature) => signature.to_string(),
        Err(error) => format!("{name}: {}", error.to_string().lines().next().unwrap_or_default()),
    };
    show(module.names().iter().map(describe))
}

fn devices() -> Result<()> {
    let listed = Device::names().into_iter().map(|name| describe(&name, Device::open(&name)));
    let others = Device::unusable().into_iter().map(|(name, error)| describe(&name, Err(error)));
    show(listed.chain(others))
}

fn describe(name: &str, opened: Result<Device>) -> String {
    match opened {
        Ok(device) => format!("{name:10}{}", device.description()),
        Err(error) => format!("{name:10}not available: {}", cause_of(&error)),
    }
}

/// An error's words, without its class.
fn cause_of(error: &Error) -> String {
    let text = error.to_string();
    text.split_once("]: ").map_or(&*text, |(_, cause)| cause).into()
}
