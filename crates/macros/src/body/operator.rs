//! Operators, indexes and casts.

use super::expression::{node, start};
use super::{Body, Tree, optional, replace, unit};
use crate::names::{generated_at, private};
use proc_macro2::{Ident, Span};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, ExprBinary, ExprIndex, ExprUnary, Lit, Stmt, UnOp};

/// Each symbol, the tracer's name for it, and its trait.
const OPERATORS: [(&str, &str, &str); 16] = [
    ("+", "Add", "Add"),
    ("-", "Sub", "Sub"),
    ("*", "Mul", "Mul"),
    ("/", "Div", "Div"),
    ("%", "Rem", "Rem"),
    ("&", "BitAnd", "BitAnd"),
    ("|", "BitOr", "BitOr"),
    ("^", "BitXor", "BitXor"),
    ("<<", "Shl", "Shl"),
    (">>", "Shr", "Shr"),
    ("==", "Eq", "PartialEq"),
    ("!=", "Ne", "PartialEq"),
    ("<", "Lt", "PartialOrd"),
    ("<=", "Le", "PartialOrd"),
    (">", "Gt", "PartialOrd"),
    (">=", "Ge", "PartialOrd"),
];

/// Whether its value is a number with no suffix, which a cast of the whole would give a type.
pub(super) fn ends_in_bare_number(expr: &Expr) -> bool {
    let of_block = |block: &Block| match block.stmts.last() {
        Some(Stmt::Expr(tail, None)) => ends_in_bare_number(tail),
        _ => false,
    };
    match expr {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_)) && literal.lit.suffix().is_empty()
        }
        Expr::Paren(paren) => ends_in_bare_number(&paren.expr),
        Expr::Group(group) => ends_in_bare_number(&group.expr),
        Expr::Unary(unary) => {
            !matches!(unary.op, UnOp::Deref(_)) && ends_in_bare_number(&unary.expr)
        }
        Expr::Block(block) => of_block(&block.block),
        Expr::Unsafe(block) => of_block(&block.block),
        Expr::Const(block) => of_block(&block.block),
        _ => false,
    }
}

impl Body {
    /// A probe for the standard trait `name`, and the fact of its overload. `call` is the probe of
    /// a call that may go to a twin instead.
    pub(super) fn operation(
        &mut self,
        span: Span,
        name: &str,
        call: Option<&Ident>,
    ) -> (Ident, usize) {
        let (support, name) = (private(span), format_ident!("{name}"));
        let twin = match call {
            Some(call) => quote_spanned!(generated_at(span)=> #call.twin()),
            None => quote_spanned!(generated_at(span)=> #support::NO_TWIN),
        };
        let probe = self.probe_of(span, quote!(#support::Operation<#support::ops::#name, _, _>));
        let fact = self.ask(&probe, quote!(overload(#twin)));
        (probe, fact)
    }

    /// Lets the probe note the types of both operands, which stay places.
    pub(super) fn note_operands(probe: &Ident, left: &mut Expr, right: &mut Expr) {
        replace(left, quote_spanned!(probe.span()=> (*#probe.left(&(#left)))));
        replace(right, quote_spanned!(probe.span()=> (*#probe.right(&(#right)))));
    }

    pub(super) fn index(&mut self, ExprIndex { expr: base, index, .. }: &mut ExprIndex) -> Tree {
        let span = start(base);
        let (at, trees) = (self.at(span), [self.child(base), self.child(index)]);
        let (probe, overload) = self.operation(span, "Index", None);
        Self::note_operands(&probe, base, index);
        quote!(E::Index(#at, #(#trees,)* #overload))
    }

    /// `cast` is as in [`Body::cast`].
    pub(super) fn unary(
        &mut self,
        ExprUnary { op, expr, .. }: &mut ExprUnary,
        cast: Option<usize>,
    ) -> Tree {
        let (span, is_number) = (op.span(), ends_in_bare_number(expr));
        self.cast = cast;
        let (at, operand) = (self.at(span), self.child(expr));
        let name = match op {
            UnOp::Deref(_) => {
                let (probe, pointee) = self.probe(span, quote!(pointee()));
                replace(expr, quote_spanned!(probe.span()=> #probe.follow(&(#expr))));
                return quote!(E::Deref(#at, #operand, #pointee));
            }
            UnOp::Neg(_) => "Neg",
            UnOp::Not(_) => "Not",
            _ => return self.refuse(span, "kernels do not have this operator"),
        };
        let overload = (!is_number).then(|| {
            let (probe, overload) = self.operation(span, name, None);
            replace(expr, quote_spanned!(probe.span()=> (*#probe.left(#probe.right(&(#expr))))));
            overload
        });
        node(name, [at, operand, optional(overload)])
    }

    pub(super) fn binary(&mut self, ExprBinary { left, op, right, .. }: &mut ExprBinary) -> Tree {
        let (span, symbol) = (op.span(), op.to_token_stream().to_string());
        let (at, first, second) = (self.at(span), self.child(left), self.child(right));
        let find = |symbol: &str| OPERATORS.iter().find(|known| known.0 == symbol);
        let (is_update, known) = match (&op, find(&symbol)) {
            (BinOp::And(_), _) => return node("And", [first, second]),
            (BinOp::Or(_), _) => return node("Or", [first, second]),
            (_, Some(known)) => (false, Some(known)),
            _ => (true, symbol.strip_suffix('=').and_then(find)),
        };
        let Some(&(_, operator, name)) = known else {
            return self.refuse(span, "kernels do not have this operator");
        };
        let name = if is_update { format!("{name}Assign") } else { name.into() };
        let (probe, overload) = self.operation(span, &name, None);
        Self::note_operands(&probe, left, right);
        let operator = format_ident!("{operator}");
        if !is_update {
            return quote!(E::Binary(#at, Operator::#operator, #first, #second, #overload));
        }
        let order = self.ask(&probe, quote!(order_of_update()));
        quote!(E::Update(#at, Operator::#operator, #first, #second, #order, #overload))
    }

    pub(super) fn cast(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Cast(cast) = expr else { return unit() };
        let at = self.at(cast.as_token.span);
        let (probe, ty) = self.probe(cast.ty.span(), quote!(ty()));
        self.cast = ends_in_bare_number(&cast.expr).then_some(ty);
        let value = self.child(&mut cast.expr);
        replace(expr, quote_spanned!(generated_at(probe.span())=> #probe.value(#expr)));
        quote!(E::Cast(#at, #value, #ty))
    }
}
