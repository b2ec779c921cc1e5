//! C++ names, as their authors wrote them.

use cpp_demangle::{DemangleOptions, Symbol};
use std::fmt;

/// A short mangled name can stand for an exponentially long one.
const MAX_DEMANGLED_BYTES: usize = 64 << 10;

/// The declaration that `mangled` stands for, if it is a mangled name.
pub fn demangle(mangled: &str, options: DemangleOptions) -> Option<String> {
    // The library would also take a plain `f` as the name of a type.
    if !mangled.starts_with("_Z") {
        return None;
    }
    let mut text = Bounded(String::new());
    Symbol::new(mangled).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// What the source calls a variable or a function: `tile` for `_ZZ4blurPfE4tile_0`.
pub fn declared_name(mangled: &str) -> String {
    let Some(path) = demangle(mangled, DemangleOptions::new().no_return_type().no_params()) else {
        return mangled.into();
    };
    // A template's arguments may have colons of their own.
    let mut depth = 0;
    let is_outer_colon = |letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        letter == ':' && depth == 0
    };
    path.rsplit(is_outer_colon).next().unwrap_or(&path).into()
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
