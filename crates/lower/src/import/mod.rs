//! What the importers of PTX and of LLVM IR share, besides the structurizer.

mod atomics;
mod folder;
mod groups;
mod printf;
mod rounding;

pub use folder::Folder;
pub use groups::Groups;
pub use printf::{Printer, parse_format, string_in};
pub use rounding::Rounding;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Kernel, Message, MessageData};

/// Gives each of a kernel's messages one number, however often it is used.
#[derive(Default)]
pub struct Messages(FxHashMap<MessageData, Message>);

impl Messages {
    pub fn intern(&mut self, kernel: &mut Kernel, data: MessageData) -> Message {
        *self.0.entry(data).or_insert_with_key(|data| kernel.messages.push(data.clone()))
    }
}

/// The last part of a mangled C++ name: `tile` in `_ZZ4blurPfE4tile_0`.
pub fn declared_name(mangled: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let numbered = mangled.strip_suffix(is_digit).and_then(|stem| stem.strip_suffix('_'));
    let stems = [Some(mangled), mangled.strip_suffix('E'), numbered].into_iter().flatten();
    let splits = stems.filter(|stem| stem.starts_with("_Z")).flat_map(|stem| {
        (1..stem.len().min(100)).map(move |length| stem.split_at(stem.len() - length))
    });
    let is_counted = |(before, name): &(&str, &str)| {
        before[before.trim_end_matches(is_digit).len()..].parse() == Ok(name.len())
    };
    splits
        .filter(is_counted)
        .map(|(_, name)| name)
        .find(|name| !name.starts_with(is_digit))
        .unwrap_or(mangled)
}
