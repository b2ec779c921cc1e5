//! Where each instruction came from: the user's source if there is debug information, or else
//! the IR. Bitcode has no lines, so there a place is such as `file.bc(function):7`, by instructions.

use super::Translator;
use crate::limits::MAX_NESTING;
use crate::model::{GlobalId, Instruction, MetaId, Metadata};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use warpsmith_ir::{Diagnostic, Span};

#[derive(Default)]
pub struct Spans {
    /// That of the kernel's own source.
    folder: Option<PathBuf>,
    /// Each file's index in the kernel, and whether it is in that folder.
    files: FxHashMap<MetaId, Option<(u16, bool)>>,
    /// The index of the file that stands for each function of bitcode.
    functions: FxHashMap<GlobalId, u16>,
    /// The indexes that are of the user's source.
    sources: FxHashSet<u16>,
}

impl Translator<'_> {
    /// Gives the span of a kernel's header.
    pub(super) fn begin_spans(&mut self, kernel: GlobalId) -> Span {
        let attachments =
            self.module.function(kernel).into_iter().flat_map(|function| &function.attachments);
        let scope = attachments.filter(|(kind, _)| kind == "dbg").map(|it| it.1).next();
        let path = self.file_of(scope).and_then(|file| self.path(file));
        self.spans.folder = path.and_then(|path| path.parent().map(Path::to_owned));
        Span { file: 0, line: self.module.globals[kernel].line, column: 0 }
    }

    fn file_of(&self, scope: Option<MetaId>) -> Option<MetaId> {
        if let Metadata::Scope { file } = self.module.metadata[scope?] { file } else { None }
    }

    fn path(&self, file: MetaId) -> Option<PathBuf> {
        let Metadata::File { name, directory } = self.module.metadata[file] else { return None };
        let path = Path::new(self.module.meta_text(directory).unwrap_or_default())
            .join(self.module.meta_text(name)?);
        (path.as_os_str().len() <= 4096).then_some(path)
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
        Span { file, line: instruction.line, column: 0 }
    }

    fn file(&mut self, scope: Option<MetaId>) -> Option<(u16, bool)> {
        let file = self.file_of(scope)?;
        if !self.spans.files.contains_key(&file) {
            let entry = self.path(file).and_then(|path| {
                let index = self.add_file(&path.to_string_lossy())?;
                self.spans.sources.insert(index);
                Some((index, self.spans.folder.as_ref().is_none_or(|it| path.starts_with(it))))
            });
            self.spans.files.insert(file, entry);
        }
        self.spans.files[&file]
    }

    /// Code from a library points at the call in the user's own folder.
    pub(super) fn span(
        &mut self,
        function: GlobalId,
        instruction: &Instruction,
        caller: Span,
    ) -> Span {
        let mut next = instruction.location;
        for _ in 0..MAX_NESTING {
            let Some(&Metadata::Location { line, column, scope, inlined_at }) =
                next.map(|id| &self.module.metadata[id])
            else {
                break;
            };
            if let Some((file, true)) = self.file(scope)
                && line != 0
            {
                return Span { file, line, column: column.try_into().unwrap_or(0) };
            }
            next = inlined_at;
        }
        let nearby = [caller, self.b.span].into_iter().find(|&span| self.is_in_source(span));
        nearby.unwrap_or_else(|| self.span_in_module(function, instruction))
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
