//! Functions, methods, traits and operators, and the calls of them.

use super::Generator;
use super::pattern::Mode;
use super::scope::{Access, Kind, Scope, Variable};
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

/// How the standard trait `name` of `owner` is called. `output` is for those that leave it open.
fn signature_of(name: &str, owner: &Ty, other: &Ty, output: Ty) -> Callable {
    let by_value = |ty: &Ty| (ty.clone(), Mode::Place(Some(Access::Write)));
    let shared = |ty: &Ty| (ty.clone(), Mode::Behind(Access::Read));
    let (forms, params, result) = match name {
        "Neg" => {
            (vec!["(-@0)".into(), "std::ops::Neg::neg(@0)".into()], vec![by_value(owner)], output)
        }
        "PartialEq" => {
            let forms = ["(@0 == @1)", "(*@0 != *@1)", "(@0).ne(@1)"].map(String::from);
            (forms.to_vec(), vec![shared(owner), shared(other)], Ty::Bool)
        }
        "From" => {
            let forms = vec![format!("{owner}::from(@0)"), format!("Into::<{owner}>::into(@0)")];
            (forms, vec![by_value(other)], owner.clone())
        }
        _ => {
            let symbol = match name {
                "Add" => "+",
                "Mul" => "*",
                _ => "<<",
            };
            let by_name = format!("std::ops::{name}::{}(@0, @1)", name.to_lowercase());
            (
                vec![format!("(@0 {symbol} @1)"), by_name],
                vec![by_value(owner), by_value(other)],
                output,
            )
        }
    };
    Callable { forms, params, result }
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
                let name = word("len get map min abs add contains swap first iter");
                if !self.claim(&owner, name) {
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
             #[device] fn generic{number}<T: T{number}>(this: {this}T, it: {arg}) -> {result} \
             {{ this.provided{number}(it) }}\n",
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
        let (name, other) = (word("Add Mul Shl Neg PartialEq From"), self.any_type());
        if other == *owner || !self.claim(owner, name) {
            return None;
        }
        let callable = signature_of(name, owner, &other, self.any_type());
        let Callable { params, result, .. } = &callable;
        let definition = match name {
            "From" => self.definition(None, params, result),
            _ => self.definition(Some(&params[0]), &params[1..], result),
        };
        let (output, method) = (format!("type Output = {result};\n"), name.to_lowercase());
        let (path, start) = match name {
            "PartialEq" => (format!("PartialEq<{other}>"), "fn eq".into()),
            "From" => (format!("From<{other}>"), "fn from".into()),
            "Neg" => ("std::ops::Neg".into(), format!("{output}fn neg")),
            _ => (format!("std::ops::{name}<{other}>"), format!("{output}fn {method}")),
        };
        self.callables.push(callable);
        Some(format!("#[device] impl {path} for {owner} {{\n{start}{definition}}}\n"))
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
}
