//! Files of PTX.

use super::Signature;
use super::language::{Language, Opened};
use crate::{Error, Result, Sources};
use warpsmith_front_ptx::Module;
use warpsmith_ir::{Diagnostic, Kernel};

pub(super) struct Ptx(Module);

impl Ptx {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Opened> {
        let sources = Sources::default().with(file.into(), String::from_utf8_lossy(bytes).into());
        let parsed = Module::parse(file, bytes).map_err(|it| Error::with_sources(&it, &sources))?;
        Ok((Box::new(Self(parsed)), sources))
    }
}

impl Language for Ptx {
    fn names(&self) -> Vec<String> {
        self.0.entries().iter().map(|entry| entry.name.clone()).collect()
    }

    fn signature(&self, index: usize) -> Result<Signature, Diagnostic> {
        Ok(Signature::of(&self.0.entries()[index]))
    }

    fn kernel(&self, index: usize) -> Result<Kernel, Diagnostic> {
        self.0.kernel(&self.0.entries()[index].name)
    }

    fn variable_names(&self) -> Vec<String> {
        self.0.variables().map(String::from).collect()
    }

    fn variable(&self, index: usize) -> Result<Kernel, Diagnostic> {
        self.0.variable(index)
    }
}
