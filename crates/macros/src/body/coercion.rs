//! Where rustc may take `&&T` for `&T` and no type is declared, a probe tells the tracer so.

use super::{Body, Tree, replace};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Stmt};

/// Whether its value is written as a borrow, or is chosen among some that are.
fn gives_borrow(expr: &Expr) -> bool {
    any_outcome(expr, &|outcome| matches!(outcome, Expr::Reference(_)))
}

/// Whether its value may be a reference, for all that its form shows.
fn may_give_reference(expr: &Expr) -> bool {
    use Expr::*;
    any_outcome(expr, &|outcome| {
        !matches!(
            outcome,
            Lit(_) | Binary(_) | Assign(_) | Tuple(_) | Array(_) | Struct(_) | Closure(_)
        ) && !matches!(outcome, Return(_) | Break(_) | Continue(_) | While(_) | ForLoop(_))
    })
}

fn any_outcome(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    let of_block = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if any_outcome(tail, test));
    match expr {
        Expr::Paren(paren) => any_outcome(&paren.expr, test),
        Expr::Block(block) if block.label.is_none() => of_block(&block.block),
        Expr::If(branch) => branch
            .else_branch
            .as_ref()
            .is_some_and(|(_, other)| of_block(&branch.then_branch) || any_outcome(other, test)),
        Expr::Match(choice) => choice.arms.iter().any(|arm| any_outcome(&arm.body, test)),
        _ => test(expr),
    }
}

impl Body {
    /// An argument of a closure, whose parameters may have no declared types.
    pub(super) fn coerced(&mut self, expr: &mut Expr) -> Tree {
        // A probe would hide from a closure the signature that is expected of it.
        if super::method::is_closure(expr) || matches!(expr, Expr::Lit(_)) {
            return self.expr(expr);
        }
        self.probing_references(expr, Self::expr)
    }

    pub(super) fn coerced_if_borrow(&mut self, expr: &mut Expr) -> Tree {
        if gives_borrow(expr) { self.coerced(expr) } else { self.expr(expr) }
    }

    /// Arms that meet are coerced to one type, and the tracer may see only one of them.
    pub(super) fn branching(&mut self, expr: &mut Expr) -> Tree {
        if may_give_reference(expr) {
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
        let (probe, fact) = self.probe(span, quote!(references()));
        // Braces, since it may stand where a block did: as a statement, or after `else`.
        replace(expr, quote_spanned!(probe.span()=> { #probe.value(#expr) }));
        quote!(E::Dereferenced(#fact, &#tree))
    }
}
