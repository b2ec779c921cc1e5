//! The driver's `malloc` and `free`.

use super::Emitter;
use warpsmith_ir::{InstData, Op};

/// The names that a module with a heap cannot give to anything else.
pub const FUNCTIONS: [&str; 3] = ["malloc", "__cuda_syscall_aligned_malloc", "free"];

const MALLOC: &str = ".extern .func (.param .b64 address) malloc(.param .b64 bytes);\n";
const ALIGNED_MALLOC: &str = ".extern .func (.param .b64 address) \
    __cuda_syscall_aligned_malloc(.param .b64 bytes, .param .b64 alignment);\n";
const FREE: &str = ".extern .func free(.param .b64 address);\n";

impl Emitter<'_> {
    pub(super) fn heap(&mut self, inst: &InstData) {
        let (name, declaration) = match (inst.op, inst.args.len()) {
            (Op::Free, _) => ("free", FREE),
            (_, 1) => ("malloc", MALLOC),
            _ => ("__cuda_syscall_aligned_malloc", ALIGNED_MALLOC),
        };
        self.module.external(declaration);
        let (args, results) = (self.sources(&inst.args), self.define_all(&inst.results));
        self.call(name, results.first().copied(), &args);
    }
}
