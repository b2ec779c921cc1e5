//! Entering and leaving a function, and passing from one fiber to the next.
//!
//! Scratch memory holds a ring of frames, one for each fiber, then a stack for the frames of callees,
//! and then the kernel's data. A callee keeps its return address in its frame. So recursion uses none
//! of the machine's stack, and a callee can leave the entry point at once.

use super::{Emitter, Encoded, Target, at};
use crate::machine::{FRAME_FIBER, FRAME_NEXT, FRAME_RESUME, STACK_SCRATCH, Stack};
use iced_x86::Code::*;
use iced_x86::Instruction;
use iced_x86::Register::{self, *};
use warpsmith_ir::Callee;

const CALLEE_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];
/// What `Kind::Entry` defines, but for the fiber's number. Each fiber finds them on the stack.
const ENTRY_REGISTERS: [Register; 3] = [RDI, RSI, RDX];
const PAGE_BYTES: i32 = 4096;

impl Emitter<'_> {
    pub(super) fn prologue(&mut self, fibers: i32, stack_bytes: usize) -> Encoded {
        let frame_bytes = self.frame_bytes;
        if self.function.is_callee {
            self.put(Instruction::with2(Sub_rm64_imm32, RBP, frame_bytes)?)?;
            return self.put(Instruction::with1(Pop_rm64, at(RBP, FRAME_RESUME))?);
        }
        CALLEE_SAVED
            .into_iter()
            .try_for_each(|saved| self.put(Instruction::with1(Push_r64, saved)?))?;
        match &self.function.stack {
            Some(stack) => self.grow_stack(stack, frame_bytes),
            Option::None => self.make_ring(frame_bytes, fibers, stack_bytes),
        }
    }

    /// Loads into `rax` the address at which `then` ends.
    fn with_address_after(&mut self, then: impl FnOnce(&mut Self) -> Encoded) -> Encoded {
        self.put(Instruction::with2(Lea_r64_m, RAX, at(RIP, 0))?)?;
        let field = self.length - 4;
        then(self)?;
        self.patches.push((field, Target::Offset(self.length)));
        Ok(())
    }

    /// Links the frames into a ring, each set to resume at the entry block.
    fn make_ring(&mut self, frame_bytes: i32, fibers: i32, stack_bytes: usize) -> Encoded {
        self.put(Instruction::with2(Mov_r64_rm64, RBP, RDX)?)?;
        self.put(Instruction::with2(Xor_r32_rm32, ECX, ECX)?)?;
        self.with_address_after(|this| {
            let each = this.length;
            this.put(Instruction::with2(Mov_r64_rm64, R8, RDX)?)?;
            this.put(Instruction::with2(Add_rm64_imm32, RDX, frame_bytes)?)?;
            this.put(Instruction::with2(Mov_rm64_r64, at(R8, FRAME_RESUME), RAX)?)?;
            this.put(Instruction::with2(Mov_rm64_r64, at(R8, FRAME_NEXT), RDX)?)?;
            this.put(Instruction::with2(Mov_rm32_r32, at(R8, FRAME_FIBER), ECX)?)?;
            this.put(Instruction::with1(Inc_rm32, ECX)?)?;
            this.put(Instruction::with2(Cmp_rm32_imm32, ECX, fibers)?)?;
            this.put(Instruction::with_branch(Jb_rel32_64, each as u64)?)?;
            this.put(Instruction::with2(Mov_rm64_r64, at(R8, FRAME_NEXT), RBP)?)?;
            if stack_bytes > 0 {
                this.put(Instruction::with2(Mov_r64_imm64, R8, stack_bytes as u64)?)?;
                this.put(Instruction::with2(Add_r64_rm64, RDX, R8)?)?;
            }
            ENTRY_REGISTERS
                .into_iter()
                .try_for_each(|entry| this.put(Instruction::with1(Push_r64, entry)?))
        })?;
        for (entry, offset) in ENTRY_REGISTERS.into_iter().rev().zip([0, 8, 16]) {
            self.put(Instruction::with2(Mov_r64_rm64, entry, at(RSP, offset))?)?;
        }
        self.put(Instruction::with2(Mov_r32_rm32, ECX, at(RBP, FRAME_FIBER))?)
    }

    /// Leaves in `rax` where the saved registers are, which the frame's first word also holds.
    fn grow_stack(&mut self, stack: &Stack, frame_bytes: i32) -> Encoded {
        let outgoing = stack.outgoing_bytes.next_multiple_of(stack.align) as i32;
        let bytes = (frame_bytes as u32).next_multiple_of(stack.align) as i32 + outgoing;
        self.put(Instruction::with2(Mov_r64_rm64, RAX, RSP)?)?;
        self.put(Instruction::with2(And_rm64_imm32, RSP, -(stack.align as i32))?)?;
        // A large frame is touched a page at a time, so that it cannot jump the stack's guard.
        if bytes >= PAGE_BYTES {
            self.put(Instruction::with2(Mov_r32_imm32, R11D, bytes / PAGE_BYTES)?)?;
            let each = self.length;
            self.put(Instruction::with2(Sub_rm64_imm32, RSP, PAGE_BYTES)?)?;
            self.put(Instruction::with2(Test_rm32_r32, at(RSP, 0), EAX)?)?;
            self.put(Instruction::with1(Dec_rm32, R11D)?)?;
            self.put(Instruction::with_branch(Jne_rel32_64, each as u64)?)?;
        }
        self.put(Instruction::with2(Sub_rm64_imm32, RSP, bytes % PAGE_BYTES)?)?;
        self.put(Instruction::with2(Lea_r64_m, RBP, at(RSP, outgoing))?)?;
        self.put(Instruction::with2(Mov_rm64_r64, at(RBP, 0), RAX)?)
    }

    /// The body's calls start at the top of the stack, which is where the data begins.
    pub(super) fn call(&mut self, callee: Callee) -> Encoded {
        let call = Instruction::with_branch(Call_rel32_64, 0)?;
        if self.function.is_callee {
            return self.put_referring(call, Target::Callee(callee));
        }
        self.put(Instruction::with1(Push_r64, RBP)?)?;
        self.put(Instruction::with2(Mov_r64_rm64, RBP, at(RSP, STACK_SCRATCH))?)?;
        self.put_referring(call, Target::Callee(callee))?;
        self.put(Instruction::with1(Pop_r64, RBP)?)
    }

    pub(super) fn call_host(&mut self) -> Encoded {
        // The body of a kernel pushes one word before it calls a callee, which leaves the stack unaligned.
        let padding = if self.function.is_callee { 8 } else { 0 };
        self.put(Instruction::with(VEX_Vzeroupper))?;
        if padding == 0 {
            return self.put(Instruction::with1(Call_rm64, R11)?);
        }
        self.put(Instruction::with2(Sub_rm64_imm8, RSP, padding)?)?;
        self.put(Instruction::with1(Call_rm64, R11)?)?;
        self.put(Instruction::with2(Add_rm64_imm8, RSP, padding)?)
    }

    pub(super) fn exit_from_callee(&mut self) -> Encoded {
        self.put(Instruction::with1(Pop_r64, RBP)?)?;
        self.leave_entry_point()
    }

    pub(super) fn epilogue(&mut self) -> Encoded {
        if !self.function.is_callee {
            return self.leave_entry_point();
        }
        // A `ret` to the address that the `call` pushed is still predicted.
        self.put(Instruction::with1(Push_rm64, at(RBP, FRAME_RESUME))?)?;
        self.put(Instruction::with2(Add_rm64_imm32, RBP, self.frame_bytes)?)?;
        self.put(Instruction::with(Retnq))
    }

    fn leave_entry_point(&mut self) -> Encoded {
        self.put(match self.function.stack {
            Some(_) => Instruction::with2(Mov_r64_rm64, RSP, at(RBP, 0))?,
            Option::None => {
                Instruction::with2(Add_rm64_imm8, RSP, 8 * ENTRY_REGISTERS.len() as i32)?
            }
        })?;
        CALLEE_SAVED
            .into_iter()
            .rev()
            .try_for_each(|saved| self.put(Instruction::with1(Pop_r64, saved)?))?;
        self.put(Instruction::with(VEX_Vzeroupper))?;
        self.put(Instruction::with(Retnq))
    }

    pub(super) fn switch_fiber(&mut self) -> Encoded {
        self.with_address_after(|this| {
            this.put(Instruction::with2(Mov_rm64_r64, at(RBP, FRAME_RESUME), RAX)?)?;
            this.put(Instruction::with2(Mov_r64_rm64, RBP, at(RBP, FRAME_NEXT))?)?;
            this.put(Instruction::with1(Jmp_rm64, at(RBP, FRAME_RESUME))?)
        })
    }
}
