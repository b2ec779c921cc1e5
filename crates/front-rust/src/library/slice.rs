//! Indexing, and the methods of slices and arrays.

use super::iterator::{Indexed, Iter};
use super::{Bounds, missing};
use crate::source::syntax::Operator;
use crate::trace::control::{and_then, block, count_up, repeat, scratch};
use crate::trace::memory::Memory;
use crate::trace::num::Num;
use crate::trace::operators::{cloned, compare};
use crate::trace::place::{Place, as_index};
use crate::trace::term::Term;
use crate::trace::{Flow, check, with};
use crate::types::Ty;
use warpsmith_ir::Class;

/// `this[index]`, for a number or a range.
pub(crate) fn index(this: &Place, index: &Term) -> Flow<Place> {
    if let Term::Scalar(index) = index {
        return this.index(*index);
    }
    let (bounds, length) = (positions(index)?, this.len()?);
    let (start, end, fits) = resolve(bounds, length);
    let template = "range out of bounds: the range is {}..{} but the length is {}";
    for fits in fits {
        check(fits, Class::Bounds, template, &[start, end, length]);
    }
    part(this, start, end)
}

fn positions(range: &Term) -> Flow<Bounds> {
    let bounds = Bounds::of(&Place::of(range.clone()))?;
    for bound in [bounds.start, bounds.end].into_iter().flatten() {
        as_index(bound)?;
    }
    Ok(bounds)
}

/// The start and the end of a range, and the conditions for it to lie within `length`.
fn resolve(bounds: Bounds, length: Num) -> (Num, Num, [Num; 2]) {
    let (end, end_fits) = match bounds.end {
        Some(last) if bounds.inclusive => (last + last.int(1), last.lt(length)),
        Some(end) => (end, end.le(length)),
        None => (length, Num::bool(true)),
    };
    let in_order = bounds.start.map_or(Num::bool(true), |start| start.le(end));
    (bounds.start.unwrap_or(length.int(0)), end, [in_order, end_fits])
}

fn part(this: &Place, start: Num, end: Num) -> Flow<Place> {
    Ok(Place::Memory(this.memory()?.subslice(start, distance(start, end))))
}

/// `end - start`. The length of `x[i..i + 4]` comes out as a constant.
fn distance(start: Num, end: Num) -> Num {
    let addends = with(|state| state.b.operands_of(warpsmith_ir::Alu::Add, end.value));
    match addends {
        Some([base, value] | [value, base]) if base == start.value => Num { value, ..end },
        _ => end - start,
    }
}

/// The place that an index or a range names, with no check, and whether it exists.
fn lookup(this: &Place, index: &Term) -> Flow<(Num, Place)> {
    if let Term::Scalar(index) = *index {
        return Ok((as_index(index)?.lt(this.len()?), this.element(index)?));
    }
    let (start, end, [in_order, end_fits]) = resolve(positions(index)?, this.len()?);
    Ok((in_order & end_fits, part(this, start, end)?))
}

