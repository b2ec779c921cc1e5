//! Paths that name no variable: constants and functions, and where to look for a function's twin.

use super::stand_ins::{Owner, StandIn, kinds};
use super::{Body, Tree, replace};
use crate::names::{self, generated_at, is_capitalised, is_listed, private};
use crate::standard::{self, methods, traits};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, PathArguments};

/// What a path's spelling suggests.
pub(super) struct Spelling {
    pub name: String,
    /// The segment before the name, or the type in angle brackets.
    pub owner: String,
    pub is_of_type: bool,
    pub is_in_std: bool,
}

impl Spelling {
    /// Whether it may be a function of the standard library's.
    pub fn may_be_standard(&self) -> bool {
        if self.is_of_type {
            methods::is_associated(&self.name)
        } else {
            standard::is_function(&self.name)
        }
    }
}

impl Body {
    pub(super) fn spelling(&self, path: &ExprPath) -> Spelling {
        let segments: Vec<_> = path.path.segments.iter().map(|it| names::text(&it.ident)).collect();
        let (name, before) = segments.split_last().expect("a path has a segment");
        let mut owner = match (before.last(), &path.qself) {
            (Some(owner), _) => owner.clone(),
            (None, Some(qself)) => qself.ty.to_token_stream().to_string(),
            (None, None) => String::new(),
        };
        let is_in_std = before.first().is_some_and(|first| is_listed("std core", first));
        // Deep in a path of the user's, `f32` is more likely a module.
        let is_primitive = names::is_primitive(&owner)
            && (before.len() < 2 || is_in_std || is_listed("f16 bf16", &owner));
        let is_of_type = path.qself.is_some() || is_primitive || is_capitalised(&owner);
        if let (true, Some(ty)) = (owner == "Self", &self.home.self_type) {
            owner = ty.to_token_stream().to_string();
        }
        Spelling { name: name.clone(), owner, is_of_type, is_in_std }
    }

