//! The physical devices, and what each can do.

use super::During;
use crate::{Error, Result};
use ash::{ext, khr, vk};
use std::ffi::CStr;
use std::sync::OnceLock;

/// The subgroup size to ask for.
const WARP: u32 = 32;
/// Enough to overlap copies with kernels. Each costs the driver time and memory.
const MAX_QUEUES: u32 = 4;

pub struct Adapter {
    pub name: String,
    pub driver: String,
    /// Whether it runs on the host's processor.
    pub is_software: bool,
    pub is_lavapipe: bool,
    pub memory_bytes: u64,
    pub max_shared_bytes: u32,
    pub max_push_bytes: u32,
    /// The size of subgroup that is nearest to a warp.
    pub subgroup: u32,
    /// M, N and K of the largest product of `f16` matrices, with `f32` sums, that divides 16³.
    pub cooperative_shape: Option<[u32; 3]>,
    /// The features, properties and flags that it has, by their names in the specification.
    pub features: Vec<&'static str>,
    /// What it lacks of those that no kernel can do without.
    pub missing: Vec<&'static str>,
    pub(super) instance: ash::Instance,
    pub(super) handle: vk::PhysicalDevice,
    pub(super) queue_family: u32,
    pub(super) queue_count: u32,
    pub(super) timestamp_bits: u32,
    pub(super) limits: vk::PhysicalDeviceLimits,
    pub(super) max_buffer_bytes: u64,
    pub(super) max_allocation_bytes: u64,
    /// Whether one buffer can be made of several allocations.
    pub(super) binds_sparsely: bool,
    /// The most subgroups in a workgroup, if a pipeline can choose their size.
    pub(super) max_subgroups: Option<u32>,
    extensions: Vec<&'static CStr>,
    rank: usize,
}

/// Every physical device, best first. It is an error if there is no loader or no driver.
pub fn adapters() -> Result<&'static [Adapter]> {
    static FOUND: OnceLock<Result<(ash::Entry, Vec<Adapter>)>> = OnceLock::new();
    FOUND.get_or_init(find).as_ref().map(|(_, adapters)| &adapters[..]).map_err(Clone::clone)
}

fn find() -> Result<(ash::Entry, Vec<Adapter>)> {
    let unavailable = |cause: &dyn std::fmt::Display| Error::Unavailable(cause.to_string());
    // SAFETY: this is the system's loader, and it is never unloaded.
    let entry = unsafe { ash::Entry::load() }.map_err(|cause| {
        unavailable(&format_args!("the Vulkan loader is not installed ({cause})"))
    })?;
    let application =
        vk::ApplicationInfo::default().engine_name(c"warpsmith").api_version(vk::API_VERSION_1_3);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the description is complete, and outlives the call.
    let instance = match unsafe { entry.create_instance(&info, None) } {
        Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
            return Err(unavailable(&"no Vulkan driver is installed"));
        }
        made => made.during("vkCreateInstance")?,
    };
    // SAFETY: the instance is live.
    let handles =
        unsafe { instance.enumerate_physical_devices() }.during("vkEnumeratePhysicalDevices")?;
    let mut adapters: Vec<_> =
        handles.into_iter().map(|it| Adapter::query(&entry, &instance, it)).collect();
    adapters.sort_by_key(|adapter| (!adapter.missing.is_empty(), adapter.rank));
    Ok((entry, adapters))
}

/// The structures that hold the features that we use.
#[derive(Default)]
struct Features<'a> {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'a>,
    v12: vk::PhysicalDeviceVulkan12Features<'a>,
    v13: vk::PhysicalDeviceVulkan13Features<'a>,
    views: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'a>,
    floats: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'a>,
    paths: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'a>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'a>,
}

const EXTENSIONS: [&CStr; 4] = [
    khr::workgroup_memory_explicit_layout::NAME,
    ext::shader_atomic_float::NAME,
    khr::shader_maximal_reconvergence::NAME,
    khr::cooperative_matrix::NAME,
];

