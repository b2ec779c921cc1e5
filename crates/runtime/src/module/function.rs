//! One kernel of a module, and its launches.

use super::language::Language;
use super::usage::Usage;
use super::variables::{Id, Variables};
use super::{RawArg, Signature, tables};
use crate::{Grid, Padding, Program, Remark, Result, Sources, Stream, remarks, with_deep_stack};
use smallvec::SmallVec;
use std::sync::Arc;
use warpsmith_ir::Kernel;

/// An entry point of a [`Module`](super::Module). It keeps the module's variables alive.
pub trait Function: Send + Sync {
    fn signature(&self) -> &Signature;

    fn sources(&self) -> &Sources;

    /// Queues a launch. Numbers are converted to the types of their parameters.
    ///
    /// # Safety
    ///
    /// As for [`Program::launch`]. The kernel may use its module's variables too.
    unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[RawArg<'_>],
        padding: Padding,
    ) -> Result<()>;

    /// What the kernel needs of a launch in which `buffers` tells which arguments are buffers.
    fn usage(&self, buffers: &[bool]) -> Result<Usage>;

    /// As [`remarks`] gives them. Call it on a deep stack.
    fn remarks(&self, block: Option<[u32; 3]>) -> Result<Vec<Remark>>;

    /// The IR, for compiling ahead of time. Call it on a deep stack. For a target that cannot hold
    /// variables, those that no kernel of the module writes become constant tables.
    fn standing_alone(&self, can_hold_variables: bool) -> Result<Kernel>;
}

/// An entry point that is one kernel.
pub(super) struct Translated {
    id: Id,
    signature: Signature,
    program: Program,
    /// The module's variables and the kernels that share them, if this kernel uses any.
    module: Option<(Arc<Variables>, Arc<dyn Language>)>,
}

impl Translated {
    pub fn new(
        program: Program,
        signature: Signature,
        variables: &Arc<Variables>,
        file: &Arc<dyn Language>,
    ) -> Self {
        let uses_variables = variables.are_used_by(program.kernel());
        let module = uses_variables.then(|| (variables.clone(), file.clone()));
        Self { id: Id::fresh(), signature, program, module }
    }
}

impl Function for Translated {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn sources(&self) -> &Sources {
        self.program.sources()
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[RawArg<'_>],
        padding: Padding,
    ) -> Result<()> {
        let fitted = self.signature.fit(args)?;
        let args: SmallVec<[_; 16]> = fitted.iter().map(|arg| arg.as_argument()).collect();
        let Some((variables, _)) = &self.module else {
            // SAFETY: the caller's promise.
            return unsafe { self.program.launch(stream, grid, &args, padding) };
        };
        let linked = variables.link(self.id, &self.program, stream)?;
        // SAFETY: the caller's promise; and it was linked in this stream's context.
        unsafe { linked.launch(stream, grid, &args, padding) }
    }

    fn usage(&self, buffers: &[bool]) -> Result<Usage> {
        let kernel = self.program.kernel();
        with_deep_stack(|| Ok(Usage::of(kernel.clone(), &self.signature.elements, buffers)))
    }

    fn remarks(&self, block: Option<[u32; 3]>) -> Result<Vec<Remark>> {
        remarks(self.program.kernel().clone(), block, self.sources())
    }

    fn standing_alone(&self, can_hold_variables: bool) -> Result<Kernel> {
        let mut kernel = self.program.kernel().clone();
        if !can_hold_variables && let Some((_, file)) = &self.module {
            // A kernel that is refused never runs, and so writes nothing.
            let others = file.sharers().filter_map(|index| file.kernel(index).ok());
            tables::freeze_unwritten(std::slice::from_mut(&mut kernel), others);
        }
        Ok(kernel)
    }
}
