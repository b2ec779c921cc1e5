//! Integer arithmetic, comparisons and selects on scalars.

use super::control::Flag;
use super::{Selector, by_width, is_wide};
use crate::machine::{Address, Arg, Base, Kind, RAX, RDX, Size};
use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{InstData, Op, Type, Value};

/// The type whose bits are just those that a mask keeps.
fn kept_type(mask: u64) -> Option<Type> {
    [Type::I8, Type::I16, Type::I32].into_iter().find(|ty| ty.mask() == mask)
}

impl Selector<'_> {
    pub(super) fn scalar(&mut self, alu: Alu, data: &InstData) -> VReg {
        let (a, b, ty) =
            (data.args[0], data.args[data.args.len() - 1], self.source.ty(data.results[0]));
        let size = self.size_of(ty);
        if let Some((turned, count)) = self.as_rotation(data.results[0]) {
            let code = by_width(ty, VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8);
            let input = Arg::Source(self.register(turned), size);
            return self.define(code, size, &[input, Arg::byte(count)]);
        }
        match alu {
            Add => {
                let sum = self.sum(a, b);
                self.lea(ty, sum)
            }
            // Unlike `and`, these leave their operand alone.
            And if let Some(narrow) = self.source.bits(b).and_then(kept_type) => {
                let input = self.register(a);
                self.clear_above(narrow, input)
            }
            Sub | And | Or | Xor => self.arithmetic(alu, a, b),
            Mul => {
                let codes = by_width(
                    ty,
                    [Imul_r32_rm32, Imul_r32_rm32_imm32],
                    [Imul_r64_rm64, Imul_r64_rm64_imm32],
                );
                let (left, (code, right)) = (self.register(a), self.with_immediate(b, codes));
                match right {
                    Arg::Immediate(..) => {
                        self.define(code, size, &[Arg::Source(left, size), right])
                    }
                    _ => self.update(code, size, left, &[right]),
                }
            }
            MulHighU | MulHighS => {
                let code = if alu == MulHighU {
                    by_width(ty, Mul_rm32, Mul_rm64)
                } else {
                    by_width(ty, Imul_rm32, Imul_rm64)
                };
                let (left, right) = (self.register(a), self.register(b));
                self.through_rax_and_rdx(
                    code,
                    &[Arg::Source(right, size), Arg::ImpliedUse(left, RAX)],
                )[1]
            }
            DivS | DivU | RemS | RemU => self.divide(a, b, matches!(alu, DivS | RemS))
                [usize::from(matches!(alu, RemS | RemU))],
            Shl | ShrU | ShrS => self.shift(alu, a, b),
            MinS | MinU | MaxS | MaxU => {
                let [left, right] = [a, b].map(|value| self.register(value));
                self.push(
                    Kind::Compare,
                    by_width(ty, Cmp_r32_rm32, Cmp_r64_rm64),
                    &[Arg::Use(left, size), Arg::Source(right, size)],
                );
                let takes_right = match alu {
                    MinS => Flag::Greater,
                    MinU => Flag::Above,
                    MaxS => Flag::Less,
                    _ => Flag::Below,
                };
                self.move_if(takes_right.codes()[2], right, left)
            }
            LeadingZeros => self.count(a, by_width(ty, Lzcnt_r32_rm32, Lzcnt_r64_rm64)),
            TrailingZeros => self.count(a, by_width(ty, Tzcnt_r32_rm32, Tzcnt_r64_rm64)),
            CountOnes => self.count(a, by_width(ty, Popcnt_r32_rm32, Popcnt_r64_rm64)),
            SwapBytes => {
                let input = self.register(a);
                self.update(by_width(ty, Bswap_r32, Bswap_r64), size, input, &[])
            }
            Select => {
                let (if_true, if_false) = (self.register(data.args[1]), self.register(b));
                if size != Size::Xmm {
                    let [.., code] = self.test(a).codes();
                    return self.move_if(code, if_true, if_false);
                }
                let mask = self.mask_for_scalar(a, ty);
                self.blend(ty, mask, if_true, if_false)
            }
            FEq | FNe if self.level.is_avx512() => {
                let mask = self.compare_lanes(alu, a, b)[0];
                self.define(VEX_Kmovw_r32_kr, Size::Dword, &[Arg::Use(mask, Size::Mask)])
            }
            FEq | FNe => {
                let mask = self.compare_lanes(alu, a, b)[0];
                let bits =
                    self.define(VEX_Vmovd_rm32_xmm, Size::Dword, &[Arg::Use(mask, Size::Xmm)]);
                self.update(Shr_rm32_imm8, Size::Dword, bits, &[Arg::byte(31)])
            }
            _ => self.bool_of(Op::Alu(alu), &data.args),
        }
    }

    /// What a value is a rotation of, and how far to the right, if it is written as two shifts.
    pub(super) fn as_rotation(&self, value: Value) -> Option<(Value, u8)> {
        let (Or | Xor | Add, &[a, b]) = self.source.as_alu(value)? else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(high, low)| {
            let (raised, left) = self.source.with_constant(Shl, high)?;
            let (lowered, right) = self.source.with_constant(ShrU, low)?;
            let is_whole = left.checked_add(right) == Some(self.source.ty(value).bits().into());
            (raised == lowered && is_whole && self.is_near(high)).then_some((raised, right as u8))
        })
    }

    /// A mask that chooses between two floats of this type.
    fn mask_for_scalar(&mut self, condition: Value, ty: Type) -> VReg {
        match self.source.as_alu(condition) {
            Some((alu @ (FEq | FNe | FLt | FLe), &[a, b]))
                if self.is_near(condition) && self.source.ty(a) == ty =>
            {
                self.compare_lanes(alu, a, b)[0]
            }
            _ => self.splat(condition, Size::Ymm),
        }
    }

    /// A comparison's result as 0 or 1.
    pub(super) fn bool_of(&mut self, op: Op, args: &[Value]) -> VReg {
        let [_, set, _] =
            self.compare(op, args).expect("other arithmetic is legalised before selection").codes();
        // Setting a byte waits for whatever last wrote the rest of its register.
        let zero = self.immediate(0);
        self.update_as(Kind::ReadsFlags, set, Size::Byte, zero, &[])
    }

    pub(super) fn move_if(&mut self, code: Code, if_true: VReg, if_false: VReg) -> VReg {
        self.update_as(
            Kind::ReadsFlags,
            code,
            Size::Qword,
            if_false,
            &[Arg::Source(if_true, Size::Qword)],
        )
    }

    pub(super) fn lea(&mut self, ty: Type, address: Address) -> VReg {
        self.define(by_width(ty, Lea_r32_m, Lea_r64_m), self.size_of(ty), &[Arg::Memory(address)])
    }

    /// The first code and a register, or the second and a constant that fits.
    pub(super) fn with_immediate(
        &mut self,
        value: Value,
        [by_register, by_constant]: [Code; 2],
    ) -> (Code, Arg) {
        let ty = self.source.ty(value);
        match self.source.bits(value) {
            Some(bits) if !is_wide(ty) => {
                (by_constant, Arg::Immediate(OpKind::Immediate32, bits as i64))
            }
            Some(bits) if i32::try_from(bits as i64).is_ok() => {
                (by_constant, Arg::Immediate(OpKind::Immediate32to64, bits as i64))
            }
            _ => (by_register, Arg::Source(self.register(value), self.size_of(ty))),
        }
    }

    fn arithmetic(&mut self, alu: Alu, a: Value, b: Value) -> VReg {
        let (narrow, wide) = match alu {
            Sub => ([Sub_r32_rm32, Sub_rm32_imm32], [Sub_r64_rm64, Sub_rm64_imm32]),
            And => ([And_r32_rm32, And_rm32_imm32], [And_r64_rm64, And_rm64_imm32]),
            Or => ([Or_r32_rm32, Or_rm32_imm32], [Or_r64_rm64, Or_rm64_imm32]),
            _ => ([Xor_r32_rm32, Xor_rm32_imm32], [Xor_r64_rm64, Xor_rm64_imm32]),
        };
        let ty = self.source.ty(a);
        let (left, (code, right)) =
            (self.register(a), self.with_immediate(b, by_width(ty, narrow, wide)));
        self.update(code, self.size_of(ty), left, &[right])
    }

    fn shift(&mut self, alu: Alu, a: Value, count: Value) -> VReg {
        let (narrow, wide) = match alu {
            Shl => ([VEX_Shlx_r32_rm32_r32, Shl_rm32_imm8], [VEX_Shlx_r64_rm64_r64, Shl_rm64_imm8]),
            ShrU => {
                ([VEX_Shrx_r32_rm32_r32, Shr_rm32_imm8], [VEX_Shrx_r64_rm64_r64, Shr_rm64_imm8])
            }
            _ => ([VEX_Sarx_r32_rm32_r32, Sar_rm32_imm8], [VEX_Sarx_r64_rm64_r64, Sar_rm64_imm8]),
        };
        let (ty, input) = (self.source.ty(a), self.register(a));
        let ([by_register, by_constant], size) = (by_width(ty, narrow, wide), self.size_of(ty));
        if let Some(count) = self.source.bits(count) {
            return self.update(by_constant, size, input, &[Arg::byte(count as u8)]);
        }
        // The instruction takes its count modulo the width.
        let masked =
            self.source.with_constant(And, count).filter(|&(_, mask)| mask + 1 == ty.bits().into());
        let count = self.register(masked.map_or(count, |(count, _)| count));
        self.define(by_register, size, &[Arg::Source(input, size), Arg::Use(count, size)])
    }

    fn count(&mut self, a: Value, code: Code) -> VReg {
        let (input, size) = (self.register(a), self.size_of(self.source.ty(a)));
        self.define(code, size, &[Arg::Source(input, size)])
    }

    fn through_rax_and_rdx(&mut self, code: Code, inputs: &[Arg]) -> [VReg; 2] {
        let [low, high] = [self.fresh(Size::Qword), self.fresh(Size::Qword)];
        self.push(
            Kind::Pure,
            code,
            &[inputs, &[Arg::ImpliedDef(low, RAX), Arg::ImpliedDef(high, RDX)]].concat(),
        );
        [low, high]
    }

    /// The quotient and the remainder. The instruction traps on operands for which the IR's division
    /// may not, so 0 and -1 are kept from it.
    fn divide(&mut self, a: Value, b: Value, signed: bool) -> [VReg; 2] {
        let ty = self.source.ty(a);
        let (size, dividend, divisor, one) =
            (self.size_of(ty), self.register(a), self.register(b), self.immediate(1));
        let shifted = self.lea(ty, Address::new(Base::Register(divisor), signed.into()));
        let negated = self.update(by_width(ty, Neg_rm32, Neg_rm64), size, dividend, &[]);
        let limit = Arg::Source(self.immediate(signed.into()), size);
        self.push(
            Kind::Compare,
            by_width(ty, Cmp_r32_rm32, Cmp_r64_rm64),
            &[Arg::Use(shifted, size), limit],
        );
        let divisor = self.move_if(Cmovbe_r64_rm64, one, divisor);
        let (code, dividend, high) = if signed {
            let dividend = self.move_if(Cmovbe_r64_rm64, negated, dividend);
            let sign = self.update(
                by_width(ty, Sar_rm32_imm8, Sar_rm64_imm8),
                size,
                dividend,
                &[Arg::byte(ty.bits() as u8 - 1)],
            );
            (by_width(ty, Idiv_rm32, Idiv_rm64), dividend, sign)
        } else {
            (by_width(ty, Div_rm32, Div_rm64), dividend, self.immediate(0))
        };
        self.through_rax_and_rdx(
            code,
            &[
                Arg::Source(divisor, size),
                Arg::ImpliedUse(dividend, RAX),
                Arg::ImpliedUse(high, RDX),
            ],
        )
    }
}
