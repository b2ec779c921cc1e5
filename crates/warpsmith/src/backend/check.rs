//! The checker as a device. Its addresses are made up, so nothing here can touch the host's memory.

use super::{Backend, Code, Compiled};
use crate::stream::Feedback;
use crate::{Error, ErrorKind, Result};
use std::sync::Arc;
use warpsmith_check::{Launch, Memory};
use warpsmith_driver::Shape;
use warpsmith_ir::Class;
use warpsmith_lower::report::BUFFER_BYTES;

/// A copy within the device goes through the host in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;
/// Sets how many steps one block may take.
const STEPS_VARIABLE: &str = "WARPSMITH_CHECK_STEPS";

#[derive(Default)]
pub(crate) struct Checker {
    memory: Memory,
    /// The report buffer, once a kernel has needed one.
    report: Option<u64>,
}

impl Checker {
    fn report(&mut self) -> Result<u64> {
        let address = self.report.map_or_else(|| self.allocate(BUFFER_BYTES), Ok)?;
        Ok(*self.report.insert(address))
    }

    fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        let lost = || Error::new(ErrorKind::Internal, "a view is outside its allocation");
        self.memory.bytes_mut(address, len).ok_or_else(lost)
    }
}

impl Backend for Checker {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let refused = || Error::from_driver(warpsmith_driver::Error::OutOfMemory { bytes });
        self.memory.allocate(bytes as u64).ok_or_else(refused)
    }

    unsafe fn free(&mut self, address: u64) {
        self.memory.free(address);
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        self.bytes(to, host.len()).map(|bytes| bytes.copy_from_slice(host))
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        self.bytes(from, host.len()).map(|bytes| host.copy_from_slice(bytes))
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        for done in (0..bytes).step_by(PIECE_BYTES) {
            let piece = self.bytes(from + done as u64, PIECE_BYTES.min(bytes - done))?.to_vec();
            self.bytes(to + done as u64, piece.len())?.copy_from_slice(&piece);
        }
        Ok(())
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        self.bytes(to, bytes).map(|bytes| bytes.fill(0))
    }

    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        feedback: &mut Feedback,
    ) -> Result<()> {
        let Code::Interpreted(program, sites) = &compiled.code else {
            unreachable!("the cache keeps each compiler's code apart")
        };
        if let Some(sites) = sites {
            sites.fill(arguments, self.report()?, 0);
        }
        let mut launch = Launch {
            shared_bytes: shape.dynamic_shared_bytes,
            count_accesses: !feedback.tallies.is_empty(),
            ..Launch::new(shape.grid, shape.block, arguments)
        };
        if let Some(steps) = std::env::var_os(STEPS_VARIABLE) {
            let misread = format!("{STEPS_VARIABLE} must be a whole number");
            let steps = steps.to_str().and_then(|steps| steps.parse().ok());
            launch.max_block_steps = steps.ok_or(Error::new(ErrorKind::Argument, misread))?;
        }
        let mut outcome = program.launch(&mut self.memory, &launch);
        if let Some(sites) = sites {
            let address = self.report()?;
            feedback.drain(self.bytes(address, BUFFER_BYTES)?, sites, compiled);
        }
        for found in &mut outcome.diagnostics {
            // What every device can report reads the same on all.
            if [Class::Bounds, Class::Arithmetic, Class::Assert, Class::Align]
                .contains(&found.class)
            {
                found.message += &format!(", in kernel `{}`", program.kernel().name);
            }
            feedback.report(found, &compiled.sources);
        }
        feedback.print(&outcome.printed);
        feedback.tallies.values_mut().flatten().for_each(|tally| tally.add(&outcome.counts.lines));
        Ok(())
    }
}
