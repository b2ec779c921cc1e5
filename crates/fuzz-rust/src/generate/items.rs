//! Functions, methods, traits and operators, and the calls of them.

use super::Generator;
use super::pattern::Mode;
use super::scope::{Access, Kind, Scope, Variable};
use super::statement::HASH;
use super::types::{Ty, U64};
use crate::random::{below, mostly, one_in, pick, word};

/// A function that the code after it may call.
#[derive(Clone)]
pub struct Callable {
    /// The ways to call it, with `@0` and so on for the arguments.
    forms: Vec<String>,
    params: Vec<(Ty, Mode)>,
    result: Ty,
}

fn any_mode() -> Mode {
    match below(4) {
        0 => Mode::Behind(Access::Read),
        1 => Mode::Behind(Access::Write),
        _ => Mode::Place(Some(Access::Write)),
    }
}

fn borrow(mode: Mode) -> &'static str {
    if let Mode::Behind(access) = mode { access.borrow() } else { "" }
}

impl Generator {
    /// The parameters, the result and the body of a function. `this` is its `self`.
    fn definition(
        &mut self,
        this: Option<&(Ty, Mode)>,
        params: &[(Ty, Mode)],
        result: &Ty,
    ) -> String {
        self.scope = Scope { result: Some(result.clone()), ..Scope::default() };
        self.fuel = 3 + below(8);
        let mut receiver = String::new();
        if let Some((ty, mode)) = this {
            let (kind, is_mutable) = match mode {
                Mode::Behind(access) => (Kind::Reference(ty.clone()), *access == Access::Write),
                Mode::Place(_) => (Kind::Value(ty.clone()), true),
            };
            self.scope.variables.push(Variable::new("self", kind, is_mutable));
            receiver =
                format!("{}self, ", if let Mode::Place(_) = mode { "mut " } else { borrow(*mode) });
        }
        let params = self.parameters(params);
        let statements = self.statements(1 + below(3));
        format!("({receiver}{params}) -> {result} {{\n{statements}{}\n}}\n", self.expr(result))
    }

    pub(super) fn item(&mut self, number: usize) -> String {
        let (owner, result) = (self.any_type(), self.any_type());
        let mut params = vec![(owner.clone(), any_mode()), (self.any_type(), any_mode())];
        let is_own = matches!(owner, Ty::Struct(_) | Ty::Enum(_));
        let (text, forms) = match below(6) {
            0 | 1 if is_own => return self.operator(&owner).unwrap_or_default(),
            2 if is_own => {
                let name = format!("{}", word("len get map min abs add contains swap first iter"));
                if !self.claim(&owner, &name) {
                    return String::new();
                }
                let definition = self.definition(Some(&params[0]), &params[1..], &result);
                let forms = vec![format!("(@0).{name}(@1)"), format!("{owner}::{name}(@0, @1)")];
                (format!("#[device] impl {owner} {{\nfn {name}{definition}}}\n"), forms)
            }
            2..4 => self.trait_and_impl(number, &params, &result),
            _ => {
                params.push((U64, Mode::Behind(Access::Write)));
                let definition = self.definition(None, &params, &result);
                (
                    format!("#[device] fn f{number}{definition}"),
                    vec![format!("f{number}(@0, @1, @2)")],
                )
            }
        };
        self.callables.push(Callable { forms, params, result });
        text
    }

    /// Tells whether the type has no such method or `impl` yet.
    fn claim(&mut self, owner: &Ty, name: &str) -> bool {
        self.claimed.insert(format!("{owner} {name}"))
    }

    fn trait_and_impl(
        &mut self,
        number: usize,
        params: &[(Ty, Mode)],
        result: &Ty,
    ) -> (String, Vec<String>) {
        let [(owner, mode), (arg, arg_mode)] = params else { unreachable!("a method has two") };
        let (this, arg) = (borrow(*mode), format!("{}{arg}", borrow(*arg_mode)));
        let signature = format!("({this}self, it: {arg}) -> {result}");
        let required = self.definition(Some(&params[0]), &params[1..], result);
        let provided = format!(
            "fn provided{number}{}",
            self.definition(Some(&params[0]), &params[1..], result)
        );
        let text = format!(
            "#[device] trait T{number}: Sized {{\nfn required{number}{signature};\n\
             fn provided{number}{signature} {{ self.required{number}(it) }}\n}}\n\
             #[device] impl T{number} for {owner} {{\nfn required{number}{required}{}}}\n\
             #[device] fn generic{number}<T: T{number}>(this: {this}T, it: {arg}) -> {result} {{ this.provided{number}(it) }}\n",
            mostly(2, &provided),
        );
        let forms = vec![
            format!("(@0).required{number}(@1)"),
            format!("(@0).provided{number}(@1)"),
            format!("T{number}::provided{number}(@0, @1)"),
            format!("<{owner} as T{number}>::required{number}(@0, @1)"),
            format!("generic{number}(@0, @1)"),
        ];
        (text, forms)
    }

