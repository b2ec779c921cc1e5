//! Launches modules that stand alone as a user's program would: by `docs/vulkan.md`, and with
//! nothing of our runtime.

use ash::vk;
use bytemuck::{bytes_of, cast_slice};
use warpsmith::Target;
use warpsmith::prelude::*;

const MEMORY_BYTES: usize = 4096;

/// The first Vulkan device, and one buffer that the host can see.
struct Program {
    device: ash::Device,
    family: u32,
    subgroup: u32,
    address: u64,
    memory: *mut [u8; MEMORY_BYTES],
}

struct Launch<'a> {
    module: &'a [u32],
    entry: &'a std::ffi::CStr,
    pushed: &'a [u8],
    blocks: u32,
    threads: [u32; 3],
    shared_bytes: u32,
    fault_address: u64,
}

impl Program {
    /// It is never destroyed.
    fn open() -> Option<Self> {
        if !warpsmith_testing::have_vulkan() {
            return None;
        }
        // SAFETY: each call has complete descriptions, of what the device says that it has.
        Some(unsafe { Self::create() }.unwrap())
    }

    unsafe fn create() -> ash::prelude::VkResult<Self> {
        // SAFETY: see `open`.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None)?;
            let gpu = instance.enumerate_physical_devices()?[0];
            let mut sizes = vk::PhysicalDeviceVulkan13Properties::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
            instance.get_physical_device_properties2(gpu, &mut properties);
            let families = instance.get_physical_device_queue_family_properties(gpu);
            let computes =
                |it: &vk::QueueFamilyProperties| it.queue_flags.contains(vk::QueueFlags::COMPUTE);
            let family = families.iter().position(computes).unwrap() as u32;

            let core = vk::PhysicalDeviceFeatures::default()
                .shader_int64(true)
                .shader_int16(true)
                .shader_float64(true);
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
                .buffer_device_address(true)
                .vulkan_memory_model(true)
                .shader_subgroup_extended_types(true)
                .shader_int8(true);
            let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
                .maintenance4(true)
                .subgroup_size_control(true);
            let mut paths = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default()
                .shader_maximal_reconvergence(true);
            let extensions = [ash::khr::shader_maximal_reconvergence::NAME.as_ptr()];
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .enabled_features(&core)
                .push_next(&mut v12)
                .push_next(&mut v13)
                .push_next(&mut paths);
            let device = instance.create_device(gpu, &info, None)?;

            let info = vk::BufferCreateInfo::default().size(MEMORY_BYTES as u64).usage(
                vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS,
            );
            let buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let kinds = instance.get_physical_device_memory_properties(gpu).memory_types;
            let kind = (0..32).find(|&index| {
                let flags = kinds[index as usize].property_flags;
                needs.memory_type_bits >> index & 1 == 1
                    && flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT)
            });
            let mut flags = vk::MemoryAllocateFlagsInfo::default()
                .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(kind.unwrap())
                .push_next(&mut flags);
            let memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
            Ok(Self {
                family,
                subgroup: 32.clamp(sizes.min_subgroup_size, sizes.max_subgroup_size),
                address: device.get_buffer_device_address(&info),
                memory: device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast(),
                device,
            })
        }
    }

    /// Starts the buffer with these words, and gives them after the launch.
    fn run(&self, launch: &Launch, words: &[u32]) -> Vec<u32> {
        let bytes: &[u8] = cast_slice(words);
        // SAFETY: the mapping lasts, the kernels keep to it, and the launch has ended when it is read.
        unsafe {
            (&mut *self.memory)[..bytes.len()].copy_from_slice(bytes);
            self.dispatch(launch).unwrap();
            bytemuck::pod_collect_to_vec(&(&*self.memory)[..bytes.len()])
        }
    }

    unsafe fn dispatch(&self, launch: &Launch) -> ash::prelude::VkResult<()> {
        let (device, compute) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let data = [
            bytes_of(&launch.threads),
            bytes_of(&launch.shared_bytes),
            bytes_of(&launch.fault_address),
        ]
        .concat();
        let entries = [(0, 4), (1, 4), (2, 4), (3, 4), (4, 8)]
            .map(|(id, size)| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size });
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let mut subgroup = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(self.subgroup);
        let ranges = [vk::PushConstantRange::default().stage_flags(compute).size(128)];
        // SAFETY: each call has complete descriptions, and the queue is idle before and after.
        unsafe {
            let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
            let layout = device.create_pipeline_layout(&info, None)?;
            let info = vk::ShaderModuleCreateInfo::default().code(launch.module);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(compute)
                .module(device.create_shader_module(&info, None)?)
                .name(launch.entry)
                .specialization_info(&constants)
                .push_next(&mut subgroup);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let pipeline = made.map_err(|(_, status)| status)?[0];

            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(device.create_command_pool(&info, None)?)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            device.begin_command_buffer(commands, &Default::default())?;
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            device.cmd_push_constants(commands, layout, compute, 0, launch.pushed);
            device.cmd_dispatch(commands, launch.blocks, 1, 1);
            let written = vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::SHADER_WRITE)
                .dst_access_mask(vk::AccessFlags::HOST_READ);
            let (from, to) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
            device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[written],
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;
            let (queue, commands) = (device.get_device_queue(self.family, 0), [commands]);
            let batch = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(queue, &[batch], vk::Fence::null())?;
            device.queue_wait_idle(queue)
        }
    }
}

