//! Patterns: whether a place matches one, and the variables that it then binds.

use super::expression::{literal, site};
use super::syntax::{Binding, Bound, FactId, Pattern, VariableId};
use super::{Frame, expect_type, set};
use crate::data::Constant;
use crate::probe::Fact;
use crate::trace::control::{and_then, if_else, short_circuit};
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, unreachable, unsupported};
use crate::types::{Prim, Ty, Variant};
use warpsmith_ir::Class;

const NO_MATCH: &str = "no pattern matches: the value is unwritten, or another thread changed it";

impl Pattern {
    /// Whether this is a plain name, which needs a value and no place.
    pub(super) fn takes_value(&self) -> bool {
        matches!(self, Self::Bind(_, Binding::Plain | Binding::Mutable, None))
    }

    pub(super) fn binds(&self, wanted: Binding) -> bool {
        self.bindings().iter().any(|&(_, binding)| binding == wanted)
    }

    /// Whether it borrows the very place that it is matched with, mutably.
    pub(super) fn borrows_whole(&self) -> bool {
        match self {
            Self::Bind(_, Binding::RefMut, _) => true,
            Self::Bind(_, _, Some(inner)) => inner.borrows_whole(),
            Self::Or(cases) => cases.iter().any(Self::borrows_whole),
            _ => false,
        }
    }

    pub(super) fn has_alternatives(&self) -> bool {
        match self {
            Self::Bind(_, _, Some(inner)) | Self::Deref(inner) => inner.has_alternatives(),
            Self::Named(_, fields) => fields.iter().any(|(_, part)| part.has_alternatives()),
            Self::Positional(_, parts, _) => parts.iter().any(Self::has_alternatives),
            _ => matches!(self, Self::Or(_)),
        }
    }

    fn bindings(&self) -> Vec<(VariableId, Binding)> {
        match self {
            Self::Bind(variable, binding, inner) => {
                let inner = inner.iter().flat_map(|inner| inner.bindings());
                inner.chain([(*variable, *binding)]).collect()
            }
            Self::Named(_, fields) => fields.iter().flat_map(|(_, part)| part.bindings()).collect(),
            Self::Positional(_, parts, _) => parts.iter().flat_map(Self::bindings).collect(),
            Self::Deref(inner) => inner.bindings(),
            Self::Or([first, ..]) => first.bindings(),
            _ => Vec::new(),
        }
    }
}

