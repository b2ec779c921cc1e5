//! Blocks, branches, loops and closures. Every jump becomes a `Break` out of something.

use super::expression::node;
use super::variables::hygiene;
use super::{Body, Tree, may_coerce, optional, replace, unit};
use crate::names::{self, generated_at, mentions, private};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    BinOp, Block, Expr, ExprClosure, ExprIf, ExprLet, ExprMatch, Item, Label, Lifetime, Local, Pat,
    ReturnType, Stmt, Type, parse_quote,
};

/// Something that a jump can leave.
pub(super) struct Exit {
    kind: ExitKind,
    label: Option<Lifetime>,
    target: usize,
    used: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ExitKind {
    Function,
    Loop,
    /// One turn of a loop, which `continue` leaves.
    Turn,
    Block,
}

fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            has_let(&both.left) || has_let(&both.right)
        }
        _ => false,
    }
}

impl Body {
    fn new_target(&mut self) -> usize {
        self.target_count += 1;
        self.target_count - 1
    }

    /// Walks with a new exit open. Gives its target, whether anything takes it, and the tree.
    fn with_exit(
        &mut self,
        kind: ExitKind,
        label: Option<&Label>,
        walk: impl FnOnce(&mut Self, usize) -> Tree,
    ) -> (usize, bool, Tree) {
        let target = self.new_target();
        self.exits.push(Exit {
            kind,
            label: label.map(|label| label.name.clone()),
            target,
            used: false,
        });
        let tree = self.scoped(|body| walk(body, target));
        (target, self.exits.pop().is_some_and(|exit| exit.used), tree)
    }

