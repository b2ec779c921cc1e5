//! The registers of x86-64, and how each instruction uses them.

use crate::Level;
use crate::machine::{Arg, Inst, Kind, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
use regalloc2::{Operand, PReg, PRegSet, RegClass};
use warpsmith_back_cpu::machine::Instruction;

const RSP: usize = 4;
const RBP: usize = 5;

/// Those that values may have. The third class is the mask registers, of which `k0` masks nothing.
pub fn registers(class: RegClass, level: Level) -> PRegSet {
    let numbers = match (class, level.is_avx512()) {
        (RegClass::Int, _) | (RegClass::Float, false) => 0..16,
        (RegClass::Float, true) => 0..32,
        (RegClass::Vector, false) => 0..0,
        (RegClass::Vector, true) => 1..8,
    };
    let is_free = |&number: &usize| class != RegClass::Int || number != RSP && number != RBP;
    numbers.filter(is_free).map(|number| PReg::new(number, class)).collect()
}

/// No call keeps any of these.
fn vectors_and_masks() -> PRegSet {
    registers(RegClass::Float, Level::Avx512) | registers(RegClass::Vector, Level::Avx512)
}

impl Instruction for Inst {
    fn push_operands(&self, operands: &mut Vec<Operand>) {
        let first = operands.len();
        for &arg in &self.args {
            match arg {
                Arg::Def(to, _) => operands.push(Operand::reg_def(to)),
                Arg::EarlyDef(to, _) => operands.push(Operand::reg_def_at_start(to)),
                Arg::Use(from, _) | Arg::Mask { mask: from, .. } => {
                    operands.push(Operand::reg_use(from))
                }
                Arg::Source(from, _) => operands.push(Operand::any_use(from)),
                Arg::Update { from, to, .. } => {
                    let reused = operands.len() - first;
                    operands.extend([Operand::reg_use(from), Operand::reg_reuse_def(to, reused)]);
                }
                Arg::ImpliedUse(from, at) => operands.push(Operand::reg_fixed_use(from, at)),
                Arg::ImpliedDef(to, at) => operands.push(Operand::reg_fixed_def(to, at)),
                Arg::Memory(address) => operands.extend(address.registers().map(Operand::reg_use)),
                Arg::Immediate(..) => {}
            }
        }
    }

    fn clobbers(&self) -> PRegSet {
        match self.kind {
            Kind::Yield | Kind::Call(_) => {
                registers(RegClass::Int, Level::Avx2) | vectors_and_masks()
            }
            Kind::HostCall => {
                let scratch = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11].into_iter();
                let mut lost = scratch.collect::<PRegSet>() | vectors_and_masks();
                for &arg in &self.args {
                    if let Arg::ImpliedDef(_, result) = arg {
                        lost.remove(result);
                    }
                }
                lost
            }
            _ => PRegSet::empty(),
        }
    }

    fn is_branch(&self) -> bool {
        matches!(self.kind, Kind::Jump | Kind::Branch)
    }

    fn is_exit(&self) -> bool {
        matches!(self.kind, Kind::Return | Kind::Exit | Kind::Trap)
    }
}
