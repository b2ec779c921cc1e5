//! What it costs to pass an argument, when overloads are compared.
//!
//! The figures are those of ispc's `computeOverloadCost`, and the least sum wins. Any others would
//! choose another function for some mixed call, and so give another value.

use super::Parser;
use super::convert::is_null;
use crate::tree::{Constancy, Expr, ExprKind, PlaceKind};
use crate::types::{Basic, Kind, Type};

const OTHER_CONSTNESS: u64 = 1;
/// To make a reference, to follow one, or to make one `const`.
const REFERENCE: u64 = 2;
const WIDENING: u64 = 8;
const BROADCAST: u64 = 16;
const CONVERSION: u64 = 64;
const BROADCAST_WIDENING: u64 = 128;
const BROADCAST_CONVERSION: u64 = 192;
/// A reference to a converted copy, which ispc does not allow, so that anything else comes first.
const TEMPORARY: u64 = 1 << 32;
/// Each counts this many times, unless the argument is a literal.
const VARIABLE_WEIGHT: u64 = 512;

/// Whether ispc counts a conversion as losing nothing.
fn is_widening(from: Basic, to: Basic) -> bool {
    match from {
        _ if from.is_float() => to.is_float() && to > from,
        _ if from.bytes() >= 4 => to.is_integer() && to.bytes() >= from.bytes(),
        _ => to != Basic::Bool && to.bytes() >= from.bytes(),
    }
}

fn names_reference(arg: &Expr) -> bool {
    let ExprKind::Read(place) = &arg.kind else { return false };
    matches!(&place.kind, PlaceKind::Pointee(by) if by.ty.is_reference())
}

fn is_scattered(arg: &Expr) -> bool {
    matches!(&arg.kind, ExprKind::Read(place) if place.is_scattered)
}

impl Parser<'_, '_> {
    /// There is none if `arg` cannot be passed.
    pub(super) fn cost(&mut self, arg: &Expr, to: Type) -> Option<u64> {
        let cost = match self.unit.types.target(to).filter(|_| to.is_reference()) {
            Some(referred) => self.cost_by_reference(arg, referred),
            None => self.cost_by_value(arg, to),
        };
        Some(cost? * if arg.constancy == Constancy::Literal { 1 } else { VARIABLE_WEIGHT })
    }

    fn cost_by_reference(&mut self, arg: &Expr, referred: Type) -> Option<u64> {
        let is_const = arg.constancy != Constancy::Mutable;
        if !self.is_bindable(arg.ty, referred) || is_scattered(arg) {
            return Some(
                TEMPORARY + self.cost_by_value(arg, referred).filter(|_| referred.is_const)?,
            );
        }
        Some(match (is_const, referred.is_const) {
            (true, false) => TEMPORARY,
            (false, true) => 2 * REFERENCE,
            _ if names_reference(arg) => 0,
            _ => REFERENCE,
        })
    }

    fn cost_by_value(&mut self, arg: &Expr, to: Type) -> Option<u64> {
        if matches!(arg.kind, ExprKind::Function(_)) && self.function_of_type(arg, to).is_some() {
            return Some(0);
        }
        let from = match (&arg.kind, arg.ty.kind) {
            (ExprKind::Read(place), Kind::Array(..)) => {
                self.decayed(place.ty).varying_if(place.is_scattered)
            }
            _ => arg.ty,
        };
        if !self.converts(from, to, is_null(arg)) {
            return None;
        }
        let types = &self.unit.types;
        let is_null = to.is_pointer() && is_null(arg);
        let is_const = arg.constancy != Constancy::Mutable;
        let [same_rate, broadcast] = match (from.kind, to.kind) {
            _ if is_null => [0, BROADCAST],
            // To ispc every pointer is as far from an array. Its own kind only breaks that tie.
            _ if matches!(arg.ty.kind, Kind::Array(..)) => {
                let tie = if from.kind == to.kind { 0 } else { OTHER_CONSTNESS };
                [CONVERSION + tie, BROADCAST_CONVERSION + tie]
            }
            _ if from.kind == to.kind => {
                let is_exact = is_const == to.is_const && !names_reference(arg);
                [if is_exact { 0 } else { OTHER_CONSTNESS }, BROADCAST]
            }
            (Kind::Basic(from), Kind::Basic(to)) if is_widening(from, to) => {
                [WIDENING, BROADCAST_WIDENING]
            }
            (Kind::Pointer(from), Kind::Pointer(to))
                if types.get(from).mutable() == types.get(to).mutable() =>
            {
                [2 * OTHER_CONSTNESS, BROADCAST_WIDENING]
            }
            _ => [CONVERSION, BROADCAST_CONVERSION],
        };
        let followed = if names_reference(arg) { REFERENCE } else { 0 };
        Some(followed + if from.rate == to.rate { same_rate } else { broadcast })
    }
}
