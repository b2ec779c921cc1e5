//! Files of ISPC, whose kernels are their exports.
//!
//! On the CPU an export is a native function. On another device it is one warp, unless it launches
//! tasks: then it is a native function whose memory and tasks are on that device.

mod call;
mod callbacks;
mod mirrors;
mod routines;
mod target;
mod text;

pub use target::Target;
pub use text::Text;

use super::language::{Input, Language, Opened};
use super::usage::{BufferUsage, Element, Usage};
use super::variables::Variables;
use super::{Function, Module, RawArg, Signature};
use crate::level::host_level;
use crate::remarks::by_line;
use crate::{
    DeviceKind, Error, Grid, Padding, Remark, Result, Sources, Stream, lock, with_deep_stack,
};
use routines::Routines;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use warpsmith_back_x86::{Level, Routine};
use warpsmith_front_ispc::{Host, Launchable, MAX_SOURCE_BYTES, Options, Plan, Unit};
use warpsmith_ir::{Class, Diagnostic, Kernel};

const WARP: u32 = 32;

/// A file's code in one context. It is locked throughout a call, and before any other lock.
pub(super) type SharedRoutines = Arc<Mutex<Option<Routines>>>;

/// Like [`Module::load`], for ISPC with these options.
pub fn load(path: &Path, target: Target, options: Options) -> Result<Module> {
    let name = path.to_string_lossy();
    let opened = with_deep_stack(|| open(&name, Input::File(path), target, options))?;
    Ok(Module::new(&name, opened))
}

pub(super) fn open(
    name: &str,
    input: Input<'_>,
    target: Target,
    options: Options,
) -> Result<Opened> {
    let text = Text::new(name, &input.read(MAX_SOURCE_BYTES)?);
    let sources = text.sources();
    let source =
        Source { text, sources: sources.clone(), target, options, units: Default::default() };
    // A program may be written for one size of gang alone.
    let unit = source.unit(false).or_else(|refusal| source.unit(true).map_err(|_| refusal));
    let unit = unit.map_err(|refusal| source.refused(&refusal))?;
    let exports = unit.launchables().into_iter().filter(|it| !it.is_task).collect();
    let ispc = Ispc { source: Arc::new(source), exports, variable_names: unit.variable_names() };
    Ok((Box::new(ispc), sources))
}

/// A file is parsed for each size of gang, since that is a constant of the program.
struct Source {
    text: Text,
    sources: Sources,
    target: Target,
    options: Options,
    /// For the CPU, and for a warp.
    units: [OnceLock<Result<Arc<Unit>, Diagnostic>>; 2],
}

impl Source {
    fn unit(&self, is_for_warp: bool) -> Result<Arc<Unit>, Diagnostic> {
        let parse = || {
            let options = match self.options.clone() {
                options if is_for_warp => Options { gang: WARP, element_bytes: 4, ..options },
                options => self.target.applied_to(options),
            };
            self.text.unit(options).map(Arc::new)
        };
        self.units[usize::from(is_for_warp)].get_or_init(parse).clone()
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.sources)
    }

    /// Lends the file's code in the stream's context.
    fn with_routines<T>(
        &self,
        variables: &Variables,
        stream: &Stream,
        work: impl FnOnce(&mut Routines) -> Result<T>,
    ) -> Result<T> {
        let shared = variables.routines(stream);
        let mut slot = lock(&shared);
        if let Some(routines) = &mut *slot {
            return work(routines);
        }
        let is_remote = stream.context().hardware().kind != DeviceKind::Cpu;
        let unit = with_deep_stack(|| self.unit(is_remote).map_err(|it| self.refused(&it)))?;
        work(slot.insert(Routines::new(unit, is_remote, self.sources.clone())))
    }

    /// For an export on the CPU, with all that it calls and launches.
    fn remarks(&self, name: &str, level: Level) -> Result<Vec<Remark>, Diagnostic> {
        let unit = self.unit(false)?;
        let mut plan = Plan::new(&unit, Host::Object);
        plan.add_entry(&unit, find_export(&unit, name)?.function);
        let routines = plan.routines(&unit)?.into_iter();
        Ok(by_line(routines.flat_map(|it| Routine::remarks(it.kernel, level)).collect()))
    }

    /// What a GPU runs: tasks, and exports that launch nothing.
    fn kernels(&self) -> Result<Vec<Kernel>, Diagnostic> {
        let unit = self.unit(true)?;
        let runs_as_warp = |it: &Launchable| it.is_task || !it.launches;
        let warps = unit.launchables().into_iter().filter(runs_as_warp);
        warps.map(|warp| unit.kernel(warp.function, false)).collect()
    }

    /// The export with this name, as a warp that holds its own variables.
    fn kernel(&self, name: &str) -> Result<Kernel, Diagnostic> {
        let unit = self.unit(true)?;
        let export = find_export(&unit, name)?;
        if export.launches {
            let message = format!("`{name}` launches tasks, so it runs on the host");
            let refusal = Diagnostic::error(Class::Unsupported, message);
            return Err(refusal.help("build the whole file to get its tasks"));
        }
        unit.kernel(export.function, false)
    }
}

