//! Compiling for a Vulkan GPU, after finding out what its driver can do.

use super::gpu::Api;
use super::{Code, Mark};
use crate::cache::cached;
use crate::render::Sources;
use crate::{Error, ErrorKind, Result, lock};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use warpsmith_back_spirv::{Dispatch, Feature, Options, Spirv, probe};
use warpsmith_driver::vulkan::{Function, Gpu, Interface, Stream};
use warpsmith_driver::{self as driver, GpuStream, Shape};
use warpsmith_ir::Kernel;

/// How to compile for a GPU. The first call runs a small kernel there.
pub(crate) fn options(gpu: &'static Gpu) -> Result<Options> {
    static KNOWN: Mutex<BTreeMap<usize, Options>> = Mutex::new(BTreeMap::new());
    let mut known = lock(&KNOWN);
    if let Some(options) = known.get(&gpu.ordinal) {
        return Ok(options.clone());
    }
    let adapter = gpu.adapter;
    let mut options = Options {
        subgroup: adapter.subgroup,
        features: Feature::named(&adapter.features),
        max_push_bytes: adapter.max_push_bytes,
        cooperative_shape: adapter.cooperative_shape,
        is_for_lavapipe: adapter.is_lavapipe,
        ..Default::default()
    };
    let measured = probe::measure(&options, |spirv, words| run_probe(gpu, spirv, words));
    options.arithmetic = measured.map_err(Error::from_driver)?.ok_or_else(|| {
        let message = format!("the driver {} silently ends long loops", adapter.driver);
        Error::new(ErrorKind::Device, message).help("install a newer one")
    })?;
    Ok(known.entry(gpu.ordinal).or_insert(options).clone())
}

fn run_probe(gpu: &'static Gpu, spirv: &Spirv, words: &mut [u64]) -> driver::Result<()> {
    let (function, bytes) =
        (Shader::from(spirv.clone()).load(gpu)?, bytemuck::cast_slice_mut(words));
    let mut stream = Stream::new(gpu)?;
    let buffer = stream.allocate(bytes.len())?;
    let shape = Shape::new([probe::BLOCKS, 1, 1], [1; 3], 0);
    // SAFETY: the kernel keeps to this buffer, and the stream waits before the function is dropped.
    unsafe {
        stream.write(buffer, bytes)?;
        stream.launch(&function, &shape, &buffer.to_le_bytes())?;
        stream.read(buffer, bytes)
    }
}

/// A module of one kernel, in the form that the driver takes and the disk cache keeps.
struct Shader {
    words: Vec<u32>,
    interface: Interface,
}

macro_rules! shader_with_fields {
    ($($field:ident),*) => {
        impl From<Spirv> for Shader {
            fn from(Spirv { words, mut entries }: Spirv) -> Self {
                let Dispatch { $($field),* } = entries.remove(0);
                Self { words, interface: Interface { $($field),* } }
            }
        }

        impl BorshSerialize for Shader {
            fn serialize<W: io::Write>(&self, to: &mut W) -> io::Result<()> {
                (&self.words, $(&self.interface.$field),*).serialize(to)
            }
        }

        impl BorshDeserialize for Shader {
            fn deserialize_reader<R: io::Read>(from: &mut R) -> io::Result<Self> {
                let (words, $($field),*) = BorshDeserialize::deserialize_reader(from)?;
                Ok(Self { words, interface: Interface { $($field),* } })
            }
        }
    };
}

shader_with_fields! {
    name, argument_bytes, pushes_arguments, grid_offset, tables, shared_bytes, subgroup_threads
}

impl Shader {
    /// It must have been compiled with this GPU's [`options`].
    fn load(self, gpu: &'static Gpu) -> driver::Result<Function> {
        // SAFETY: the back end writes valid modules, which use only the features in its options.
        unsafe { Function::load(gpu, &self.words, self.interface) }
    }
}

pub(super) fn compile(gpu: &'static Gpu, kernel: Kernel, sources: &Sources) -> Result<Function> {
    let options = options(gpu)?;
    let compile = |kernel| warpsmith_back_spirv::compile(vec![kernel], &options).map(Shader::from);
    let shader =
        cached(kernel, &options, compile).map_err(|it| Error::with_sources(&it, sources))?;
    shader.load(gpu).map_err(Error::from_driver)
}

impl Api for Stream {
    fn function(code: &Code) -> Option<&Function> {
        if let Code::Vulkan(function, _) = code { Some(function) } else { None }
    }

    fn mark(event: Self::Event) -> Mark {
        Mark::Vulkan(event)
    }
}
