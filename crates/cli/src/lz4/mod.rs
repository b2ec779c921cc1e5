//! `warpsmith lz4`: compresses a file to a standard frame, or back.

mod options;

pub use options::{Options, spell_out_levels};

use crate::output::{Manner, Output, is_stream};
use crate::{cause_of, usage};
use indicatif::{ProgressBar, ProgressStyle};
use options::Job;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::Path;
use warpsmith::{Device, Error, ErrorKind, Result};
use warpsmith_kernels::lz4::{Reader, Writer};

/// As large as a block, so that large pieces pass by the buffers.
const BUFFER_BYTES: usize = 64 << 10;

pub fn run(options: &Options) -> Result<()> {
    let jobs = options.jobs()?;
    if jobs.iter().any(|job| !job.decompresses) {
        options.answer_wishes()?;
    }
    if options.files.is_empty() && io::stdin().is_terminal() {
        return Err(usage("name a file, or pipe data in; `warpsmith lz4 --help` has the forms"));
    }
    let device = Device::open(&options.device)?;
    // As in the tool, one bad file does not hold up the others.
    let mut outcome = Ok(());
    for job in &jobs {
        let Err(mut error) = convert(job, options, &device) else { continue };
        if jobs.len() > 1 && error.kind() == ErrorKind::Data {
            error = in_file(&error, &job.input);
        }
        if let Err(earlier) = std::mem::replace(&mut outcome, Err(error)) {
            _ = writeln!(io::stderr(), "{earlier}");
        }
    }
    outcome
}

fn convert(job: &Job, options: &Options, device: &Device) -> Result<()> {
    let cannot_read = |cause| cannot_read(&job.input, cause);
    let (input, file) = open(&job.input).map_err(cannot_read)?;
    let output = job.output.as_ref().map(|path| destination(job, path, options)).transpose()?;
    let removes = options.rm && file.is_some() && matches!(output, Some(Output::File(_)));

    let progress = match options.quiet > 0 || output.as_ref().is_some_and(is_terminal) {
        true => ProgressBar::hidden(),
        false => progress_bar(file.as_ref().map(Metadata::len)),
    };
    let input = BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(input));
    let mut unread = None;
    let fill = |out: &mut dyn Write| transfer(job, device, input, out, &mut unread);
    let manner = Manner { like: file.as_ref(), must_be_new: !options.force, must_last: removes };
    let written = match &output {
        Some(output) => output.write_in(manner, fill),
        None => fill(&mut io::sink()).map_err(cannot_read),
    };
    progress.finish_and_clear();
    unread.map_or(written, |error| Err(error.downcast().unwrap_or_else(cannot_read)))?;

    let name = job.input.display();
    if options.verbose > 0 {
        let fate =
            job.output.as_ref().map_or("is sound".into(), |it| format!("-> {}", it.display()));
        _ = writeln!(io::stderr(), "{name} {fate}");
    }
    if removes {
        let kept = |cause| Error::new(ErrorKind::Io, format!("cannot remove {name}: {cause}"));
        std::fs::remove_file(&job.input).map_err(kept)?;
    } else if options.rm && file.is_some() {
        options.warn(&format!("{name} is kept, since no file holds its data"));
    }
    Ok(())
}

fn transfer(
    job: &Job,
    device: &Device,
    mut input: impl BufRead,
    out: &mut dyn Write,
    unread: &mut Option<io::Error>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    if !job.decompresses {
        let mut writer = Writer::new(device, out);
        pour(input, &mut writer, unread)?;
        return writer.finish().map(drop);
    }
    // The tool takes an empty file for a run of no frames.
    if input.fill_buf().is_ok_and(<[u8]>::is_empty) {
        return Ok(());
    }
    pour(Reader::new(device, input), &mut out, unread).and(out.flush())
}

/// The input, and what is known of it if it is a plain file.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, Option<Metadata>)> {
    if is_stream(path) {
        return Ok((Box::new(io::stdin().lock()), None));
    }
    let file = File::open(path)?;
    let metadata = Some(file.metadata()?).filter(Metadata::is_file);
    Ok((Box::new(file), metadata))
}

fn cannot_read(path: &Path, cause: io::Error) -> Error {
    let name = if is_stream(path) { Path::new("standard input") } else { path }.display();
    Error::new(ErrorKind::Io, format!("cannot read {name}: {cause}"))
}

fn in_file(error: &Error, path: &Path) -> Error {
    Error::new(error.kind(), format!("{}: {}", path.display(), cause_of(error)))
}

fn destination(job: &Job, path: &Path, options: &Options) -> Result<Output> {
    // An output has the permissions of its input, so `-f` must be able to replace a protected one.
    let output = Output::even_if_protected(path, &[&job.input])?;
    if !options.force && output.holds_data() {
        return Err(usage(format!("{} exists; pass -f to replace it", path.display())));
    }
    if !options.force && !options.stdout && !job.decompresses && is_terminal(&output) {
        return Err(usage("compressed data is not for a terminal; pass -f to write it anyway"));
    }
    Ok(output)
}

fn is_terminal(output: &Output) -> bool {
    *output == Output::Stdout && io::stdout().is_terminal()
}

/// It shows only on a terminal.
fn progress_bar(len: Option<u64>) -> ProgressBar {
    let (bar, template) = match len {
        Some(len) => {
            (ProgressBar::new(len), "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}")
        }
        None => (ProgressBar::no_length(), "{bytes}, {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

/// Copies everything. A failure to read goes in `unread`, to tell it from a failure to write.
fn pour(
    mut from: impl BufRead,
    to: &mut impl Write,
    unread: &mut Option<io::Error>,
) -> io::Result<()> {
    loop {
        match from.fill_buf() {
            Ok([]) => return Ok(()),
            Ok(bytes) => {
                let len = bytes.len();
                to.write_all(bytes)?;
                from.consume(len);
            }
            Err(error) => {
                *unread = Some(error);
                return Err(io::ErrorKind::Other.into());
            }
        }
    }
}
