//! Calls of functions and closures, and the arguments of any call.

use super::expression::{node, start};
use super::{Body, Tree, optional, replace, unit};
use crate::names::{self, generated_at, is_capitalised, is_listed, private};
use crate::standard::{self, traits};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprCall, ExprPath, Token, parse_quote_spanned};

/// Variables that take the types of a call's arguments, for a second call to be made alike.
pub(super) fn alike(count: usize, span: Span) -> Vec<Ident> {
    (0..count).map(|index| format_ident!("__alike{index}", span = generated_at(span))).collect()
}

pub(super) fn call_tree(
    callee: usize,
    args: &[Tree],
    result: Option<usize>,
    inner: Option<usize>,
) -> Tree {
    let (result, inner) = (optional(result), optional(inner));
    quote!(&Call { callee: #callee, args: &[#(#args),*], result: #result, inner: #inner })
}

impl Body {
    pub(super) fn call(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Call(ExprCall { func, args, .. }) = expr else { return unit() };
        while let Expr::Group(group) = &**func {
            *func = group.expr.clone();
        }
        let span = start(func);
        let at = self.at(span);
        let path = match &mut **func {
            Expr::Path(path) if !self.is_variable(path) => path.clone(),
            closure => {
                let closure = self.child(closure);
                let args: Vec<_> = args.iter_mut().map(|arg| self.coerced(arg)).collect();
                return node("Apply", [at, closure, quote!(&[#(#args),*])]);
            }
        };
        let spelling = self.spelling(&path);
        let (name, may_be_standard) = (&spelling.name, spelling.may_be_standard());
        let is_constructor = is_capitalised(name);
        if spelling.is_in_std && !may_be_standard && !is_constructor {
            let instead = "write a `#[device]` function, or compute it in a `const`";
            return self.refuse(
                span,
                format!("kernels cannot call `{}::{name}`; {instead}", spelling.owner),
            );
        }

        let (alike, support) = (alike(args.len(), span), private(span));
        let twin = self.twin_of(&path, Some(&alike)).unwrap_or_else(|| quote!(#support::no_twin()));
        let (probe, callee) = self.probe(span, quote!(callee()));
        let result = (may_be_standard || is_constructor)
            .then(|| self.ask(&probe, quote!(result().ty_of_data())));
        let (inner, ties) = match may_be_standard {
            true => self.inner_call(name, &probe, &alike),
            false => (None, quote!()),
        };
        let trees = self.arguments(name, args);
        let function = quote_spanned! {probe.span()=>
            #probe.function(#path, if false {
                #(let #alike;)*
                let __result = #probe.again()(#(#alike),*);
                #ties
                #probe.tie(__result, #twin);
            })
        };
        replace(func, function);
        node("Call", [at, call_tree(callee, &trees, result, inner)])
    }

    /// The fact of what a standard function of this name calls in its turn, and the witness of it.
    fn inner_call(
        &mut self,
        name: &str,
        call: &Ident,
        args: &[Ident],
    ) -> (Option<usize>, TokenStream) {
        let question = match (name, args) {
            ("default", []) | ("take", [_]) => quote!(result().default_value()),
            ("size_of" | "align_of" | "max_value" | "min_value", []) => {
                quote!(on_host().evaluated())
            }
            _ => {
                let operands: Vec<_> = args.iter().map(|arg| quote!(&#arg)).collect();
                return self.overloaded_call(name, call, &operands);
            }
        };
        (Some(self.ask(call, question)), quote!())
    }

    /// The same for a standard trait's method, given references to its arguments.
    pub(super) fn overloaded_call(
        &mut self,
        name: &str,
        call: &Ident,
        args: &[TokenStream],
    ) -> (Option<usize>, TokenStream) {
        let Some(known) = traits::with_method(name).filter(|known| known.arity() == args.len())
        else {
            return (None, quote!());
        };
        let (result, last) = (quote!(&__result), &args[args.len() - 1]);
        let (left, right) = match name {
            "from" => (&result, last),
            "into" => (last, &result),
            _ => (&args[0], last),
        };
        let (probe, fact) = self.operation(call.span(), known.name, Some(call));
        (Some(fact), quote!(#probe.left(#left); #probe.right(#right);))
    }

    /// `callee` is the name of the function that takes them.
    pub(super) fn arguments(
        &mut self,
        callee: &str,
        args: &mut Punctuated<Expr, Token![,]>,
    ) -> Vec<Tree> {
        if let (Some(arity), Some(last)) = (standard::closure_arity(callee), args.last_mut()) {
            self.close_over(last, arity);
        }
        args.iter_mut().map(|arg| self.argument(arg)).collect()
    }

    /// An expression that may be a function's name.
    pub(super) fn argument(&mut self, arg: &mut Expr) -> Tree {
        match arg {
            Expr::Group(group) => self.argument(&mut group.expr),
            Expr::Path(path) => {
                // The witness of these needs the types of their arguments, which only a call has.
                let spelling = self.spelling(path);
                let arity = match &*spelling.name {
                    "default" | "size_of" | "align_of" | "max_value" | "min_value" => Some(0),
                    name => traits::with_method(name).map(traits::Trait::arity),
                };
                match arity.filter(|_| spelling.may_be_standard()) {
                    Some(arity) if self.close_over(arg, arity) => self.expr(arg),
                    _ => self.path_value(arg, true),
                }
            }
            _ => self.coerced_if_borrow(arg),
        }
    }

    /// Turns `f32::max` into `|a, b| f32::max(a, b)`, and tells whether it did.
    fn close_over(&self, arg: &mut Expr, arity: usize) -> bool {
        let Expr::Path(function @ ExprPath { path, .. }) = &*arg else { return false };
        let name = names::last_name(path);
        if self.is_variable(function) || is_capitalised(&name) && !is_listed("Some Ok Err", &name) {
            return false;
        }
        let span = generated_at(start(arg));
        let params: Vec<_> = (0..arity).map(|index| format_ident!("__item{index}")).collect();
        *arg = parse_quote_spanned!(span=> |#(#params),*| #function(#(#params),*));
        true
    }
}
