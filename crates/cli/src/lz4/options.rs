//! The command line of `warpsmith lz4`, which follows that of the `lz4` tool.

use crate::output::is_stream;
use crate::{usage, usage_with_help, warn};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use warpsmith::Result;

/// The tool's levels up to this one are its fast compressor, which ours matches.
const FAST_LEVELS: u32 = 2;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Options {
    /// Compress, even a file whose name ends in .lz4
    #[arg(long, short = 'z', overrides_with = "decompress")]
    compress: bool,
    /// Decompress
    #[arg(long, short, alias = "uncompress")]
    decompress: bool,
    /// Check that each FILE decompresses, and write nothing
    #[arg(long, short)]
    test: bool,
    /// Write each FILE to standard output
    #[arg(long, short = 'c', alias = "to-stdout")]
    pub stdout: bool,
    /// Take each FILE as an input, and name its output after it
    #[arg(long, short)]
    multiple: bool,
    /// The same, with the files in each folder
    #[arg(short)]
    recursive: bool,
    /// Replace OUT if it exists, and write compressed data even to a terminal
    #[arg(long, short)]
    pub force: bool,
    /// Keep the input [default]
    #[arg(long, short, overrides_with = "rm")]
    keep: bool,
    /// Remove the input once its output is a whole file
    #[arg(long)]
    pub rm: bool,
    /// Show no progress and no warning
    #[arg(long, short, action = clap::ArgAction::Count)]
    pub quiet: u8,
    /// Say what becomes of each file
    #[arg(long, short, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Also written -1 to -12. There is only the fast level, and another gets a warning
    #[arg(long, value_name = "N")]
    level: Option<u32>,
    #[arg(long, hide = true)]
    best: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    fast: Option<u32>,
    #[arg(short = 'B', hide = true)]
    blocks: Vec<String>,
    /// No output has holes in any case.
    #[arg(long, hide = true)]
    no_sparse: bool,
    /// The device decides how many threads there are.
    #[arg(long, short = 'T', hide = true)]
    threads: Option<u32>,
    /// A name from `warpsmith devices`, or auto for $WARPSMITH_DEVICE or else the best there is
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// IN, and then OUT; - is a standard stream [default: IN is -, and OUT is IN with .lz4 added or removed]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// One input, and what becomes of it.
pub struct Job {
    pub input: PathBuf,
    /// A test has none.
    pub output: Option<PathBuf>,
    pub decompresses: bool,
}

/// Rewrites the levels in `-9` and `-12f`, which no parser of flags can read, as `--level`.
pub fn spell_out_levels(args: &[OsString]) -> Vec<OsString> {
    let flags_end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let mut spelt = Vec::new();
    for arg in &args[..flags_end] {
        let flags = arg.to_str().and_then(|arg| arg.strip_prefix('-')).unwrap_or_default();
        // What follows `B` or `T` is its value.
        let start = flags.find(|it: char| it.is_ascii_digit() || "-BT".contains(it));
        let (before, rest) = flags.split_at(start.unwrap_or(flags.len()));
        let after = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        if after == rest {
            spelt.push(arg.clone());
            continue;
        }
        spelt.push(format!("--level={}", &rest[..rest.len() - after.len()]).into());
        if !before.is_empty() || !after.is_empty() {
            spelt.push(format!("-{before}{after}").into());
        }
    }
    [&spelt, &args[flags_end..]].concat()
}

impl Options {
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let takes_many = self.multiple || self.recursive || self.stdout || self.test;
        match &self.files[..] {
            [] => Ok(vec![self.job("-".as_ref())?]),
            [input, output] if !takes_many => {
                let (input, output) = (input.clone(), Some(output.clone()));
                Ok(vec![Job { input, output, decompresses: self.decompress }])
            }
            [_, _, _, ..] if !takes_many => Err(usage("give IN and OUT, or -m for several inputs")),
            files => {
                let mut inputs = Vec::new();
                files.iter().try_for_each(|file| self.find_inputs(file, &mut inputs))?;
                inputs.iter().map(|input| self.job(input)).collect()
            }
        }
    }

    fn job(&self, input: &Path) -> Result<Job> {
        let is_told = self.compress || self.multiple || self.recursive;
        let decompresses = self.decompress || self.test || !is_told && is_frame(input);
        let output = if self.test {
            None
        } else if self.stdout || is_stream(input) {
            Some("-".into())
        } else if !decompresses {
            Some(input.with_added_extension("lz4"))
        } else if is_frame(input) {
            Some(input.with_extension(""))
        } else {
            return Err(usage_with_help(
                format!("{} does not end in .lz4, so its output has no name", input.display()),
                "give OUT, or -c for standard output",
            ));
        };
        Ok(Job { input: input.into(), output, decompresses })
    }

    /// Within a folder it takes the plain files that are not yet as wanted, and follows no link.
    fn find_inputs(&self, path: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
        if !self.recursive || !path.is_dir() {
            found.push(path.into());
            return Ok(());
        }
        let entries = path.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let mut entries = entries.map_err(|cause| super::cannot_read(path, cause))?;
        entries.sort_by_key(|entry| entry.file_name());
        for entry in entries {
            let path = entry.path();
            let kind = entry.file_type().map_err(|cause| super::cannot_read(&path, cause))?;
            let is_wanted = is_frame(&path) == (self.decompress || self.test);
            if kind.is_dir() || kind.is_file() && is_wanted {
                self.find_inputs(&path, found)?;
            }
        }
        Ok(())
    }

    /// Says which wishes about compressing go unmet. One for another format is refused.
    pub fn answer_wishes(&self) -> Result<()> {
        for wish in &self.blocks {
            match &**wish {
                "4" | "I" => {}
                "5" | "6" | "7" => {
                    self.warn(&format!("-B{wish} is not honoured: blocks have 64 KiB"))
                }
                _ => return Err(usage(format!("-B{wish} is not supported"))),
            }
        }
        let unmet = match (self.level, self.fast) {
            (Some(level), _) if level > FAST_LEVELS => format!("level {level}"),
            _ if self.best => "level 12 (--best)".into(),
            (_, Some(speed)) => format!("level --fast={speed}"),
            _ => return Ok(()),
        };
        self.warn(&format!("{unmet} is not honoured: warpsmith compresses at level 1"));
        Ok(())
    }

    pub fn warn(&self, message: &str) {
        if self.quiet == 0 {
            warn(message);
        }
    }
}

fn is_frame(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lz4")
}
