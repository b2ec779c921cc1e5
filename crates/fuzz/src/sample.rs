//! A program with all that its launch needs, and the file that holds one.
//!
//! The file is the kernel's IR. Comments of the form `; key: text` give the rest:
//!
//! | key | text |
//! | --- | --- |
//! | `grid`, `block` | up to three sizes; one block of one thread by default |
//! | `shared` | the bytes of shared memory that the launch adds |
//! | `buffer`, `value` | the next argument, as any of `3i32`, `zeros BYTES`, `noise BYTES` and `hex DIGITS` |
//! | `arch` | the card that its PTX is for; 80 by default |
//! | `reports` | `false` for GPU code that stands alone, with no report buffer |

use crate::case::{Case, Id};
use std::fmt;
use std::str::FromStr;
use warpsmith_check::Arg;
use warpsmith_ir::{Kernel, parse_constant};

#[derive(Clone)]
pub struct Sample {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub args: Vec<Arg>,
    /// What it was generated from, unless it comes from a file.
    pub(crate) case: Option<Case>,
    pub(crate) arch: u32,
    pub(crate) has_report_buffer: bool,
    /// What can be edited, outer statements before inner ones.
    pub(crate) statements: Vec<Id>,
}

/// The key and the text of each comment that has them.
pub fn directives(file: &str) -> impl Iterator<Item = (&str, &str)> {
    let comments = file.lines().filter_map(|line| line.trim().strip_prefix("; "));
    comments.filter_map(|comment| comment.split_once(": "))
}

/// The bytes that the text of a `buffer` stands for.
pub fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    let (mut words, mut bytes) = (text.split_whitespace(), Vec::new());
    while let Some(word) = words.next() {
        match word {
            "zeros" => bytes.resize(bytes.len() + words.next()?.parse::<usize>().ok()?, 0),
            "noise" => bytes.extend(noise().take(words.next()?.parse().ok()?)),
            "hex" => bytes.extend(hex::decode(words.next()?).ok()?),
            _ => {
                let (ty, bits) = parse_constant(word)?;
                bytes.extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
            }
        }
    }
    Some(bytes)
}

/// Words of every magnitude, which are the same in each run.
fn noise() -> impl Iterator<Item = u8> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..32).cycle().flat_map(move |shift| (random.u32(..) >> shift).to_le_bytes())
}

fn parse_sizes(text: &str) -> Option<[u32; 3]> {
    let mut sizes = [1; 3];
    for (axis, word) in text.split_whitespace().enumerate() {
        *sizes.get_mut(axis)? = word.parse().ok()?;
    }
    Some(sizes)
}

impl Sample {
    pub const KEYS: [&str; 7] = ["grid", "block", "shared", "buffer", "value", "arch", "reports"];

    /// Gives `None` if the text does not fit the key. Other keys are someone else's.
    fn apply(&mut self, key: &str, text: &str) -> Option<()> {
        match key {
            "grid" => self.grid = parse_sizes(text)?,
            "block" => self.block = parse_sizes(text)?,
            "shared" => self.shared_bytes = text.parse().ok()?,
            "buffer" => self.args.push(Arg::Buffer(parse_bytes(text)?)),
            "value" => self.args.push(Arg::Value(parse_bytes(text)?)),
            "arch" => self.arch = text.parse().ok()?,
            "reports" => self.has_report_buffer = text.parse().ok()?,
            _ => {}
        }
        Some(())
    }
}

impl FromStr for Sample {
    type Err = String;

    fn from_str(file: &str) -> Result<Self, String> {
        let kernel = file.parse::<Kernel>().map_err(|error| error.to_string())?;
        let mut sample = Self {
            grid: [1; 3],
            block: kernel.block.unwrap_or([1; 3]),
            kernel,
            shared_bytes: 0,
            args: Vec::new(),
            case: None,
            arch: 80,
            has_report_buffer: true,
            statements: Vec::new(),
        };
        for (key, text) in directives(file) {
            sample.apply(key, text).ok_or_else(|| format!("`{text}` is no `{key}`"))?;
        }
        Ok(sample)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, [x, y, z]) in [("grid", self.grid), ("block", self.block)] {
            writeln!(f, "; {key}: {x} {y} {z}")?;
        }
        writeln!(f, "; shared: {}", self.shared_bytes)?;
        writeln!(f, "; arch: {}", self.arch)?;
        writeln!(f, "; reports: {}", self.has_report_buffer)?;
        for arg in &self.args {
            let (key, bytes) = match arg {
                Arg::Buffer(bytes) => ("buffer", bytes),
                Arg::Value(bytes) => ("value", bytes),
            };
            if bytes.iter().all(|&byte| byte == 0) {
                writeln!(f, "; {key}: zeros {}", bytes.len())?;
            } else {
                writeln!(f, "; {key}: hex {}", hex::encode(bytes))?;
            }
        }
        write!(f, "{:#}", self.kernel)
    }
}