/// What a compound pattern asks of a place, and the pattern for each of its parts.
type Split = (Num, Vec<(&'static Pattern, Place)>);

impl Frame {
    pub(super) fn test(&self, pattern: &'static Pattern, place: &Place) -> Flow<Num> {
        match pattern {
            Pattern::Any | Pattern::Bind(_, _, None) | Pattern::Place(_) => Ok(Num::bool(true)),
            _ if place.ty() == Ty::Never => Ok(Num::bool(false)),
            Pattern::Bind(_, _, Some(inner)) => self.test(inner, place),
            Pattern::Deref(inner) => self.test(inner, &place.clone().deref()?),
            Pattern::Equal(Bound::Constant(fact)) => {
                let (ty, constant) = self.constant(*fact);
                if let Some(identity) = ty.peeled().identity() {
                    expect_type(place.ty().peeled(), identity)?;
                }
                matches_constant(place, &constant)
            }
            Pattern::Equal(bound) => {
                Ok(place.read()?.num()?.eq(self.bound(bound, place)?.num()?))
            }
            Pattern::Range(low, high, inclusive) => {
                let (value, mut holds) = (place.read()?.num()?, Num::bool(true));
                if let Some(low) = low {
                    holds = self.bound(low, place)?.num()?.le(value);
                }
                if let Some(high) = high {
                    let high = self.bound(high, place)?.num()?;
                    holds = holds & if *inclusive { value.le(high) } else { value.lt(high) };
                }
                Ok(holds)
            }
            Pattern::Or(cases) => cases.iter().try_fold(Num::bool(false), |so_far, case| {
                short_circuit(so_far, true, || self.test(case, place))
            }),
            Pattern::Named(..) | Pattern::Positional(..) => {
                let (fits, parts) = self.split(pattern, &place.clone().peeled()?)?;
                parts.iter().try_fold(fits, |so_far, (pattern, part)| {
                    and_then(so_far, || self.test(pattern, part))
                })
            }
        }
    }

    /// How many choices among the pattern's alternatives match.
    pub(super) fn ways_to_match(&self, pattern: &'static Pattern, place: &Place) -> Flow<Num> {
        match pattern {
            _ if !pattern.has_alternatives() || place.ty() == Ty::Never => {
                Ok(self.test(pattern, place)?.cast(Prim::U32))
            }
            Pattern::Bind(_, _, Some(inner)) => self.ways_to_match(inner, place),
            Pattern::Deref(inner) => self.ways_to_match(inner, &place.clone().deref()?),
            Pattern::Or(cases) => cases
                .iter()
                .try_fold(Num::u32(0), |sum, case| Ok(sum + self.ways_to_match(case, place)?)),
            _ => {
                let (fits, parts) = self.split(pattern, &place.clone().peeled()?)?;
                parts.iter().try_fold(fits.cast(Prim::U32), |ways, (pattern, part)| {
                    let more = || Ok((ways * self.ways_to_match(pattern, part)?).into());
                    if_else(ways.is_zero(), || Ok(ways.into()), more)?.num()
                })
            }
        }
    }

    fn bound(&self, bound: &Bound, place: &Place) -> Flow<Term> {
        match bound {
            Bound::Literal(digits, negated) => {
                let value = literal(digits, &place.clone().peeled()?.ty());
                Ok(if *negated { -value } else { value }.into())
            }
            Bound::Constant(fact) => {
                let (ty, constant) = self.constant(*fact);
                Term::constant(&ty, &constant)
            }
        }
    }

    fn constant(&self, fact: FactId) -> (Ty, Constant) {
        let Fact::Constant(evaluate) = self.call.facts[fact] else {
            unreachable!("a pattern cannot name a function");
        };
        evaluate()
    }

    /// The variant of `ty` that a path names, if it is an enum.
    pub(super) fn variant<'a>(
        &self,
        ty: &'a Ty,
        path: Option<FactId>,
    ) -> Flow<Option<&'a Variant>> {
        let mut position = None;
        if let Fact::Variant(identity, find) = self.fact(path) {
            expect_type(ty, identity())?;
            position = find();
        }
        match (ty.record().map(|record| &record.variants[..]), position) {
            (None | Some([]), _) => Ok(None),
            (Some(variants), Some(position)) => Ok(Some(&variants[position])),
            _ => unsupported(format_args!("this variant of `{ty}`")),
        }
    }

    pub(super) fn bind_value(&self, pattern: &'static Pattern, value: Term) -> Flow<()> {
        match *pattern {
            Pattern::Bind(variable, binding, None) if pattern.takes_value() => {
                let place = Place::variable(value, binding == Binding::Mutable, site(pattern))?;
                set(&self.variables, variable, place);
                Ok(())
            }
            Pattern::Place(ref place) => {
                self.allow_write(place, true)?;
                self.place(place, true)?.write(value)
            }
            // The value may share its large arrays with the variable that it came from.
            _ if pattern.binds(Binding::RefMut)
                && (pattern.borrows_whole() || !matches!(value, Term::Ref(_))) =>
            {
                self.bind(pattern, &Place::of(value).writable()?, false)
            }
            _ => self.bind(pattern, &Place::of(value), false),
        }
    }

    /// Binds the variables of a pattern that is known to match. `borrowed` tells that the pattern
    /// has looked through a reference, so that its names are references too.
    pub(super) fn bind(
        &self,
        pattern: &'static Pattern,
        place: &Place,
        borrowed: bool,
    ) -> Flow<()> {
        match *pattern {
            Pattern::Any | Pattern::Equal(_) | Pattern::Range(..) => Ok(()),
            Pattern::Place(_) => self.bind_value(pattern, place.read()?),
            Pattern::Bind(variable, binding, inner) => {
                let value = match (binding, borrowed) {
                    (Binding::Plain, false) | (Binding::Mutable, _) => place.read()?,
                    _ => place.clone().into(),
                };
                let mutable = binding == Binding::Mutable;
                set(&self.variables, variable, Place::variable(value, mutable, site(pattern))?);
                inner.map_or(Ok(()), |inner| self.bind(inner, place, borrowed))
            }
            Pattern::Deref(inner) => self.bind(inner, &place.clone().deref()?, false),
            Pattern::Or(cases) => {
                let bindings = pattern.bindings();
                if bindings.is_empty() {
                    return Ok(());
                }
                let values = self.bind_first(cases, place, borrowed, &bindings)?;
                for (index, (variable, binding)) in bindings.into_iter().enumerate() {
                    let mutable = binding == Binding::Mutable;
                    let place = Place::variable(values.part(index)?, mutable, site(pattern))?;
                    set(&self.variables, variable, place);
                }
                Ok(())
            }
            Pattern::Named(..) | Pattern::Positional(..) => {
                let borrowed = borrowed || matches!(place.ty(), Ty::Ref(_));
                let (_, parts) = self.split(pattern, &place.clone().peeled()?)?;
                parts.iter().try_for_each(|(pattern, part)| self.bind(pattern, part, borrowed))
            }
        }
    }

    /// The values of the variables, from the first of the cases that matches.
    fn bind_first(
        &self,
        cases: &'static [Pattern],
        place: &Place,
        borrowed: bool,
        bindings: &[(VariableId, Binding)],
    ) -> Flow<Term> {
        let [case, rest @ ..] = cases else { return no_match() };
        let bind = || {
            self.bind(case, place, borrowed)?;
            let values = bindings.iter().map(|&(variable, _)| self.variable(variable)?.read());
            values.collect::<Flow<Vec<_>>>().map(Term::tuple)
        };
        if rest.is_empty() {
            return self.confirm(case, place).and_then(|()| bind());
        }
        if_else(self.test(case, place)?, bind, || self.bind_first(rest, place, borrowed, bindings))
    }

    /// For the pattern that is left when all others have failed. rustc's proof that it matches does
    /// not hold for a tag that is unwritten, or for memory that another thread changes between two
    /// tests. So it is tested if it could bind an absent reference, or an element past the end.
    pub(super) fn confirm(&self, pattern: &'static Pattern, place: &Place) -> Flow<()> {
        let leads_to_memory = place.ty().holds(&|ty| matches!(ty, Ty::Ref(_) | Ty::Slice(_)));
        if leads_to_memory && !pattern.bindings().is_empty() {
            check(self.test(pattern, place)?, Class::Assert, NO_MATCH, &[]);
        }
        Ok(())
    }

    fn split(&self, pattern: &'static Pattern, place: &Place) -> Flow<Split> {
        let ty = place.ty();
        let (Pattern::Named(path, _) | Pattern::Positional(path, ..)) = *pattern else {
            return Ok((Num::bool(true), Vec::new()));
        };
        let (fits, range) = match self.variant(&ty, path)? {
            Some(variant) => (is_variant(place, variant)?, variant.fields.clone()),
            None => (Num::bool(true), 0..ty.part_count()),
        };
        let parts = match (pattern, &ty) {
            (Pattern::Positional(None, parts, rest), Ty::Slice(_) | Ty::Array(..)) => {
                return split_sequence(parts, *rest, place);
            }
            (Pattern::Positional(_, parts, rest), Ty::Record(_)) => {
                let numbered = parts.iter().enumerate().filter(|&(index, _)| Some(index) != *rest);
                let located = numbered.map(|(index, part)| match rest {
                    Some(rest) if index > *rest => (part, range.end + index - parts.len()),
                    _ => (part, range.start + index),
                });
                located
                    .map(|(part, index)| range.contains(&index).then_some((part, index)))
                    .collect()
            }
            (Pattern::Named(_, fields), Ty::Record(record)) => {
                let located = fields
                    .iter()
                    .map(|(name, part)| Some((part, record.position(range.clone(), name)?)));
                located.collect::<Option<Vec<_>>>()
            }
            _ => None,
        };
        let Some(parts) = parts else { return unsupported(format_args!("this pattern on `{ty}`")) };
        let parts = parts.into_iter().map(|(pattern, index)| Ok((pattern, place.part(index)?)));
        Ok((fits, parts.collect::<Flow<_>>()?))
    }
}

