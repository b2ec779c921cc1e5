//! The System V convention, from both sides.

use super::Selector;
use crate::machine::{Address, Arg, Base, Kind, R8, R9, R11, RAX, RCX, RDI, RDX, RSI, Size, Stack};
use iced_x86::Code::INVALID;
use regalloc2::{PReg, RegClass};
use smallvec::smallvec;
use warpsmith_ir::{InstData, Symbol, Type, Value};

const INTEGER_REGISTERS: [PReg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const FLOAT_REGISTERS: usize = 8;
/// The registers that the prologue saves, and the return address.
const BYTES_BELOW_ARGUMENTS: i32 = 7 * 8;

/// A register for each argument, or else its offset on the stack.
fn places(types: &[Type]) -> Vec<Result<PReg, i32>> {
    let mut integers = INTEGER_REGISTERS.into_iter();
    let mut floats = (0..FLOAT_REGISTERS).map(|number| PReg::new(number, RegClass::Float));
    let mut offsets = (0..).step_by(8);
    let place = |ty: &Type| {
        let register = if ty.is_float() { floats.next() } else { integers.next() };
        register.ok_or_else(|| offsets.next().unwrap_or_default())
    };
    types.iter().map(place).collect()
}

fn result_register(ty: Type) -> PReg {
    if ty.is_float() { PReg::new(0, RegClass::Float) } else { RAX }
}

impl Selector<'_> {
    pub(super) fn routine_entry(&mut self, linked: usize) {
        (self.linked, self.function.stack) = (linked, Some(Stack { align: 64, outgoing_bytes: 0 }));
        let (params, saved) = (self.source.params(), self.fresh(Size::Qword));
        let mut defined = vec![Arg::ImpliedDef(saved, RAX)];
        let arrivals =
            params.iter().zip(places(&self.source.types(params))).map(|(&param, place)| {
                place.map(|register| {
                    let value = self.fresh(self.size_of(self.source.ty(param)));
                    defined.push(Arg::ImpliedDef(value, register));
                    value
                })
            });
        let arrivals: Vec<_> = arrivals.collect();
        self.push(Kind::Entry, INVALID, &defined);
        for (&param, arrival) in params.iter().zip(arrivals) {
            let ty = self.source.ty(param);
            let value = match arrival {
                Ok(value) if ty.is_int() => self.clear_above(ty, value),
                Ok(value) => value,
                Err(offset) => self.load_scalar(
                    ty,
                    Address::new(Base::Register(saved), BYTES_BELOW_ARGUMENTS + offset),
                ),
            };
            self.assign(param, smallvec![value]);
        }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) {
        let result = result.map(|value| {
            Arg::ImpliedUse(self.register(value), result_register(self.source.ty(value)))
        });
        self.push(Kind::Return, INVALID, result.as_slice());
    }

    pub(super) fn host_call(&mut self, data: &InstData) {
        let (args, mut operands, mut outgoing) = (&data.args[1..], Vec::new(), 0);
        for (&arg, place) in args.iter().zip(places(&self.source.types(args))) {
            let value = self.register(arg);
            match place {
                Ok(register) => operands.push(Arg::ImpliedUse(value, register)),
                Err(offset) => {
                    self.store_scalar(
                        self.source.ty(arg),
                        Address::new(Base::Stack, offset),
                        value,
                    );
                    outgoing = offset as u32 + 8;
                }
            }
        }
        match &mut self.function.stack {
            Some(stack) => stack.outgoing_bytes = stack.outgoing_bytes.max(outgoing),
            None => assert_eq!(outgoing, 0, "a kernel passes the host only a few arguments"),
        }
        // A variadic function wants to know how many float registers may be in use.
        let (address, floats) =
            (self.register(data.args[0]), self.immediate(FLOAT_REGISTERS as u64));
        operands.extend([Arg::ImpliedUse(address, R11), Arg::ImpliedUse(floats, RAX)]);
        let result = data.results.first().map(|&result| (result, self.source.ty(result)));
        let result = result.map(|(result, ty)| (result, ty, self.fresh(self.size_of(ty))));
        operands.extend(result.map(|(_, ty, value)| Arg::ImpliedDef(value, result_register(ty))));
        self.push(Kind::HostCall, INVALID, &operands);
        if let Some((result, ty, value)) = result {
            let value = if ty.is_int() { self.clear_above(ty, value) } else { value };
            self.assign(result, smallvec![value]);
        }
    }

    /// Where a routine keeps a symbol of shared memory.
    pub(super) fn frame_offset(&mut self, symbol: Symbol) -> i32 {
        let (data, function) = (&self.kernel.symbols[symbol], &mut self.function);
        *self.constants.symbols[symbol].get_or_insert_with(|| {
            let offset = function.frame_bytes.next_multiple_of(data.align);
            function.frame_bytes = offset + data.size.unwrap_or(0);
            function.stack.iter_mut().for_each(|stack| stack.align = stack.align.max(data.align));
            offset as i32
        })
    }
}