    fn operator(&mut self, owner: &Ty) -> Option<String> {
        let (other, mut result) = (self.any_type(), self.any_type());
        let (value, shared) = (Mode::Place(Some(Access::Write)), Mode::Behind(Access::Read));
        let (name, method, symbol) = pick(&[
            ("Add", "add", "+"),
            ("Mul", "mul", "*"),
            ("Shl", "shl", "<<"),
            ("Neg", "neg", "-"),
            ("PartialEq", "eq", "=="),
            ("From", "from", ""),
        ]);
        (other != *owner && self.claim(owner, name)).then_some(())?;
        let (mut params, mut argument, mut output) =
            (vec![(owner.clone(), value), (other.clone(), value)], format!("<{other}>"), true);
        let forms = match name {
            "Neg" => {
                (params, argument) = (params[..1].to_vec(), String::new());
                vec!["(-@0)".into(), "std::ops::Neg::neg(@0)".into()]
            }
            "PartialEq" => {
                (params, result, output) =
                    (vec![(owner.clone(), shared), (other, shared)], Ty::Bool, false);
                vec!["(@0 == @1)".into(), "(*@0 != *@1)".into(), "(@0).ne(@1)".into()]
            }
            "From" => {
                (params, result, output) = (params[1..].to_vec(), owner.clone(), false);
                vec![format!("{owner}::from(@0)"), format!("Into::<{owner}>::into(@0)")]
            }
            _ => vec![format!("(@0 {symbol} @1)"), format!("std::ops::{name}::{method}(@0, @1)")],
        };
        let definition = match name {
            "From" => self.definition(None, &params, &result),
            _ => self.definition(Some(&params[0]), &params[1..], &result),
        };
        let (module, output) = if output {
            ("std::ops::", format!("type Output = {result};\n"))
        } else {
            ("", String::new())
        };
        self.callables.push(Callable { forms, params, result });
        Some(format!(
            "#[device] impl {module}{name}{argument} for {owner} {{\n{output}fn {method}{definition}}}\n"
        ))
    }

    pub(super) fn call(&mut self, ty: &Ty) -> Option<String> {
        let callables = self.callables.iter().filter(|callable| callable.result == *ty);
        let Callable { forms, params, .. } = fastrand::choice(Vec::from_iter(callables))?.clone();
        let mut text = pick(&forms);
        let mut args = Vec::new();
        for (ty, mode) in &params {
            args.push(match mode {
                Mode::Behind(access) => self.reference(ty, *access),
                Mode::Place(_) => self.expr(ty),
            });
        }
        // A method borrows its receiver unasked.
        if text.starts_with("(@0).") && one_in(2) {
            args[0] = args[0].trim_start_matches("&mut ").trim_start_matches('&').into();
        }
        for (index, arg) in args.iter().enumerate().rev() {
            text = text.replacen(&format!("@{index}"), arg, 1);
        }
        Some(text)
    }

    pub(super) fn is_indexed(&self, number: usize) -> bool {
        number.is_multiple_of(2)
    }

    /// A `+=` of the user's, which evaluates its place first, unlike that of a number.
    pub(super) fn update(&mut self, ty: &Ty) -> Option<String> {
        matches!(ty, Ty::Struct(_)).then_some(())?;
        Some(format!("{} += {};", self.borrowed(ty, Access::Write)?, self.expr(ty)))
    }

    pub(super) fn probe(&mut self) -> String {
        self.scope = Scope { result: Some(U64), is_in_macro: one_in(3), ..Scope::default() };
        self.fuel = 20 + below(50);
        let x = Variable::new("x", Kind::Value(super::types::U32), false);
        self.scope.variables = vec![x, Variable::new(HASH, Kind::Value(U64), true)];
        let mut body = format!("let mut {HASH} = 1u64;\n");
        self.depth = 3;
        for _ in 0..5 {
            body += &self.variable(self.scope.fresh_name(), &self.any_type());
        }
        self.depth = 0;
        while self.fuel > 0 {
            let statements = self.scoped(|this| {
                let (first, statements) =
                    (this.scope.variables.len(), this.statements(2 + below(5)));
                statements + &this.observe_all(first)
            });
            body += &format!("{{\n{statements}}}\n");
        }
        let function = format!(
            "#[device] pub fn probe(x: u32) -> u64 {{\n{body}{}{HASH}\n}}\n",
            self.observe_all(2)
        );
        if !self.scope.is_in_macro {
            return function;
        }
        format!(
            "macro_rules! define {{ ($a:ident, $b:ident, $c:ident, $sum:expr) => {{\n{function}}} }}\ndefine!(b, a, c, 1 + 2);\n"
        )
    }

    fn observe_all(&mut self, first: usize) -> String {
        (first..self.scope.variables.len()).map(|index| self.observe(index)).collect()
    }
}