impl Features<'_> {
    /// How many of the first flags are essential.
    const ESSENTIAL: usize = 6;

    fn flags(&mut self) -> Vec<(&'static str, &mut vk::Bool32)> {
        let Self { core, v11, v12, v13, views, floats, paths, matrices } = self;
        vec![
            ("shaderInt64", &mut core.shader_int64),
            ("bufferDeviceAddress", &mut v12.buffer_device_address),
            ("shaderBufferInt64Atomics", &mut v12.shader_buffer_int64_atomics),
            ("shaderSubgroupExtendedTypes", &mut v12.shader_subgroup_extended_types),
            ("vulkanMemoryModel", &mut v12.vulkan_memory_model),
            ("maintenance4", &mut v13.maintenance4),
            (
                "vulkanMemoryModelAvailabilityVisibilityChains",
                &mut v12.vulkan_memory_model_availability_visibility_chains,
            ),
            ("sparseBinding", &mut core.sparse_binding),
            ("shaderInt8", &mut v12.shader_int8),
            ("shaderInt16", &mut core.shader_int16),
            ("shaderFloat16", &mut v12.shader_float16),
            ("shaderFloat64", &mut core.shader_float64),
            ("storageBuffer8BitAccess", &mut v12.storage_buffer8_bit_access),
            ("storageBuffer16BitAccess", &mut v11.storage_buffer16_bit_access),
            ("shaderSharedInt64Atomics", &mut v12.shader_shared_int64_atomics),
            ("subgroupSizeControl", &mut v13.subgroup_size_control),
            ("computeFullSubgroups", &mut v13.compute_full_subgroups),
            ("workgroupMemoryExplicitLayout", &mut views.workgroup_memory_explicit_layout),
            (
                "workgroupMemoryExplicitLayout8BitAccess",
                &mut views.workgroup_memory_explicit_layout8_bit_access,
            ),
            (
                "workgroupMemoryExplicitLayout16BitAccess",
                &mut views.workgroup_memory_explicit_layout16_bit_access,
            ),
            ("shaderBufferFloat32AtomicAdd", &mut floats.shader_buffer_float32_atomic_add),
            ("shaderBufferFloat64AtomicAdd", &mut floats.shader_buffer_float64_atomic_add),
            ("shaderSharedFloat32AtomicAdd", &mut floats.shader_shared_float32_atomic_add),
            ("shaderSharedFloat64AtomicAdd", &mut floats.shader_shared_float64_atomic_add),
            ("shaderMaximalReconvergence", &mut paths.shader_maximal_reconvergence),
            ("cooperativeMatrix", &mut matrices.cooperative_matrix),
        ]
    }

    fn chain(&mut self, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default()
            .features(self.core)
            .push_next(&mut self.v11)
            .push_next(&mut self.v12)
            .push_next(&mut self.v13);
        let parts: [&mut dyn vk::ExtendsPhysicalDeviceFeatures2; 4] =
            [&mut self.views, &mut self.floats, &mut self.paths, &mut self.matrices];
        for (part, name) in parts.into_iter().zip(EXTENSIONS) {
            if extensions.contains(&name) {
                chain = chain.push_next(part);
            }
        }
        chain
    }
}

fn text(name: std::result::Result<&CStr, std::ffi::FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into()
}

/// Of the families of queues that can compute, the first that can do the most for us.
fn best_family(families: &[vk::QueueFamilyProperties]) -> Option<usize> {
    let has = |index: usize, flag| families[index].queue_flags.contains(flag);
    (0..families.len()).rev().filter(|&it| has(it, vk::QueueFlags::COMPUTE)).max_by_key(|&it| {
        let (times, count) = (families[it].timestamp_valid_bits > 0, families[it].queue_count);
        (times, has(it, vk::QueueFlags::SPARSE_BINDING), count.min(MAX_QUEUES))
    })
}

impl Adapter {
    /// How many subgroups a workgroup can have.
    pub fn most_subgroups(&self) -> u32 {
        let most = self.limits.max_compute_work_group_invocations / self.subgroup;
        most.min(self.max_subgroups.unwrap_or(most))
    }