pub(super) fn method(name: &str, this: &Place, borrowed: bool, args: &[Term]) -> Flow<Term> {
    let length = this.len()?;
    let (zero, one) = (length.int(0), length.int(1));
    let halves = |middle| Ok(Term::pair(part(this, zero, middle)?, part(this, middle, length)?));
    let done = |()| Term::unit();
    match (&*name.replace("_mut", ""), args) {
        ("len", []) => Ok(length.into()),
        ("is_empty", []) => Ok(length.is_zero().into()),
        ("as_slice", []) => Ok(Place::Memory(this.slice()?).into()),
        ("get", [index]) => lookup(this, index).map(|(exists, place)| Term::option(exists, place)),
        ("get_unchecked", [index]) => Ok(lookup(this, index)?.1.into()),
        ("first", []) => Ok(Term::option(!length.is_zero(), this.element(zero)?)),
        ("last", []) => Ok(Term::option(!length.is_zero(), this.element(length - one)?)),
        ("split_first", []) => {
            let parts = Term::pair(this.element(zero)?, part(this, one, length)?);
            Ok(Term::option(!length.is_zero(), parts))
        }
        ("split_last", []) => {
            let parts = Term::pair(this.element(length - one)?, part(this, zero, length - one)?);
            Ok(Term::option(!length.is_zero(), parts))
        }
        ("split_at", [middle]) => {
            let middle = middle.index()?;
            let template = "split out of bounds: the index is {} but the length is {}";
            check(middle.le(length), Class::Bounds, template, &[middle, length]);
            halves(middle)
        }
        ("split_at_checked", [middle]) => {
            Ok(Term::option(middle.index()?.le(length), halves(middle.index()?)?))
        }

        ("into_iter", []) if !borrowed => Ok(Iter::over(this.read()?)?.into()),
        ("iter" | "into_iter", []) => Ok(Iter::over(this.clone().into())?.into()),
        ("chunks" | "chunks_exact" | "windows", [size]) => {
            pieces(name, this.slice()?, size.index()?)
        }
        ("map", [change]) => array_from_fn(this.ty().part_count(), |index| {
            change.call([this.element(index)?.read()?])
        }),

        ("swap", [a, b]) => swap(&this.index(a.num()?)?, &this.index(b.num()?)?).map(done),
        ("reverse", []) => count_up(length >> one, |index| {
            swap(&this.element(index)?, &this.element(length - one - index)?)
        })
        .map(done),
        ("fill", [value]) => {
            let value = cloned(value.clone())?;
            count_up(length, |index| this.element(index)?.write(value.clone())).map(done)
        }
        ("copy_from_slice" | "clone_from_slice", [source]) => {
            let source = Place::of(source.clone()).peeled()?;
            let template = "the source has {} elements but the destination has {}";
            check(source.len()?.eq(length), Class::Bounds, template, &[source.len()?, length]);
            let length = if length.bits().is_some() { length } else { source.len()? };
            let copy = |index| {
                let value = source.element(index)?.read()?;
                this.element(index)?.write(if name == "copy_from_slice" {
                    value
                } else {
                    cloned(value)?
                })
            };
            for_each(length, copy).map(done)
        }
        ("copy_within", [range, start]) => copy_within(this, range, start.index()?).map(done),

        ("contains", [wanted]) => block(|exit| {
            count_up(length, |index| {
                let found = compare(Operator::Eq, this.element(index)?.into(), wanted.clone())?;
                exit.take_if(found, Num::bool(true).into())
            })?;
            Ok(Num::bool(false).into())
        }),
        ("starts_with" | "ends_with", [other]) => {
            let count = Place::of(other.clone()).peeled()?.len()?;
            let start = if name == "starts_with" { zero } else { length - count };
            let same =
                || compare(Operator::Eq, part(this, start, start + count)?.into(), other.clone());
            and_then(count.le(length), same).map(Term::from)
        }
        ("partition_point", [test]) => repeat([zero, length], |exit, [low, high]| {
            exit.take_if(!low.lt(high), low.into())?;
            let middle = low + ((high - low) >> one);
            let before = test.call([this.element(middle)?.into()])?.num()?;
            Ok([before.select(middle + one, low), before.select(high, middle)])
        }),
        _ => missing(name, &this.ty()),
    }
}

/// Like `count_up`, but a few turns are written out, so that an array can stay in registers.
fn for_each(count: Num, mut body: impl FnMut(Num) -> Flow<()>) -> Flow<()> {
    match count.bits() {
        Some(count @ 0..=16) => (0..count).map(Num::usize).try_for_each(body),
        _ => count_up(count, &mut body),
    }
}

pub(super) fn swap(a: &Place, b: &Place) -> Flow<()> {
    let held = a.read()?;
    a.write(b.read()?)?;
    b.write(held)
}

fn copy_within(this: &Place, range: &Term, start: Num) -> Flow<()> {
    let source = index(this, range)?;
    let (count, one) = (source.len()?, start.int(1));
    let template = "copy out of bounds: {} elements at index {} but the length is {}";
    check(start.le(this.len()? - count), Class::Bounds, template, &[count, start, this.len()?]);
    let backwards = positions(range)?.start.unwrap_or(start.int(0)).lt(start);
    count_up(count, |turn| {
        let index = backwards.select(count - one - turn, turn);
        this.element(start + index)?.write(source.element(index)?.read()?)
    })
}

fn pieces(name: &str, whole: Memory, size: Num) -> Flow<Term> {
    check(!size.is_zero(), Class::Assert, &format!("`{name}` needs a size above zero"), &[]);
    let (length, one) = (Place::Memory(whole.clone()).len()?, size.int(1));
    let ragged = matches!(name, "chunks" | "chunks_mut");
    let (count, stride) = match name {
        "windows" => (size.le(length).select(length - size + one, size.int(0)), one),
        _ if ragged => (length / size + (!(length % size).is_zero()).cast(size.prim), size),
        _ => (length / size, size),
    };
    let piece = move |index: Num| {
        let start = index * stride;
        let size = if ragged { size.min(length - start) } else { size };
        Ok(Place::Memory(whole.subslice(start, size)).into())
    };
    Ok(Iter::Indexed(Indexed::new(count, piece)).into())
}

pub(super) fn array_from_fn(count: usize, element: impl Fn(Num) -> Flow<Term>) -> Flow<Term> {
    let (first, rest) = (Num::usize(0), Num::usize((count as u64).saturating_sub(1)));
    if count <= 32 {
        return Term::array((0..count as u64).map(Num::usize).map(element).collect::<Flow<_>>()?);
    }
    // The first element tells the type.
    let head = element(first)?;
    let array = scratch(&Ty::Array(head.ty().into(), count as u64))?;
    array.element(first)?.write(head)?;
    count_up(rest, |turn| array.element(turn + turn.int(1))?.write(element(turn + turn.int(1))?))?;
    array.memory().map(Term::Stored)
}