fn is_variant(place: &Place, variant: &Variant) -> Flow<Num> {
    let tag = place.part(0)?.read()?.num()?;
    Ok(tag.eq(tag.int(variant.tag)))
}

/// A constant in a pattern matches by its structure, and calls no `PartialEq`.
fn matches_constant(place: &Place, constant: &Constant) -> Flow<Num> {
    let place = place.clone().peeled()?;
    let all_match = |first: Num, parts: &[Constant], part: &dyn Fn(usize) -> Flow<Place>| {
        parts.iter().enumerate().try_fold(first, |so_far, (index, constant)| {
            and_then(so_far, || matches_constant(&part(index)?, constant))
        })
    };
    match (constant, place.ty(), &place) {
        (_, Ty::Never, _) => Ok(Num::bool(false)),
        (Constant::Bits(bits), Ty::Prim(prim), _) => {
            Ok(place.read()?.num()?.eq(Num::from_bits(prim, *bits)))
        }
        (Constant::Text(wanted), _, Place::Held(Term::Text(text), _)) => {
            Ok(Num::bool(**text == **wanted))
        }
        (Constant::Variant(position, parts), Ty::Record(record), _) => {
            let variant = &record.variants[*position];
            let field = |index| place.part(variant.fields.start + index);
            all_match(is_variant(&place, variant)?, parts, &field)
        }
        (Constant::Parts(parts), Ty::Record(_), _) => {
            all_match(Num::bool(true), parts, &|index| place.part(index))
        }
        (Constant::Parts(parts), Ty::Array(..) | Ty::Slice(_), _) => {
            let fits = place.len()?.eq(Num::usize(parts.len() as u64));
            all_match(fits, parts, &|index| place.element(Num::usize(index as u64)))
        }
        (_, ty, _) => unsupported(format_args!("this constant as a pattern on `{ty}`")),
    }
}

