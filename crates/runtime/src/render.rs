//! Shows a diagnostic with the source lines that it points at.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use warpsmith_ir::{Diagnostic, Location, Severity};

/// A kernel's source may name any file as its own, so reading one has to stop somewhere.
const MAX_SOURCE_BYTES: u64 = 256 << 20;
/// A longer line is not shown: measuring its letters' widths would take too long.
const MAX_LINE_BYTES: usize = 4096;

/// Where source lines come from: the text that a module was loaded from, or else the disk. Those of
/// a [`Program`](crate::Program) know its name too, for its findings.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    loaded: Vec<(Arc<str>, Arc<str>)>,
    kernel: Option<Arc<str>>,
}

impl Sources {
    pub fn with(mut self, name: Arc<str>, text: Arc<str>) -> Self {
        self.loaded.push((name, text));
        self
    }

    pub(crate) fn of_kernel(self, name: &str) -> Self {
        Self { kernel: Some(name.into()), ..self }
    }

    pub(crate) fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    fn line(&self, location: &Location) -> Option<String> {
        let index = location.line.checked_sub(1)? as usize;
        let line = match self.loaded.iter().find(|(name, _)| *name == location.file) {
            Some((_, text)) => text.lines().nth(index)?.to_owned(),
            None => line_of_file(Path::new(&*location.file), index)?,
        };
        let line = line.trim_start_matches('\u{feff}').trim_end();
        (line.len() <= MAX_LINE_BYTES).then(|| line.to_owned())
    }
}

fn line_of_file(name: &Path, index: usize) -> Option<String> {
    // rustc names files from the workspace's root, but cargo runs tests in their package's folder.
    let here = std::env::current_dir().ok()?;
    let path = here.ancestors().map(|folder| folder.join(name)).find(|path| path.is_file())?;
    let reader = BufReader::new(File::open(path).ok()?.take(MAX_SOURCE_BYTES));
    let line = reader.split(b'\n').nth(index)?.ok()?;
    Some(String::from_utf8_lossy(&line).into_owned())
}

pub(crate) fn render(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let level = match diagnostic.severity {
        Severity::Warning => Level::WARNING,
        Severity::Error => Level::ERROR,
    };
    let title = level.primary_title(&diagnostic.message).id(diagnostic.class.name());
    let mut group = Group::with_title(title);
    let mut unplaced = Vec::new();
    // Notes on one line share a snippet. Other lines get their own, so that each shows `file:line`.
    let same_line = |a: &Location, b: &Location| (&a.file, a.line) == (&b.file, b.line);
    let mut kind = AnnotationKind::Primary;
    for notes in diagnostic.all_notes().chunk_by(|a, b| same_line(&a.location, &b.location)) {
        let place = &notes[0].location;
        let Some(line) = sources.line(place) else {
            let mut origin = Origin::path(&*place.file).line(place.line as usize);
            if place.column != 0 {
                origin = origin.char_column(place.column as usize);
            }
            group = group.element(origin);
            let said = notes.iter().filter(|note| !note.text.is_empty());
            unplaced.extend(said.map(|note| format!("{}: {}", note.location, note.text)));
            continue;
        };
        let marks = notes.iter().map(|note| {
            let kind = std::mem::replace(&mut kind, AnnotationKind::Context);
            let label = Some(&*note.text).filter(|text| !text.is_empty());
            kind.span(underline(&line, &note.location)).label(label)
        });
        let marks: Vec<_> = marks.collect();
        let snippet = Snippet::source(line).path(&*place.file).line_start(place.line as usize);
        group = group.element(snippet.annotations(marks));
    }
    group = group.elements(unplaced.into_iter().map(|note| Level::NOTE.message(note)));
    group = group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)));
    Renderer::plain().render(&[group])
}

/// A location has only a start. This guesses the end: that of a name with its fields, indexes and
/// calls, or of a run of operator signs.
fn underline(line: &str, Location { file, column, .. }: &Location) -> Range<usize> {
    let indent = line.len() - line.trim_start().len();
    let start = column.checked_sub(1).and_then(|index| line.char_indices().nth(index as usize));
    // nvcc places every access of a statement at its start.
    let is_cuda = file.ends_with(".cu") || file.ends_with(".cuh");
    let Some((start, first)) = start.filter(|it| !is_cuda || it.0 != indent) else {
        return indent..line.len();
    };
    let is_sign = |letter: char| "+-*/<>=&|^%".contains(letter);
    let is_operator = is_sign(first) && !line[start + 1..].starts_with(char::is_alphabetic);
    let mut depth = 0;
    let end = line[start..].char_indices().find(|&(offset, letter)| {
        match letter {
            _ if is_operator => return !is_sign(letter),
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            _ if depth > 0 || offset == 0 => {}
            _ => return !(letter.is_alphanumeric() || "_.!:$".contains(letter)),
        }
        false
    });
    start..end.map_or(line.len(), |(offset, _)| start + offset)
}
