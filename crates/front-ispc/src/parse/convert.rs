//! Conversions between types.

use super::constant::fold;
use super::{Binding, Overload, Parser, node};
use crate::error::{Help, Result, invalid};
use crate::tree::{Expr, ExprKind, Place, PlaceKind};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::Alu;

pub(super) fn is_null(expr: &Expr) -> bool {
    expr.bits() == Some(0) && (expr.ty.is_integer() || expr.ty.is_pointer())
}

/// The same leaves, as another type.
pub(super) fn retype(mut expr: Expr, ty: Type) -> Result<Expr> {
    let span = expr.span;
    match expr.kind {
        ExprKind::Constant(_) => {
            expr.ty = ty;
            Ok(expr)
        }
        _ if expr.ty.mutable() == ty.mutable() => Ok(expr),
        _ => node(ExprKind::Retype(expr.into()), ty, span),
    }
}

impl Parser<'_, '_> {
    /// Arithmetic, done now if its operands are constants.
    pub(super) fn alu(&self, alu: Alu, operands: Vec<Expr>, ty: Type) -> Result<Expr> {
        let span = operands[0].span;
        let bits = |index: usize| operands.get(index).map_or(Some(0), Expr::bits);
        let kind = match (operands[0].ty.number(), ty.number(), [0, 1, 2].map(bits)) {
            (Some(from), Some(to), [Some(a), Some(b), Some(c)]) => {
                ExprKind::Constant(fold(alu, from.ir(), to.ir(), [a, b, c]))
            }
            _ => ExprKind::Alu(alu, operands),
        };
        node(kind, ty, span)
    }

    /// The type that an array has as a value, when its address is uniform.
    pub(super) fn decayed(&mut self, ty: Type) -> Type {
        let types = &mut self.unit.types;
        if let Kind::Array(..) = ty.kind {
            types.pointer(types.part(ty, 0), Rate::Uniform)
        } else {
            ty
        }
    }

    /// An expression as an operand: an array is its address, and a constant variable its value.
    pub(super) fn value(&mut self, expr: Expr) -> Result<Expr> {
        let ExprKind::Read(place) = &expr.kind else { return Ok(expr) };
        if let Kind::Array(..) = place.ty.kind {
            let (span, place) = (expr.span, self.place_of(expr)?);
            return self.first_element(place, span);
        }
        let known = place.ty.is_scalar().then(|| self.contents(place)).flatten();
        if let Some([leaf]) = known.as_deref()
            && let Some(bits) = leaf.plain()
        {
            return node(ExprKind::Constant(bits), expr.ty, expr.span);
        }
        if place.is_scattered {
            self.require_all_varying(expr.ty, &expr)?;
        }
        Ok(expr)
    }

    /// Refuses a struct that has to differ among program instances, if a member of it cannot.
    pub(super) fn require_all_varying(&self, ty: Type, expr: &Expr) -> Result<()> {
        match self.has_member(ty, Rate::Uniform) {
            false => Ok(()),
            true => invalid(
                expr.span,
                format!("{} has a uniform member, so it cannot vary here", self.spell(ty)),
            ),
        }
    }

    fn has_member(&self, ty: Type, rate: Rate) -> bool {
        let types = &self.unit.types;
        match ty.kind {
            Kind::Array(..) => self.has_member(types.part(ty, 0), rate),
            Kind::Struct(_) => {
                (0..types.parts(ty)).any(|at| self.has_member(types.part(ty, at), rate))
            }
            _ => ty.rate == rate && ty.kind != Kind::Void,
        }
    }

    /// Whether a value converts with no cast.
    pub(super) fn converts(&self, from: Type, to: Type, is_null: bool) -> bool {
        let types = &self.unit.types;
        let keeps_rate = !from.is_varying() || to.is_varying();
        keeps_rate
            && match (from.kind, to.kind) {
                (_, Kind::Pointer(_)) if is_null => true,
                (Kind::Pointer(from), Kind::Pointer(to)) => {
                    let (from, to) = (types.get(from), types.get(to));
                    let is_member = from.is_soa() && from.is_scalar() && to.rate == Rate::Uniform;
                    let is_same = from.kind == to.kind && (from.rate == to.rate || is_member);
                    is_same && (to.is_const || !from.is_const) || to.kind == Kind::Void
                }
                (Kind::Pointer(_), Kind::Basic(Basic::Bool)) => true,
                (Kind::Basic(_) | Kind::Enum(_), Kind::Basic(_) | Kind::Vector(..)) => true,
                (Kind::Vector(_, from), Kind::Vector(_, to)) => from == to,
                (Kind::Enum(_) | Kind::Struct(_), _) => from.kind == to.kind,
                _ => false,
            }
    }

    pub(super) fn is_bindable(&self, ty: Type, referred: Type) -> bool {
        let types = &self.unit.types;
        let is_same = match (ty.kind, referred.kind) {
            (Kind::Array(..), Kind::Array(_, 0)) => {
                types.part(ty, 0).mutable() == types.part(referred, 0).mutable()
            }
            _ => ty.mutable() == referred.mutable(),
        };
        is_same && (referred.is_const || !ty.is_const)
    }

    fn bind_reference(&mut self, expr: Expr, reference: Type, referred: Type) -> Result<Expr> {
        let span = expr.span;
        let is_same = self.is_bindable(expr.ty, referred);
        let place = match expr.kind {
            ExprKind::Read(place)
                if self.is_bindable(place.ty, referred) && !place.is_scattered =>
            {
                *place
            }
            ExprKind::Read(_) if !referred.is_const && is_same => {
                return invalid(span, "a reference cannot refer to a place with a varying address");
            }
            _ if !referred.is_const && !is_same => return self.refuse_conversion(&expr, reference),
            _ => {
                let kind = PlaceKind::Temporary(self.convert(expr, referred)?);
                Place { kind, ty: referred, is_scattered: false }
            }
        };
        Ok(Expr { ty: reference, ..self.address_of(place, span)? })
    }

