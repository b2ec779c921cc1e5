//! Any GPU with Vulkan 1.3. The loader is opened at run time, so nothing links to it.

mod adapter;
mod buffer;
mod function;
mod memory;
mod queue;
mod stream;

pub use adapter::{Adapter, adapters};
pub use function::{Function, Interface};
pub use memory::Memory;
pub use stream::{Event, Stream};

use crate::{Error, Result};
use ash::vk;
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The sizes of the pieces in which memory is taken from the driver.
const DEVICE_BLOCK_BYTES: u64 = 128 << 20;
const HOST_BLOCK_BYTES: u64 = 32 << 20;

/// A logical device and its queues, which are kept until the process ends.
pub struct Gpu {
    pub ordinal: usize,
    pub adapter: &'static Adapter,
    device: ash::Device,
    /// A barrier holds up its whole queue, so only streams on different ones overlap.
    queues: Vec<Mutex<vk::Queue>>,
    next_queue: AtomicUsize,
    allocator: Mutex<Allocator>,
    /// Every pipeline takes push constants and nothing else.
    layout: vk::PipelineLayout,
    cache: vk::PipelineCache,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu);
        }
        let adapters = adapters()?;
        let adapter = adapters.get(ordinal).ok_or_else(|| {
            let count = adapters.len();
            Error::Unavailable(format!("there is no GPU number {ordinal}: Vulkan has {count}"))
        })?;
        let gpu = Box::leak(Box::new(Self::new(ordinal, adapter)?));
        Ok(open.entry(ordinal).or_insert(gpu))
    }

    fn new(ordinal: usize, adapter: &'static Adapter) -> Result<Self> {
        let device = adapter.create_device()?;
        let range = vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(adapter.max_push_bytes);
        let ranges = [range];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        // SAFETY: the device has these queues, and the range is within its limit.
        let (queues, layout, cache) = unsafe {
            (
                (0..adapter.queue_count)
                    .map(|index| device.get_device_queue(adapter.queue_family, index).into())
                    .collect(),
                device.create_pipeline_layout(&layout, None).during("vkCreatePipelineLayout")?,
                device
                    .create_pipeline_cache(&Default::default(), None)
                    .during("vkCreatePipelineCache")?,
            )
        };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: adapter.instance.clone(),
            device: device.clone(),
            physical_device: adapter.handle,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(DEVICE_BLOCK_BYTES, HOST_BLOCK_BYTES),
        });
        let allocator = allocator.map_err(|cause| Error::Failed(cause.to_string()))?.into();
        let next_queue = AtomicUsize::new(0);
        Ok(Self { ordinal, adapter, device, queues, next_queue, allocator, layout, cache })
    }

    /// Each in turn.
    fn next_queue(&self) -> &Mutex<vk::Queue> {
        &self.queues[self.next_queue.fetch_add(1, Relaxed) % self.queues.len()]
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal.hash(state);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

trait During<T> {
    /// Names the call that failed.
    fn during(self, call: &str) -> Result<T>;
}

impl<T> During<T> for ash::prelude::VkResult<T> {
    fn during(self, call: &str) -> Result<T> {
        self.map_err(|status| match status {
            vk::Result::ERROR_DEVICE_LOST => Error::Failed(
                "the Vulkan device was lost, and this process cannot use it again; a kernel may \
                 have used a stray address, or run for longer than the system allows"
                    .into(),
            ),
            _ => Error::Failed(format!("{call} failed: {status} (VK_{status:?})")),
        })
    }
}
