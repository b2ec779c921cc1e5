//! Where each instruction came from: the user's source if there is debug information, or else
//! the IR. Bitcode has no lines, so there a place is such as `file.bc(function):7`, by instructions.

use super::Translator;
use crate::limits::MAX_NESTING;
use crate::model::{GlobalId, Instruction, MetaId, Metadata};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::path::{Path, PathBuf};
use warpsmith_ir::{Diagnostic, Span};
use warpsmith_lower::import::{Frames, Lines};

#[derive(Default)]
pub struct Spans {
    lines: Lines,
    /// Each file's index in the kernel.
    files: FxHashMap<MetaId, Option<u16>>,
    /// The same by path, since a module may describe one file several times.
    paths: FxHashMap<PathBuf, u16>,
    /// The index of the file that stands for each function of bitcode.
    functions: FxHashMap<GlobalId, u16>,
    /// The indexes that are of the user's source.
    sources: FxHashSet<u16>,
}

impl Translator<'_> {
    fn file_of(&self, scope: Option<MetaId>) -> Option<MetaId> {
        if let Metadata::Scope { file } = self.module.metadata[scope?] { file } else { None }
    }

    fn path(&self, file: MetaId) -> Option<PathBuf> {
        let Metadata::File { name, directory } = self.module.metadata[file] else { return None };
        let path = Path::new(self.module.meta_text(directory).unwrap_or_default())
            .join(self.module.meta_text(name)?);
        // clang leaves `./` in the path of a header that lies beside its source.
        (path.as_os_str().len() <= 4096).then(|| path.components().collect())
    }

    fn add_file(&mut self, name: &str) -> Option<u16> {
        let index = u16::try_from(self.kernel.files.len()).ok()?;
        self.kernel.files.push(name.into());
        Some(index)
    }

    pub fn is_in_source(&self, span: Span) -> bool {
        self.spans.sources.contains(&span.file)
    }

    fn span_in_module(&mut self, function: GlobalId, instruction: &Instruction) -> Span {
        if self.module.is_bitcode && !self.spans.functions.contains_key(&function) {
            let name = format!("{}({:.200})", self.module.file, self.module.globals[function].name);
            let index = self.add_file(&name).unwrap_or(0);
            self.spans.functions.insert(function, index);
        }
        let file = self.spans.functions.get(&function).copied().unwrap_or(0);
        Span::new(file, instruction.line, 0)
    }

    fn file(&mut self, scope: Option<MetaId>) -> Option<u16> {
        let file = self.file_of(scope)?;
        if !self.spans.files.contains_key(&file) {
            let index = self.path(file).and_then(|path| self.source_file(path));
            self.spans.files.insert(file, index);
        }
        self.spans.files[&file]
    }

    fn source_file(&mut self, path: PathBuf) -> Option<u16> {
        if let Some(&known) = self.spans.paths.get(&path) {
            return Some(known);
        }
        let index = self.add_file(&path.to_string_lossy())?;
        self.spans.sources.insert(index);
        self.spans.paths.insert(path, index);
        Some(index)
    }

    /// The line of an instruction, and then those of the calls that LLVM inlined it at.
    fn inlined_lines(&mut self, instruction: &Instruction) -> SmallVec<[Span; 8]> {
        let mut lines = SmallVec::new();
        let mut next = instruction.location;
        for _ in 0..MAX_NESTING {
            let Some(&Metadata::Location { line, column, scope, inlined_at }) =
                next.map(|id| &self.module.metadata[id])
            else {
                break;
            };
            if let Some(file) = self.file(scope).filter(|_| line != 0) {
                lines.push(Span::new(file, line, column.try_into().unwrap_or(0)));
            }
            next = inlined_at;
        }
        lines
    }

    /// `caller` is the span of the call that we are inlining.
    pub(super) fn span(
        &mut self,
        function: GlobalId,
        instruction: &Instruction,
        caller: Span,
    ) -> Span {
        let mut frames = self.is_in_source(caller).then(|| Frames::of(&self.kernel, caller));
        for own in self.inlined_lines(instruction).into_iter().rev() {
            frames = Some(match frames {
                Some(outer) => self.spans.lines.enter(&self.kernel, outer, own),
                None => Frames::at(own),
            });
        }
        match frames {
            Some(frames) => self.spans.lines.span(&mut self.kernel, frames),
            None if self.is_in_source(self.b.span) => self.b.span,
            None => self.span_in_module(function, instruction),
        }
    }

    /// Gives an error the place of an instruction of `function`, unless a callee has given it one.
    pub(super) fn locate(
        &mut self,
        error: Diagnostic,
        function: GlobalId,
        instruction: &Instruction,
    ) -> Diagnostic {
        if !error.notes.is_empty() {
            return error;
        }
        let (span, own) = (self.b.span, self.span_in_module(function, instruction));
        let source = self.kernel.locate(span).filter(|_| self.is_in_source(span));
        match source {
            Some(_) if self.module.is_bitcode => error.at(source),
            _ => error.at(self.kernel.locate(own)).note(source, "compiled from this"),
        }
    }
}
