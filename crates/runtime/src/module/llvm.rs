//! Files of LLVM IR, and Metal libraries, which hold a file of bitcode for each function.

use super::language::{Input, Language, Opened, unreadable};
use super::signature::Given;
use super::variables::Variables;
use super::{RawArg, Signature};
use crate::{Error, Result, Sources, Stream, lock};
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;
use warpsmith_front_llvm::metallib::{self, Member};
use warpsmith_front_llvm::{Constants, Dialect, MAX_SOURCE_BYTES, Module, Number, is_bitcode};
use warpsmith_ir::{Class, Diagnostic, Kernel};

struct Llvm {
    contents: Contents,
    /// Metal's entry points that are not kernels, each with its stage.
    other_stages: Vec<(String, &'static str)>,
    constants: Mutex<Constants>,
}

enum Contents {
    Module(Box<Module>),
    /// A kernel's bitcode is read only when it is asked for.
    Library(Library, Vec<Member>),
}

struct Library {
    name: String,
    file: Mutex<Box<dyn Storage>>,
}

trait Storage: Read + Seek + Send {}

impl<T: Read + Seek + Send> Storage for T {}

/// The contents of a Metal library and their length, if the input is one.
fn library_storage(input: Input<'_>) -> Result<Option<(Box<dyn Storage>, u64)>> {
    match input {
        Input::File(path) if path.is_file() && metallib::is_library(&input.read(4)?) => {
            let file = File::open(path).map_err(|error| unreadable(path, &error))?;
            let length = file.metadata().map_err(|error| unreadable(path, &error))?.len();
            Ok(Some((Box::new(file), length)))
        }
        Input::Bytes(bytes) if metallib::is_library(bytes) => {
            Ok(Some((Box::new(Cursor::new(bytes.to_vec())), bytes.len() as u64)))
        }
        _ => Ok(None),
    }
}

pub(super) fn open(name: &str, input: Input<'_>) -> Result<Opened> {
    let mut sources = Sources::default();
    let opened = if let Some((storage, length)) = library_storage(input)? {
        Library { name: name.into(), file: Mutex::new(storage) }.open(length)
    } else {
        let bytes = input.read(MAX_SOURCE_BYTES)?;
        if !is_bitcode(&bytes) {
            sources = sources.with(name.into(), String::from_utf8_lossy(&bytes).into());
        }
        Module::parse(name, &bytes)
            .map(|module| Llvm::new(module.other_stages(), Contents::Module(Box::new(module))))
    };
    let opened = opened.and_then(|llvm| match llvm.other_stages.first() {
        Some(only) if llvm.names().is_empty() => Err(not_a_kernel(only)),
        None if llvm.names().is_empty() => {
            Err(Diagnostic::error(Class::Invalid, format!("{name} has no kernels")))
        }
        _ => Ok(llvm),
    });
    Ok((Box::new(opened.map_err(|it| Error::with_sources(&it, &sources))?), sources))
}

fn not_a_kernel((name, stage): &(String, &str)) -> Diagnostic {
    let message = format!("`{name}` is a Metal {stage} function, and only kernels are supported");
    Diagnostic::error(Class::Unsupported, message)
}

impl Library {
    fn open(self, length: u64) -> Result<Llvm, Diagnostic> {
        let members = metallib::members(&self.name, length, |range| self.read(range))?;
        let (kernels, others): (_, Vec<_>) = members.into_iter().partition(Member::is_kernel);
        let others = others.into_iter().map(|member| (member.name, member.stage)).collect();
        Ok(Llvm::new(others, Contents::Library(self, kernels)))
    }

    /// The range lies within the file, and is no larger than a file of bitcode may be.
    fn read(&self, range: Range<u64>) -> Result<Vec<u8>, Diagnostic> {
        let mut file = lock(&self.file);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let read =
            file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|error| {
            Diagnostic::error(Class::Invalid, format!("cannot read {}: {error}", self.name))
        })
    }
}

impl Llvm {
    fn new(other_stages: Vec<(String, &'static str)>, contents: Contents) -> Self {
        Self { contents, other_stages, constants: Mutex::default() }
    }

    /// Passes on the module that holds a kernel, and the kernel's place there.
    fn with_module<T>(
        &self,
        index: usize,
        work: impl FnOnce(&Module, usize) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        match &self.contents {
            Contents::Module(module) => work(module, index),
            Contents::Library(library, members) => {
                let member = &members[index];
                let bitcode = library.read(member.bitcode.clone())?;
                let (module, index) = member.parse(&library.name, &bitcode)?;
                work(&module, index)
            }
        }
    }
}

impl Language for Llvm {
    fn names(&self) -> Vec<String> {
        match &self.contents {
            Contents::Module(module) => module.names().map(String::from).collect(),
            Contents::Library(_, members) => members.iter().map(|it| it.name.clone()).collect(),
        }
    }

    fn signature(&self, index: usize) -> Result<Signature, Diagnostic> {
        self.with_module(index, |module, index| {
            let entry = module.entry(index)?;
            let mut signature = Signature::of(&entry);
            // Metal's parameters are all pointers, so only their names tell them apart.
            if module.dialect() == Dialect::Air {
                signature.param_names.extend(entry.params.into_iter().map(|param| param.name));
            }
            Ok(signature)
        })
    }

    fn kernel(&self, index: usize) -> Result<Kernel, Diagnostic> {
        let constants = lock(&self.constants).clone();
        self.with_module(index, |module, index| module.kernel(index, &constants))
    }

    fn variable_names(&self) -> Vec<String> {
        match &self.contents {
            Contents::Module(module) => module.variables().map(String::from).collect(),
            Contents::Library(..) => Vec::new(),
        }
    }

    fn load_variable(
        &self,
        index: usize,
        variables: &Variables,
        stream: &Stream,
        sources: &Sources,
    ) -> Result<()> {
        let constants = lock(&self.constants).clone();
        let holder = self.with_module(index, |module, index| module.variable(index, &constants));
        let holder = holder.map_err(|it| Error::with_sources(&it, sources))?;
        variables.define_symbols(&holder, stream)
    }

    fn sharers(&self) -> Range<usize> {
        match &self.contents {
            Contents::Module(module) => 0..module.names().count(),
            // Each function of a library is a module of its own.
            Contents::Library(..) => 0..0,
        }
    }

    fn excuse(&self, name: &str) -> Option<Diagnostic> {
        self.other_stages.iter().find(|other| other.0 == name).map(not_a_kernel)
    }

    fn set_constant(&self, index: u32, elements: &[RawArg<'_>]) -> bool {
        let numbers = elements.iter().filter_map(|element| match element.0 {
            Given::Integer(value) => Some(Number::Integer(value)),
            Given::Float(value) => Some(Number::Float(value)),
            Given::Bytes(bytes) => Some(Number::Bytes(bytes.into())),
            Given::Buffer { .. } => None,
        });
        lock(&self.constants).insert(index, numbers.collect());
        !matches!(&self.contents, Contents::Module(module) if module.dialect() != Dialect::Air)
    }
}
