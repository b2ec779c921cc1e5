//! Where rustc may take `&&T` for `&T` and no type is declared, a probe tells the tracer so.

use super::{Body, Tree};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Block, Expr, Stmt};

/// Whether it is a borrow, or may give one as its value.
fn gives_borrow(expr: &Expr) -> bool {
    let ends_in_borrow = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if gives_borrow(tail));
    match expr {
        Expr::Paren(paren) => gives_borrow(&paren.expr),
        Expr::Block(block) => ends_in_borrow(&block.block),
        Expr::If(branch) => {
            ends_in_borrow(&branch.then_branch)
                || branch.else_branch.as_ref().is_some_and(|(_, other)| gives_borrow(other))
        }
        Expr::Match(choice) => choice.arms.iter().any(|arm| gives_borrow(&arm.body)),
        _ => matches!(expr, Expr::Reference(_)),
    }
}

impl Body {
    /// An argument of a closure, whose parameters may have no declared types.
    pub(super) fn coerced(&mut self, expr: &mut Expr) -> Tree {
        // A probe would hide from a closure the signature that is expected of it.
        if let Expr::Closure(_) | Expr::Lit(_) = expr {
            return self.expr(expr);
        }
        self.probing_references(expr, Self::expr)
    }

    pub(super) fn coerced_if_borrow(&mut self, expr: &mut Expr) -> Tree {
        if gives_borrow(expr) { self.coerced(expr) } else { self.expr(expr) }
    }

    /// Arms that meet are coerced to one type, and the tracer may see only one of them.
    pub(super) fn branching(&mut self, expr: &mut Expr) -> Tree {
        if gives_borrow(expr) {
            self.probing_references(expr, Self::control)
        } else {
            self.control(expr)
        }
    }

    fn probing_references(
        &mut self,
        expr: &mut Expr,
        walk: fn(&mut Self, &mut Expr) -> Tree,
    ) -> Tree {
        let (span, tree) = (expr.span(), walk(self, expr));
        let fact = self.ask_of(span, quote!(references()), expr);
        quote!(E::Dereferenced(#fact, &#tree))
    }
}
