//! A queue of copies and launches on one GPU.

use super::buffer::Buffer;
use super::memory::{Memory, Place};
use super::queue::Queue;
use super::{During, Function, Gpu};
use crate::{Error, GpuStream, Result, Shape};
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::sync::Arc;
use std::time::Duration;

/// Copies to and from the host go through a buffer of this size.
const STAGING_BYTES: usize = 8 << 20;
const MAX_ARGUMENT_BYTES: usize = 65_536;

pub struct Stream {
    /// It is dropped first, which waits for the work that uses the rest.
    queue: Queue,
    gpu: &'static Gpu,
    memory: Memory,
    staging: Buffer,
    /// For an argument block that is not pushed.
    spilled_arguments: Buffer,
    /// Kept between launches, so that a launch allocates nothing.
    arguments: Vec<u8>,
    events: Vec<Arc<Event>>,
}

impl Stream {
    /// A stream with memory of its own.
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        Self::over(Memory::new(gpu))
    }

    pub(super) fn over(memory: Memory) -> Result<Self> {
        let gpu = memory.gpu;
        Ok(Self {
            queue: Queue::new(gpu)?,
            gpu,
            memory,
            staging: Buffer::new(gpu, STAGING_BYTES, MemoryLocation::GpuToCpu)?,
            spilled_arguments: Buffer::new(gpu, MAX_ARGUMENT_BYTES, MemoryLocation::GpuOnly)?,
            arguments: Vec::new(),
            events: Vec::new(),
        })
    }

    unsafe fn transfer(&mut self, to: Place, from: Place, bytes: usize) -> Result<()> {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size: bytes as u64 };
        // SAFETY: the caller's promise.
        self.queue.push(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, from.0, to.0, &[region])
        })
    }
}

impl GpuStream for Stream {
    type Memory = Memory;
    type Function = Function;
    type Event = Arc<Event>;

    fn memory(&self) -> &Memory {
        &self.memory
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        for (to, piece) in (to..).step_by(STAGING_BYTES).zip(host.chunks(STAGING_BYTES)) {
            self.staging.bytes()[..piece.len()].copy_from_slice(piece);
            // SAFETY: the caller's promise.
            unsafe {
                self.transfer(
                    self.memory.locate(to),
                    (self.staging.handle, self.staging.start),
                    piece.len(),
                )
            }?;
            self.wait()?;
        }
        Ok(())
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        for (from, piece) in (from..).step_by(STAGING_BYTES).zip(host.chunks_mut(STAGING_BYTES)) {
            // SAFETY: the caller's promise.
            unsafe {
                self.transfer(
                    (self.staging.handle, self.staging.start),
                    self.memory.locate(from),
                    piece.len(),
                )
            }?;
            self.wait()?;
            piece.copy_from_slice(&self.staging.bytes()[..piece.len()]);
        }
        Ok(())
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.transfer(self.memory.locate(to), self.memory.locate(from), bytes) }
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        // A fill takes only whole words.
        let end = to + bytes as u64;
        let first = to.next_multiple_of(4).min(end);
        let last = (end & !3).max(first);
        // SAFETY: the caller's promise.
        unsafe {
            self.write(to, &[0; 3][..(first - to) as usize])?;
            self.write(last, &[0; 3][..(end - last) as usize])?;
            if first == last {
                return Ok(());
            }
            let (buffer, offset) = self.memory.locate(first);
            self.queue.push(|device, commands| {
                device.cmd_fill_buffer(commands, buffer, offset, last - first, 0)
            })
        }
    }

    unsafe fn launch(
        &mut self,
        function: &Function,
        shape: &Shape,
        arguments: &[u8],
    ) -> Result<()> {
        let (pipeline, layout, interface) =
            (function.pipeline(shape)?, self.gpu.layout, &function.interface);
        let (block, spill) = (&mut self.arguments, &self.spilled_arguments);
        arguments.clone_into(block);
        block.resize(interface.argument_bytes as usize, 0);
        if let Some((offset, tables)) = &function.tables {
            block[*offset as usize..][..8].copy_from_slice(&tables.address.to_le_bytes());
        }
        let ([blocks, y, z], most) =
            (shape.grid, self.gpu.adapter.limits.max_compute_work_group_count[0]);
        for first in (0..blocks).step_by(most as usize) {
            if let Some(offset) = interface.grid_offset {
                let words = [first, blocks].map(u32::to_le_bytes);
                block[offset as usize..][..8].copy_from_slice(words.as_flattened());
            }
            let pushed = if interface.pushes_arguments {
                &block[..]
            } else {
                &spill.address.to_le_bytes()[..]
            };
            // SAFETY: the caller's promise. The block fits its buffer or the push constants, and
            // every device takes 65,535 blocks along y and z.
            unsafe {
                if !interface.pushes_arguments && !block.is_empty() {
                    self.queue.push(|device, commands| {
                        device.cmd_update_buffer(commands, spill.handle, spill.start, block)
                    })?;
                }
                self.queue.push(|device, commands| {
                    device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
                    if !pushed.is_empty() {
                        device.cmd_push_constants(
                            commands,
                            layout,
                            vk::ShaderStageFlags::COMPUTE,
                            0,
                            pushed,
                        );
                    }
                    device.cmd_dispatch(commands, most.min(blocks - first), y, z);
                })?;
            }
        }
        self.queue.submit_if_idle()
    }

    fn wait(&mut self) -> Result<()> {
        let waited = self.queue.wait();
        self.events.clear();
        waited
    }

    fn record(&mut self) -> Result<Arc<Event>> {
        if self.gpu.adapter.timestamp_bits == 0 {
            return Err(Error::Unavailable(format!("{} has no timestamps", self.gpu.adapter.name)));
        }
        let info =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(1);
        // SAFETY: the description is complete.
        let pool = unsafe { self.gpu.device.create_query_pool(&info, None) }
            .during("vkCreateQueryPool")?;
        let event = self.events.push_mut(Arc::new(Event { gpu: self.gpu, pool })).clone();
        // SAFETY: the queue has timestamps, and `events` keeps the pool until the next wait.
        self.queue.push(|device, commands| unsafe {
            device.cmd_reset_query_pool(commands, pool, 0, 1);
            device.cmd_write_timestamp(commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, 0);
        })?;
        Ok(event)
    }
}

pub struct Event {
    gpu: &'static Gpu,
    pool: vk::QueryPool,
}

impl Event {
    /// The GPU's time since an earlier event. Their streams must have been waited for.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let adapter = self.gpu.adapter;
        let ticks =
            self.ticks()?.wrapping_sub(start.ticks()?) & u64::MAX >> (64 - adapter.timestamp_bits);
        Ok(Duration::from_nanos((ticks as f64 * f64::from(adapter.limits.timestamp_period)) as u64))
    }

    fn ticks(&self) -> Result<u64> {
        let (mut ticks, flags) = ([0u64], vk::QueryResultFlags::TYPE_64);
        // SAFETY: the pool has one query, of 64 bits.
        unsafe { self.gpu.device.get_query_pool_results(self.pool, 0, &mut ticks, flags) }
            .during("vkGetQueryPoolResults")?;
        Ok(ticks[0])
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: its stream keeps it until no command uses it.
        unsafe { self.gpu.device.destroy_query_pool(self.pool, None) };
    }
}
