//! Finding and describing Vulkan's devices.

use super::{Context, DeviceKind, Hardware};
use crate::backend::vulkan::options;
use crate::backend::{Compiler, GpuHeap};
use crate::{Error, Result};
use warpsmith_back_spirv::{Feature, Options};
use warpsmith_driver::vulkan::{Gpu, Memory, adapters};
use warpsmith_ir::Type;

fn name(ordinal: usize) -> String {
    format!("vulkan:{ordinal}")
}

fn prepare(ordinal: usize) -> Result<(&'static Gpu, Options)> {
    let gpu = Gpu::open(ordinal).map_err(Error::from_driver)?;
    Ok((gpu, options(gpu)?))
}

pub fn open(ordinal: usize) -> Result<Context> {
    let (gpu, options) = prepare(ordinal)?;
    let (adapter, gibibytes) = (gpu.adapter, gpu.adapter.memory_bytes as f64 / (1 << 30) as f64);
    let memory =
        if adapter.is_software { "software".into() } else { format!("{gibibytes:.0} GiB") };
    let mut description = format!(
        "{}, {memory}, {}, subgroups of {}",
        adapter.name, adapter.driver, adapter.subgroup
    );
    let is_missed = |it: &&Feature| !options.features.contains(it) && !it.is_only_for_speed();
    let lacking: Vec<_> = Feature::ALL.iter().filter(is_missed).map(|it| it.name()).collect();
    if !lacking.is_empty() {
        description += &format!("; lacks {}", lacking.join(", "));
    }
    let has_matrix_units = !adapter.is_software && adapter.cooperative_shape.is_some();
    let hardware = Hardware {
        kind: DeviceKind::Vulkan,
        name: name(ordinal),
        description,
        is_gpu: !adapter.is_software,
        max_shared_bytes: adapter.max_shared_bytes,
        vector_bytes: None,
        keeps_subnormals: [Feature::Subnormals32, Feature::Subnormals64]
            .iter()
            .all(|it| options.features.contains(it)),
        matrix_types: if has_matrix_units { &[Type::F16] } else { &[] },
        compiler: Compiler::Vulkan(gpu),
    };
    Ok(Context::new(hardware, GpuHeap(Memory::new(gpu))))
}

/// The software drivers, or the GPUs.
pub fn names(software: bool) -> Vec<String> {
    let all = adapters().unwrap_or_default().iter().enumerate();
    all.filter(|(_, it)| it.is_software == software).map(|(ordinal, _)| name(ordinal)).collect()
}

pub fn unusable() -> Vec<(String, Error)> {
    let failure = |name, ordinal| Some((name, prepare(ordinal).err()?));
    match adapters().unwrap_or_default().len() {
        0 => Vec::from_iter(failure("vulkan".into(), 0)),
        count => (0..count).filter_map(|ordinal| failure(name(ordinal), ordinal)).collect(),
    }
}
