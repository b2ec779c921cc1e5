//! Files of PTX.

use super::element::Element;
use super::language::{Language, Opened};
use super::{ParamType, Signature};
use crate::{Error, Result, Sources};
use warpsmith_front_ptx::Module;
use warpsmith_ir::{Diagnostic, Entry, Kernel, ParameterType, Type};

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
        Ok(signature(&self.0.entries()[index]))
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

pub(super) fn signature(entry: &Entry) -> Signature {
    let params = entry.params.iter().map(|param| match param.ty {
        ParameterType::Integer(ty) => ParamType::Integer(ty.bytes() as usize),
        ParameterType::Float(Type::BF16) => ParamType::Bfloat16,
        ParameterType::Float(ty) => ParamType::Float(ty.bytes() as usize),
        ParameterType::Pointer => ParamType::Pointer,
        ParameterType::Bytes { size, .. } => ParamType::Struct(size as usize),
    });
    let mut signature = Signature::new(entry.name.clone(), params.collect(), entry.required_block);
    let mangled = Element::of_mangled(&entry.name).filter(|it| it.len() == entry.params.len());
    let stated = entry.params.iter().map(|param| Element::named(param.pointee.as_deref()?));
    signature.elements = mangled.unwrap_or_else(|| stated.collect());
    signature
}
