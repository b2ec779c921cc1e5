//! A compiled kernel, and its pipelines.

use super::buffer::Buffer;
use super::{During, Gpu, lock};
use crate::{Error, Result, Shape};
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;

/// How an entry point is launched. Specialization constants 0 to 2 are the size of the block, and 3
/// is that of the shared memory that a launch adds.
pub struct Interface {
    pub name: String,
    /// The size of the argument block, which is a multiple of 4 and at most 65,536.
    pub argument_bytes: u32,
    /// Whether the push constants are the argument block, rather than its address.
    pub pushes_arguments: bool,
    /// Where the block holds two words: how many blocks along x precede this dispatch, and how many
    /// the whole launch has.
    pub grid_offset: Option<u32>,
    /// Where the block holds the address of a copy of these bytes.
    pub tables: Option<(u32, Vec<u8>)>,
    /// How much shared memory a block has, without what a launch adds.
    pub shared_bytes: u32,
    /// If the workgroup is a row of full subgroups of the adapter's size, how many threads each has.
    pub subgroup_threads: Option<u32>,
}

/// No queued work may use it when it is dropped.
pub struct Function {
    gpu: &'static Gpu,
    module: vk::ShaderModule,
    pub(super) interface: Interface,
    pub(super) tables: Option<(u32, Buffer)>,
    /// By the values of the specialization constants.
    pipelines: Mutex<BTreeMap<[u32; 4], vk::Pipeline>>,
}

impl Function {
    /// # Safety
    ///
    /// `words` is valid SPIR-V for this GPU, and has such an entry point.
    pub unsafe fn load(gpu: &'static Gpu, words: &[u32], mut interface: Interface) -> Result<Self> {
        let upload = |(offset, bytes): (u32, Vec<u8>)| {
            let mut buffer = Buffer::new(gpu, bytes.len(), MemoryLocation::CpuToGpu)?;
            buffer.bytes()[..bytes.len()].copy_from_slice(&bytes);
            Ok((offset, buffer))
        };
        let tables = interface.tables.take().map(upload).transpose()?;
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the caller's promise.
        let module = unsafe { gpu.device.create_shader_module(&info, None) }
            .during("vkCreateShaderModule")?;
        Ok(Self { gpu, module, interface, tables, pipelines: Mutex::default() })
    }

    pub(super) fn pipeline(&self, shape: &Shape) -> Result<vk::Pipeline> {
        let (mut pipelines, [x, y, z]) = (lock(&self.pipelines), shape.block);
        let constants = [x, y, z, shape.dynamic_shared_bytes];
        if let Some(&pipeline) = pipelines.get(&constants) {
            return Ok(pipeline);
        }
        self.check_limits(shape)?;
        let pipeline = self.compile(constants)?;
        Ok(*pipelines.entry(constants).or_insert(pipeline))
    }

    fn check_limits(&self, shape: &Shape) -> Result<()> {
        let (adapter, limits) = (self.gpu.adapter, &self.gpu.adapter.limits);
        let shared = u64::from(self.interface.shared_bytes) + u64::from(shape.dynamic_shared_bytes);
        if shared > adapter.max_shared_bytes.into() {
            return Err(Error::OverLimit(format!(
                "too much shared memory: on Vulkan a block needs {shared} bytes, and this device has {}",
                adapter.max_shared_bytes
            )));
        }
        let (mut size, mut most) = (shape.block, limits.max_compute_work_group_invocations);
        if let Some(threads) = self.interface.subgroup_threads {
            let subgroups = size.iter().product::<u32>().div_ceil(threads);
            size = [subgroups * adapter.subgroup, 1, 1];
            most = adapter.most_subgroups() * adapter.subgroup;
        }
        let sides = limits.max_compute_work_group_size;
        if size.iter().product::<u32>() > most
            || size.into_iter().zip(sides).any(|(it, side)| it > side)
        {
            return Err(Error::OverLimit(format!(
                "the block is too large: it makes a workgroup of {size:?}, and this device allows \
                 {most} invocations within {sides:?}"
            )));
        }
        Ok(())
    }

    fn compile(&self, constants: [u32; 4]) -> Result<vk::Pipeline> {
        let Gpu { device, adapter, layout, cache, .. } = self.gpu;
        let name = CString::new(&*self.interface.name).unwrap_or_default();
        let entries = [0, 1, 2, 3].map(|id| vk::SpecializationMapEntry {
            constant_id: id,
            offset: 4 * id,
            size: 4,
        });
        let data = constants.map(u32::to_ne_bytes);
        let constants =
            vk::SpecializationInfo::default().map_entries(&entries).data(data.as_flattened());
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module)
            .name(&name)
            .specialization_info(&constants);
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(adapter.subgroup);
        if self.interface.subgroup_threads.is_some() {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            if adapter.max_subgroups.is_some() {
                stage = stage.push_next(&mut size);
            }
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(*layout);
        // SAFETY: the module is valid, and its workgroup is within the limits.
        match unsafe { device.create_compute_pipelines(*cache, &[info], None) } {
            Ok(pipelines) => Ok(pipelines[0]),
            Err((_, status)) => Err(Error::Rejected(format!("{status} (VK_{status:?})"))),
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: its owner has waited for the work that used them.
        unsafe {
            lock(&self.pipelines).values().for_each(|&it| device.destroy_pipeline(it, None));
            device.destroy_shader_module(self.module, None);
        }
    }
}
