//! Files of PTX.

use super::Signature;
use super::language::{Input, Language, Opened};
use super::variables::Variables;
use crate::{Error, Result, Sources, Stream};
use warpsmith_front_ptx::{MAX_SOURCE_BYTES, Module};
use warpsmith_ir::{Diagnostic, Kernel};

struct Ptx(Module);

pub(super) fn open(file: &str, input: Input<'_>) -> Result<Opened> {
    let bytes = input.read(MAX_SOURCE_BYTES)?;
    let sources = Sources::default().with(file.into(), String::from_utf8_lossy(&bytes).into());
    let parsed = Module::parse(file, &bytes).map_err(|it| Error::with_sources(&it, &sources))?;
    Ok((Box::new(Ptx(parsed)), sources))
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

    fn load_variable(
        &self,
        index: usize,
        variables: &Variables,
        stream: &Stream,
        sources: &Sources,
    ) -> Result<()> {
        let holder = self.0.variable(index).map_err(|it| Error::with_sources(&it, sources))?;
        variables.define_symbols(&holder, stream)
    }
}
