//! Patterns, and the expressions that match with them.

use super::Generator;
use super::scope::{Access, Kind, Variable};
use super::types::{LONG, Ty, variant_with};
use crate::random::{below, mostly, one_in, word};

/// How a pattern may bind.
#[derive(Clone, Copy)]
pub enum Mode {
    /// By value, or with `ref` as far as this access allows.
    Place(Option<Access>),
    /// Behind a reference, so that every binding is one.
    Behind(Access),
}

pub const BY_VALUE: Mode = Mode::Place(None);

impl Generator {
    /// A pattern, whose variables come into scope.
    pub(super) fn pattern(&mut self, ty: &Ty, mode: Mode, is_refutable: bool) -> String {
        let first = self.scope.variables.len();
        self.subpattern(ty, mode, is_refutable, first)
    }

    /// `first` is the first variable of the whole pattern, which must bind no name twice.
    pub(super) fn subpattern(
        &mut self,
        ty: &Ty,
        mode: Mode,
        is_refutable: bool,
        first: usize,
    ) -> String {
        if one_in(if is_refutable { 5 } else { 2 }) {
            return self.binding(Kind::Value(ty.clone()), mode, first);
        }
        let mut part =
            |this: &mut Self, ty: &Ty| this.subpattern(ty, mode, is_refutable && !one_in(3), first);
        match ty {
            Ty::Int(_) if is_refutable => {
                let (low, high) = (below(4), 4 + below(100));
                let test = match below(5) {
                    0 => format!("({low} | {high})"),
                    1 => format!("({low}..={high})"),
                    2 => format!("(..{high})"),
                    3 if let Mode::Place(_) = mode => format!("{ty}::MAX"),
                    _ => low.to_string(),
                };
                match self.binding(Kind::Value(ty.clone()), mode, first) {
                    name if name == "_" => test,
                    name => format!("{name} @ {test}"),
                }
            }
            Ty::Bool if is_refutable => word("true false").into(),
            Ty::Option(_) if is_refutable && one_in(4) => "None".into(),
            Ty::Option(inner) if is_refutable => format!("Some({})", part(self, inner)),
            Ty::Enum(number) if is_refutable => {
                let variant = below(self.enums[*number].len());
                let fields = self.enums[*number][variant].clone();
                variant_with(*number, variant, fields.iter().map(|ty| part(self, ty)).collect())
            }
            Ty::Pair(parts)
                if parts[0] == parts[1] && is_refutable && matches!(parts[0], Ty::Int(_)) =>
            {
                let name = self.binding(Kind::Value(parts[0].clone()), mode, first);
                format!("(({name}, 0..9) | (_, {name}))")
            }
            Ty::Pair(parts) if one_in(5) => format!("(.., {})", part(self, &parts[1])),
            Ty::Pair(parts) => format!("({}, {})", part(self, &parts[0]), part(self, &parts[1])),
            Ty::Array(element, len) => self.array_pattern(element, *len, mode, first, &mut part),
            Ty::Struct(_) => {
                let fields = self.parts(ty).into_iter().enumerate().rev().filter(|_| !one_in(3));
                let fields = fields.map(|(index, ty)| format!("f{index}: {}, ", part(self, &ty)));
                format!("{ty} {{ {}.. }}", String::from_iter(fields))
            }
            _ => self.binding(Kind::Value(ty.clone()), mode, first),
        }
    }

    fn array_pattern(
        &mut self,
        element: &Ty,
        len: usize,
        mode: Mode,
        first: usize,
        part: &mut dyn FnMut(&mut Self, &Ty) -> String,
    ) -> String {
        let count = if len == LONG { below(3) } else { 1 + below(len) };
        let mut parts: Vec<_> = (0..count).map(|_| part(self, element)).collect();
        if count < len {
            let rest = Ty::Array(Box::new(element.clone()), len - count);
            let rest = match self.binding(Kind::Value(rest), mode, first) {
                name if name == "_" => "..".into(),
                name => format!("{name} @ .."),
            };
            parts.insert(below(count + 1), rest);
        }
        format!("[{}]", parts.join(", "))
    }

    fn binding(&mut self, kind: Kind, mode: Mode, first: usize) -> String {
        let name = self.scope.fresh_name();
        let Kind::Value(ty) = kind.clone() else { return "_".into() };
        if one_in(8) || self.scope.variables[first..].iter().any(|it| it.name == name) {
            return "_".into();
        }
        let (prefix, kind, is_mutable) = match mode {
            Mode::Behind(access) => ("", Kind::Reference(ty), access == Access::Write),
            Mode::Place(Some(Access::Write)) if one_in(2) => {
                ("ref mut ", Kind::Reference(ty), true)
            }
            Mode::Place(Some(_)) if one_in(3) => ("ref ", Kind::Reference(ty), false),
            Mode::Place(_) if one_in(3) => ("", kind, false),
            Mode::Place(_) => ("mut ", kind, true),
        };
        self.scope.variables.push(Variable::new(name, kind, is_mutable));
        format!("{prefix}{name}")
    }

    /// Something to match with, which stays borrowed to the end of the scope if need be.
    pub(super) fn scrutinee(&mut self, ty: &Ty) -> (String, Mode) {
        let access = Access::of(one_in(2));
        match below(4) {
            0 => (self.reference(ty, access), Mode::Behind(access)),
            1 if let Some(place) = self.borrowed(ty, access) => (place, Mode::Place(Some(access))),
            2 => (format!("({{ {} }})", self.expr(ty)), Mode::Place(Some(Access::Write))),
            _ => (self.expr(ty), BY_VALUE),
        }
    }

    /// A `match` or an `if let`, whose arms `arm` writes.
    pub(super) fn choice(&mut self, arm: &dyn Fn(&mut Self) -> String) -> String {
        self.scoped(|this| {
            let (ty, first_use) = (this.any_type(), this.scope.uses.len());
            let (scrutinee, mode) = this.scrutinee(&ty);
            let matched = this.scope.uses[first_use..].to_vec();
            if one_in(3) {
                let first = this.scoped(|this| {
                    let pattern = this.pattern(&ty, mode, true);
                    let more = format!(" && {}", this.expr(&Ty::Bool));
                    format!("if let {pattern} = {scrutinee}{} {}", mostly(2, &more), arm(this))
                });
                return format!("{first} else {}", arm(this));
            }
            let mut arms = String::new();
            for _ in 0..1 + below(3) {
                arms += &this.scoped(|this| {
                    let first = this.scope.variables.len();
                    let pattern = this.pattern(&ty, mode, true);
                    let guard = this.scoped(|this| {
                        // A guard changes neither what is matched nor its own bindings.
                        let fixed =
                            matched.iter().map(|it| it.0).chain(first..this.scope.variables.len());
                        this.scope.locks.extend(fixed.map(|index| (index, Access::Read)));
                        if one_in(3) {
                            format!(" if {}", this.expr(&Ty::Bool))
                        } else {
                            String::new()
                        }
                    });
                    format!("{pattern}{guard} => {},\n", arm(this))
                });
            }
            format!("match {scrutinee} {{\n{arms}_ => {},\n}}", arm(this))
        })
    }
}
