//! Runs x86 code on this processor.

use crate::Sample;
use crate::route::Results;
use warpsmith_back_x86::{Level, Program};
use warpsmith_check::Arg;
use warpsmith_driver::cpu::{Code, Memory, Runner};
use warpsmith_driver::{Error, Shape};
use warpsmith_lower::report::{HEADER_BYTES, Header, Sites};

pub(crate) fn run(
    sample: &Sample,
    level: Level,
    program: &Program,
    sites: &Sites,
) -> Result<Results, Error> {
    if let Some(feature) = level.missing_feature() {
        return Err(Error::Unavailable(format!("this processor lacks {feature}")));
    }
    let report = Block::new(&Header::CLEAR.0)?;
    let mut packed = vec![0; sites.argument_bytes()];
    sites.fill(&mut packed, report.memory.address(), 0);
    let mut args = Vec::new();
    for (arg, offset) in sample.args.iter().zip(sample.kernel.param_layout().offsets) {
        let (Arg::Value(bytes) | Arg::Buffer(bytes)) = arg;
        let block = Block::new(bytes)?;
        let address = block.memory.address().to_le_bytes();
        let passed = if let Arg::Buffer(_) = arg { &address[..] } else { bytes };
        packed[offset as usize..][..passed.len()].copy_from_slice(passed);
        args.push(block);
    }
    let (code, packed) = (Code::new(&program.code, program.scratch_bytes)?, Block::new(&packed)?);
    let shape = Shape::new(sample.grid, sample.block, sample.shared_bytes);
    // SAFETY: the processor has the features, and the checker has run this program on these
    // arguments and found no stray access. It never prints, so its report is only a header.
    unsafe { Runner::new(1).run(&code, &shape, packed.bytes(), &|| false) }?;
    let is_clear = report.bytes() == [0; HEADER_BYTES];
    Ok(is_clear.then(|| args.iter().map(|arg| arg.bytes().to_vec()).collect()))
}

/// Aligned bytes that generated code may use.
struct Block {
    memory: Memory,
    len: usize,
}

impl Block {
    fn new(bytes: &[u8]) -> Result<Self, Error> {
        let memory = Memory::zeroed(bytes.len())?;
        // SAFETY: the memory is new, and this long.
        unsafe { memory.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(Self { memory, len: bytes.len() })
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is this long, and no kernel writes a block while it is borrowed.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr(), self.len) }
    }
}
