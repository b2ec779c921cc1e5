//! The user's rules for findings that are not to be shown.

use crate::{Error, ErrorKind, Result, Sources};
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use warpsmith_ir::{Class, Diagnostic, Location};
use wildmatch::WildMatch;

/// Names files of rules, with the separator of `PATH` between them.
const VARIABLE: &str = "WARPSMITH_SUPPRESSIONS";
/// The path may be that of an endless device.
const MAX_FILE_BYTES: u64 = 16 << 20;
const FORM: &str = "write a rule as CLASS [kernel=NAME] [file=PATH[:LINE[-LINE]]]";

/// Each line of their text is `CLASS [kernel=NAME] [file=PATH[:LINE[-LINE]]]`, and suppresses the
/// findings that fit all its parts. The class may be `*`. Names and paths may have the wildcards `*`
/// and `?`, and spaces within double quotes. `#` starts a comment.
#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
}

/// A part that is missing fits anything.
#[derive(Clone, Debug, Default)]
struct Rule {
    kind: Option<ErrorKind>,
    /// It has no spaces, which C++ names are written with in several ways.
    kernel: Option<WildMatch>,
    place: Option<PlacePattern>,
}

#[derive(Clone, Debug)]
struct PlacePattern {
    /// It has forward slashes.
    path: WildMatch,
    lines: RangeInclusive<u32>,
}

impl Suppressions {
    /// Reads rules. A bad line is an error that points at it.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_file("<suppressions>", text)
    }

    /// Reads a file of rules, as [`parse`](Self::parse) does.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Io, format!("cannot read the suppressions in {name}: {cause}"))
        };
        let mut bytes = Vec::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(&cause))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(unreadable(&format_args!("it is over {} MiB long", MAX_FILE_BYTES >> 20)));
        }
        if matches!(*bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(unreadable(&"it is UTF-16").help("save it as UTF-8"));
        }
        Self::parse_file(&name, &String::from_utf8_lossy(&bytes))
    }

    #[doc(hidden)]
    pub fn files_in_environment() -> Vec<PathBuf> {
        let list = std::env::var_os(VARIABLE).unwrap_or_default();
        std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
    }

    pub(crate) fn from_environment() -> Result<Self> {
        let mut all = Self::default();
        for path in Self::files_in_environment() {
            let explain = |error: Error| error.help(format_args!("{VARIABLE} names that file"));
            all.extend(&Self::load(path).map_err(explain)?);
        }
        Ok(all)
    }

    fn parse_file(name: &str, text: &str) -> Result<Self> {
        let mut rules = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let refuse = |why: String| {
                let place = Location::new(name.into(), number, 0);
                let error = Diagnostic::error(Class::Invalid, why).at(Some(place)).help(FORM);
                Error::with_sources(&error, &Sources::default().with(name.into(), text.into()))
            };
            if let [class, conditions @ ..] = &*words(line).map_err(refuse)? {
                rules.push(Rule::parse(class, conditions).map_err(refuse)?);
            }
        }
        Ok(Self { rules })
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.rules.extend_from_slice(&other.rules);
    }

    /// Whether a rule fits. None fits an error that says why a kernel could not be run at all.
    pub(crate) fn cover(&self, diagnostic: &Diagnostic, kernel: Option<&str>) -> bool {
        let kind = ErrorKind::of(diagnostic.class);
        if self.rules.is_empty() || !kind.is_fault() {
            return false;
        }
        let names = kernel.map_or(Vec::new(), spellings);
        let notes = diagnostic.all_notes();
        self.rules.iter().any(|rule| {
            let is_named = |pattern: &WildMatch| names.iter().any(|name| pattern.matches(name));
            let is_there = |place: &PlacePattern| notes.iter().any(|it| place.fits(&it.location));
            rule.kind.is_none_or(|wanted| wanted == kind)
                && rule.kernel.as_ref().is_none_or(is_named)
                && rule.place.as_ref().is_none_or(is_there)
        })
    }
}

impl Rule {
    fn parse(class: &str, conditions: &[String]) -> Result<Self, String> {
        let kind = ErrorKind::FAULTS.into_iter().find(|kind| kind.to_string() == class);
        if kind.is_none() && class != "*" {
            let classes = ErrorKind::FAULTS.map(|kind| kind.to_string()).join(", ");
            return Err(format!(
                "`{class:.60}` is not a class to suppress: those are {classes} and *"
            ));
        }
        let mut rule = Self { kind, ..Self::default() };
        for condition in conditions {
            match condition.split_once('=') {
                Some((key @ ("kernel" | "file"), "")) => return Err(format!("`{key}=` is empty")),
                Some(("kernel", name)) if rule.kernel.is_none() => {
                    rule.kernel = Some(WildMatch::new(&squeezed(name)));
                }
                Some(("file", place)) if rule.place.is_none() => {
                    rule.place = Some(PlacePattern::parse(place)?);
                }
                Some((key @ ("kernel" | "file"), _)) => {
                    return Err(format!("a rule has `{key}=` twice"));
                }
                _ => return Err(format!("expected `kernel=` or `file=`, found `{condition:.60}`")),
            }
        }
        Ok(rule)
    }
}

