//! Conversions: `From`, `TryFrom`, and numbers as bits and bytes.

use super::missing;
use crate::trace::control::if_else;
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, refuse, unsupported};
use crate::types::{Prim, Ty};

/// A function such as `u32::from_le_bytes`, which gives a `to`.
pub(super) fn function(name: &str, value: Term, to: &Ty) -> Flow<Term> {
    let number = match (name, to) {
        ("from", _) => return from(value, to),
        ("try_from", _) => return try_from(value, to),
        ("from_bits", &Ty::Prim(to)) => value.num()?.bitcast(to),
        ("from_f64", &Ty::Prim(to)) => half_from_f64(value.num()?, to),
        ("from_f32" | "from_le", &Ty::Prim(to)) => value.num()?.cast(to),
        ("from_be", _) => super::integer::swap_bytes(value.num()?),
        ("from_le_bytes" | "from_ne_bytes" | "from_be_bytes", &Ty::Prim(to)) => {
            let mut bytes = value.scalars()?;
            if name == "from_be_bytes" {
                bytes.reverse();
            }
            let zero = Num::from_bits(to.unsigned(), 0);
            let placed = bytes
                .into_iter()
                .zip(0..)
                .map(|(byte, index)| byte.cast(zero.prim) << zero.int(8 * index));
            placed.fold(zero, |word, byte| word | byte).bitcast(to)
        }
        _ => return missing(name, to),
    };
    Ok(number.into())
}

pub(super) fn to_bytes(value: Num, big_endian: bool) -> Flow<Term> {
    let bits = value.unsigned();
    let byte = |index| (bits >> bits.int(8 * index)).cast(Prim::U8).into();
    let mut bytes: Vec<Term> = (0..value.prim.ir().bytes()).map(byte).collect();
    if big_endian {
        bytes.reverse();
    }
    Term::array(bytes)
}

/// The `half` crate does not round once from all the bits, and what it does depends on the host.
fn half_from_f64(value: Num, to: Prim) -> Num {
    let rounds_up =
        |excess: f64| half::f16::from_f64(1.0 + 2f64.powi(-11) + excess) > half::f16::ONE;
    if to == Prim::F16 && rounds_up(2f64.powi(-40)) {
        return value.cast(to);
    }
    if to == Prim::F16 && rounds_up(2f64.powi(-22)) {
        return value.cast(Prim::F32).cast(to);
    }
    let bits = value.unsigned();
    let high_half = (bits & bits.int(u64::MAX << 32)).bitcast(Prim::F64);
    // A NaN may have its whole payload in the low half.
    value.ne(value).select(value, high_half).cast(to)
}

/// A conversion that is known to be the standard library's: by coherence, no other can apply
/// between these types. `value` has exactly the type that is converted.
pub(crate) fn from(value: Term, to: &Ty) -> Flow<Term> {
    if value.ty() == *to {
        return Ok(value);
    }
    if to.std_name() == Some("Option") && *to.part(1).0 == value.ty() {
        return Ok(Term::option(Num::bool(true), value));
    }
    if value.ty().peeled().identity().is_some() || to.peeled().identity().is_some() {
        let what = format!("kernels cannot convert `{}` to `{to}`", value.ty());
        return refuse(what, "put `#[device]` on the `impl` of `From`");
    }
    let from = value.ty();
    let is_list = |ty: &Ty| matches!(ty, Ty::Array(..)) || ty.std_name() == Some("");
    match (&from, to) {
        (Ty::Prim(_), Ty::Prim(to)) => Ok(value.num()?.cast(*to).into()),
        _ if is_list(&from) && is_list(to) => value.coerce(to),
        _ => unsupported(format_args!("converting `{from}` to `{to}`")),
    }
}

/// `result` is the `Result` that the conversion gives.
pub(super) fn try_from(value: Term, result: &Ty) -> Flow<Term> {
    let source = Place::of(value).peeled()?;
    let to = result.part(1).0;
    let outcome = |fits, value| Term::result(fits, value, Term::unit());
    match (source.ty(), to) {
        (Ty::Prim(from), &Ty::Prim(to)) if from.is_int() && to.is_int() => {
            let value = source.read()?.num()?;
            let ((least, greatest), (low, high)) = (from.range(), to.range());
            let above = if low > least { value.int(low).le(value) } else { Num::bool(true) };
            let below = if high < greatest { value.le(value.int(high)) } else { Num::bool(true) };
            Ok(outcome(above & below, value.cast(to).into()))
        }
        (from, _) if from.element().is_some() => {
            let array = if let Ty::Ref(array) = to { array } else { to };
            if !matches!(array, Ty::Array(..)) || array.element() != from.element() {
                return unsupported(format_args!("converting `{from}` to `{to}`"));
            }
            let fits = source.len()?.eq(Num::usize(array.part_count() as u64));
            let view = Term::from(Place::Memory(source.memory()?.viewed_as(array)));
            match to {
                Ty::Ref(_) => Ok(outcome(fits, view)),
                _ => Ok(outcome(fits, if_else(fits, || view.peeled(), || Term::zero(to))?)),
            }
        }
        (from, _) => unsupported(format_args!("converting `{from}` to `{to}`")),
    }
}
