//! Which lines to show for code that was inlined, perhaps out of a library.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Inlined, Inlining, Kernel, Span};

/// What is kept of a chain of inlined calls.
#[derive(Clone, Copy)]
pub struct Frames {
    innermost: Span,
    /// The innermost line in the folder of `home`. Reports point here first.
    shown: Span,
    /// The innermost line in the user's own file: a main source if the chain has one, since a library's
    /// kernel may call the user's code, and otherwise the outermost file.
    home: Span,
}

impl Frames {
    /// A line that was not inlined.
    pub fn at(span: Span) -> Self {
        Self { innermost: span, shown: span, home: span }
    }

    /// Those that [`Lines::span`] made this span of.
    pub fn of(kernel: &Kernel, span: Span) -> Self {
        let shown = Span::new(span.file, span.line, span.column);
        match kernel.inlining(span) {
            Some(&Inlining { innermost, home }) => Self { innermost, shown, home },
            None => Self::at(shown),
        }
    }
}

#[derive(Default)]
pub struct Lines {
    /// One for each of the kernel's files that has been looked at.
    files: Vec<File>,
    folders: FxHashMap<String, usize>,
    inlinings: FxHashMap<Inlining, Inlined>,
}

#[derive(Clone, Copy)]
struct File {
    folder: usize,
    /// It is what a compiler is run on, and no header.
    is_main: bool,
}

impl Lines {
    /// The frames of a line in a function that was inlined at `caller`.
    pub fn enter(&mut self, kernel: &Kernel, caller: Frames, own: Span) -> Frames {
        let file = self.file(kernel, own);
        let home = self.file(kernel, caller.home);
        if own.file == caller.home.file || file.is_main && !home.is_main {
            return Frames::at(own);
        }
        let shown = if file.folder == home.folder { own } else { caller.shown };
        Frames { innermost: own, shown, home: caller.home }
    }

    pub fn span(&mut self, kernel: &mut Kernel, frames: Frames) -> Span {
        let Frames { innermost, shown, home } = frames;
        if innermost == shown && home == shown {
            return shown;
        }
        let inlined = self.inlinings.entry(Inlining { innermost, home }).or_insert_with_key(|it| {
            kernel.inlinings.push(*it);
            Inlined(kernel.inlinings.len() as u32)
        });
        Span { inlined: *inlined, ..shown }
    }

    fn file(&mut self, kernel: &Kernel, span: Span) -> File {
        for path in &kernel.files[self.files.len()..] {
            let folder = &path[..path.rfind(['/', '\\']).unwrap_or(0)];
            let next = self.folders.len();
            let folder = *self.folders.entry(folder.into()).or_insert(next);
            let endings = [".cu", ".cl", ".c", ".cc", ".cpp", ".cxx"];
            self.files.push(File { folder, is_main: endings.iter().any(|it| path.ends_with(it)) });
        }
        self.files[usize::from(span.file)]
    }
}