    /// The witness and the fact of an expression that rustc evaluates, and the host then reads.
    /// rustc refuses a `static mut` there, and a variable that the macro took for an item.
    pub(super) fn on_host(&mut self, expr: &dyn ToTokens) -> (Ident, TokenStream, usize) {
        let (probe, fact) = self.probe(expr.span(), quote!(named()));
        let host = quote_spanned!(probe.span()=> |__visitor| __visitor.visit(&const { #expr }));
        (probe, host, fact)
    }

    /// The witness and the tree of a constant, or of a function with this twin.
    pub(super) fn named(
        &mut self,
        expr: &dyn ToTokens,
        twin: Option<TokenStream>,
    ) -> (TokenStream, Tree) {
        let (at, support) = (self.at(expr.span()), private(expr.span()));
        let (probe, host, fact) = self.on_host(expr);
        let twin = twin.unwrap_or_else(|| quote!(#support::unpaired));
        (quote_spanned!(probe.span()=> #probe.host(#host, #twin)), quote!(E::Named(#at, #fact)))
    }

    pub(super) fn constant(&mut self, expr: &mut Expr) -> Tree {
        let (witness, tree) = self.named(expr, None);
        replace(expr, witness);
        tree
    }

    /// A path as a value. `is_argument` tells that a function is likely there.
    pub(super) fn path_value(&mut self, expr: &mut Expr, is_argument: bool) -> Tree {
        let Expr::Path(path) = expr else { return self.expr(expr) };
        if let Some(variable) = self.variable(path) {
            return quote!(E::Variable(#variable));
        }
        let spelling = self.spelling(path);
        let is_const_param = self.home.generics.const_params().any(|it| it.ident == spelling.name);
        if is_capitalised(&spelling.name) || is_const_param || spelling.is_of_type && !is_argument {
            return self.constant(expr);
        }
        let twin = self.twin_of(path, None);
        let (witness, tree) = self.named(expr, twin);
        replace(expr, witness);
        tree
    }

    /// The twin that the spelling suggests, called with `args` or else as a value.
    pub(super) fn twin_of(
        &mut self,
        path: &ExprPath,
        args: Option<&[Ident]>,
    ) -> Option<TokenStream> {
        let spelling = self.spelling(path);
        let Spelling { name, owner, is_of_type, is_in_std } = &spelling;
        let mut bare = path.clone();
        let last = bare.path.segments.last_mut()?;
        let (ident, span) = (last.ident.clone(), generated_at(last.ident.span()));
        let turbofish = match std::mem::take(&mut last.arguments) {
            PathArguments::AngleBracketed(turbofish) => Some(turbofish),
            _ => None,
        };
        let twin = if *is_of_type {
            names::method_twin(&ident)
        } else {
            format_ident!("__twin", span = span)
        };
        let stand_in = |owner| {
            let mut generics = kinds(turbofish.as_ref());
            if let ("from_fn", Some(count)) = (&**name, generics.get_mut(1)) {
                *count = true;
            }
            StandIn { owner, twin: twin.clone(), generics, arity: args.map(<[_]>::len) }
        };
        let call = args.map(|args| quote_spanned!(span=> (#(#args),*)));
        let (support, may_be_standard) = (private(span), spelling.may_be_standard());

        if *is_in_std || may_be_standard && is_standard_owner(owner, name) {
            return None;
        }
        if is_capitalised(name) {
            if *is_of_type || is_listed("Self Some Ok Err", name) {
                return None;
            }
            // A pattern can name a variant, a struct and a function's namesake alike.
            let import = self.stand_in(stand_in(Owner::Constructor));
            return Some(quote_spanned! {span=> {
                #import
                let __namesake;
                if let #bare { .. } = __namesake {}
                __namesake.#twin #turbofish #call
            }});
        }
        if *is_of_type {
            let owner = match (&**name, traits::with_method(name).map(|known| known.module)) {
                ("from" | "default", _) => Owner::SelfAsResult,
                ("into" | "min" | "max" | "clamp", _) | (_, Some("ops")) => Owner::SelfAsArgument,
                (_, Some(_)) => Owner::SelfBorrowed,
                _ => Owner::BuiltInType,
            };
            let needs_stand_in = may_be_standard && !names::is_primitive(&spelling.owner);
            let import = needs_stand_in.then(|| self.stand_in(stand_in(owner)));
            bare.path.segments.last_mut()?.ident = twin;
            return Some(quote_spanned!(span=> { #import #bare #turbofish #call }));
        }
        // A `use` brings a namesake only if there is one. But rustc refuses it for a function that
        // shadows another name, so it is kept for the names that may well have no namesake.
        if args.is_none() || may_be_standard && !is_listed("min max", name) {
            let import = self.stand_in(stand_in(Owner::NoNamesake));
            return Some(quote_spanned! {span=> {
                #import
                use #support::NoNamesake as __Namesake;
                { use #bare as __Namesake; __Namesake::#twin #turbofish #call }
            }});
        }
        let explanation = self.explain_missing_namesake(&bare, span);
        Some(quote_spanned! {span=> {
            type __Namesake = #bare;
            #explanation
            __Namesake::#twin #turbofish #call
        }})
    }

    /// Once for each function is enough.
    fn explain_missing_namesake(&mut self, path: &ExprPath, span: Span) -> Option<TokenStream> {
        let support = private(span);
        self.explained.insert(path.to_token_stream().to_string()).then(|| {
            quote_spanned! {span=>
                let __lookup = #support::lookup();
                <__Namesake>::__found(&__lookup);
                __lookup.report(());
            }
        })
    }
}

/// Whether the owner is spelled like one that has a standard function of this name.
fn is_standard_owner(owner: &str, name: &str) -> bool {
    let others = "Option Result Ordering Iterator IntoIterator TryFrom TryInto Number Integer Float
        mem cmp array iter hint";
    methods::primitive_has(owner, name)
        || traits::find(owner).is_some()
        || is_listed(others, owner)
        || owner.starts_with(['[', '&', '('])
}
