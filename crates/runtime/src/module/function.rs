//! One kernel of a module, and its launches.

use super::language::Language;
use super::usage::Usage;
use super::variables::{Id, Variables};
use super::{Signature, tables};
use crate::{Argument, Grid, Padding, Program, Result, Sources, Stream, with_deep_stack};
use std::sync::Arc;
use warpsmith_ir::Kernel;

/// A kernel of a [`Module`](super::Module). It keeps the module's variables alive.
pub struct Function {
    id: Id,
    signature: Signature,
    program: Program,
    /// The module's variables and the kernels that share them, if this kernel uses any.
    module: Option<(Arc<Variables>, Arc<dyn Language>)>,
}

impl Function {
    pub(super) fn new(
        program: Program,
        signature: Signature,
        variables: &Arc<Variables>,
        file: &Arc<dyn Language>,
    ) -> Self {
        let uses_variables = variables.are_used_by(program.kernel());
        let module = uses_variables.then(|| (variables.clone(), file.clone()));
        Self { id: Id::fresh(), signature, program, module }
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn sources(&self) -> &Sources {
        self.program.sources()
    }

    /// Queues a launch. [`Signature::fit`] converts numbers to the types of the parameters.
    ///
    /// # Safety
    ///
    /// As for [`Program::launch`]. The kernel may use its module's variables too.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[Argument<'_>],
        padding: Padding,
    ) -> Result<()> {
        let Some((variables, _)) = &self.module else {
            // SAFETY: the caller's promise.
            return unsafe { self.program.launch(stream, grid, args, padding) };
        };
        let linked = variables.link(self.id, &self.program, stream)?;
        // SAFETY: the caller's promise; and it was linked in this stream's context.
        unsafe { linked.launch(stream, grid, args, padding) }
    }

    /// What the kernel needs of a launch in which `buffers` tells which arguments are buffers.
    pub fn usage(&self, buffers: &[bool]) -> Result<Usage> {
        let kernel = self.program.kernel();
        with_deep_stack(|| Ok(Usage::of(kernel.clone(), &self.signature.elements, buffers)))
    }

    /// The IR, for compiling ahead of time. Call it on a deep stack. For a target that cannot hold
    /// variables, those that no kernel of the module writes become constant tables.
    pub fn standing_alone(&self, can_hold_variables: bool) -> Kernel {
        let mut kernel = self.program.kernel().clone();
        if !can_hold_variables && let Some((_, file)) = &self.module {
            // A kernel that is refused never runs, and so writes nothing.
            let others = file.sharers().filter_map(|index| file.kernel(index).ok());
            tables::freeze_unwritten(std::slice::from_mut(&mut kernel), others);
        }
        kernel
    }
}
