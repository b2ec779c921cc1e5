//! The ISPC compiler, for loading a file with options or for making an object file of it.
//!
//! ```
//! // As in a build script:
//! let program = warpsmith::ispc::Compiler::new().define("TILE=16").compile("examples/scale.ispc")?;
//! # let folder = tempfile::tempdir()?;
//! # let out_dir = folder.path();
//! std::fs::write(out_dir.join("scale.o"), program.object()?)?;
//! std::fs::write(out_dir.join("scale.h"), program.header())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::{Error, Module, Result};
use std::fmt;
use std::path::{Path, PathBuf};
use warpsmith_back_x86::{Level, Linkable, Routine};
use warpsmith_front_ispc::{Host, Options, Plan, Unit};
use warpsmith_runtime::module::ispc::{self, Target, Text};
use warpsmith_runtime::with_deep_stack;

/// How to compile ISPC. The defaults are those of `ispc --target=avx2-i32x8`.
///
/// ```
/// let compiler = warpsmith::ispc::Compiler::new()
///     .define("TILE=16")
///     .include("include")
///     .target("avx2-i32x16")?
///     .assertions(false)
///     .fused_multiply_add(false)
///     .wrap_signed_int(true)
///     .precise_maths(true)
///     .wide_sizes(true)
///     .standard_library(false);
/// assert_eq!(compiler.load("examples/scale.ispc")?.names(), ["scale"]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    target: Target,
    options: Options,
}

impl Compiler {
    /// With every option at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Defines a macro, given as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.options.defines.push(definition.into());
        self
    }

    /// Adds a folder in which `#include` looks.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.include_folders.push(folder.into());
        self
    }

    /// Takes one of ispc's targets for AVX2 or AVX-512, such as `avx2-i32x16` or `avx512skx-x16`. It
    /// sets the size of a gang on the CPU; on other devices that is always 32. An object has the
    /// target's instructions, and a loaded module the best that this processor has.
    pub fn target(self, name: &str) -> Result<Self> {
        Ok(Self { target: Target::named(name)?, ..self })
    }

    /// Whether `assert` does anything. It does by default.
    pub fn assertions(mut self, on: bool) -> Self {
        self.options.has_assertions = on;
        self
    }

    /// Whether a multiply and an add may become one operation, rounded once. They may by default.
    pub fn fused_multiply_add(mut self, on: bool) -> Self {
        self.options.fuses_multiplies = on;
        self
    }

    /// Whether an index may rely on signed arithmetic wrapping. By default it may not.
    pub fn wrap_signed_int(mut self, on: bool) -> Self {
        self.options.wraps_signed = on;
        self
    }

    /// Whether `sin`, `cos`, `pow` and `rsqrt` of a `float` are as precise on the CPU as elsewhere.
    /// By default they are quicker, and about as precise as ispc's.
    pub fn precise_maths(mut self, on: bool) -> Self {
        self.options.has_precise_maths = on;
        self
    }

    /// Whether `size_t` and the difference of pointers have 64 bits, and a varying index of 32 bits
    /// may reach past 2 GiB on the CPU. By default neither holds, as under ispc's `--addressing=32`.
    pub fn wide_sizes(mut self, on: bool) -> Self {
        self.options.has_wide_sizes = on;
        self
    }

    /// Whether programs see the standard library. They do by default.
    pub fn standard_library(mut self, on: bool) -> Self {
        self.options.has_library = on;
        self
    }

    /// Like [`Module::load`], with these options. The module's kernels are the file's exports.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module> {
        ispc::load(path.as_ref(), self.target, self.options.clone()).map(Module)
    }

    /// Reads and checks a file.
    pub fn compile(&self, path: impl AsRef<Path>) -> Result<Program> {
        let text = Text::read(path.as_ref())?;
        let options = self.target.applied_to(self.options.clone());
        Ok(Program {
            unit: with_deep_stack(|| text.parse(options))?,
            text,
            level: self.target.level,
        })
    }
}

/// An ISPC file, ready to become an object file and a header that take the place of ispc's.
///
/// ```
/// let program = warpsmith::ispc::Compiler::new().compile("examples/scale.ispc")?;
/// assert!(program.object()?.starts_with(b"\x7fELF"));
/// assert!(program.header().contains("void scale(float *image, int32_t width"));
/// assert!(program.header_with_guard("SCALE_H").contains("#ifndef SCALE_H"));
/// assert!(program.files().eq([std::path::Path::new("examples/scale.ispc")]));
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Program {
    unit: Unit,
    text: Text,
    level: Level,
}

impl Program {
    /// The file, and then those that it includes.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.unit.files().iter().map(|file| Path::new(&**file))
    }

    /// The C and C++ declarations of the exports, after `#pragma once`.
    pub fn header(&self) -> String {
        self.unit.header(None)
    }

    /// Like [`header`](Self::header), with this macro as an include guard.
    pub fn header_with_guard(&self, guard: &str) -> String {
        self.unit.header(Some(guard))
    }

    /// Position-independent x86-64 code for the target, as an ELF object.
    pub fn object(&self) -> Result<Vec<u8>> {
        with_deep_stack(|| {
            let refused = |refusal| Error::with_sources(&refusal, &self.text.sources());
            let (mut plan, mut object) = (Plan::new(&self.unit, Host::Object), Linkable::default());
            plan.add_public(&self.unit);
            for routine in plan.routines(&self.unit).map_err(refused)? {
                object.add_routine(
                    &Routine::compile(routine.kernel, self.level).map_err(refused)?,
                    routine.is_exported,
                );
            }
            plan.data.iter().for_each(|variable| object.add_variable(variable));
            Ok(object.finish())
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.unit.files()[0]).finish()
    }
}