    fn labelled(
        &mut self,
        kind: ExitKind,
        label: Option<&Label>,
        walk: impl FnOnce(&mut Self) -> Tree,
    ) -> Tree {
        match self.with_exit(kind, label, |body, _| walk(body)) {
            (target, true, tree) => quote!(E::Labelled(#target, &#tree)),
            (_, false, tree) => tree,
        }
    }

    /// The body of a function or a closure. A kernel's has no label, since `return` ends the
    /// thread.
    pub(super) fn returning(
        &mut self,
        labelled: bool,
        walk: impl FnOnce(&mut Self) -> Tree,
    ) -> Tree {
        if labelled {
            self.labelled(ExitKind::Function, None, walk)
        } else {
            self.with_exit(ExitKind::Function, None, |body, _| walk(body)).2
        }
    }

    /// The target of a jump. rustc reports a jump that has none.
    fn target(&mut self, kind: ExitKind, label: Option<&Lifetime>) -> usize {
        let fits = |exit: &&mut Exit| match label {
            Some(_) => {
                exit.label.as_ref() == label
                    && (exit.kind == ExitKind::Turn) == (kind == ExitKind::Turn)
            }
            None => exit.kind == kind,
        };
        let mut fitting = self.exits.iter_mut().rev().filter(fits);
        let Some(exit) = fitting.next() else { return 0 };
        exit.used = true;
        let target = exit.target;
        let written = |label: Option<&Lifetime>| label.and_then(|label| hygiene(&label.ident));
        if label.is_some()
            && written(exit.label.as_ref()) != written(label)
            && fitting.next().is_some()
        {
            self.refuse(
                label.span(),
                "a macro has put two labels of this name here; rename one of them",
            );
        }
        target
    }

    fn jump(
        &mut self,
        kind: ExitKind,
        label: Option<&Lifetime>,
        value: Option<&mut Box<Expr>>,
    ) -> Tree {
        let (value, target) =
            (value.map_or_else(unit, |value| self.expr(value)), self.target(kind, label));
        quote!(E::Break(#target, &#value))
    }

    pub(super) fn control(&mut self, expr: &mut Expr) -> Tree {
        match expr {
            Expr::Block(block) => self.labelled(ExitKind::Block, block.label.as_ref(), |body| {
                body.block(&mut block.block)
            }),
            Expr::If(branch) => self.if_expression(branch),
            Expr::Match(choice) => self.match_expression(choice),
            Expr::Loop(forever) => self.loop_expression(
                forever.loop_token.span,
                forever.label.as_ref(),
                None,
                &mut forever.body,
            ),
            Expr::While(repeat) => self.loop_expression(
                repeat.while_token.span,
                repeat.label.as_ref(),
                Some(&mut repeat.cond),
                &mut repeat.body,
            ),
            Expr::ForLoop(each) => {
                let (at, items, label) =
                    (self.at(each.for_token.span), self.expr(&mut each.expr), each.label.as_ref());
                let (_, _, tree) = self.with_exit(ExitKind::Loop, label, |body, target| {
                    let (pattern, binding) = body.rebound(&mut each.pat, 0);
                    let turn =
                        body.labelled(ExitKind::Turn, label, |body| body.block(&mut each.body));
                    let block = &each.body;
                    each.body.stmts =
                        vec![Stmt::Expr(Expr::Verbatim(quote!(#binding #block)), None)];
                    quote!(E::For(#at, #target, &#pattern, &#items, &#turn))
                });
                tree
            }
            Expr::Break(jump) => self.jump(ExitKind::Loop, jump.label.as_ref(), jump.expr.as_mut()),
            Expr::Continue(jump) => self.jump(ExitKind::Turn, jump.label.as_ref(), None),
            Expr::Return(jump) => self.jump(ExitKind::Function, None, jump.expr.as_mut()),
            Expr::Try(attempt) => {
                let (at, target) =
                    (self.at(attempt.question_token.span), self.target(ExitKind::Function, None));
                let (span, value) = (attempt.question_token.span, &mut attempt.expr);
                let (tree, support) = (self.child(value), private(span));
                replace(
                    value,
                    quote_spanned!(generated_at(span)=> ({
                        let __tried = #value;
                        if false {
                            return #support::passed_on(&__tried);
                        }
                        __tried
                    })),
                );
                node("Try", [at, tree, quote!(#target)])
            }
            _ => self.refuse(
                expr.span(),
                "kernels cannot hold this kind of expression; do it on the host",
            ),
        }
    }

    pub(super) fn block(&mut self, block: &mut Block) -> Tree {
        self.scoped(|body| {
            let has_value = match block.stmts.last() {
                Some(Stmt::Expr(_, semicolon)) => semicolon.is_none(),
                Some(Stmt::Macro(call)) => call.semi_token.is_none(),
                _ => false,
            };
            let (depth, first_use) = (body.scope.len(), body.uses.len());
            let (mut cast, count, mut steps) = (body.cast.take(), block.stmts.len(), Vec::new());
            for (index, stmt) in block.stmts.iter_mut().enumerate() {
                body.cast = cast.take_if(|_| index + 1 == count);
                steps.extend(body.statement(stmt));
            }
            if !has_value {
                steps.push(unit());
            }
            body.refuse_hiding_items(block, depth, first_use);
            quote!(E::Block(&[#(#steps),*]))
        })
    }

    fn statement(&mut self, stmt: &mut Stmt) -> Option<Tree> {
        match stmt {
            Stmt::Local(local) => {
                let (tree, afterwards) = self.local(local);
                *stmt = Stmt::Expr(Expr::Verbatim(quote!(#local #afterwards)), None);
                Some(tree)
            }
            Stmt::Expr(expr, _) => Some(self.expr(expr)),
            Stmt::Macro(call) => {
                let (tree, witness) = self.macro_call(&call.mac);
                *stmt = Stmt::Expr(Expr::Verbatim(witness), call.semi_token);
                Some(tree)
            }
            Stmt::Item(Item::Fn(function)) => {
                if !function.attrs.iter().any(|it| names::last_name(it.path()) == "device") {
                    function.attrs.push(parse_quote!(#[::warpsmith::device]));
                }
                None
            }
            Stmt::Item(_) => None,
        }
    }

    /// The tree of a `let`, and the witness that follows it.
    fn local(&mut self, local: &mut Local) -> (Tree, TokenStream) {
        let at = self.at(local.let_token.span);
        let Some(init) = &mut local.init else {
            let depth = self.scope.len();
            let (_, witness) = self.pattern(&mut local.pat, false);
            if !witness.is_empty() {
                self.refuse(
                    local.pat.span(),
                    "kernels cannot declare with this pattern; use plain names",
                );
            }
            let declared = self.scope[depth..].to_vec();
            let declare = |(name, variable): (syn::Ident, usize)| {
                let (probe, ty) = self.probe(name.span(), quote!(ty()));
                (quote!(E::Declare(#variable, #ty)), quote!(#probe.place(&#name);))
            };
            let (trees, witnesses): (Vec<_>, TokenStream) =
                declared.into_iter().map(declare).unzip();
            return (quote!(E::Block(&[#(#trees),*])), witnesses);
        };
        let is_shared = mentions(&init.expr, &|word| word == "shared" || word == "dynamic_shared");
        let mut value = self.expr(&mut init.expr);
        if let (true, Pat::Ident(binding)) = (is_shared, &local.pat) {
            let name = binding.ident.to_string();
            value = quote!(E::Shared(#name, &#value));
        }
        if let Pat::Type(typed) = &local.pat
            && may_coerce(&typed.ty)
            && !mentions(&typed.pat, &|word| word == "ref")
        {
            let (ty, expr) = (&typed.ty, &mut init.expr);
            replace(expr, quote!({ let __typed: #ty = #expr; __typed }));
            let ty = self.type_of(ty.span(), expr);
            value = quote!(E::Cast(#at, &#value, #ty));
        }
        let otherwise = init.diverge.as_mut().map(|(_, otherwise)| self.child(otherwise));
        let (pattern, witness) = self.pattern(&mut local.pat, otherwise.is_some());
        Self::witness_patterns(&mut init.expr, witness);
        let otherwise = optional(otherwise);
        (quote!(E::Let(#at, &#pattern, &#value, #otherwise)), quote!())
    }

    /// Steps that break to `target` unless the condition holds, and bind the names of its `let`s.
    fn require(&mut self, condition: &mut Expr, at: &Tree, target: usize) -> Tree {
        let fail = quote!(E::Break(#target, &E::Tuple(&[])));
        let is_chain = has_let(condition);
        match condition {
            Expr::Binary(both) if is_chain => {
                let (first, second) = (
                    self.require(&mut both.left, at, target),
                    self.require(&mut both.right, at, target),
                );
                quote!(#first, #second)
            }
            Expr::Let(binding) => {
                let (value, pattern) = self.refutable(binding);
                quote!(E::Let(#at, &#pattern, &#value, Some(&#fail)))
            }
            _ => {
                let condition = self.expr(condition);
                quote!(E::If(#at, &E::Not(#at, &#condition, None), &#fail, &E::Tuple(&[])))
            }
        }
    }

    fn refutable(&mut self, binding: &mut ExprLet) -> (Tree, Tree) {
        let value = self.expr(&mut binding.expr);
        let (pattern, witness) = self.pattern(&mut binding.pat, true);
        Self::witness_patterns(&mut binding.expr, witness);
        (value, pattern)
    }

    /// Leaves `done` with the value of `then` if the condition holds, and otherwise goes on.
    fn attempt(
        &mut self,
        condition: &mut Expr,
        at: &Tree,
        done: usize,
        then: impl FnOnce(&mut Self) -> Tree,
    ) -> Tree {
        let failed = self.new_target();
        self.scoped(|body| {
            let (steps, then) = (body.require(condition, at, failed), then(body));
            quote!(E::Labelled(#failed, &E::Block(&[#steps, E::Break(#done, &#then)])))
        })
    }

    fn if_expression(&mut self, branch: &mut ExprIf) -> Tree {
        let at = self.at(branch.if_token.span);
        let otherwise =
            branch.else_branch.as_mut().map_or_else(unit, |(_, expr)| self.control(expr));
        let mut then = |body: &mut Self| body.block(&mut branch.then_branch);
        match &mut *branch.cond {
            Expr::Let(binding) => {
                let ((value, pattern), then) =
                    self.scoped(|body| (body.refutable(binding), then(body)));
                quote!(E::Match(#at, &#value, &[
                    Arm { pattern: #pattern, guard: None, body: #then },
                    Arm { pattern: P::Any, guard: None, body: #otherwise },
                ]))
            }
            chain if has_let(chain) => {
                let done = self.new_target();
                let attempt = self.attempt(chain, &at, done, then);
                quote!(E::Labelled(#done, &E::Block(&[#attempt, #otherwise])))
            }
            condition => {
                let (condition, then) = (self.expr(condition), then(self));
                quote!(E::If(#at, &#condition, &#then, &#otherwise))
            }
        }
    }

    fn match_expression(&mut self, choice: &mut ExprMatch) -> Tree {
        let (at, scrutinee) = (self.at(choice.match_token.span), self.expr(&mut choice.expr));
        let (mut arms, mut witnesses) = (Vec::new(), quote!());
        for arm in &mut choice.arms {
            arm.comma.get_or_insert_default();
            arms.push(self.scoped(|body| {
                let depth = body.scope.len();
                let (pattern, witness) = body.pattern(&mut arm.pat, true);
                witnesses.extend(witness);
                let guard = arm.guard.as_mut().map(|(_, guard)| body.guard(guard, &arm.pat, depth));
                let (guard, value) = (optional(guard), body.expr(&mut arm.body));
                quote!(Arm { pattern: #pattern, guard: #guard, body: #value })
            }));
        }
        Self::witness_patterns(&mut choice.expr, witnesses);
        quote!(E::Match(#at, &#scrutinee, &[#(#arms),*]))
    }

    /// `depth` is where the variables of the arm's pattern start in the scope.
    fn guard(&mut self, guard: &mut Expr, pattern: &Pat, depth: usize) -> Tree {
        let (span, first_use) = (guard.span(), self.uses.len());
        if has_let(guard) {
            return self
                .refuse(span, "kernels cannot have `let` in a guard; put the `if let` in the arm");
        }
        let tree = self.expr(guard);
        // Rust tries the guard again for each alternative that matches.
        let bound_twice = |(name, variable): &(syn::Ident, usize)| {
            self.uses[first_use..].contains(variable)
                && super::pattern::count_bindings(pattern, name) > 1
        };
        if self.scope[depth..].iter().any(bound_twice) {
            return self.refuse(span,
                "a guard in a kernel cannot use a name that several alternatives bind; write an arm for each");
        }
        tree
    }

    fn loop_expression(
        &mut self,
        span: Span,
        label: Option<&Label>,
        condition: Option<&mut Expr>,
        block: &mut Block,
    ) -> Tree {
        let at = self.at(span);
        let (target, _, turn) = self.with_exit(ExitKind::Loop, label, |body, target| {
            body.labelled(ExitKind::Turn, label, |body| {
                let steps =
                    condition.map(|condition| body.require(condition, &at, target)).into_iter();
                let block = body.block(block);
                quote!(E::Block(&[#(#steps,)* #block]))
            })
        });
        quote!(E::Loop(#at, #target, &#turn))
    }

    pub(super) fn closure(&mut self, closure: &mut ExprClosure) -> Tree {
        if closure.asyncness.is_some()
            || closure.constness.is_some()
            || closure.movability.is_some()
        {
            return self.refuse(closure.span(), "kernels have only plain closures");
        }
        let (first_variable, first_use) = (self.variable_count, self.uses.len());
        let first_probe = self.open_probes.len();
        let (mut params, mut witnesses, mut bindings) = (Vec::new(), Vec::new(), quote!());
        let mut declared = |body: &mut Self, ty: &Type| {
            (may_coerce(ty) && !mentions(ty, &|word| word == "_")).then(|| {
                let ((probe, fact), support) =
                    (body.probe(ty.span(), quote!(ty())), private(ty.span()));
                witnesses.push(quote!(#probe.value(#support::any::<#ty>());));
                fact
            })
        };
        let mut tree = self.returning(true, |body| {
            for (index, input) in closure.inputs.iter_mut().enumerate() {
                let ty =
                    if let Pat::Type(typed) = input { declared(body, &typed.ty) } else { None };
                let ((pattern, binding), ty) = (body.rebound(input, index), optional(ty));
                bindings.extend(binding);
                params.push(quote!((#pattern, #ty)));
            }
            body.coerced_if_borrow(&mut closure.body)
        });
        if let ReturnType::Type(_, ty) = &closure.output
            && let (at, Some(ty)) = (self.at(ty.span()), declared(self, ty))
        {
            tree = quote!(E::Cast(#at, &#tree, #ty));
        }
        let copies = self.copy_probes(first_probe);
        // A closure is borrow-checked on its own, so its witness must be out of reach too.
        let value = &closure.body;
        *closure.body = Expr::Verbatim(
            quote_spanned!(generated_at(closure.or1_token.span)=> { loop {} #copies #(#witnesses)* #bindings (#value) }),
        );

        let mut captures = self.uses[first_use..].to_vec();
        captures.retain(|&variable| variable < first_variable);
        captures.sort_unstable();
        captures.dedup();
        let moves = closure.capture.is_some();
        quote!(E::Closure(&[#(#params),*], &#tree, &[#(#captures),*], #moves))
    }
}
