//! What the routes through CUDA and Vulkan share: one launch, with its arguments and results.

use crate::Sample;
use crate::route::Results;
use warpsmith_check::Arg;
use warpsmith_driver::{Error, GpuStream, Shape};
use warpsmith_lower::report::Header;

/// A kernel that is loaded on a GPU, with a stream there.
pub(crate) struct Loaded<S: GpuStream> {
    pub stream: S,
    pub function: S::Function,
    /// There are two more than the sample has arguments, if a report buffer is attached.
    pub offsets: Vec<u32>,
    pub argument_bytes: usize,
}

impl<S: GpuStream> Loaded<S> {
    /// # Safety
    ///
    /// The function is the sample's kernel, and the checker has found no stray access in it.
    pub unsafe fn run(self, sample: &Sample) -> Result<Results, Error> {
        let Sample { grid, block, shared_bytes: dynamic_shared_bytes, .. } = *sample;
        let shape = Shape::new(grid, block, dynamic_shared_bytes);
        let args = [&sample.args[..], &[Arg::Buffer(Header::CLEAR.0.into())]].concat();
        // SAFETY: the caller's promise. No sample prints, so its report is only a header.
        let mut after = unsafe { self.launch(&shape, &args) }?;
        let is_clear = after.drain(sample.args.len()..).all(|report| report == Header::CLEAR.0);
        Ok(is_clear.then_some(after))
    }

    /// Gives the final bytes of each argument that has an offset.
    ///
    /// # Safety
    ///
    /// The function stays inside these arguments.
    pub unsafe fn launch(mut self, shape: &Shape, args: &[Arg]) -> Result<Vec<Vec<u8>>, Error> {
        let (mut packed, mut copies) = (vec![0; self.argument_bytes], Vec::new());
        for (arg, &offset) in args.iter().zip(&self.offsets) {
            let (Arg::Value(bytes) | Arg::Buffer(bytes)) = arg;
            let address = self.stream.allocate(bytes.len())?;
            // SAFETY: the allocation is this long.
            unsafe { self.stream.write(address, bytes) }?;
            let passed = if let Arg::Buffer(_) = arg { &address.to_le_bytes()[..] } else { bytes };
            packed[offset as usize..][..passed.len()].copy_from_slice(passed);
            copies.push((address, bytes.clone()));
        }
        // SAFETY: the caller's promise, and the function outlives the wait.
        unsafe { self.stream.launch(&self.function, shape, &packed) }?;
        self.stream.wait()?;
        for (address, bytes) in &mut copies {
            // SAFETY: this stream allocated as many bytes there, and nothing uses them again.
            unsafe {
                self.stream.read(*address, bytes)?;
                self.stream.free(*address)?;
            }
        }
        Ok(copies.into_iter().map(|(_, bytes)| bytes).collect())
    }
}
