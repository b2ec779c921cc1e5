//! Which variable a name means. The macro reads that off the tree, and rustc confirms it wherever
//! `macro_rules!` or an item could make the reading wrong.

use super::Body;
use crate::names::{self, generated_at, private};
use proc_macro2::Ident;
use quote::{quote, quote_spanned};
use syn::{Block, Expr, ExprPath, Item, Stmt, parse_quote};

/// A span's hygiene, which has no accessor. Two names with the same one are the same variable, and
/// two with different ones may be.
pub(super) fn hygiene(ident: &Ident) -> Option<String> {
    format!("{:?}", ident.span()).split(' ').next().map(String::from)
}

fn declared_value(item: &Item) -> Option<&Ident> {
    match item {
        Item::Fn(function) => Some(&function.sig.ident),
        Item::Const(constant) => Some(&constant.ident),
        Item::Static(constant) => Some(&constant.ident),
        _ => None,
    }
}

impl Body {
    pub(super) fn scoped<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        let result = walk(self);
        self.scope.truncate(depth);
        result
    }

    pub(super) fn new_variable(&mut self) -> usize {
        self.variable_count += 1;
        self.variable_count - 1
    }

    /// The variables of this spelling, innermost first.
    fn spelled_like(&self, name: &Ident) -> Vec<(Ident, usize)> {
        let text = names::text(name);
        self.scope.iter().rev().filter(|(known, _)| names::text(known) == text).cloned().collect()
    }

    /// Whether a path that is called, or passed as a function, names a variable. If it is taken for
    /// an item and is none, the witness of the item does not compile.
    pub(super) fn is_variable(&self, path: &ExprPath) -> bool {
        let Some(name) = path.path.get_ident().filter(|_| path.qself.is_none()) else {
            return false;
        };
        name == "self" || self.spelled_like(name).iter().any(|(it, _)| hygiene(it) == hygiene(name))
    }

    /// The variable that a path names. The witness cannot bind `self`, so that gets another name.
    pub(super) fn variable(&mut self, path: &mut ExprPath) -> Option<usize> {
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        if name == "self" {
            path.path = Ident::new("__self", generated_at(name.span())).into();
        }
        let name = path.path.get_ident()?;
        let candidates = self.spelled_like(name);
        let exact = candidates.iter().position(|(known, _)| hygiene(known) == hygiene(name));
        let (chosen, variable) = candidates.get(exact.unwrap_or(0))?;
        if exact != Some(0) {
            let passed_over = candidates[..exact.unwrap_or(0)].iter().rev().map(|(known, _)| known);
            let support = private(name.span());
            self.vouchers.extend(quote_spanned! {generated_at(name.span())=> {
                let #chosen = #support::TheVariableThatTheKernelTakesThisFor(());
                #(let #passed_over = ();)*
                let #support::TheVariableThatTheKernelTakesThisFor(()) = #name;
            }});
        }
        self.uses.push(*variable);
        Some(*variable)
    }

    /// A block's items hide the variables around it. The scope had this `depth` where the block
    /// starts, and `first_use` is the block's first.
    pub(super) fn refuse_hiding_items(
        &mut self,
        block: &mut Block,
        depth: usize,
        first_use: usize,
    ) {
        let items = block.stmts.iter().filter_map(|stmt| match stmt {
            Stmt::Item(item) => Some(item),
            _ => None,
        });
        if items.clone().next().is_none() {
            return;
        }
        let mut used = self.scope[..depth].to_vec();
        used.retain(|(_, variable)| self.uses[first_use..].contains(variable));
        for item in items.filter_map(declared_value) {
            if used.iter().any(|(name, _)| name == item) {
                self.refuse(item.span(), "this hides a variable of the kernel; rename one of them");
            }
        }
        // Only rustc knows what a `use` brings, so each variable is wrapped outside the block, and
        // must still be the wrapper inside it.
        let (mut outside, mut inside) = (quote!(), quote!());
        for (name, _) in &used {
            let (span, support) = (generated_at(name.span()), private(name.span()));
            let wrapper = quote_spanned!(span=> #support::TheVariableThatTheKernelTakesThisFor);
            outside.extend(quote_spanned!(span=> let #name = #wrapper(#name);));
            inside.extend(quote_spanned!(span=> let #wrapper(#name) = #name;));
        }
        let stmts = std::mem::take(&mut block.stmts);
        *block = parse_quote!({});
        block.stmts.push(Stmt::Expr(Expr::Verbatim(quote!(#outside { #inside #(#stmts)* })), None));
    }
}