pub(super) fn no_match<T>() -> Flow<T> {
    check(Num::bool(false), Class::Assert, NO_MATCH, &[]);
    unreachable()
}

fn split_sequence(patterns: &'static [Pattern], rest: Option<usize>, place: &Place) -> Flow<Split> {
    let length = place.len()?;
    let fixed = Num::usize((patterns.len() - usize::from(rest.is_some())) as u64);
    let fits = if rest.is_some() { fixed.le(length) } else { length.eq(fixed) };
    let mut parts = Vec::new();
    for (index, pattern) in patterns.iter().enumerate() {
        let from_start = Num::usize(index as u64);
        let part = match rest {
            _ if matches!(pattern, Pattern::Any) => continue,
            Some(rest) if index == rest => {
                let middle = place.memory()?.subslice(from_start, length - fixed);
                match (place.ty(), (length - fixed).bits()) {
                    (Ty::Array(element, _), Some(count)) => {
                        Place::Memory(middle.viewed_as(&Ty::Array(element, count)))
                    }
                    _ => Place::Memory(middle),
                }
            }
            Some(rest) if index > rest => {
                place.element(length - Num::usize((patterns.len() - index) as u64))?
            }
            _ => place.element(from_start)?,
        };
        parts.push((pattern, part));
    }
    Ok((fits, parts))
}
