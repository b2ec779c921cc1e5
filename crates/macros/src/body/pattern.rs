//! Patterns, and the left sides of assignments.

use super::expression::{member_name, number};
use super::variables::hygiene;
use super::{Body, Tree, optional, replace};
use crate::names::{self, generated_at, is_capitalised, private};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, PatIdent, Path, RangeLimits, Token, parse_quote};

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

/// A pattern's tree, and the statements that ask rustc what its paths name. Those see a reference
/// to what is matched as `__subject`.
type Described = (Tree, TokenStream);

fn positional(variant: Option<usize>, parts: &[Tree], rest: Option<usize>) -> Tree {
    let (variant, rest) = (optional(variant), optional(rest));
    quote!(P::Positional(#variant, &[#(#parts),*], #rest))
}

/// Runs the witnesses of a pattern's parts. `shape` makes the pattern from a binding for each.
fn descend(witnesses: &[TokenStream], shape: impl FnOnce(&[Ident]) -> TokenStream) -> TokenStream {
    if witnesses.iter().all(TokenStream::is_empty) {
        return quote!();
    }
    let parts: Vec<_> = (0..witnesses.len()).map(|index| format_ident!("__part{index}")).collect();
    let asking = parts.iter().zip(witnesses).filter(|(_, witness)| !witness.is_empty());
    let statements = asking.map(|(part, witness)| quote!({ let __subject = #part; #witness }));
    let shape = shape(&parts);
    quote!(if let #shape = __subject { #(#statements)* })
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

impl Body {
    /// Brings the pattern's variables into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat, refutable: bool) -> Described {
        self.part(pattern, &Bindings { first: self.scope.len(), refutable })
    }

    /// Puts the witnesses of patterns before the value that they are matched with.
    pub(super) fn witness_patterns(scrutinee: &mut Expr, witnesses: TokenStream) {
        if !witnesses.is_empty() {
            replace(scrutinee, quote!((*{ let __subject = &(#scrutinee); #witnesses __subject })));
        }
    }

    /// A parameter's or a loop's pattern, which has no scrutinee to put a witness before. It may
    /// become a plain name, with a `let` for the start of the body.
    pub(super) fn rebound(&mut self, pattern: &mut Pat, index: usize) -> Described {
        let pattern = if let Pat::Type(typed) = pattern { &mut *typed.pat } else { pattern };
        let (tree, witness) = self.pattern(pattern, false);
        if witness.is_empty() {
            return (tree, witness);
        }
        let whole = format_ident!("__whole{index}");
        let pattern = std::mem::replace(pattern, parse_quote!(#whole));
        (tree, quote!(let (#pattern) = *{ let __subject = &#whole; #witness __subject };))
    }

    /// A probe for the struct or the variant that a path names, the closure that matches with the
    /// path, and the fact.
    pub(super) fn variant(&mut self, path: &Path) -> (Ident, TokenStream, usize) {
        let (probe, fact) = self.probe(path.span(), quote!(variant()));
        let test = quote_spanned!(probe.span()=> |__sample| match __sample { #path { .. } => true, _ => false });
        (probe, test, fact)
    }

    fn variant_pattern(&mut self, path: &Path) -> (TokenStream, usize) {
        let (probe, test, fact) = self.variant(path);
        (quote_spanned!(probe.span()=> #probe.pattern(__subject, #test);), fact)
    }

    /// `shape` puts the brackets around the parts.
    fn parts(
        &mut self,
        variant: Option<usize>,
        parts: &mut Punctuated<Pat, Token![,]>,
        bindings: &Bindings,
        shape: impl FnOnce(TokenStream) -> TokenStream,
    ) -> Described {
        let rest = parts.iter().position(is_rest);
        let (trees, witnesses): (Vec<_>, Vec<_>) =
            parts.iter_mut().map(|part| self.part(part, bindings)).unzip();
        let witness = descend(&witnesses, |names| {
            let each = |(index, name)| if Some(index) == rest { quote!(..) } else { quote!(#name) };
            let names = names.iter().enumerate().map(each);
            shape(quote!(#(#names,)*))
        });
        (positional(variant, &trees, rest), witness)
    }

    /// Any form that is not listed here is refused.
    fn part(&mut self, pattern: &mut Pat, bindings: &Bindings) -> Described {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => (quote!(P::Any), quote!()),
            Pat::Paren(paren) => self.part(&mut paren.pat, bindings),
            Pat::Type(typed) => self.part(&mut typed.pat, bindings),
            Pat::Ident(binding) => self.binding(binding, bindings),
            Pat::Path(path) => self.path_pattern(path),
            Pat::Lit(literal) => {
                let (bound, witness) = self.bound(&Expr::Lit(literal.clone()));
                (quote!(P::Equal(#bound)), witness)
            }
            Pat::Range(range) => {
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                let [(low, first), (high, second)] = [&range.start, &range.end]
                    .map(|bound| bound.as_ref().map(|bound| self.bound(bound)).unzip());
                let (low, high) = (optional(low), optional(high));
                (quote!(P::Range(#low, #high, #inclusive)), quote!(#first #second))
            }
            Pat::Reference(syn::PatReference { mutability, pat, .. }) => {
                let (inner, mut witness) = self.part(pat, bindings);
                if !witness.is_empty() {
                    witness = quote!(if let &#mutability ref __subject = *__subject { #witness });
                }
                (quote!(P::Deref(&#inner)), witness)
            }
            Pat::Or(or) => {
                // Each alternative may fail, even where the whole pattern cannot.
                let bindings = &Bindings { refutable: true, ..*bindings };
                let (cases, witness): (Vec<_>, TokenStream) =
                    or.cases.iter_mut().map(|case| self.part(case, bindings)).unzip();
                (quote!(P::Or(&[#(#cases),*])), witness)
            }
            Pat::Tuple(tuple) => self.parts(None, &mut tuple.elems, bindings, |it| quote!((#it))),
            Pat::Slice(slice) => self.parts(None, &mut slice.elems, bindings, |it| quote!([#it])),
            Pat::TupleStruct(syn::PatTupleStruct { qself: None, path, elems, .. }) => {
                let (own, variant) = self.variant_pattern(path);
                let (tree, inner) =
                    self.parts(Some(variant), elems, bindings, |it| quote!(#path(#it)));
                (tree, quote!(#own #inner))
            }
            Pat::Struct(syn::PatStruct { qself: None, path, fields, .. }) => {
                let (own, variant) = self.variant_pattern(path);
                let (mut trees, mut witnesses) = (Vec::new(), Vec::new());
                for field in fields.iter_mut() {
                    field.colon_token.get_or_insert_default();
                    let (name, (tree, witness)) =
                        (member_name(&field.member), self.part(&mut field.pat, bindings));
                    trees.push(quote!((#name, #tree)));
                    witnesses.push(witness);
                }
                let members = fields.iter().map(|field| &field.member);
                let inner = descend(&witnesses, |names| quote!(#path { #(#members: #names,)* .. }));
                (quote!(P::Named(Some(#variant), &[#(#trees),*])), quote!(#own #inner))
            }
            _ => {
                let message = "kernels cannot hold this kind of pattern; write it out";
                (self.refuse(pattern.span(), message), quote!())
            }
        }
    }

    fn binding(&mut self, binding: &mut PatIdent, bindings: &Bindings) -> Described {
        let PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let name = names::text(ident);
        if bindings.refutable && by_ref.is_none() && mutability.is_none() && subpat.is_none() {
            if is_capitalised(&name) {
                return self.path_pattern(ident);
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
        let (inner, witness) = subpat.as_mut().map(|(_, inner)| self.part(inner, bindings)).unzip();
        let inner = optional(inner.map(|inner| quote!(&#inner)));
        (quote!(P::Bind(#variable, Binding::#mode, #inner)), quote!(#witness))
    }

    /// A unit variant is a constant too.
    fn path_pattern(&mut self, path: &dyn ToTokens) -> Described {
        let ((probe, host, fact), support) = (self.on_host(path), private(path.span()));
        let span = generated_at(path.span());
        let witness = quote_spanned!(span=> #probe.matched(__subject, #host, #support::unpaired););
        (quote!(P::Equal(Bound::Constant(#fact))), witness)
    }

    fn bound(&mut self, bound: &Expr) -> Described {
        // In a pattern, the sign is part of the literal.
        let literal = match bound {
            Expr::Lit(literal) => {
                syn::parse_str(quote!(#literal).to_string().trim_start_matches('-')).ok()
            }
            _ => None,
        };
        if let Some(number) = literal.as_ref().and_then(number) {
            let negated = quote!(#bound).to_string().starts_with('-');
            return (quote!(Bound::Literal(#number, #negated)), quote!());
        }
        let ((probe, host, fact), support) = (self.on_host(bound), private(bound.span()));
        (quote!(Bound::Constant(#fact)), quote!(#probe.host(#host, #support::unpaired);))
    }

    /// The left side of an assignment. Any form that is not listed here is refused.
    pub(super) fn assignee(&mut self, expr: &mut Expr) -> Tree {
        let is_rest = |part: &Expr| {
            matches!(part, Expr::Range(syn::ExprRange { start: None, end: None, .. }))
        };
        let mut parts = |parts: &mut Punctuated<Expr, Token![,]>| {
            let rest = parts.iter().position(is_rest);
            let trees: Vec<_> = parts.iter_mut().map(|part| self.assignee(part)).collect();
            positional(None, &trees, rest)
        };
        match expr {
            Expr::Infer(_) => quote!(P::Any),
            _ if is_rest(expr) => quote!(P::Any),
            Expr::Paren(paren) if !is_rest(&paren.expr) => self.assignee(&mut paren.expr),
            Expr::Group(group) => self.assignee(&mut group.expr),
            Expr::Tuple(tuple) => parts(&mut tuple.elems),
            Expr::Array(array) => parts(&mut array.elems),
            Expr::Call(record) => parts(&mut record.args),
            Expr::Struct(record) => {
                let fields = record.fields.iter_mut().map(|field| {
                    let (name, part) = (member_name(&field.member), self.assignee(&mut field.expr));
                    quote!((#name, #part))
                });
                quote!(P::Named(None, &[#(#fields),*]))
            }
            Expr::Path(path) => match self.variable(path) {
                Some(variable) => quote!(P::Place(E::Variable(#variable))),
                None => self.refuse(path.span(), "kernels cannot change a `static`; use a buffer"),
            },
            Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), .. }) => {
                let place = self.expr(expr);
                quote!(P::Place(#place))
            }
            _ => self.refuse(
                expr.span(),
                "kernels cannot assign to this; name a variable or a part of one",
            ),
        }
    }
}