fn find_export(unit: &Unit, name: &str) -> Result<Launchable, Diagnostic> {
    let found = unit.launchables().into_iter().find(|it| !it.is_task && it.entry.name == name);
    found.ok_or_else(|| {
        let message = format!("`{name}` is not exported for this device's size of gang");
        Diagnostic::error(Class::Unsupported, message)
    })
}

struct Ispc {
    source: Arc<Source>,
    exports: Vec<Launchable>,
    variable_names: Vec<String>,
}

fn usage(export: &Launchable) -> Usage {
    let params = export.entry.params.iter().zip(&export.is_used);
    let buffers = params.map(|(param, &is_touched)| {
        let element = param.pointee.as_deref().and_then(Element::named);
        let declared = Some(element.unwrap_or(Element::Other));
        BufferUsage { declared, is_touched, ..BufferUsage::default() }
    });
    Usage { buffers: buffers.collect(), ..Usage::default() }
}

impl Language for Ispc {
    fn names(&self) -> Vec<String> {
        self.exports.iter().map(|export| export.entry.name.clone()).collect()
    }

    fn signature(&self, index: usize) -> Result<Signature, Diagnostic> {
        Ok(Signature::of(&self.exports[index].entry))
    }

    fn kernel(&self, index: usize) -> Result<Kernel, Diagnostic> {
        self.source.kernel(&self.exports[index].entry.name)
    }

    fn own_function(&self, index: usize, variables: &Arc<Variables>) -> Option<Arc<dyn Function>> {
        let export = &self.exports[index];
        Some(Arc::new(Export {
            source: self.source.clone(),
            variables: variables.clone(),
            signature: Signature::of(&export.entry),
            usage: usage(export),
        }))
    }

    fn variable_names(&self) -> Vec<String> {
        self.variable_names.clone()
    }

    /// A file's variables are made together.
    fn load_variable(
        &self,
        _: usize,
        variables: &Variables,
        stream: &Stream,
        _: &Sources,
    ) -> Result<()> {
        self.source.with_routines(variables, stream, |it| it.load_variables(variables, stream))
    }

    /// An export that launches runs on the host.
    fn has_only_kernels(&self) -> bool {
        self.exports.iter().all(|export| !export.launches)
    }

    fn kernels(&self) -> Result<Vec<Kernel>, Diagnostic> {
        self.source.kernels()
    }
}

struct Export {
    source: Arc<Source>,
    variables: Arc<Variables>,
    signature: Signature,
    usage: Usage,
}

impl Function for Export {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn sources(&self) -> &Sources {
        &self.source.sources
    }

    /// An export has one gang, and its code never reads past a buffer.
    unsafe fn launch(
        &self,
        stream: &Stream,
        _: Grid,
        args: &[RawArg<'_>],
        _: Padding,
    ) -> Result<()> {
        self.source.with_routines(&self.variables, stream, |routines| {
            // SAFETY: the caller's promise.
            unsafe { routines.call(self.signature.name(), args, &self.variables, stream) }
        })
    }

    fn usage(&self, _: &[bool]) -> Result<Usage> {
        Ok(self.usage.clone())
    }

    fn remarks(&self, _: Option<[u32; 3]>) -> Result<Vec<Remark>> {
        self.source
            .remarks(self.signature.name(), host_level()?)
            .map_err(|it| self.source.refused(&it))
    }

    fn standing_alone(&self, _: bool) -> Result<Kernel> {
        self.source.kernel(self.signature.name()).map_err(|it| self.source.refused(&it))
    }
}