    fn query(entry: &ash::Entry, instance: &ash::Instance, handle: vk::PhysicalDevice) -> Self {
        use vk::PhysicalDeviceType as Kind;
        // SAFETY: the handle is of this instance, and every version has these calls.
        let (properties, memory, families, offered) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_memory_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
                instance.enumerate_device_extension_properties(handle).unwrap_or_default(),
            )
        };
        let is_offered =
            |name: &&CStr| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
        let family = best_family(&families);
        let heaps = memory.memory_heaps_as_slice().iter();
        let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let kinds = [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU, Kind::OTHER];
        let mut adapter = Self {
            name: text(properties.device_name_as_c_str()),
            driver: String::new(),
            is_software: properties.device_type == Kind::CPU,
            is_lavapipe: false,
            memory_bytes: local.map(|heap| heap.size).max().unwrap_or(0),
            max_shared_bytes: properties.limits.max_compute_shared_memory_size,
            max_push_bytes: properties.limits.max_push_constants_size.min(256),
            subgroup: WARP,
            cooperative_shape: None,
            features: Vec::new(),
            missing: Vec::from_iter(family.is_none().then_some("a compute queue")),
            instance: instance.clone(),
            handle,
            queue_family: family.unwrap_or(0) as u32,
            queue_count: family.map_or(0, |family| families[family].queue_count.min(MAX_QUEUES)),
            timestamp_bits: family.map_or(0, |family| families[family].timestamp_valid_bits),
            limits: properties.limits,
            max_buffer_bytes: 0,
            max_allocation_bytes: 0,
            binds_sparsely: family.is_some_and(|it| {
                families[it].queue_flags.contains(vk::QueueFlags::SPARSE_BINDING)
            }),
            max_subgroups: None,
            extensions: EXTENSIONS.into_iter().filter(is_offered).collect(),
            rank: kinds.iter().position(|&it| it == properties.device_type).unwrap_or(kinds.len()),
        };
        if properties.api_version < vk::API_VERSION_1_3 {
            adapter.missing.push("Vulkan 1.3");
        } else {
            adapter.query_features();
            adapter.query_properties();
            adapter.query_matrices(entry);
        }
        adapter
    }

    fn query_features(&mut self) {
        let mut features = Features::default();
        let mut chain = features.chain(&self.extensions);
        // SAFETY: the device knows each structure of the chain.
        unsafe { self.instance.get_physical_device_features2(self.handle, &mut chain) };
        features.core = chain.features;
        for (index, (name, &mut flag)) in features.flags().into_iter().enumerate() {
            if flag == vk::TRUE {
                self.features.push(name);
            } else if index < Features::ESSENTIAL {
                self.missing.push(name);
            }
        }
    }

    fn query_properties(&mut self) {
        use vk::SubgroupFeatureFlags as Subgroup;
        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
        // SAFETY: the device has Vulkan 1.3.
        unsafe { self.instance.get_physical_device_properties2(self.handle, &mut chain) };

        self.driver =
            format!("{} {}", text(v12.driver_name_as_c_str()), text(v12.driver_info_as_c_str()));
        self.is_lavapipe = v12.driver_id == vk::DriverId::MESA_LLVMPIPE;
        self.max_allocation_bytes = v11.max_memory_allocation_size;
        self.max_buffer_bytes = v13.max_buffer_size;
        self.subgroup = WARP.min(v13.max_subgroup_size).max(v13.min_subgroup_size);
        self.binds_sparsely &= self.features.contains(&"sparseBinding");
        let can_choose = self.features.contains(&"subgroupSizeControl")
            && v13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        self.max_subgroups = can_choose.then_some(v13.max_compute_workgroup_subgroups);
        if !can_choose && v13.min_subgroup_size != v13.max_subgroup_size {
            self.features.retain(|&name| name != "computeFullSubgroups");
        }

        let operations = [
            ("VK_SUBGROUP_FEATURE_VOTE_BIT", Subgroup::VOTE),
            ("VK_SUBGROUP_FEATURE_BALLOT_BIT", Subgroup::BALLOT),
            ("VK_SUBGROUP_FEATURE_SHUFFLE_BIT", Subgroup::SHUFFLE),
            ("VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", Subgroup::ARITHMETIC),
            ("VK_SUBGROUP_FEATURE_CLUSTERED_BIT", Subgroup::CLUSTERED),
        ];
        let operations = operations
            .map(|(name, bit)| (name, v11.subgroup_supported_operations.contains(bit).into()));
        let modes = [
            (
                "shaderSignedZeroInfNanPreserveFloat16",
                v12.shader_signed_zero_inf_nan_preserve_float16,
            ),
            (
                "shaderSignedZeroInfNanPreserveFloat32",
                v12.shader_signed_zero_inf_nan_preserve_float32,
            ),
            (
                "shaderSignedZeroInfNanPreserveFloat64",
                v12.shader_signed_zero_inf_nan_preserve_float64,
            ),
            ("shaderRoundingModeRTEFloat16", v12.shader_rounding_mode_rte_float16),
            ("shaderRoundingModeRTEFloat32", v12.shader_rounding_mode_rte_float32),
            ("shaderRoundingModeRTEFloat64", v12.shader_rounding_mode_rte_float64),
            ("shaderDenormPreserveFloat16", v12.shader_denorm_preserve_float16),
            ("shaderDenormPreserveFloat32", v12.shader_denorm_preserve_float32),
            ("shaderDenormPreserveFloat64", v12.shader_denorm_preserve_float64),
        ];
        let present = operations.into_iter().chain(modes).filter(|&(_, flag)| flag == vk::TRUE);
        self.features.extend(present.map(|(name, _)| name));
    }

    fn query_matrices(&mut self, entry: &ash::Entry) {
        use vk::ComponentTypeKHR as Component;
        if !self.features.contains(&"cooperativeMatrix") {
            return;
        }
        let extension = khr::cooperative_matrix::Instance::new(entry, &self.instance);
        // SAFETY: the device has the extension.
        let offered =
            unsafe { extension.get_physical_device_cooperative_matrix_properties(self.handle) };
        let fitting = offered.unwrap_or_default().into_iter().filter(|it| {
            it.scope == vk::ScopeKHR::SUBGROUP
                && [it.a_type, it.b_type] == [Component::FLOAT16; 2]
                && [it.c_type, it.result_type] == [Component::FLOAT32; 2]
        });
        let shapes = fitting.map(|it| [it.m_size, it.n_size, it.k_size]);
        self.cooperative_shape =
            shapes.filter(|shape| shape.iter().all(|side| matches!(side, 8 | 16))).max();
    }

    /// A logical device with all the features that we know.
    pub(super) fn create_device(&self) -> Result<ash::Device> {
        if !self.missing.is_empty() {
            return Err(Error::Unavailable(format!(
                "{} lacks {}",
                self.name,
                self.missing.join(", ")
            )));
        }
        let mut features = Features::default();
        for (name, flag) in features.flags() {
            *flag = self.features.contains(&name).into();
        }
        let mut chain = features.chain(&self.extensions);
        let extensions: Vec<_> = self.extensions.iter().map(|name| name.as_ptr()).collect();
        let priorities = [1.0; MAX_QUEUES as usize];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(self.queue_family)
            .queue_priorities(&priorities[..self.queue_count as usize])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: the device has said that it has these queues, these extensions and these features.
        unsafe { self.instance.create_device(self.handle, &info, None) }.during("vkCreateDevice")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use vk::QueueFlags as Can;

    #[test]
    fn the_family_with_more_queues_wins_unless_it_lacks_something() {
        let family = |queue_flags, queue_count, timestamp_valid_bits| vk::QueueFamilyProperties {
            queue_flags,
            queue_count,
            timestamp_valid_bits,
            ..Default::default()
        };
        let (copies, one) = (family(Can::TRANSFER, 8, 64), family(Can::COMPUTE, 1, 64));
        assert_eq!(best_family(&[copies]), None);
        assert_eq!(best_family(&[one, copies, family(Can::COMPUTE, 4, 64)]), Some(2));
        assert_eq!(best_family(&[copies, one, family(Can::COMPUTE, 4, 0)]), Some(1));
        assert_eq!(best_family(&[4, 16].map(|count| family(Can::COMPUTE, count, 64))), Some(0));
    }
}
