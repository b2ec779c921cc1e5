//! Finding a kernel or a variable by the name that its author knows it by.

use crate::{Error, Result};
use cpp_demangle::DemangleOptions;
use rustc_hash::FxHashMap;
use warpsmith_lower::import::demangle;

const MOST_NAMES_SHOWN: usize = 20;

/// The C++ declaration that `mangled` stands for, if it is a mangled name.
pub(crate) fn demangled(mangled: &str) -> Option<String> {
    demangle(mangled, DemangleOptions::new().no_return_type())
}

/// The ways to write a name, from the most exact to the least, with no spaces.
pub(crate) fn spellings(mangled: &str) -> Option<[String; 6]> {
    let whole = squeezed(&demangle(mangled, DemangleOptions::new())?);
    let declared = squeezed(&demangled(mangled)?);
    let qualified =
        squeezed(&demangle(mangled, DemangleOptions::new().no_return_type().no_params())?);
    let template = qualified.split('<').next()?;
    // rustc ends a name with a hash.
    let template = template
        .rsplit_once("::h")
        .filter(|(_, hash)| hash.len() == 16)
        .map_or(template, |it| it.0);
    let start = template.rfind("::").map_or(0, |colons| colons + 2);
    let [instance, template, bare] =
        [&qualified[start..], template, &template[start..]].map(str::to_owned);
    Some([whole, declared, qualified, instance, template, bare])
}

/// With no spaces, and none of the casts that the demangler puts before a template's numbers.
fn squeezed(name: &str) -> String {
    let name: String = name.split_whitespace().collect();
    let mut pieces = name.split('(');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, piece| match piece.split_once(')') {
        Some((_, rest))
            if rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-') =>
        {
            before + rest
        }
        _ => before + "(" + piece,
    })
}

/// The names of a file's kernels, or of its variables.
pub(super) struct Names {
    /// What errors call one.
    noun: &'static str,
    all: Vec<String>,
    indexes: FxHashMap<String, usize>,
}

impl Names {
    pub fn new(noun: &'static str, all: Vec<String>) -> Self {
        let indexes = all.iter().cloned().zip(0..).collect();
        Self { noun, all, indexes }
    }

    pub fn all(&self) -> &[String] {
        &self.all
    }

    pub fn find_exactly(&self, name: &str) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    /// The one with this name, or else the one whose C++ name fits best.
    pub fn find(&self, file: &str, name: &str) -> Result<usize> {
        if let Some(index) = self.find_exactly(name) {
            return Ok(index);
        }
        let Self { noun, all, .. } = self;
        let wanted = squeezed(name);
        let closeness = |other: &String| spellings(other)?.iter().position(|it| *it == wanted);
        let closeness: Vec<_> = all.iter().map(closeness).collect();
        let Some(best) = closeness.iter().flatten().min() else {
            let error = Error::argument(format!("{file} has no {noun} `{name}`"));
            let like = Vec::from_iter(all.iter().filter(|other| other.contains(name)));
            return Err(match (&all[..], &like[..]) {
                ([], _) => error,
                (_, []) => error.help(listed("it has", all)),
                _ => error.help(listed("these have that in their names", like)),
            });
        };
        let fits: Vec<_> = (0..all.len()).filter(|&it| closeness[it] == Some(*best)).collect();
        match fits[..] {
            [only] => Ok(only),
            _ => Err(Error::argument(format!("`{name}` could be several {noun}s of {file}"))
                .help(listed("name one of", fits.iter().map(|&index| &all[index])))),
        }
    }
}

fn listed<'a>(heading: &str, names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(MOST_NAMES_SHOWN);
    let lines: String =
        shown.map(|it| format!("\n    {}", demangled(it).unwrap_or(it.into()))).collect();
    match names.count() {
        0 => format!("{heading}{lines}"),
        more => format!("{heading}{lines}\n    and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_number_needs_no_cast() {
        let names = Names::new(
            "kernel",
            ["_Z3sumILj64ELb1EEvPf", "_Z3sumILj128ELb1EEvPf"].map(String::from).into(),
        );
        for name in ["sum<128, true>", "sum<(unsigned int)128, true>", "sum<128, true>(float*)"] {
            assert_eq!(names.find("a.ptx", name).ok(), Some(1), "{name}");
        }
    }
}