const ONE_THREAD: Launch = Launch {
    module: &[],
    entry: c"",
    pushed: &[],
    blocks: 1,
    threads: [1; 3],
    shared_bytes: 0,
    fault_address: 0,
};

#[kernel]
fn mirror(is_on: bool, pair: (u16, u8), last: u8, factor: f64, data: &mut [u32]) {
    let (tile, t) = (dynamic_shared::<u32>(), thread_idx().x as usize);
    tile[t] = data[global_index()];
    sync_threads();
    let more = if is_on { u32::from(pair.0) + u32::from(pair.1) + u32::from(last) } else { 0 };
    data[global_index()] = (f64::from(tile[tile.len() - 1 - t]) * factor) as u32 + more;
}
const LINE_OF_THE_FIRST_LOAD: u32 = line!() - 5;

#[test]
fn a_rust_kernel_takes_pushed_arguments_and_reports_its_fault() -> warpsmith::Result<()> {
    let Some(program) = Program::open() else { return Ok(()) };
    let module = &mirror::kernel()?.spirv(&Target::spirv())?;
    let small = u64::from_le_bytes([1, 0, 0xe8, 0x03, 200, 30, 0, 0]);
    let pushed = [small, 2f64.to_bits(), program.address + 4, 6];
    let launch = Launch {
        module,
        entry: c"mirror",
        pushed: bytes_of(&pushed),
        blocks: 2,
        threads: [3, 1, 1],
        shared_bytes: 12,
        fault_address: program.address,
    };
    let words = [0, 1, 2, 3, 4, 5, 6, 7];
    assert_eq!(program.run(&launch, &words), [0, 1236, 1234, 1232, 1242, 1240, 1238, 7]);
    let after = program.run(&Launch { blocks: 3, ..launch }, &words);
    assert_eq!([after[0], after[7]], [LINE_OF_THE_FIRST_LOAD, 7]);
    Ok(())
}

#[kernel]
fn pick(at: u32, table: [u32; 40], out: &mut [u32]) {
    out[0] = table[at as usize];
}

#[test]
fn large_arguments_go_by_address() -> warpsmith::Result<()> {
    let Some(program) = Program::open() else { return Ok(()) };
    let (module, pushed) = (&pick::kernel()?.spirv(&Target::spirv())?, bytes_of(&program.address));
    let slice = [program.address + 4 * 46, 1];
    let words = [&[37][..], &Vec::from_iter(100..140), &[0], cast_slice(&slice), &[0]].concat();
    assert_eq!(
        program.run(&Launch { module, entry: c"pick", pushed, ..ONE_THREAD }, &words)[46],
        137
    );
    Ok(())
}

#[test]
#[cfg(feature = "ptx")]
fn one_module_holds_kernels_with_and_without_warp_operations() -> warpsmith::Result<()> {
    let Some(program) = Program::open() else { return Ok(()) };
    let kernel = |name, work| {
        format!(
            ".entry {name}(.param .u64 out) {{ .reg .u64 %a; .reg .u32 %t, %x, %y, %v;
            mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mad.lo.u32 %t, %y, 5, %x; {work}
            ld.param.u64 %a, [out]; mad.wide.u32 %a, %t, 4, %a; st.global.u32 [%a], %v; }}"
        )
    };
    let text = [
        ".version 7.0 .target sm_80 .address_size 64 ".into(),
        kernel("plain", "xor.b32 %v, %t, 19;"),
        kernel("warp", "shfl.sync.bfly.b32 %v, %t, 19, 31, -1;"),
    ];
    let module = warpsmith::Module::from_ptx(&text.concat())?;
    let module =
        &bytemuck::pod_collect_to_vec(&module.build(&Target::spirv_for(program.subgroup))?);
    for entry in [c"plain", c"warp"] {
        let pushed = bytes_of(&program.address);
        let launch = Launch { module, entry, pushed, threads: [5, 32, 1], ..ONE_THREAD };
        assert_eq!(program.run(&launch, &[0; 160]), Vec::from_iter((0..160).map(|t| t ^ 19)));
    }
    Ok(())
}
