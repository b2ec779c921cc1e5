//! Places: members, elements, addresses and assignments.

use super::convert::retype;
use super::{Parser, node};
use crate::error::{Help, Result, invalid, unsupported};
use crate::lex::Token;
use crate::tree::{Expr, ExprKind, Place, PlaceKind};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::Span;

impl<'a> Parser<'a, '_> {
    /// A reference stands for what it refers to.
    pub(super) fn read(&self, place: Place, span: Span) -> Result<Expr> {
        let (ty, is_scattered) = (place.value_type(), place.is_scattered);
        let expr = node(ExprKind::Read(place.into()), ty, span)?;
        match ty.is_reference() {
            true if is_scattered => {
                invalid(span, "a reference cannot be reached by a varying address")
            }
            true => self.pointee(expr),
            false => Ok(expr),
        }
    }

    pub(super) fn pointee(&self, pointer: Expr) -> Result<Expr> {
        let (span, is_scattered) = (pointer.span, pointer.ty.is_varying());
        match self.unit.types.target(pointer.ty) {
            Some(Type { kind: Kind::Function(_), .. }) => Ok(pointer),
            Some(ty) if ty.kind != Kind::Void => {
                self.read(Place { kind: PlaceKind::Pointee(pointer), ty, is_scattered }, span)
            }
            _ => invalid(
                span,
                format!("{} points to nothing that can be used", self.spell(pointer.ty)),
            ),
        }
    }

    /// The place that an expression names, or else a temporary that holds its value.
    pub(super) fn place_of(&self, expr: Expr) -> Result<Place> {
        match expr.kind {
            ExprKind::Read(place) => Ok(*place),
            _ if expr.ty.kind == Kind::Void => invalid(expr.span, "this has no value"),
            _ => Ok(Place { ty: expr.ty, kind: PlaceKind::Temporary(expr), is_scattered: false }),
        }
    }

    pub(super) fn address_of(&mut self, place: Place, span: Span) -> Result<Expr> {
        if let PlaceKind::Variable(variable) = place.root().kind {
            self.context.current.variables[variable].is_addressed = true;
        }
        let ty = self.unit.types.pointer(place.ty, Rate::Uniform).varying_if(place.is_scattered);
        node(ExprKind::AddressOf(place.into()), ty, span)
    }

    /// The address of the first element of an array or a short vector.
    pub(super) fn first_element(&mut self, place: Place, span: Span) -> Result<Expr> {
        let first = self.part(place, 0);
        self.address_of(first, span)
    }

    pub(super) fn part(&self, whole: Place, index: u32) -> Place {
        let (ty, is_scattered) = (self.unit.types.part(whole.ty, index), whole.is_scattered);
        Place { kind: PlaceKind::Part(whole.into(), index), ty, is_scattered }
    }

    pub(super) fn member(&mut self, whole: Expr, name: Token<'a>) -> Result<Expr> {
        let (span, ty) = (whole.span, whole.ty);
        let indexes: Option<Vec<usize>> = match ty.kind {
            Kind::Struct(id) => {
                self.unit.types.structs[id].indexes.get(name.text).map(|&at| vec![at])
            }
            Kind::Vector(_, length) => {
                let index =
                    |letter| "xyzw".find(letter).or("rgba".find(letter)).or("uv".find(letter));
                name.text.chars().map(|it| index(it).filter(|&at| at < length as usize)).collect()
            }
            _ => None,
        };
        let Some(indexes) = indexes else {
            return invalid(name.span, format!("{} has no member `{}`", self.spell(ty), name.text));
        };
        let [index] = *indexes else { return self.swizzle(whole, &indexes) };
        self.read(self.part(self.place_of(whole)?, index as u32), span)
    }

    fn swizzle(&mut self, vector: Expr, indexes: &[usize]) -> Result<Expr> {
        let (span, mut work) = (vector.span, Vec::new());
        let kind = Kind::Vector(vector.ty.number().unwrap_or(Basic::I32), indexes.len() as u32);
        let (ty, vector) = (Type::new(kind, vector.ty.rate), self.once(vector, &mut work)?);
        let elements = indexes.iter().map(|&index| self.element_at(&vector, index as u32));
        work.push(node(ExprKind::List(elements.collect::<Result<_>>()?), ty, span)?);
        node(ExprKind::Sequence(work), ty, span)
    }

    pub(super) fn element_at(&self, vector: &Expr, index: u32) -> Result<Expr> {
        self.read(self.part(self.place_of(vector.clone())?, index), vector.span)
    }

    pub(super) fn index(&mut self, base: Expr, index: Expr) -> Result<Expr> {
        let (span, index) = (base.span, self.value(index)?);
        if !matches!(base.ty.kind, Kind::Array(..) | Kind::Vector(..) | Kind::Pointer(_)) {
            return invalid(span, format!("{} cannot be indexed", self.spell(base.ty)));
        }
        let pointer = if base.ty.is_pointer() {
            self.value(base)?
        } else {
            let (length, place) = (self.unit.types.parts(base.ty), self.place_of(base)?);
            let is_plain = index.ty.is_integer()
                && !index.ty.is_varying()
                && !matches!(place.ty.rate, Rate::Soa(_));
            match index.bits().filter(|&bits| is_plain && bits < length.min(128).into()) {
                Some(index) => return self.read(self.part(place, index as u32), span),
                None => self.first_element(place, span)?,
            }
        };
        let element = self.offset(pointer, index, false)?;
        self.pointee(element)
    }

    pub(super) fn offset(
        &mut self,
        pointer: Expr,
        mut count: Expr,
        subtracts: bool,
    ) -> Result<Expr> {
        let span = pointer.span;
        self.require_complete(self.unit.types.target(pointer.ty).unwrap_or(Type::VOID), span)?;
        if !count.ty.is_integer() {
            let ty = Type::basic(Basic::I32, count.ty.rate);
            count = self.convert(count, ty)?;
        }
        let ty = pointer.ty.mutable().varying_if(count.ty.is_varying());
        node(ExprKind::Offset { pointer: pointer.into(), count: count.into(), subtracts }, ty, span)
    }

    fn writable(&self, target: Expr) -> Result<Place> {
        let span = target.span;
        if matches!(&target.kind, ExprKind::Read(place) if place.is_scattered && !place.ty.is_varying())
        {
            self.require_all_varying(target.ty, &target)?;
        }
        match self.place_of(target)? {
            place if matches!(place.root().kind, PlaceKind::Temporary(_)) => {
                invalid(span, "this cannot be assigned to")
            }
            Place { ty, .. } if ty.is_const || matches!(ty.kind, Kind::Array(..)) => {
                invalid(span, format!("{} cannot be assigned to", self.spell(ty)))
            }
            place => Ok(place),
        }
    }

    pub(super) fn assign(&mut self, target: Expr, value: Expr) -> Result<Expr> {
        let (span, ty, place) = (target.span, target.ty, self.writable(target)?);
        let value = self.convert(value, ty)?.into();
        node(
            ExprKind::Assign { place: place.into(), value, reads_old: false, gives_old: false },
            ty,
            span,
        )
    }

    /// `target op= operand`. As in ispc, the operand takes the target's type first.
    pub(super) fn update(
        &mut self,
        sign: Token<'a>,
        target: Expr,
        operand: Expr,
        gives_old: bool,
    ) -> Result<Expr> {
        let (span, ty, place) = (target.span, target.ty, self.writable(target)?);
        if ty.number() == Some(Basic::Bool) && matches!(sign.text, "+" | "-") {
            let message =
                format!("`{}=` on a bool, whose value in ispc depends on its rate", sign.text);
            return unsupported(sign.span, message).help("use `|=` or `^=`");
        }
        let operand = match ty.number() {
            Some(basic) => self.convert(operand, ty.with_number(basic))?,
            None => operand,
        };
        let new = self.binary(sign, node(ExprKind::Old, ty, span)?, operand)?;
        let value =
            if let Kind::Enum(_) = ty.kind { retype(new, ty)? } else { self.convert(new, ty)? };
        node(
            ExprKind::Assign {
                place: place.into(),
                value: value.into(),
                reads_old: true,
                gives_old,
            },
            ty,
            span,
        )
    }
}
