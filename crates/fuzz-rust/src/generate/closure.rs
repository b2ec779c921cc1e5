//! Closures, and the iterators that take them.

use super::Generator;
use super::pattern::{BY_VALUE, Mode};
use super::scope::{Access, Kind, Variable};
use super::types::{Ty, U32, USIZE};
use crate::random::{below, one_in, word};

#[derive(Clone, Copy, PartialEq)]
pub enum Captures {
    Shared,
    Mutable,
    Moved,
}

pub struct Chain {
    pub text: String,
    pub item: Ty,
    pub mode: Mode,
    /// It knows its length, and can run backwards.
    is_indexed: bool,
}

impl Generator {
    /// A closure, whose captures stay borrowed to the end of the scope.
    pub(super) fn closure(
        &mut self,
        params: &[(Ty, Mode)],
        result: &Ty,
        captures: Captures,
    ) -> String {
        let first_use = self.scope.uses.len();
        let labels = std::mem::take(&mut self.scope.labels);
        let outer_result = self.scope.result.replace(result.clone());
        let text = self.scoped(|this| {
            if captures != Captures::Mutable {
                this.scope.lock_all(Access::Read);
            }
            for (index, variable) in this.scope.variables.iter().enumerate() {
                let is_copy = match variable.kind {
                    Kind::Value(_) => true,
                    Kind::Closure(..) => false,
                    _ => !variable.is_mutable,
                };
                if captures == Captures::Moved && !is_copy {
                    this.scope.locks.push((index, Access::Write));
                }
            }
            let params = this.parameters(params);
            let keyword = if captures == Captures::Moved { "move " } else { "" };
            format!("{keyword}|{params}| -> {result} {}", this.block(result))
        });
        (self.scope.labels, self.scope.result) = (labels, outer_result);
        if captures != Captures::Moved {
            self.scope.locks.extend_from_slice(&self.scope.uses[first_use..]);
        }
        text
    }

    /// One that is called before the statement ends.
    pub(super) fn callback(&mut self, params: &[(Ty, Mode)], result: &Ty) -> String {
        self.closure(params, result, if one_in(6) { Captures::Moved } else { Captures::Mutable })
    }

    /// Typed patterns that bind no name twice.
    pub(super) fn parameters(&mut self, params: &[(Ty, Mode)]) -> String {
        let (first, mut texts) = (self.scope.variables.len(), Vec::new());
        for (ty, mode) in params {
            let borrow = if let Mode::Behind(access) = mode { access.borrow() } else { "" };
            texts.push(format!("{}: {borrow}{ty}", self.subpattern(ty, *mode, false, first)));
        }
        texts.join(", ")
    }

    pub(super) fn named_closure(&mut self) -> String {
        let (param, result) = (self.any_type(), self.any_type());
        let captures =
            [Captures::Shared, Captures::Mutable, Captures::Mutable, Captures::Moved][below(4)];
        let closure =
            self.closure(&[(param.clone(), Mode::Place(Some(Access::Write)))], &result, captures);
        let (name, kind) = (self.scope.fresh_name(), Kind::Closure(param, result));
        self.scope.variables.push(Variable::new(name, kind, captures == Captures::Mutable));
        format!("let mut {name} = {closure};\n")
    }

    pub(super) fn closure_call(&mut self, ty: &Ty) -> Option<String> {
        let access = Access::of(one_in(2));
        let index = self.scope.find(access, |it| {
            matches!(&it.kind, Kind::Closure(_, result) if result == ty)
                && Access::of(it.is_mutable) == access
        })?;
        let Variable { name, kind: Kind::Closure(param, _), .. } =
            self.scope.variables[index].clone()
        else {
            return None;
        };
        Some(format!("{name}({})", self.locking(index, access, |this| this.expr(&param))))
    }