    /// Among the overloads of a function whose address is taken, the one that a pointer can hold.
    pub(super) fn function_of_type(&mut self, expr: &Expr, pointer: Type) -> Option<Expr> {
        let (ExprKind::Function(any), Kind::Function(wanted)) =
            (&expr.kind, self.unit.types.target(pointer)?.kind)
        else {
            return None;
        };
        let name = self.arena.alloc_str(&self.unit.functions[*any].name);
        let Ok(Some(Binding::Overloads(overloads))) = self.look_up(name) else { return None };
        let id = [Overload::Function(*any)].into_iter().chain(overloads).find_map(|overload| {
            match overload {
                Overload::Function(id) if self.unit.functions[id].signature == wanted => Some(id),
                _ => None,
            }
        })?;
        self.want(id, expr.span);
        Some(Expr::new(ExprKind::Function(id), pointer, expr.span))
    }

    pub(super) fn convert(&mut self, expr: Expr, to: Type) -> Result<Expr> {
        if let Some(referred) = self.unit.types.target(to)
            && to.is_reference()
        {
            return self.bind_reference(expr, to, referred);
        }
        if let Some(function) = self.function_of_type(&expr, to) {
            return Ok(function);
        }
        let expr = self.value(expr)?;
        match self.converts(expr.ty, to, is_null(&expr)) {
            true => self.change(expr, to),
            false => self.refuse_conversion(&expr, to),
        }
    }

    pub(super) fn cast(&mut self, expr: Expr, to: Type) -> Result<Expr> {
        let span = expr.span;
        if let Some(referred) = self.unit.types.target(to)
            && to.is_reference()
        {
            let place = self.place_of(expr)?;
            let address = self.address_of(place, span)?;
            let pointer = self.unit.types.pointer(referred, address.ty.rate);
            return self.pointee(retype(address, pointer)?);
        }
        let expr = self.value(expr)?;
        let (from, to) = (expr.ty, to.or_rate(expr.ty.rate));
        if let Some(function) = self.function_of_type(&expr, to) {
            return Ok(function);
        }
        let is_address = |ty: Type| ty.is_pointer() || ty.is_integer();
        let is_possible = match (from.kind, to.kind) {
            (_, Kind::Void) => return node(ExprKind::Sequence(vec![expr]), Type::VOID, span),
            _ if from.is_varying() && !to.is_varying() => false,
            (Kind::Basic(_) | Kind::Enum(_), Kind::Enum(_)) => true,
            _ => is_address(from) && is_address(to) || self.converts(from, to, false),
        };
        if is_possible { self.change(expr, to) } else { self.refuse_conversion(&expr, to) }
    }

    fn refuse_conversion<T>(&self, expr: &Expr, to: Type) -> Result<T> {
        let message = format!("cannot convert {} to {}", self.spell(expr.ty), self.spell(to));
        match expr.ty.is_varying() && to.rate == Rate::Uniform && !to.is_reference() {
            true => invalid(expr.span, message)
                .help("`extract` and the `reduce_` functions make a uniform value"),
            false => invalid(expr.span, message),
        }
    }

    /// Carries out a conversion that is allowed.
    fn change(&mut self, mut expr: Expr, to: Type) -> Result<Expr> {
        if expr.ty.is_pointer() && !to.is_pointer() {
            let address = Type::basic(Basic::U64, expr.ty.rate);
            expr = retype(expr, address)?;
        }
        let wanted = if to.is_pointer() { Some(Basic::U64) } else { to.number() };
        let Some((from, wanted)) =
            expr.ty.number().zip(wanted).filter(|(from, to)| from.ir() != to.ir())
        else {
            return retype(expr, to);
        };
        let ty = expr.ty.with_number(wanted);
        let by_sign =
            |basic: Basic, signed, unsigned| if basic.is_signed() { signed } else { unsigned };
        let alu = match (from.is_float(), wanted.is_float()) {
            _ if wanted == Basic::Bool => {
                let (zero, differs) = (
                    Expr::constant(from, 0, expr.span),
                    if from.is_float() { Alu::FNe } else { Alu::Ne },
                );
                return retype(self.alu(differs, vec![expr, zero], ty)?, to);
            }
            (false, true) if from == Basic::Bool => {
                let integer = self.change(expr, ty.with_number(Basic::I32))?;
                return self.change(integer, to);
            }
            (true, true) => Alu::FloatToFloat,
            (false, true) => by_sign(from, Alu::SignedToFloat, Alu::UnsignedToFloat),
            // As on x86, a number that is too large for a narrow type loses its high bits.
            (true, false) if wanted.bytes() < 4 => {
                let word = self.change(expr, ty.with_number(Basic::I32))?;
                return self.change(word, to);
            }
            (true, false) => by_sign(wanted, Alu::FloatToSigned, Alu::FloatToUnsigned),
            _ if wanted.ir().bits() < from.ir().bits() => Alu::Truncate,
            _ => by_sign(from, Alu::SignExtend, Alu::ZeroExtend),
        };
        retype(self.alu(alu, vec![expr], ty)?, to)
    }

    /// A value as a condition.
    pub(super) fn truth(&mut self, expr: Expr) -> Result<Expr> {
        let expr = self.value(expr)?;
        let ty = Type::basic(Basic::Bool, expr.ty.rate);
        self.convert(expr, ty)
    }
}
