//! Patterns, and the left sides of assignments.

use super::expression::{last_name, member_name, number};
use super::{Body, Tree, hygiene, optional};
use crate::names::{self, is_capitalised};
use proc_macro2::Ident;
use quote::quote;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, PatIdent, RangeLimits, parse_quote};

/// In how many places a pattern binds this name.
pub(super) fn count_bindings(pattern: &Pat, name: &Ident) -> usize {
    struct Counter<'a>(&'a Ident, usize);

    impl Visit<'_> for Counter<'_> {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            self.1 += usize::from(binding.ident == *self.0);
            visit::visit_pat_ident(self, binding);
        }
    }

    let mut counter = Counter(name, 0);
    counter.visit_pat(pattern);
    counter.1
}

/// The variables that one pattern has bound. Its alternatives share them.
struct Bindings {
    first: usize,
    /// Whether a capitalised name is a constant or a variant, rather than a new variable.
    refutable: bool,
}

fn positional(name: &str, parts: &[Tree], rest: Option<usize>) -> Tree {
    let rest = optional(rest);
    quote!(P::Positional(#name, &[#(#parts),*], #rest))
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

impl Body {
    /// Brings the pattern's variables into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat, refutable: bool) -> Tree {
        self.part(pattern, &Bindings { first: self.scope.len(), refutable })
    }

    fn parts<'a>(
        &mut self,
        name: &str,
        parts: impl Iterator<Item = &'a mut Pat>,
        bindings: &Bindings,
    ) -> Tree {
        let (rests, trees): (Vec<_>, Vec<_>) =
            parts.map(|part| (is_rest(part), self.part(part, bindings))).unzip();
        positional(name, &trees, rests.iter().position(|&is_rest| is_rest))
    }

    fn part(&mut self, pattern: &mut Pat, bindings: &Bindings) -> Tree {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => quote!(P::Any),
            Pat::Paren(paren) => self.part(&mut paren.pat, bindings),
            Pat::Type(typed) => self.part(&mut typed.pat, bindings),
            Pat::Ident(binding) => self.binding(binding, bindings),
            Pat::Path(path) => self.path_pattern(&Expr::Path(path.clone()), &last_name(&path.path)),
            Pat::Lit(literal) => {
                let bound = self.bound(&Expr::Lit(literal.clone()));
                quote!(P::Equal(#bound))
            }
            Pat::Range(range) => {
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                let [low, high] = [&range.start, &range.end]
                    .map(|bound| optional(bound.as_ref().map(|bound| self.bound(bound))));
                quote!(P::Range(#low, #high, #inclusive))
            }
            Pat::Reference(reference) => {
                let inner = self.part(&mut reference.pat, bindings);
                quote!(P::Deref(&#inner))
            }
            Pat::Or(or) => {
                // Each alternative may fail, even where the whole pattern cannot.
                let bindings = &Bindings { refutable: true, ..*bindings };
                let cases: Vec<_> =
                    or.cases.iter_mut().map(|case| self.part(case, bindings)).collect();
                quote!(P::Or(&[#(#cases),*]))
            }
            Pat::Tuple(tuple) => self.parts("", tuple.elems.iter_mut(), bindings),
            Pat::Slice(slice) => self.parts("", slice.elems.iter_mut(), bindings),
            Pat::TupleStruct(record) => {
                self.parts(&last_name(&record.path), record.elems.iter_mut(), bindings)
            }
            Pat::Struct(record) => {
                let name = last_name(&record.path);
                let fields = record.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    let (name, part) =
                        (member_name(&field.member), self.part(&mut field.pat, bindings));
                    quote!((#name, #part))
                });
                quote!(P::Named(#name, &[#(#fields),*]))
            }
            _ => self
                .refuse(pattern.span(), "kernels cannot hold this kind of pattern; write it out"),
        }
    }

    fn binding(&mut self, binding: &mut PatIdent, bindings: &Bindings) -> Tree {
        let PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let name = names::text(ident);
        if bindings.refutable && by_ref.is_none() && mutability.is_none() && subpat.is_none() {
            if is_capitalised(&name) {
                return self.path_pattern(&parse_quote!(#ident), &name);
            }
            // If this is a constant after all, rustc now refuses it.
            *subpat = Some((Default::default(), Box::new(parse_quote!(_))));
        }
        let same =
            |(known, _): &&(Ident, usize)| known == ident && hygiene(known) == hygiene(ident);
        let known = self.scope[bindings.first..].iter().find(same).map(|known| known.1);
        let variable = known.unwrap_or_else(|| {
            let variable = self.new_variable();
            self.scope.push((ident.clone(), variable));
            variable
        });
        let mode = match (by_ref, mutability) {
            (None, None) => quote!(Plain),
            (None, Some(_)) => quote!(Mutable),
            (Some(_), None) => quote!(Ref),
            (Some(_), Some(_)) => quote!(RefMut),
        };
        let inner = subpat.as_mut().map(|(_, inner)| self.part(inner, bindings));
        let inner = optional(inner.map(|inner| quote!(&#inner)));
        quote!(P::Bind(#variable, Binding::#mode, #inner))
    }

    /// A name in camel case is taken for a variant, whose type rustc could not infer on its own.
    fn path_pattern(&mut self, path: &Expr, name: &str) -> Tree {
        if is_capitalised(name) && name.contains(char::is_lowercase) {
            return quote!(P::Named(#name, &[]));
        }
        let bound = self.bound(path);
        quote!(P::Equal(#bound))
    }

    fn bound(&mut self, bound: &Expr) -> Tree {
        // In a pattern, the sign is part of the literal.
        let literal = match bound {
            Expr::Lit(literal) => {
                syn::parse_str(quote!(#literal).to_string().trim_start_matches('-')).ok()
            }
            _ => None,
        };
        if let Some(number) = literal.as_ref().and_then(number) {
            let negated = quote!(#bound).to_string().starts_with('-');
            return quote!(Bound::Literal(#number, #negated));
        }
        let (witness, fact) = self.on_host(bound);
        self.pending.push(witness);
        quote!(Bound::Constant(#fact))
    }

    pub(super) fn assignee(&mut self, expr: &mut Expr) -> Tree {
        let mut parts = |name: &str, parts: syn::punctuated::IterMut<'_, Expr>| {
            let parts = parts.map(|part| (matches!(part, Expr::Range(_)), self.assignee(part)));
            let (rests, trees): (Vec<_>, Vec<_>) = parts.unzip();
            positional(name, &trees, rests.iter().position(|&is_rest| is_rest))
        };
        match expr {
            Expr::Infer(_) | Expr::Range(_) => quote!(P::Any),
            Expr::Tuple(tuple) => parts("", tuple.elems.iter_mut()),
            Expr::Array(array) => parts("", array.elems.iter_mut()),
            Expr::Call(record) => parts("", record.args.iter_mut()),
            Expr::Struct(record) => {
                let name = last_name(&record.path);
                let fields = record.fields.iter_mut().map(|field| {
                    let (name, part) = (member_name(&field.member), self.assignee(&mut field.expr));
                    quote!((#name, #part))
                });
                quote!(P::Named(#name, &[#(#fields),*]))
            }
            _ => {
                let place = self.expr(expr);
                quote!(P::Place(#place))
            }
        }
    }
}