    fn source(&mut self) -> Chain {
        let access = Access::of(one_in(3));
        let (text, item, mode) = match below(5) {
            0 | 1 if let Some((sequence, item)) = self.sequence(access) => match access {
                Access::Write => (format!("{sequence}.iter_mut()"), item, Mode::Behind(access)),
                _ if one_in(2) => (format!("{sequence}.iter()"), item, Mode::Behind(access)),
                _ => (format!("{sequence}.iter().{}()", word("copied cloned")), item, BY_VALUE),
            },
            2 => {
                let item = self.any_type();
                let array = self.expr(&Ty::Array(Box::new(item.clone()), 1 + below(3)));
                (format!("{array}.into_iter()"), item, BY_VALUE)
            }
            _ => (format!("({}u32..{} % 6)", below(2), self.expr(&U32)), U32, BY_VALUE),
        };
        Chain { text, item, mode, is_indexed: true }
    }

    /// An iterator, whose borrows last to the end of the scope.
    pub(super) fn chain(&mut self) -> Chain {
        let mut chain = self.source();
        for _ in 0..below(4) {
            let (param, is_value) =
                ([(chain.item.clone(), chain.mode)], matches!(chain.mode, Mode::Place(_)));
            let adapter = match below(9) {
                0 if chain.is_indexed => "rev()".into(),
                1 if chain.is_indexed && !chain.text.contains(".map(") => {
                    format!("step_by({})", 1 + below(3))
                }
                2 if !chain.text.contains(".map(") || one_in(4) => {
                    format!("{}({} % 4)", word("skip take"), self.expr(&USIZE))
                }
                3 if is_value => {
                    chain.item = Ty::pair(USIZE, chain.item);
                    "enumerate()".into()
                }
                // Rust does not say whether a `map` on the left runs once more, and so panics.
                4 if is_value && chain.is_indexed && !chain.text.contains(".map(") => {
                    let other = self.source();
                    let item = self.any_type();
                    let change = self.callback(&[(other.item, other.mode)], &item);
                    chain.item = Ty::pair(chain.item, item);
                    format!("zip({}.map({change}))", other.text)
                }
                5 if is_value => {
                    chain.is_indexed = false;
                    let test = self
                        .callback(&[(chain.item.clone(), Mode::Behind(Access::Read))], &Ty::Bool);
                    format!("{}({test})", word("filter take_while"))
                }
                6 => {
                    (chain.item, chain.mode, chain.is_indexed) = (self.any_type(), BY_VALUE, false);
                    format!("filter_map({})", self.callback(&param, &chain.item.optional()))
                }
                _ => {
                    (chain.item, chain.mode) = (self.any_type(), BY_VALUE);
                    format!("map({})", self.callback(&param, &chain.item))
                }
            };
            chain.text += &format!(".{adapter}");
        }
        chain
    }

    /// A value from an iterator.
    pub(super) fn consumed(&mut self, ty: &Ty) -> String {
        self.scoped(|this| {
            let Chain { text, item, mode, .. } = this.chain();
            let param = [(item, mode)];
            match (ty, below(5)) {
                (Ty::Bool, _) => {
                    format!("{text}.{}({})", word("any all"), this.callback(&param, ty))
                }
                (Ty::Int(_), 0) => format!("({text}.count() as {ty})"),
                (Ty::Int(_), 1) => {
                    let test = this.callback(&param, &Ty::Bool);
                    format!("({text}.position({test}).unwrap_or(9) as {ty})")
                }
                (Ty::Int(_), 2) => {
                    let end =
                        word("sum::<T>() product::<T>() min().unwrap_or(7) max().unwrap_or(7)");
                    format!(
                        "{text}.map({}).{}",
                        this.callback(&param, ty),
                        end.replace('T', &ty.to_string())
                    )
                }
                (_, 3) => {
                    let change = this.callback(&param, ty);
                    let end = match below(3) {
                        0 => "last()".into(),
                        1 => format!(
                            "find({})",
                            this.callback(&[(ty.clone(), Mode::Behind(Access::Read))], &Ty::Bool)
                        ),
                        _ => format!(
                            "reduce({})",
                            this.callback(&vec![(ty.clone(), BY_VALUE); 2], ty)
                        ),
                    };
                    format!("{text}.map({change}).{end}.unwrap_or({})", this.constant(ty))
                }
                _ => {
                    let (initial, [param]) = (this.expr(ty), param);
                    format!(
                        "{text}.fold({initial}, {})",
                        this.callback(&[(ty.clone(), BY_VALUE), param], ty)
                    )
                }
            }
        })
    }
}
