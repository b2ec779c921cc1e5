//! Random programs in the subset that kernels have: shadowing, patterns, references, closures,
//! iterators, traits, operators and macros, with effects wherever their order could go wrong.

mod closure;
mod declarations;
mod expression;
mod items;
mod pattern;
mod place;
mod probe;
mod scope;
mod statement;
mod types;

use crate::random::below;
use std::collections::BTreeSet;
use types::Ty;

const PRELUDE: &str = "use crate::{Digest, mix};
use warpsmith::prelude::*;
#[derive(Data)] struct Owned<A, B>(A, B);
#[device] fn consume<A: Digest, B: Digest>(it: Owned<A, B>) -> u64 { mix(it.0.digest(), it.1.digest()) }
#[device] fn either<'a, T>(is_first: bool, a: &'a T, b: &'a T) -> &'a T { if is_first { a } else { b } }
#[device] fn apply<T: Copy, U>(it: T, mut change: impl FnMut(T) -> U) -> U { change(it); change(it) }
";

#[derive(Default)]
struct Generator {
    types: Vec<Ty>,
    /// The fields of each struct, and of each variant of each enum.
    structs: Vec<Vec<Ty>>,
    enums: Vec<Vec<Vec<Ty>>>,
    callables: Vec<items::Callable>,
    claimed: BTreeSet<String>,
    scope: scope::Scope,
    /// How many more statements and operations this function may have.
    fuel: usize,
    depth: usize,
}

impl Generator {
    fn spend(&mut self) -> bool {
        let has_fuel = self.fuel > 0;
        self.fuel = self.fuel.saturating_sub(1);
        has_fuel
    }
}

/// A module with a `pub fn probe(u32) -> u64`.
pub fn program(seed: u64) -> String {
    fastrand::seed(seed);
    let (mut generator, mut text) = (Generator::default(), PRELUDE.to_string());
    generator.choose_types();
    text.extend((0..generator.structs.len()).map(|number| generator.struct_declaration(number)));
    text.extend((0..generator.enums.len()).map(|number| generator.enum_declaration(number)));
    text.extend((0..below(6)).map(|number| generator.item(number)));
    text + &generator.probe()
}
