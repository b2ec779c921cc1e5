//! Where loops start. A processor fetches one line of 64 bytes in a cycle, so a short loop that lies
//! across two takes half as long again. But padding runs each time that a loop starts.

use super::{Emitter, Encoded, at};
use crate::machine::Block;
use iced_x86::Code::{Nop_rm32, Nopd};
use iced_x86::Register::{self, RAX};
use iced_x86::{IcedError, Instruction, MemoryOperand};
use std::ops::Range;
use warpsmith_ir::SideTable;

const LINE_BYTES: usize = 64;
/// A loop of up to this many instructions is measured, and a longer one only aligned.
const SHORT_LOOP: usize = 32;
const LONG_LOOP_ALIGN: usize = 16;

impl Emitter<'_> {
    /// `layout` starts with the loop's head.
    pub(super) fn align_loop(
        &mut self,
        layout: &[Block],
        destinations: &SideTable<Block, Option<Block>>,
    ) -> Encoded {
        let Some(count) = self.short_loop(layout, destinations) else {
            return self.pad_to(self.length.next_multiple_of(LONG_LOOP_ALIGN));
        };
        let repeated = self.measure(layout, count, destinations)?;
        let lines = repeated.end.div_ceil(LINE_BYTES) - repeated.start / LINE_BYTES;
        if lines == repeated.len().div_ceil(LINE_BYTES) {
            return Ok(());
        }
        self.pad_to(self.length + repeated.start.next_multiple_of(LINE_BYTES) - repeated.start)
    }

    /// How many blocks it has, if it is short and holds no other.
    fn short_loop(
        &self,
        layout: &[Block],
        destinations: &SideTable<Block, Option<Block>>,
    ) -> Option<usize> {
        let mut size = 0;
        for (position, &block) in layout.iter().enumerate() {
            let data = &self.function.blocks[block];
            size += data.insts.len();
            if size > SHORT_LOOP || data.is_loop_head && position > 0 {
                return None;
            }
            if data.successors.iter().any(|&next| destinations[next].unwrap_or(next) == layout[0]) {
                return Some(position + 1);
            }
        }
        None
    }

    /// Where the part that repeats would lie with no padding. It emits the blocks and takes them back.
    fn measure(
        &mut self,
        layout: &[Block],
        count: usize,
        destinations: &SideTable<Block, Option<Block>>,
    ) -> Result<Range<usize>, IcedError> {
        let (length, patches, links) = (self.length, self.patches.len(), self.links.len());
        for (position, &block) in layout[..count].iter().enumerate() {
            self.starts[block] = self.length;
            self.block(block, layout.get(position + 1).copied(), destinations)?;
        }
        let first = usize::from(count > 1 && self.is_test_to_repeat(layout[0]));
        let repeated = self.starts[layout[first]]..self.length;

        let mut code = self.encoder.take_buffer();
        code.truncate(length);
        self.encoder.set_buffer(code);
        self.length = length;
        self.patches.truncate(patches);
        self.links.truncate(links);
        layout[..count].iter().for_each(|&block| self.starts[block] = 0);
        Ok(repeated)
    }

    /// Pads with instructions that do nothing, eight bytes at a time while it can.
    fn pad_to(&mut self, length: usize) -> Encoded {
        while self.length < length {
            let wide = MemoryOperand::new(RAX, RAX, 1, 0, 8, false, Register::None);
            match length - self.length {
                8.. => self.put(Instruction::with1(Nop_rm32, wide)?),
                4.. => self.put(Instruction::with1(Nop_rm32, at(RAX, 1))?),
                3 => self.put(Instruction::with1(Nop_rm32, at(RAX, 0))?),
                _ => self.put(Instruction::with(Nopd)),
            }?;
        }
        Ok(())
    }
}
