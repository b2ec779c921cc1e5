//! `warpsmith ispc`, which takes ispc's own flags.

use crate::output::{Batch, Manner, Output, show};
use crate::{usage, warn};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use warpsmith::ispc::{Compiler, Program};
use warpsmith::{Error, ErrorKind, Result};

pub const HELP: &str = "\
Compile ISPC to an ELF object and a C header that take the place of ispc's

Usage: warpsmith ispc FILE [-o X.o] [-h X.h] [FLAG]...

  -o, --outfile=FILE          the object; - is standard output
  -h, --header-outfile=FILE   the header, with an include guard if --no-pragma-once
  -DNAME[=VALUE], -I FOLDER   for the preprocessor
  -M [-MF FILE] [-MT TARGET]  a rule for make; -MMM FILE lists the included files
  --target=T                  avx2-i32x8 (the default), avx2-i32x16, avx2-i16x16, avx2-i8x32;
                              avx512skx or avx512icl with -x8, -x16 or -x32; host
  --opt=O                     disable-assertions, disable-fma; those that only tune are accepted
  --addressing=32|64          the width of size_t and varying offsets
  --math-lib=system           slower and more precise sin, cos, pow and rsqrt
  --[no-]wrap-signed-int, --nostdlib, @FILE

These are accepted and change nothing: -O0 to -O3, --pic, --arch=x86-64, --target-os=linux,
--emit-obj, --math-lib=default|fast, --woff, --werror, --wno-perf and the like.
A flag that cannot be honoured is an error.";

/// Flags that ask for what we do anyway, or that only tune ispc's code or messages.
#[rustfmt::skip]
const ACCEPTED: &[&str] = &[
    "-O0", "-O1", "-O2", "-O3", "--pic", "--PIC", "--emit-obj", "--mcmodel=small",
    "--arch=x86-64", "--arch=x86_64", "--target-os=linux", "--target-os=custom_linux",
    "--math-lib=default", "--math-lib=fast",
    "--opt=fast-math", "--opt=disable-loop-unroll", "--opt=disable-gathers", "--opt=disable-scatters",
    "--opt=disable-zmm", "--opt=fast-masked-vload", "--opt=force-aligned-memory",
    "--werror", "--wno-perf", "--nowrap", "--colored-output", "--no-vectorcall",
    "-ffunction-sections", "-fno-function-sections", "--include-float16-conversions",
    "--internal-export-functions", "--no-internal-export-functions", "--stack-protector=none",
];

#[rustfmt::skip]
const AVX2_PROCESSORS: &[&str] = &[
    "core-avx2", "haswell", "broadwell", "skylake", "alderlake", "adl", "meteorlake", "mtl",
    "arrowlake", "arl", "lunarlake", "lnl", "znver1", "znver2", "znver3",
];
#[rustfmt::skip]
const ICE_LAKE_PROCESSORS: &[&str] = &[
    "icelake-client", "icl", "icelake-server", "icx", "tigerlake", "tgl", "sapphirerapids", "spr",
    "graniterapids", "gnr", "znver4", "znver5",
];

