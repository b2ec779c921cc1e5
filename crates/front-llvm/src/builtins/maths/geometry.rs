//! Functions of whole vectors of floats.

use super::formula;
use crate::translate::Typed;
use warpsmith_ir::{Alu, Builder, Value, Values};
use warpsmith_lower::maths::Number;

pub fn geometric(b: &mut Builder, name: &str, args: &[Typed]) -> Option<Values> {
    let first = args.first()?;
    let (length, all): (_, Vec<Value>) =
        (first.parts.len(), args.iter().flat_map(|arg| arg.parts.iter().copied()).collect());
    if !(1..=16).contains(&length)
        || args.iter().any(|arg| arg.ty != first.ty)
        || all.iter().any(|&it| !b.ty(it).is_float())
    {
        return None;
    }
    let count = if matches!(name, "cross" | "normalize") { length } else { 1 };
    let element = |at| {
        formula(b, &all, |all| {
            element(name, &Vec::from_iter(all.chunks(length)), at).map(|it| [it])
        })
    };
    (0..count).map(element).map(|value| Some(value?[0])).collect()
}

fn element<'a>(name: &str, args: &[&[Number<'a>]], at: usize) -> Option<Number<'a>> {
    Some(match (name, args) {
        ("dot", &[x, y]) => dot(x, y),
        ("cross", &[x, _]) if at == 3 => x[0].literal(0.0),
        ("cross", &[x, y]) if matches!(x.len(), 3 | 4) => {
            let (next, last) = ((at + 1) % 3, (at + 2) % 3);
            x[next] * y[last] - x[last] * y[next]
        }
        ("length", &[x]) => {
            let (scale, x) = scaled(x);
            dot(&x, &x).sqrt() / scale
        }
        ("distance", &[x, y]) => {
            element("length", &[&Vec::from_iter(x.iter().zip(y).map(|(&x, &y)| x - y))], at)?
        }
        ("normalize", &[x]) => {
            // Infinite elements count as ones, and then the others as zeros.
            let is_infinite = largest(x).eq(f64::INFINITY);
            let unit = |x: Number<'a>| {
                (x * 0.0).unless(!x.is_finite() & !x.is_nan(), x.literal(1.0).copy_sign(x))
            };
            let (_, x) = scaled(&Vec::from_iter(x.iter().map(|&x| x.unless(is_infinite, unit(x)))));
            let square = dot(&x, &x);
            (x[at] / square.sqrt()).unless(square.eq(0.0), x[at])
        }
        _ => return None,
    })
}

fn dot<'a>(x: &[Number<'a>], y: &[Number<'a>]) -> Number<'a> {
    x.iter().zip(y).skip(1).fold(x[0] * y[0], |sum, (&x, &y)| x.fma(y, sum))
}

fn largest<'a>(x: &[Number<'a>]) -> Number<'a> {
    x[1..].iter().fold(x[0].abs(), |most, x| most.binary(Alu::FMax, x.abs()))
}

/// A power of two that keeps the squares in range, and the elements times it.
fn scaled<'a>(x: &[Number<'a>]) -> (Number<'a>, Vec<Number<'a>>) {
    let most = largest(x);
    let (edge, factor) =
        most.by_width((2f64.powi(50), 2f64.powi(90)), (2f64.powi(450), 2f64.powi(600)));
    let scale = most
        .literal(1.0)
        .unless(most.gt(edge), factor.recip())
        .unless(most.lt(edge.recip()), factor);
    (scale, x.iter().map(|&x| x * scale).collect())
}
