//! Expressions.

use super::Lowerer;
use crate::error::Result;
use crate::tree::{Expr, ExprKind, Place};
use crate::types::{Basic, Kind, Rate, Type};
use smallvec::smallvec;
use warpsmith_ir::{self as ir, Alu, Op, Value, Values};

/// A part of an index.
struct Term {
    count: Value,
    is_signed: bool,
    is_varying: bool,
    subtracts: bool,
}

impl<'u> Lowerer<'u, '_> {
    /// The value of an expression that has one leaf.
    pub(super) fn single(&mut self, expr: &'u Expr) -> Result<Value> {
        Ok(self.expression(expr)?[0])
    }

    /// The leaves of several expressions, end to end.
    pub(super) fn expressions(&mut self, all: &'u [Expr]) -> Result<Values> {
        let mut values = Values::new();
        all.iter().try_for_each(|expr| self.expression(expr).map(|more| values.extend(more)))?;
        Ok(values)
    }

    pub(super) fn expression(&mut self, expr: &'u Expr) -> Result<Values> {
        self.at(expr.span, |this| this.evaluate(expr))
    }

    fn evaluate(&mut self, expr: &'u Expr) -> Result<Values> {
        Ok(match &expr.kind {
            ExprKind::Constant(bits) => {
                let leaves = self.leaves(expr.ty)?.into_iter().enumerate();
                let is_position = |index| index == 1 && expr.ty.is_pointer();
                leaves
                    .map(|(index, leaf)| {
                        self.b.constant(leaf.ty, if is_position(index) { 0 } else { *bits })
                    })
                    .collect()
            }
            ExprKind::ProgramIndex => smallvec![self.lane],
            ExprKind::TaskValue(index) => smallvec![self.task_values[*index]],
            ExprKind::Read(place) => {
                self.find(place).and_then(|site| self.read(&site, place.ty))?
            }
            ExprKind::AddressOf(place) => self.address_of(place)?,
            ExprKind::Function(function) => smallvec![self.function_address(*function)?],
            ExprKind::Alu(alu, operands) => self.arithmetic(*alu, operands, expr.ty)?,
            ExprKind::Retype(operand) => self.retype(operand, expr.ty)?,
            ExprKind::Offset { pointer, count, subtracts } => {
                self.offset(pointer, count, *subtracts)?
            }
            ExprKind::Distance(pair) => smallvec![self.distance(pair)?],
            ExprKind::List(parts) => {
                let (leaves, mut values) = (self.leaves(expr.ty)?, self.expressions(parts)?);
                values
                    .extend(leaves[values.len()..].iter().map(|leaf| self.b.constant(leaf.ty, 0)));
                values
            }
            ExprKind::PerInstance(each) => {
                let mut values = self.expression(&each[0])?;
                for (instance, own) in (1..).zip(&each[1..]) {
                    let (own, is_own) =
                        (self.expression(own)?, self.b.alu_with(Alu::Eq, self.lane, instance));
                    values = self.select_each(is_own, &own, &values);
                }
                values
            }
            ExprKind::Declare(variable, value) => {
                self.initialise(*variable, value.as_deref()).map(|()| Values::new())?
            }
            ExprKind::Assign { place, value, reads_old, gives_old } => {
                self.assign(place, value, *reads_old, *gives_old)?
            }
            ExprKind::Old => self.old.last().cloned().unwrap_or_default(),
            ExprKind::Conditional(operands) => self.conditional(operands, expr.ty)?,
            ExprKind::Sequence(all) => {
                let last = all.iter().try_fold(Values::new(), |_, next| self.expression(next))?;
                if expr.ty.kind == Kind::Void { Values::new() } else { last }
            }
            ExprKind::Call(call) => self.call(call, expr.ty)?,
            ExprKind::Launch(launch) => {
                self.launch(&launch.0, &launch.1).map(|()| Values::new())?
            }
            ExprKind::Intrinsic(intrinsic, args) => self.intrinsic(intrinsic, args, expr.ty)?,
            ExprKind::Print(texts, args) => self.print(texts, args).map(|()| Values::new())?,
        })
    }

    fn arithmetic(&mut self, alu: Alu, operands: &'u [Expr], ty: Type) -> Result<Values> {
        let operands =
            operands.iter().map(|operand| self.expression(operand)).collect::<Result<Vec<_>>>()?;
        let each = self.leaves(ty)?.into_iter().enumerate().map(|(index, leaf)| {
            let args: Values = operands.iter().map(|leaves| leaves[index % leaves.len()]).collect();
            let value = self.b.value(Op::Alu(alu), &args, leaf.ty);
            if alu == Alu::FloatToUnsigned { self.wrap_negative(args[0], value) } else { value }
        });
        Ok(each.collect())
    }

    /// Under ispc a negative float wraps as an unsigned number, where the IR's conversion gives zero.
    fn wrap_negative(&mut self, float: Value, converted: Value) -> Value {
        let (from, to) = (self.b.ty(float), self.b.ty(converted));
        let zero = self.b.constant(from, 0);
        let is_negative = self.b.alu(Alu::FLt, &[float, zero]);
        let wrapped = self.b.convert(Alu::FloatToSigned, float, to);
        self.b.select(is_negative, wrapped, converted)
    }

    fn retype(&mut self, operand: &'u Expr, ty: Type) -> Result<Values> {
        let (values, types) = (self.expression(operand)?, &self.unit.types);
        if !ty.is_scalar() {
            return Ok(values
                .iter()
                .copied()
                .cycle()
                .take(types.layout(ty).leaves as usize)
                .collect());
        }
        Ok(
            match (
                &*values,
                types.slice_width(ty),
                types.target(operand.ty).filter(|to| to.is_scalar()),
            ) {
                (&[address], Some(_), _) => smallvec![address, self.b.i32(0)],
                (&[address, position], None, Some(number)) => {
                    let size = types.layout(number.with_rate(Rate::Uniform)).size;
                    smallvec![self.plus_elements(address, position, size)]
                }
                (_, None, _) => smallvec![values[0]],
                _ => values,
            },
        )
    }

    fn offset(&mut self, pointer: &'u Expr, count: &'u Expr, subtracts: bool) -> Result<Values> {
        let (mut values, mut terms) = (self.expression(pointer)?, Vec::new());
        self.terms(count, subtracts, &mut terms)?;
        let element = self.unit.types.target(pointer.ty).unwrap_or(Type::VOID);
        let size = self.unit.types.layout(element).size;
        terms.sort_by_key(|term| term.is_varying);
        for term in terms {
            let toward = if term.subtracts { Alu::Sub } else { Alu::Add };
            match (element.rate, element.kind) {
                (Rate::Soa(width), kind) if !matches!(kind, Kind::Array(..)) => {
                    let position = self.b.resize(values[1], ir::Type::I64, false);
                    let count = self.b.resize(term.count, ir::Type::I64, term.is_signed);
                    let position = self.b.alu(toward, &[position, count]);
                    let (whole, within) = (
                        self.b.alu_with(Alu::ShrS, position, width.ilog2().into()),
                        self.b.alu_with(Alu::And, position, (width - 1).into()),
                    );
                    values = smallvec![
                        self.plus_elements(values[0], whole, size),
                        self.b.resize(within, ir::Type::I32, false)
                    ];
                }
                _ => {
                    let bytes = self.bytes_of(&term, size);
                    values[0] = self.b.alu(toward, &[values[0], bytes]);
                }
            }
        }
        Ok(values)
    }

    /// As under ispc's 32-bit addressing, a host takes a varying offset to be below 2 GiB. Its
    /// gathers then have indexes of 32 bits, and its unsigned indexes cannot wrap between lanes.
    fn bytes_of(&mut self, term: &Term, size: u64) -> Value {
        let is_short = term.is_varying
            && self.b.ty(term.count) == ir::Type::I32
            && self.is_native()
            && !(self.unit.options.has_wide_sizes || self.unit.options.wraps_signed);
        let unit =
            if is_short && size > 8 { 1 << size.trailing_zeros().min(2) } else { size.max(1) };
        let units = self.b.alu_with(Alu::Mul, term.count, size / unit);
        let units = self.b.resize(units, ir::Type::I64, term.is_signed || is_short);
        self.b.alu_with(Alu::Mul, units, unit)
    }

    /// Writes an index as a sum of terms. Signed arithmetic may not overflow, so the uniform
    /// terms of a varying index can be added to the pointer first, and often outside a loop.
    fn terms(&mut self, index: &'u Expr, subtracts: bool, terms: &mut Vec<Term>) -> Result<()> {
        let is_varying = |expr: &Expr| match &expr.kind {
            ExprKind::Constant(_) => false,
            ExprKind::Retype(inner) => inner.ty.is_varying(),
            _ => expr.ty.is_varying(),
        };
        if let ExprKind::Alu(alu @ (Alu::Add | Alu::Sub), operands) = &index.kind
            && index.ty.kind == Kind::Basic(Basic::I32)
            && !self.unit.options.wraps_signed
            && !operands.iter().all(is_varying)
        {
            self.terms(&operands[0], subtracts, terms)?;
            return self.terms(&operands[1], subtracts != (*alu == Alu::Sub), terms);
        }
        let (count, is_signed) =
            (self.single(index)?, index.ty.number().is_some_and(Basic::is_signed));
        terms.push(Term { count, is_signed, is_varying: is_varying(index), subtracts });
        Ok(())
    }

    fn distance(&mut self, [left, right]: &'u [Expr; 2]) -> Result<Value> {
        let element = self.unit.types.target(left.ty).unwrap_or(Type::VOID);
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        let bytes = self.b.sub(left[0], right[0]);
        let whole = self.b.alu_with(Alu::DivS, bytes, self.unit.types.layout(element).size.max(1));
        let Rate::Soa(width) = element.rate else { return Ok(whole) };
        let (first, within) =
            (self.b.alu_with(Alu::Mul, whole, width.into()), self.b.sub(left[1], right[1]));
        Ok(self.plus_elements(first, within, 1))
    }

    fn assign(
        &mut self,
        place: &'u Place,
        value: &'u Expr,
        reads_old: bool,
        gives_old: bool,
    ) -> Result<Values> {
        let (site, new, old) = if reads_old {
            let site = self.find(place)?;
            let old = self.read(&site, place.ty)?;
            self.old.push(old);
            (site, self.expression(value)?, self.old.pop())
        } else {
            let new = self.expression(value)?;
            (self.find(place)?, new, None)
        };
        self.update(place, &site, &new)?;
        Ok(match old {
            Some(old) if gives_old => old,
            _ => new,
        })
    }

    pub(super) fn select_each(
        &mut self,
        condition: Value,
        then: &[Value],
        otherwise: &[Value],
    ) -> Values {
        then.iter().zip(otherwise).map(|(&a, &b)| self.b.select(condition, a, b)).collect()
    }

    fn conditional(&mut self, [test, then, otherwise]: &'u [Expr; 3], ty: Type) -> Result<Values> {
        let condition = self.single(test)?;
        let types: Vec<_> = self.leaves(ty)?.iter().map(|leaf| leaf.ty).collect();
        if !test.ty.is_varying() {
            let label = self.b.begin_if(condition, &types);
            let values = self.expression(then)?;
            self.b.break_to(label, &values);
            self.b.begin_else();
            let values = self.expression(otherwise)?;
            self.b.break_to(label, &values);
            return Ok(self.b.end());
        }
        let mut arm = |arm: &'u Expr, holds: bool| {
            let mask = self.active_where(condition, holds);
            if self.is_cheap(arm) {
                return self.under(mask, |this| this.expression(arm));
            }
            let is_busy = self.any(mask);
            let label = self.b.begin_if(is_busy, &types);
            let values = self.under(mask, |this| this.expression(arm))?;
            self.b.break_to(label, &values);
            self.b.begin_else();
            let nothing: Values = types.iter().map(|&ty| self.b.undef(ty)).collect();
            self.b.break_to(label, &nothing);
            Ok(self.b.end())
        };
        let (then, otherwise) = (arm(then, true)?, arm(otherwise, false)?);
        Ok(self.select_each(condition, &then, &otherwise))
    }
}
