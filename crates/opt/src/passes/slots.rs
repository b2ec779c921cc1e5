//! Splits private memory into locals, where every access to a slot has a constant offset.

use crate::rewrite;
use std::collections::BTreeMap;
use warpsmith_ir::{
    Access, Alu, Builder, Function, InstData, Local, Op, SideTable, Slot, Space, Type, Value,
    Values,
};

/// Says whether it split any.
pub fn split_slots(function: &mut Function) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let Survey { places, uses } = Survey::of(function);
    let mut pieces = SideTable::<Slot, Vec<Piece>>::beside(&function.slots);
    let mut any = false;
    for slot in function.slots.keys() {
        if !uses[slot].escapes && !uses[slot].accesses.is_empty() {
            pieces[slot] = cut(function, &uses[slot].accesses);
            any = true;
        }
    }
    if any {
        rewrite(function, |b, inst| {
            inst.op.access()?;
            let (slot, offset) = places[inst.args[0]]?;
            (!pieces[slot].is_empty()).then(|| replace_access(b, inst, &pieces[slot], offset))
        });
    }
    any
}

#[derive(Clone, Default)]
struct Uses {
    /// Its address goes somewhere that we cannot follow.
    escapes: bool,
    accesses: Vec<(u32, Type)>,
}

struct Survey {
    /// The slot and offset that a private or generic address names.
    places: SideTable<Value, Option<(Slot, u32)>>,
    uses: SideTable<Slot, Uses>,
}

impl Survey {
    fn of(function: &Function) -> Self {
        let mut survey = Self {
            places: SideTable::beside(&function.values),
            uses: SideTable::beside(&function.slots),
        };
        function.walk(function.body, &mut |_, inst| {
            let followed = survey.follow(function, inst).is_some();
            for &arg in &inst.args[usize::from(followed).min(inst.args.len())..] {
                if let Some((slot, _)) = survey.places[arg] {
                    survey.uses[slot].escapes = true;
                }
            }
        });
        survey
    }

    /// Accounts for the first operand, if that is an address in a slot and is used as one.
    fn follow(&mut self, function: &Function, inst: &InstData) -> Option<()> {
        if let Op::SlotAddress(slot) = inst.op {
            self.places[inst.results[0]] = Some((slot, 0));
        }
        let (slot, offset) = self.places[*inst.args.first()?]?;
        let size = function.slots[slot].size;
        match inst.op {
            Op::ToGeneric(Space::Private) | Op::FromGeneric(Space::Private)
            // PTX holds private addresses in 64-bit registers.
            | Op::Alu(Alu::ZeroExtend) => self.places[inst.results[0]] = Some((slot, offset)),
            Op::Alu(Alu::Truncate) if function.ty(inst.results[0]) == Type::I32 => {
                self.places[inst.results[0]] = Some((slot, offset));
            }
            Op::Alu(Alu::Add) => {
                let by = function.ty(inst.args[1]).signed(function.bits(inst.args[1])?);
                let moved = u32::try_from(by.checked_add(offset.into())?).ok()?;
                self.places[inst.results[0]] = Some((slot, moved));
            }
                        Op::Load(access) | Op::Store(access) if is_pinned(access) => return None,
            Op::Load(access) | Op::Store(access) if matches!(access.space, Space::Private | Space::Generic) => {
                let values = if inst.results.is_empty() { &inst.args[2..] } else { &inst.results };
                let ty = function.ty(values[0]);
                if offset.checked_add(values.len() as u32 * ty.bytes())? > size {
                    return None;
                }
                let each = (0..values.len() as u32).map(|index| (offset + index * ty.bytes(), ty));
                self.uses[slot].accesses.extend(each);
            }
            _ => return None,
        }
        Some(())
    }
}

/// A pass that wants values kept out of registers says so with a volatile access.
fn is_pinned(access: Access) -> bool {
    access.space == Space::Private && access.atomic.is_some()
}

/// Bytes of a slot that every access takes whole or not at all.
#[derive(Clone, Copy)]
struct Piece {
    offset: u32,
    local: Local,
}

fn cut(function: &mut Function, accesses: &[(u32, Type)]) -> Vec<Piece> {
    // At each edge of an access: how far the accesses that start there reach, and the narrowest.
    let mut edges = BTreeMap::<u32, (u32, Option<Type>)>::new();
    for &(offset, ty) in accesses {
        edges.entry(offset + ty.bytes()).or_default();
        let (reach, narrowest) = edges.entry(offset).or_default();
        *reach = (*reach).max(offset + ty.bytes());
        *narrowest = narrowest.filter(|other| other.bytes() <= ty.bytes()).or(Some(ty));
    }
    let mut pieces = Vec::new();
    let mut covered = 0;
    for ((&start, &(reach, narrowest)), &end) in edges.iter().zip(edges.keys().skip(1)) {
        covered = covered.max(reach);
        let mut offset = start;
        while offset < end.min(covered) {
            let size = 1 << (end - offset).ilog2();
            let ty = narrowest.filter(|ty| ty.bytes() == size).or(Type::int(8 * size));
            pieces.extend(ty.map(|ty| Piece { offset, local: function.locals.push(ty) }));
            offset += size;
        }
    }
    pieces
}

fn replace_access(b: &mut Builder, inst: &InstData, pieces: &[Piece], start: u32) -> Values {
    let predicate = inst.args[1];
    let is_load = !inst.results.is_empty();
    let values = if is_load { &inst.results } else { &inst.args[2..] };
    let ty = b.ty(values[0]);
    let mut results = Values::new();
    for (&value, offset) in values.iter().zip((start..).step_by(ty.bytes() as usize)) {
        let first = pieces.partition_point(|piece| piece.offset < offset);
        let count = pieces[first..].partition_point(|piece| piece.offset < offset + ty.bytes());
        let pieces = &pieces[first..first + count];
        if is_load {
            let value = read(b, pieces, ty);
            results.push(unless_off(b, predicate, value, |b| b.constant(ty, 0)));
        } else {
            write(b, pieces, predicate, value);
        }
    }
    results
}

fn unless_off(
    b: &mut Builder,
    predicate: Value,
    on: Value,
    off: impl FnOnce(&mut Builder) -> Value,
) -> Value {
    if b.bits(predicate) == Some(1) {
        return on;
    }
    let off = off(b);
    b.select(predicate, on, off)
}

fn read(b: &mut Builder, pieces: &[Piece], ty: Type) -> Value {
    let mut whole = b.get(pieces[0].local);
    let widen = |b: &mut Builder, part| {
        let bits = b.ty(part).as_int();
        let part = b.bitcast(part, bits);
        b.resize(part, ty.as_int(), false)
    };
    for piece in &pieces[1..] {
        let part = b.get(piece.local);
        let (low, high) = (widen(b, whole), widen(b, part));
        let high = b.alu_with(Alu::Shl, high, (8 * (piece.offset - pieces[0].offset)).into());
        whole = b.or(low, high);
    }
    b.bitcast(whole, ty)
}

fn write(b: &mut Builder, pieces: &[Piece], predicate: Value, value: Value) {
    for piece in pieces {
        let (ty, bits) = (b.locals[piece.local], b.ty(value).as_int());
        let mut part = value;
        if pieces.len() > 1 {
            part = b.bitcast(part, bits);
            part = b.alu_with(Alu::ShrU, part, (8 * (piece.offset - pieces[0].offset)).into());
            part = b.resize(part, ty.as_int(), false);
        }
        let part = b.bitcast(part, ty);
        let part = unless_off(b, predicate, part, |b| b.get(piece.local));
        b.set(piece.local, part);
    }
}
