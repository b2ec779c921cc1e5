//! Expressions that neither call nor jump.

use super::{Body, Tree, optional, replace, unit};
use crate::names;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Member, RangeLimits};

/// Where an expression starts. `Spanned` would print all of it to find out.
pub(super) fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Field(field) => start(&field.base),
        Expr::Index(index) => start(&index.expr),
        Expr::MethodCall(call) => start(&call.receiver),
        Expr::Binary(binary) => start(&binary.left),
        Expr::Cast(cast) => start(&cast.expr),
        Expr::Paren(paren) => start(&paren.expr),
        _ => expr.span(),
    }
}

pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => names::text(name),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// A number's tree, unless it is too large or no number.
pub(super) fn number(literal: &Lit) -> Option<Tree> {
    let digits = match literal {
        Lit::Int(int) if !int.suffix().starts_with('f') => {
            return int.base10_parse::<u64>().ok().map(|bits| quote!(Literal::Int(#bits)));
        }
        Lit::Int(int) => int.base10_digits(),
        Lit::Float(float) => float.base10_digits(),
        _ => return None,
    };
    Some(quote!(Literal::Float(#digits)))
}

impl Body {
    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Tree {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    pub(super) fn child(&mut self, expr: &mut Expr) -> Tree {
        let tree = self.expr(expr);
        quote!(&#tree)
    }

    /// Any form that is not listed here or in `control` is refused.
    pub(super) fn expr(&mut self, expr: &mut Expr) -> Tree {
        let cast = self.cast.take();
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.cast = cast;
                self.expr(expr)
            }
            Expr::Block(syn::ExprBlock { label: None, block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.cast = cast;
                self.block(block)
            }
            Expr::Lit(_) => self.literal(expr, cast),
            Expr::Unary(unary) => self.unary(unary, cast),
            _ if cast.is_some() => self.refuse(
                expr.span(),
                "kernels cannot tell the type of the number that ends this block; give it a suffix",
            ),
            Expr::Path(_) => self.path_value(expr, false),
            Expr::Const(_) => self.constant(expr),

            Expr::Tuple(tuple) => node("Tuple", [self.exprs(&mut tuple.elems)]),
            Expr::Array(array) => node("Array", [self.exprs(&mut array.elems)]),
            Expr::Repeat(repeat) => {
                let (span, element) =
                    (repeat.bracket_token.span.open(), self.child(&mut repeat.expr));
                node(
                    "Repeat",
                    [self.at(span), element, self.type_of(span, expr).into_token_stream()],
                )
            }
            Expr::Struct(record) => {
                let (span, path) = (record.path.span(), record.path.clone());
                let fields = record.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    let (name, value) = (member_name(&field.member), self.expr(&mut field.expr));
                    quote!((#name, #value))
                });
                let fields: Vec<_> = fields.collect();
                let rest = optional(record.rest.as_mut().map(|rest| self.child(rest)));
                let (probe, test, variant) = self.variant(&path);
                replace(expr, quote_spanned!(probe.span()=> #probe.literal(#expr, #test)));
                let (at, ty) = (self.at(span), self.type_of(span, expr));
                quote!(E::Record(#at, #ty, #variant, &[#(#fields),*], #rest))
            }
            Expr::Range(range) => {
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                let [start, end] = [&mut range.start, &mut range.end]
                    .map(|bound| optional(bound.as_mut().map(|bound| self.child(bound))));
                quote!(E::Range(#start, #end, #inclusive))
            }

            Expr::Field(field) => {
                let (at, name) = (self.at(start(&field.base)), member_name(&field.member));
                let base = self.child(&mut field.base);
                let (probe, owner) = self.probe(field.member.span(), quote!(identity()));
                let witness = &mut field.base;
                replace(witness, quote_spanned!(probe.span()=> #probe.fields(&(#witness))));
                quote!(E::Field(#at, #base, #name, #owner))
            }
            Expr::Index(index) => self.index(index),
            Expr::Reference(borrow) => {
                let mutable = borrow.mutability.is_some();
                node("Borrow", [self.child(&mut borrow.expr), quote!(#mutable)])
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(_) => self.cast(expr),
            Expr::Assign(assign) => {
                let (pattern, value) =
                    (self.assignee(&mut assign.left), self.expr(&mut assign.right));
                quote!(E::Assign(&#pattern, &#value))
            }

            Expr::Call(_) => self.call(expr),
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(call) => {
                let (tree, witness) = self.macro_call(&call.mac);
                replace(expr, quote!((#witness)));
                tree
            }
            Expr::RawAddr(raw) => {
                self.refuse(raw.span(), "kernels have no raw pointers; take a reference")
            }
            _ => self.branching(expr),
        }
    }

    fn literal(&mut self, expr: &mut Expr, cast: Option<usize>) -> Tree {
        let Expr::Lit(syn::ExprLit { lit, .. }) = &*expr else { return unit() };
        match (lit, number(lit)) {
            (_, Some(number)) => {
                let span = lit.span();
                let ty = cast.unwrap_or_else(|| self.type_of(span, expr));
                quote!(E::Literal(#number, #ty))
            }
            (Lit::Int(_), None) => self.refuse(lit.span(), "kernels have numbers of up to 64 bits"),
            (Lit::Bool(value), _) => quote!(E::Bool(#value)),
            (Lit::Str(text), _) => quote!(E::Text(#text)),
            _ => self.constant(expr),
        }
    }
}

pub(super) fn node<const N: usize>(kind: &str, fields: [TokenStream; N]) -> Tree {
    let kind = format_ident!("{kind}");
    quote!(E::#kind(#(#fields),*))
}