/// A processor that is named must have all that the target's code needs.
fn check_processor(name: &str, target: &str) -> Result<()> {
    let can_run = match name {
        "skx" => !target.starts_with("avx512icl"),
        _ if AVX2_PROCESSORS.contains(&name) => !target.starts_with("avx512"),
        _ if ICE_LAKE_PROCESSORS.contains(&name) => true,
        _ => {
            let message = format!("cannot honour `--cpu={name}`: name a processor with AVX2");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    if can_run { Ok(()) } else { Err(usage(format!("`{name}` cannot run code for `{target}`"))) }
}

#[derive(Default)]
struct Job {
    source: Option<PathBuf>,
    object: Option<PathBuf>,
    header: Option<PathBuf>,
    has_guard: bool,
    wants_rule: bool,
    rule_file: Option<PathBuf>,
    rule_target: Option<String>,
    list_file: Option<PathBuf>,
    wants_debugging: bool,
    is_quiet: bool,
}

pub fn run(args: &[OsString]) -> Result<()> {
    let words = words(args)?;
    if words.iter().any(|word| word == "--help") {
        return show([HELP]);
    }
    if words.iter().any(|word| word == "--version") {
        return show([concat!(
            "warpsmith ",
            env!("CARGO_PKG_VERSION"),
            ", for the language of ispc 1.28"
        )]);
    }
    let (job, compiler) = parse(&words)?;
    let source = job.source.as_deref().ok_or_else(|| usage("name the ISPC file to compile"))?;
    if job.wants_debugging && !job.is_quiet {
        warn("-g adds nothing: there is no debugging information");
    }
    let program = compiler.compile(if source == "-" { Path::new("/dev/stdin") } else { source })?;
    let (inputs, mut outputs): (Vec<_>, _) = (program.files().collect(), Vec::new());
    for (path, bytes) in products(&job, &program)? {
        let output = Output::new(path, &inputs)?;
        if matches!(output, Output::File(_)) && outputs.iter().any(|(other, _)| *other == output) {
            return Err(usage(format!("{} is named for two outputs", path.display())));
        }
        outputs.push((output, bytes));
    }
    let mut batch = Batch::default();
    for (output, bytes) in &outputs {
        batch.write(output, Manner::default(), |file| file.write_all(bytes))?;
    }
    batch.commit()
}

/// The arguments, with those of each `@FILE` in its place.
fn words(args: &[OsString]) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for arg in args {
        let word =
            arg.to_str().ok_or_else(|| usage(format!("`{}` is not UTF-8", arg.display())))?;
        let Some(file) = word.strip_prefix('@') else {
            words.push(word.into());
            continue;
        };
        let unread = |error| Error::new(ErrorKind::Io, format!("cannot read {file}: {error}"));
        let text = std::fs::read_to_string(file).map_err(unread)?;
        words.extend(split(text.trim_start_matches('\u{feff}')));
    }
    Ok(words)
}

/// As in ispc, quotes of either kind keep blanks in a word, and a backslash escapes nothing.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in text.chars() {
        match quote {
            None if letter.is_whitespace() => words.extend(word.take()),
            None if matches!(letter, '"' | '\'') => quote = Some(letter),
            Some(open) if letter == open => quote = None,
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.into_iter().chain(word).collect()
}

fn parse(words: &[String]) -> Result<(Job, Compiler)> {
    let (mut job, mut compiler, mut words) = (Job::default(), Compiler::new(), words.iter());
    let (mut target, mut processor) = ("avx2", None);
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_at_checked(2) {
            Some((flag @ ("-D" | "-I"), value)) if !value.is_empty() => (flag, Some(value)),
            _ => word
                .split_once('=')
                .filter(|_| word.starts_with("--"))
                .map_or((&**word, None), |it| (it.0, Some(it.1))),
        };
        let mut value = || {
            attached.or_else(|| words.next().map(|it| &**it)).ok_or_else(|| {
                usage(format!("{flag} needs a value; `warpsmith ispc --help` lists the flags"))
            })
        };
        match (flag, attached) {
            ("-o" | "--outfile", _) => job.object = Some(value()?.into()),
            ("-h" | "--header-outfile", _) => job.header = Some(value()?.into()),
            ("--no-pragma-once", None) => job.has_guard = true,
            ("-M", _) => job.wants_rule = true,
            ("-MF", _) => job.rule_file = Some(value()?.into()),
            ("-MT", _) => job.rule_target = Some(value()?.into()),
            ("-MMM", _) => job.list_file = Some(value()?.into()),
            ("-g", _) => job.wants_debugging = true,
            ("--woff" | "--quiet", None) => job.is_quiet = true,
            ("-D", _) => compiler = compiler.define(value()?),
            ("-I", _) => compiler = compiler.include(value()?),
            ("--target", _) => target = value()?,
            ("--opt", Some("disable-assertions")) => compiler = compiler.assertions(false),
            ("--opt", Some("disable-fma")) => compiler = compiler.fused_multiply_add(false),
            ("--addressing", Some(bits @ ("32" | "64"))) => {
                compiler = compiler.wide_sizes(bits == "64")
            }
            ("--math-lib", Some("system")) => compiler = compiler.precise_maths(true),
            ("--wrap-signed-int", None) => compiler = compiler.wrap_signed_int(true),
            ("--no-wrap-signed-int", None) => compiler = compiler.wrap_signed_int(false),
            ("--nostdlib", None) => compiler = compiler.standard_library(false),
            ("--cpu" | "--device", Some(name)) => processor = Some(name),
            ("--error-limit", Some(_)) => {}
            _ if ACCEPTED.contains(&&**word) => {}
            _ if word.starts_with('-') && word != "-" => {
                let message =
                    format!("cannot honour `{word}`; `warpsmith ispc --help` lists the flags");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            _ if job.source.is_some() => {
                return Err(usage(format!(
                    "`{word}` is a second file, and one is compiled at a time"
                )));
            }
            _ => job.source = Some(word.into()),
        }
    }
    if let Some(name) = processor {
        check_processor(name, target)?;
    }
    Ok((job, compiler.target(target)?))
}

/// Everything is made before anything is written, so that a refusal leaves no file behind.
fn products<'a>(job: &'a Job, program: &Program) -> Result<Vec<(&'a Path, Vec<u8>)>> {
    let mut products = Vec::new();
    if let Some(path) = &job.object {
        products.push((&**path, program.object()?));
    }
    if let Some(path) = &job.header {
        let letter = |letter: char| {
            if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { '_' }
        };
        let guard =
            || format!("ISPC_{}", path.to_string_lossy().chars().map(letter).collect::<String>());
        let header =
            if job.has_guard { program.header_with_guard(&guard()) } else { program.header() };
        products.push((path, header.into()));
    }
    let files: Vec<_> = program.files().map(Path::to_string_lossy).collect();
    if job.wants_rule {
        let object =
            job.object.clone().unwrap_or_else(|| Path::new(&*files[0]).with_extension("o"));
        let target = job.rule_target.clone().unwrap_or_else(|| for_make(&object.to_string_lossy()));
        let needed: Vec<_> = files.iter().map(|file| for_make(file)).collect();
        let path = job.rule_file.as_deref().unwrap_or(Path::new("-"));
        products.push((path, format!("{target}: {}\n", needed.join(" \\\n ")).into()));
    }
    if let Some(path) = &job.list_file {
        products.push((
            path,
            files[1..].iter().flat_map(|file| [file, "\n"]).collect::<String>().into(),
        ));
    }
    Ok(products)
}

fn for_make(path: &str) -> String {
    path.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#")
}
