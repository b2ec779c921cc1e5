//! A block's own items hide the variables around it, which the tracer would go on using.

use super::Body;
use proc_macro2::Ident;
use syn::{Block, Item, Stmt, parse_quote};

/// The values that some items declare.
#[derive(Default)]
struct Declared {
    names: Vec<Ident>,
    has_import: bool,
}

impl Declared {
    fn add(&mut self, item: &Item) {
        match item {
            Item::Fn(function) => self.names.push(function.sig.ident.clone()),
            Item::Const(constant) => self.names.push(constant.ident.clone()),
            Item::Static(constant) => self.names.push(constant.ident.clone()),
            Item::Struct(record) => self.names.push(record.ident.clone()),
            Item::Use(_) => self.has_import = true,
            _ => {}
        }
    }
}

impl Body {
    /// The scope had this `depth` where the block starts, and `first_use` is the block's first.
    pub(super) fn refuse_hiding_items(
        &mut self,
        block: &mut Block,
        depth: usize,
        first_use: usize,
    ) {
        let mut declared = Declared::default();
        for stmt in &block.stmts {
            if let Stmt::Item(item) = stmt {
                declared.add(item);
            }
        }
        if declared.names.is_empty() && !declared.has_import {
            return;
        }
        let mut used = self.scope[..depth].to_vec();
        used.retain(|(_, variable)| self.uses[first_use..].contains(variable));
        for (name, _) in used {
            if let Some(item) = declared.names.iter().find(|&item| *item == name) {
                self.refuse(item.span(), "this hides a variable of the kernel; rename one of them");
            } else if declared.has_import {
                // Only rustc knows what a `use` brings. A function or a constant has no address.
                block.stmts.insert(0, parse_quote!(let _ = &raw const #name;));
            }
        }
    }
}
