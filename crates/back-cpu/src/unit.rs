//! A vector unit, as data. Gangs, widening and register allocation know a processor only by this.

use regalloc2::{PRegSet, RegClass};
use warpsmith_ir::{Alu, Function, InstData, Type};

#[derive(Clone, Copy)]
pub struct VectorUnit {
    pub vector_bytes: u32,
    /// How many vectors a gang's value spans, so that one hides another's latency. With more, a
    /// kernel's values would not fit the registers.
    pub vectors_in_flight: u32,
    /// The narrowest element that a masked load or store can leave alone, or a look-up in a table
    /// can pick.
    pub narrowest_bits: u32,
    /// Whether one instruction stores each lane at its own address.
    pub scatters: bool,
    /// Whether one instruction moves the lanes that are on to the front, and another moves them back.
    pub compresses: bool,
    /// Whether one instruction picks lanes from two vectors, and a store under a mask is quick.
    /// Elements that lie a few apart then move as whole vectors.
    pub interleaves: bool,
    /// The largest table that is quicker to hold in registers than to gather from.
    pub table_bytes: u32,
    /// Takes an opcode, its first operand's type and its result's. Other arithmetic runs lane by lane.
    pub has_vector_form: fn(Alu, Type, Type) -> bool,
    /// Spells out whatever the processor has no instruction for, after widening.
    pub legalise: fn(&mut Function),
    /// The registers of a class that values may have.
    pub registers: fn(RegClass) -> PRegSet,
    /// The same processor's unit for gangs that would not fill one of these vectors.
    pub narrower: Option<&'static VectorUnit>,
}

impl VectorUnit {
    /// How many lanes of 32 bits one vector has.
    pub fn lanes(&self) -> u32 {
        self.vector_bytes / 4
    }

    pub(crate) fn register_count(&self) -> usize {
        (self.registers)(RegClass::Float).into_iter().count()
    }

    /// The widest of this unit and the narrower ones whose vectors a gang fills.
    pub fn for_gang(&self, lanes: u32) -> &Self {
        match self.narrower {
            Some(narrower) if lanes < self.lanes() => narrower.for_gang(lanes),
            _ => self,
        }
    }

    /// Whether an instruction of one thread needs no loop over the lanes.
    pub(crate) fn runs_on_vectors(&self, function: &Function, alu: Alu, inst: &InstData) -> bool {
        let divides = matches!(alu, Alu::DivS | Alu::DivU | Alu::RemS | Alu::RemU);
        let becomes_product = divides && function.bits(inst.args[1]).is_some_and(|it| it != 0);
        let (from, to) = (function.ty(inst.args[0]), function.ty(inst.results[0]));
        becomes_product || (self.has_vector_form)(alu, from, to)
    }
}
