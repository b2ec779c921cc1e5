//! Calls. Spelling decides whether one goes to the tracer's library or to a function's twin.

use super::expression::{borrowed, node, start};
use super::{Body, Role, Tree, optional, replace, unit};
use crate::names::{self, generated_at, is_capitalised, is_listed, private};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprCall, ExprPath, Token, parse_quote_spanned};

enum Callee {
    Variant,
    /// It takes no arguments, so the host can call it.
    Constant,
    /// With whether it is a free function, whose name may be the user's.
    Std {
        free: bool,
    },
    Associated,
    Free,
    Refused(String),
}

const RECURSION: &str =
    "kernels cannot recurse; write a loop, with an array for a stack if need be";

impl Body {
    fn is_own_name(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| names::text(own) == name)
    }

    /// The tracer would take a user's safe method of such a name for the one that checks nothing.
    fn unsafe_name(&self, name: &str) -> Option<String> {
        let is_unchecked = is_listed("get_unchecked get_unchecked_mut unwrap_unchecked", name);
        (is_unchecked && !self.is_unsafe).then(|| {
            format!("in a kernel `{name}` needs `unsafe`; give a safe method of yours another name")
        })
    }

    fn classify(&self, path: &ExprPath, arity: usize) -> Callee {
        let segments: Vec<_> =
            path.path.segments.iter().map(|segment| names::text(&segment.ident)).collect();
        let name = segments.last().map_or("", String::as_str);
        let owner = match &path.qself {
            Some(qself) => {
                let ty = &qself.ty;
                quote!(#ty).to_string()
            }
            None => segments.iter().rev().nth(1).cloned().unwrap_or_default(),
        };
        let is_built_in = names::is_primitive(&owner)
            || owner.starts_with(['[', '&', '('])
            || is_listed("Option Result Ord Iterator Into TryInto Number Integer Float", &owner)
            || self.type_params.iter().any(|param| *param == owner);
        let is_type = is_built_in || is_capitalised(&owner);
        let in_std = is_listed("std core", &segments[0]) && segments.len() > 1;
        let in_module = in_std || is_listed("mem cmp array iter hint", &owner);
        match name {
            _ if self.is_own_name(name)
                && owner == if self.role == Role::Method { "Self" } else { "" } =>
            {
                Callee::Refused(RECURSION.into())
            }
            _ if is_type && let Some(message) = self.unsafe_name(name) => Callee::Refused(message),
            "Some" | "Ok" | "Err" => Callee::Variant,
            _ if is_type && is_capitalised(name) => Callee::Variant,
            "default" | "max_value" | "min_value" if is_type && arity == 0 => Callee::Constant,
            "size_of" | "align_of" if arity == 0 => Callee::Constant,
            "from" | "try_from" if is_type => Callee::Std { free: false },
            "drop" if owner.is_empty() => Callee::Std { free: true },
            _ if in_module
                && is_listed("swap replace take min max from_fn zip black_box drop", name) =>
            {
                Callee::Std { free: true }
            }
            _ if is_built_in && (names::is_std_method(name) || is_listed(CONVERSIONS, name)) => {
                Callee::Std { free: false }
            }
            _ if is_built_in || in_std => Callee::Refused(format!(
                "kernels cannot call `{owner}::{name}`; write a `#[device]` function, or compute it in a `const`"
            )),
            _ if is_type => Callee::Associated,
            _ => Callee::Free,
        }
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Call(ExprCall { func, args, .. }) = expr else { return unit() };
        while let Expr::Group(group) = &**func {
            *func = group.expr.clone();
        }
        let span = start(func);
        let at = self.at(span);
        let path = match &mut **func {
            Expr::Path(path)
                if path.path.get_ident().is_none_or(|name| self.lookup(name).is_none()) =>
            {
                path
            }
            closure => {
                let closure = self.child(closure);
                let args: Vec<_> = args.iter_mut().map(|arg| self.coerced(arg)).collect();
                return node("Apply", [at, closure, quote!(&[#(#args),*])]);
            }
        };
        let callee = self.classify(path, args.len());
        let Some(last) = path.path.segments.last_mut() else { return unit() };
        let mut name = names::text(&last.ident);
        let mut resolved = None;
        let twin = match callee {
            Callee::Refused(message) => return self.refuse(span, message),
            Callee::Constant => return self.constant(expr),
            Callee::Variant => {
                let numbered = args.iter_mut().enumerate().map(|(index, arg)| {
                    let (name, value) = (index.to_string(), self.expr(arg));
                    quote!((#name, #value))
                });
                let fields = quote!(&[#(#numbered),*]);
                let ty = self.type_of(span, expr);
                return quote!(E::Record(#at, #ty, #name, #fields, None));
            }
            Callee::Std { free } => {
                let written = free.then(|| self.probe(span, quote!(is_std())));
                if let Some((probe, _)) = &written {
                    replace(func, quote_spanned!(probe.span()=> #probe.value(#func)));
                }
                if name == "take" && args.len() == 1 {
                    let support = private(span);
                    name = "replace".into();
                    replace(func, quote!(#support::as_replace(#func)));
                    args.push(parse_quote_spanned!(span=> ::core::default::Default::default()));
                }
                self.close_over(&name, args);
                let args: Vec<_> = args.iter_mut().map(|arg| self.coerced_if_borrow(arg)).collect();
                let args = quote!(&[#(#args),*]);
                let result =
                    optional(names::has_inferred_result(&name).then(|| self.type_of(span, expr)));
                let call = quote!(E::Std(#at, #name, #result, #args));
                return if_resolved(&at, written.map(|(_, fact)| fact), call);
            }
            Callee::Associated => {
                last.ident = names::method_twin(&last.ident);
                quote!(#path)
            }
            Callee::Free => {
                let generics = std::mem::take(&mut last.arguments);
                let support = private(span);
                let twin = quote_spanned!(span=> #support::a_function_that_kernels_call_needs_the_device_attribute!(#path::__device #generics));
                if is_capitalised(&name) {
                    twin
                } else {
                    let (twin, fact) = self.paired(span, quote!(#path #generics), twin, args.len());
                    resolved = Some(fact);
                    twin
                }
            }
        };
        let trees = self.exprs(&mut *args);
        let (probe, fact) = self.probe(span, quote!(callee()));
        let witness = quote_spanned!(probe.span()=> #probe.call(#twin(#args)));
        replace(expr, witness);
        if_resolved(&at, resolved, quote!(E::Call(#at, #fact, #trees)))
    }

    /// A witness of `twin`, and the fact of whether it belongs to `function`. A plain function
    /// shadows only the value of an imported name, and leaves the type, so the twin, in sight.
    fn paired(
        &mut self,
        span: Span,
        function: TokenStream,
        twin: TokenStream,
        arity: usize,
    ) -> (TokenStream, usize) {
        let ((probe, fact), support) = (self.probe(span, quote!(is_pair())), private(span));
        let args: Vec<_> = (0..arity).map(|index| format_ident!("__same{index}")).collect();
        // Calling both alike gives the function the generics that rustc infers for the twin.
        let witness = quote_spanned!(probe.span()=> ({
            let (__function, __twin) = #probe.value((#function, #twin));
            if false {
                #(let #args = #support::any();)*
                [#support::Probe::NEW.call(__twin(#(#args),*)), __function(#(#args),*)];
            }
            __twin
        }));
        (witness, fact)
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Tree {
        let Expr::MethodCall(call) = expr else { return unit() };
        let (name, span) = (names::text(&call.method), call.method.span());
        let (at, hash, support) = (self.at(span), names::hash(&name), private(span));
        let on_self = matches!(&*call.receiver, Expr::Path(path) if path.path.is_ident("self"));
        if on_self && self.is_own_name(&name) {
            return self.refuse(span, RECURSION);
        }
        if let Some(message) = self.unsafe_name(&name) {
            return self.refuse(span, message);
        }
        self.close_over(&name, &mut call.args);
        let (mut operands, arity) = (vec![self.expr(&mut call.receiver)], call.args.len());
        operands.extend(call.args.iter_mut().map(|arg| self.coerced_if_borrow(arg)));
        let (borrowed, receiver) = (borrowed(&call.receiver, span), &mut *call.receiver);
        let (callee, result) = if names::is_std_method(&name) {
            let (probe, callee) = self.probe(span, quote!(method::<#hash>()));
            replace(receiver, quote_spanned!(probe.span()=> (*#probe.place(#borrowed))));
            (callee, names::has_inferred_result(&name).then(|| self.type_of(span, expr)))
        } else {
            let (probe, callee) = self.probe(span, quote!(callee()));
            replace(
                receiver,
                quote_spanned!(probe.span()=> (*#support::user_method::<#hash, _>(#borrowed))),
            );
            call.method = names::method_twin(&call.method);
            replace(expr, quote_spanned!(probe.span()=> #probe.call(#expr)));
            (callee, None)
        };
        let result = optional(result);
        let tree = quote!(E::Method(#at, #name, #callee, #result, &[#(#operands),*]));
        if !names::may_lack_payload(&name, arity) {
            return tree;
        }
        let fact = self.ask_of(span, quote!(ty_of_data()), expr);
        quote!(E::Completed(#fact, &#tree))
    }

    /// Turns `.fold(0.0, f32::max)` into `.fold(0.0, |a, b| f32::max(a, b))`.
    fn close_over(&self, method: &str, args: &mut Punctuated<Expr, Token![,]>) {
        if let (Some(arity), Some(arg)) = (names::closure_arity(method), args.last_mut())
            && let Expr::Path(function) = &*arg
            && let Some(last) = function.path.segments.last()
            && (!is_capitalised(&names::text(&last.ident)) || last.ident == "Some")
            && function
                .path
                .get_ident()
                .is_none_or(|name| name != "self" && self.lookup(name).is_none())
        {
            let params: Vec<_> = (0..arity).map(|index| format_ident!("__item{index}")).collect();
            *arg = parse_quote_spanned!(generated_at(last.ident.span())=> |#(#params),*| #function(#(#params),*));
        }
    }
}

fn if_resolved(at: &Tree, fact: Option<usize>, call: Tree) -> Tree {
    fact.map_or_else(|| call.clone(), |fact| quote!(E::IfResolved(#at, #fact, &#call)))
}

const CONVERSIONS: &str =
    "from_bits from_f32 from_f64 from_le from_be from_le_bytes from_be_bytes from_ne_bytes";
