//! Files of ISPC, whose kernels are their exports.
//!
//! On the CPU an export is a native function. On another device it is one warp, unless it launches
//! tasks: then it is a native function whose memory and tasks are on that device.

mod call;
mod callbacks;
mod instance;
mod mirrors;

use super::function::Callable;
use crate::usage::{BufferUsage, Element, Usage};
use crate::{Device, DeviceKind, Error, Function, Grid, Module, RawArg, Result, Signature, Target};
use instance::Instance;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use warpsmith_front_ispc::{Launchable, MAX_SOURCE_BYTES, Options, Unit};
use warpsmith_ir::{Class, Diagnostic, Kernel};
use warpsmith_runtime::module::{self, Language, read};
use warpsmith_runtime::{Sources, lock, with_deep_stack};

const WARP: u32 = 32;

pub(super) fn is_ispc(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ispc"))
}

pub(crate) fn for_avx2(mut options: Options) -> Options {
    options.defines.insert(0, "ISPC_TARGET_AVX2".into());
    options
}

/// A file, and those that it includes as they were when they were first read.
pub(crate) struct Text {
    file: Arc<str>,
    text: Arc<str>,
    included: Mutex<FxHashMap<PathBuf, Option<Vec<u8>>>>,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(&path.to_string_lossy(), &read(path, MAX_SOURCE_BYTES)?))
    }

    pub fn new(file: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into();
        Self { file: file.into(), text, included: Mutex::default() }
    }

    pub fn sources(&self) -> Sources {
        Sources::default().with(self.file.clone(), self.text.clone())
    }

    pub fn parse(&self, options: Options) -> Result<Unit> {
        self.unit(options).map_err(|refusal| Error::with_sources(&refusal, &self.sources()))
    }

    fn unit(&self, options: Options) -> Result<Unit, Diagnostic> {
        let mut included = lock(&self.included);
        let from_disk =
            |path: &PathBuf| path.is_file().then(|| read(path, MAX_SOURCE_BYTES).ok()).flatten();
        let mut include =
            |path: &Path| included.entry(path.into()).or_insert_with_key(from_disk).clone();
        Unit::parse(&self.file, &self.text, options, &mut include)
    }
}

/// A file is parsed for each size of gang, since that is a constant of the program.
struct Source {
    text: Text,
    options: Options,
    /// For the CPU, and for a warp.
    units: [OnceLock<Result<Arc<Unit>, Diagnostic>>; 2],
    instances: Mutex<Vec<(Device, Arc<Mutex<Instance>>)>>,
}

impl Source {
    fn unit(&self, is_for_warp: bool) -> Result<Arc<Unit>, Diagnostic> {
        let parse = || {
            let options = match self.options.clone() {
                options if is_for_warp => Options { gang: WARP, element_bytes: 4, ..options },
                options => for_avx2(options),
            };
            self.text.unit(options).map(Arc::new)
        };
        self.units[usize::from(is_for_warp)].get_or_init(parse).clone()
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.text.sources())
    }

    fn instance(&self, device: &Device) -> Result<Arc<Mutex<Instance>>> {
        let mut instances = lock(&self.instances);
        if let Some((_, known)) = instances.iter().find(|(other, _)| other == device) {
            return Ok(known.clone());
        }
        let unit = with_deep_stack(|| {
            self.unit(device.kind() != DeviceKind::Cpu).map_err(|it| self.refused(&it))
        })?;
        let instance = Arc::new(Mutex::new(Instance::new(device, unit, self.text.sources())));
        instances.push((device.clone(), instance.clone()));
        Ok(instance)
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

pub(crate) struct Ispc {
    source: Arc<Source>,
    exports: Vec<Launchable>,
}

impl Ispc {
    pub fn open(text: Text, options: Options) -> Result<Module> {
        let (units, instances) = Default::default();
        let source = Arc::new(Source { text, options, units, instances });
        // A program may be written for one size of gang alone.
        let unit = with_deep_stack(|| {
            source
                .unit(false)
                .or_else(|refusal| source.unit(true).map_err(|_| source.refused(&refusal)))
        })?;
        let entries: Vec<_> = unit.launchables().into_iter().filter(|it| !it.is_task).collect();
        let export = |export: &Launchable| {
            let source = source.clone();
            Function::of(Arc::new(Export {
                source,
                signature: Signature::of(&export.entry),
                usage: usage(export),
            }))
        };
        let exports = entries.iter().map(export).collect();
        let parsed = Box::new(Self { source: source.clone(), exports: entries });
        let inner = module::Module::new(&source.text.file, (parsed, source.text.sources()));
        Ok(Module { inner, exports })
    }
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
    signature: Signature,
    usage: Usage,
}

impl Export {
    fn compile<T: Send>(
        &self,
        compile: impl FnOnce(Vec<Kernel>, &Sources) -> Result<T> + Send,
    ) -> Result<T> {
        with_deep_stack(|| {
            let source = &self.source;
            let kernel = source.kernel(self.signature.name()).map_err(|it| source.refused(&it))?;
            compile(vec![kernel], &source.text.sources())
        })
    }
}

impl Callable for Export {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    unsafe fn launch(&self, device: &Device, _: Grid, args: &[RawArg<'_>]) -> Result<()> {
        let instance = self.source.instance(device)?;
        // SAFETY: the caller's promise.
        unsafe { lock(&instance).call(self.signature.name(), args) }
    }

    fn usage(&self, _: &[bool]) -> Result<Usage> {
        Ok(self.usage.clone())
    }

    fn build(&self, target: &Target) -> Result<Vec<u8>> {
        self.compile(|kernels, sources| target.build(kernels, sources))
    }

    fn listing(&self, target: &Target) -> Result<String> {
        self.compile(|kernels, sources| target.listing(kernels, sources))
    }
}
