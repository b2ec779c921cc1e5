//! Runs kernels of arithmetic alone, and makes operands for them.

use fastrand::Rng;
use warpsmith_ir::{
    Builder, Kernel, Label, Op, Param, ParamKind, Region, SideTable, Type, Value, float, verify,
};

/// A kernel that returns `body` of its parameters.
pub fn formula(params: &[Type], body: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Kernel {
    let mut kernel = Kernel::new("formula");
    let mut b = Builder::default();
    let args: Vec<_> = params.iter().map(|&ty| b.param(ty)).collect();
    let result = body(&mut b, &args);
    b.results = vec![b.ty(result)];
    b.emit(Op::Return, &[result], &[]);
    kernel.params = vec![Param::new("x", ParamKind::Scalar); params.len()];
    kernel.body = b.finish();
    kernel
}

pub struct Evaluator<'a> {
    kernel: &'a Kernel,
    values: SideTable<Value, u64>,
    carried: Vec<u64>,
}

impl<'a> Evaluator<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        verify(kernel).unwrap();
        let mut values = SideTable::default();
        for value in kernel.body.values.keys() {
            values[value] = kernel.body.bits(value).unwrap_or(0);
        }
        Self { kernel, values, carried: Vec::new() }
    }

    pub fn call(&mut self, args: &[u64]) -> u64 {
        self.carried.clear();
        self.carried.extend(args);
        self.region(self.kernel.body.body);
        self.carried[0]
    }

    fn carry(&mut self, values: &[Value]) {
        self.carried.clear();
        self.carried.extend(values.iter().map(|&value| self.values[value]));
    }

    fn deliver(&mut self, values: &[Value]) {
        for (&value, &bits) in values.iter().zip(&self.carried) {
            self.values[value] = bits;
        }
    }

    /// Runs a region, and gives the jump that left it.
    fn region(&mut self, region: Region) -> Op {
        let function = &self.kernel.body;
        self.deliver(&function[region].params);
        for &inst in &function[region].insts {
            let data = &function[inst];
            let arg = |at| data.args.get(at).map_or(0, |&arg| self.values[arg]);
            let bits = [arg(0), arg(1), arg(2)];
            let result = match data.op {
                Op::Alu(alu) => {
                    alu.evaluate(function.ty(data.args[0]), function.ty(data.results[0]), bits)
                }
                Op::SymbolAddress(symbol) => (warpsmith_ir::Entity::index(symbol) as u64) << 32,
                Op::Load(_) => self.load(bits[0], function.ty(data.results[0])),
                jump if jump.is_terminator() => {
                    self.carry(&data.args);
                    return jump;
                }
                op => {
                    self.carry(&data.args);
                    let arm = usize::from(matches!(op, Op::If(_)) && bits[0] == 0);
                    match self.construct(inst, op.regions()[arm]) {
                        Some(jump) => return jump,
                        None => continue,
                    }
                }
            };
            self.values[data.results[0]] = result;
        }
        unreachable!("a region ends in a terminator")
    }

    fn construct(&mut self, label: Label, region: Region) -> Option<Op> {
        loop {
            match self.region(region) {
                Op::Continue(to) if to == label => {}
                Op::Break(to) if to == label => break,
                jump => return Some(jump),
            }
        }
        self.deliver(&self.kernel.body[label].results);
        None
    }

    fn load(&self, address: u64, ty: Type) -> u64 {
        let symbol = self.kernel.symbols.values().nth((address >> 32) as usize).unwrap();
        let bytes = &symbol.init[address as u32 as usize..][..ty.bytes() as usize];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

/// Bits that favour the edges of a type: runs of ones and zeros, which make ties, limits,
/// subnormals, infinities and NaNs, and their neighbours.
pub fn operand(rng: &mut Rng, ty: Type) -> u64 {
    let mut run = || u64::MAX << rng.u32(..ty.bits());
    let runs = [0, run(), !run(), run() ^ run(), run() ^ run() ^ run()];
    let bits = match rng.u8(..6) {
        0 => rng.u64(..),
        1 if ty.is_float() => float::encode(ty, f64::from(rng.i32(-600..600)) / 2.0),
        1 => rng.u64(..) >> rng.u32(..64),
        2 => runs[rng.usize(..5)].wrapping_add_signed(rng.i64(-1..=1)),
        // The middle of a short significand, with perhaps one stray bit far below it.
        3 => (rng.u64(..) | 1) << rng.u32(..ty.bits()) ^ u64::from(rng.bool()),
        _ => runs[rng.usize(..5)],
    };
    bits & ty.mask()
}