impl PlacePattern {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace('\\', "/");
        // A colon before a slash is that of a drive.
        let (path, lines) = match text.rsplit_once(':').filter(|(_, lines)| !lines.contains('/')) {
            Some((path, lines)) => (path, line_range(lines)?),
            None => (&*text, 0..=u32::MAX),
        };
        let path = path.trim_start_matches("./");
        let has_column = |(_, line): (_, &str)| line.parse::<u32>().is_ok();
        if path.is_empty() || path.rsplit_once(':').is_some_and(has_column) {
            return Err(format!("`{text:.60}` is not a path with at most a line, or two"));
        }
        let whole_folder = if path.ends_with('/') { "*" } else { "" };
        Ok(Self { path: WildMatch::new(&format!("{path}{whole_folder}")), lines })
    }

    /// The pattern may leave out the first folders, which differ from machine to machine.
    fn fits(&self, location: &Location) -> bool {
        let path = location.file.replace('\\', "/");
        let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        self.lines.contains(&location.line)
            && (self.path.matches(&path) || tails.any(|tail| self.path.matches(tail)))
    }
}

fn line_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(format!("`{text:.60}` is not a line such as 12, or a range such as 12-20")),
    }
}

/// Splits a line at the spaces outside double quotes, up to a word that starts with `#`.
fn words(line: &str) -> Result<Vec<String>, String> {
    let mut words = vec![String::new()];
    let mut is_quoted = false;
    for letter in line.chars() {
        let word = words.last_mut().expect("there is always one");
        match letter {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => word.push(letter),
            '#' if word.is_empty() => break,
            _ if letter.is_whitespace() => words.push(String::new()),
            _ => word.push(letter),
        }
    }
    words.retain(|word| !word.is_empty());
    if is_quoted { Err("a double quote is never closed".into()) } else { Ok(words) }
}

/// The name in the file, and each form of the C++ name that it stands for.
fn spellings(kernel: &str) -> Vec<String> {
    let own = std::iter::once(squeezed(kernel));
    #[cfg(feature = "module")]
    let own = own.chain(crate::module::names::spellings(kernel).into_iter().flatten());
    own.collect()
}

fn squeezed(name: &str) -> String {
    name.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsmith_ir::Note;

    /// A race in `void lib::scan<int>(int*, float)`, with one access inlined from a library.
    fn covers(rules: &str) -> bool {
        let mut first = Location::new("/home/me/my app/main.cu".into(), 12, 3);
        let location = Location::new("C:\\cuda\\cub\\warp.cuh".into(), 70, 1);
        first.related.push(Note { location, text: String::new() });
        let second = Location::new("util.cuh".into(), 30, 0);
        let race = Diagnostic::error(Class::Race, "").at(Some(first)).at(Some(second));
        Suppressions::parse(rules).unwrap().cover(&race, Some("_ZN3lib4scanIiEEvPT_f"))
    }

    #[test]
    fn a_rule_fits_if_all_its_parts_do() {
        for rules in [
            "race",
            "\u{feff}# why\r\n\r\nuninit\r\n  * # all\r\n",
            "race kernel=scan",
            "race kernel=lib::*",
            "race kernel=_ZN3lib4scan*",
            "race kernel=\"lib::scan<int>(int *, float)\"",
            "* file=main.cu",
            "* file=./main.cu:12",
            "* file=\"my app/*.cu:10-12\"",
            "* file=util.cu?:30 kernel=scan<int>",
            "* file=cub/",
            "* file=C:\\cuda\\cub\\warp.cuh:70",
            "* file=C:/cuda/*",
        ] {
            assert!(covers(rules), "{rules}");
        }
        for rules in [
            "",
            "# race",
            "bounds",
            "race kernel=sca",
            "race kernel=scan<float>",
            "race file=ain.cu",
            "race file=main.cu:30",
            "race file=main.cu:13-29",
            "race file=main.cu kernel=sort",
        ] {
            assert!(!covers(rules), "{rules}");
        }
    }

    #[test]
    fn nothing_covers_a_refusal() {
        let refusal = Diagnostic::error(Class::Memory, "");
        assert!(!Suppressions::parse("*").unwrap().cover(&refusal, None));
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, cause) in [
            ("races", "`races` is not a class"),
            ("limit", "`limit` is not a class"),
            ("kernel=scan", "not a class"),
            ("race scan", "found `scan`"),
            ("race kernel=", "empty"),
            ("race file=a file=b", "twice"),
            ("race file=a.cu:0", "not a line"),
            ("race file=a.cu:9-3", "not a line"),
            ("race file=a.cu:x", "not a line"),
            ("race file=a.cu:3:4", "at most a line"),
            ("race file=:3", "not a path"),
            ("race kernel=\"a", "never closed"),
        ] {
            let error = Suppressions::parse(&format!("race\r\n{line}\r\n")).unwrap_err();
            let finding = &error.findings()[0];
            assert!(finding.message.contains(cause), "{error}");
            assert_eq!(finding.places[0].line, 2, "{error}");
        }
    }
}
