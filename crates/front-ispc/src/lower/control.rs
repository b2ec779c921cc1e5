//! Statements.

use super::Lowerer;
use super::masks::Exit;
use crate::error::Result;
use crate::tree::{Expr, Jumps, Labelled, Loop, Statement, StatementKind};
use warpsmith_ir::{Alu, Op, Value};

impl<'u> Lowerer<'u, '_> {
    pub(super) fn statement(&mut self, statement: &'u Statement) -> Result<()> {
        if self.b.is_terminated() {
            return Ok(());
        }
        self.at(statement.span, |this| match &statement.kind {
            StatementKind::Expr(expr) => this.expression(expr).map(drop),
            StatementKind::Block(all) => all.iter().try_for_each(|next| this.statement(next)),
            StatementKind::Labelled(block) => this.labelled(block),
            StatementKind::If(condition, arms) => this.branch(condition, arms),
            StatementKind::Loop(repeated) => this.repeat(repeated, statement.jumps),
            StatementKind::Switch(selector, cases) => this.switch(selector, cases),
            StatementKind::Foreach { dimensions, is_tiled, body } => {
                this.foreach(dimensions, *is_tiled, body)
            }
            StatementKind::ForeachUnique(variable, values, body) => {
                this.foreach_unique(*variable, values, body)
            }
            StatementKind::Unmasked(body) => this.scope(Exit::Unmasked(this.mask), false, |this| {
                let everyone = this.b.bool(true);
                this.under(everyone, |this| this.statement(body))
            }),
            StatementKind::Break | StatementKind::Continue => {
                this.jump(statement.jumps.any);
                Ok(())
            }
            StatementKind::Return(value) => this.give_back(value.as_ref()),
            StatementKind::Goto(label) => this.goto(label),
        })
    }

    fn give_back(&mut self, value: Option<&'u Expr>) -> Result<()> {
        if let Some(value) = value {
            let (values, results) = (self.expression(value)?, self.instance().results.clone());
            let mask = if self.is_awaited(Jumps::RETURN) { self.mask } else { self.b.bool(true) };
            for ((leaf, local), value) in
                self.unit.types.leaves(value.ty).into_iter().zip(results).zip(values)
            {
                self.set_masked(local, leaf, value, mask);
            }
        }
        self.jump(Jumps::RETURN);
        Ok(())
    }

    /// Runs one of two things by a uniform condition, and goes on with whoever comes out.
    fn either(
        &mut self,
        condition: Value,
        may_leak: bool,
        mut lower: impl FnMut(&mut Self, bool) -> Result<()>,
    ) -> Result<()> {
        let entering = self.mask;
        let left = may_leak.then(|| self.new_local(entering));
        self.b.begin_if(condition, &[]);
        for holds in [true, false] {
            if !holds {
                self.b.begin_else();
            }
            lower(self, holds)?;
            left.into_iter().for_each(|left| self.b.set(left, self.mask));
            self.mask = entering;
        }
        self.b.end();
        self.mask = left.map_or(entering, |left| self.b.get(left));
        Ok(())
    }

    fn branch(&mut self, test: &'u Expr, arms: &'u [Statement; 2]) -> Result<()> {
        let condition = self.single(test)?;
        let arm = |holds: bool| &arms[usize::from(!holds)];
        if let Some(bits) = self.b.bits(condition)
            && !test.ty.is_varying()
        {
            return self.statement(arm(bits != 0));
        }
        if !test.ty.is_varying() {
            let may_leak = arms.iter().any(|arm| arm.jumps.varying != 0);
            return self.either(condition, may_leak, |this, holds| this.statement(arm(holds)));
        }
        let (mut left, mut leaks) = ([self.mask; 2], false);
        for holds in [true, false] {
            let (mask, arm) = (self.active_where(condition, holds), arm(holds));
            let fewer = match &arm.kind {
                StatementKind::Block(all) if all.is_empty() => None,
                _ => self.arm(mask, self.is_cheap_statement(arm), |this| this.statement(arm))?,
            };
            leaks |= fewer.is_some();
            left[usize::from(holds)] = fewer.unwrap_or(mask);
        }
        if leaks {
            let left = self.b.or(left[0], left[1]);
            self.go_on_with(left);
        }
        Ok(())
    }

    fn repeat(&mut self, repeated: &'u Loop, leaving: Jumps) -> Result<()> {
        let Loop { start, test, tests_first, body, step, diverges, .. } = repeated;
        self.scope(Exit::Jump(Jumps::BREAK), *diverges, |this| {
            this.statement(start)?;
            if *diverges {
                this.begin_divergent_loop(repeated);
            }
            let running = (*diverges || leaving.varying != 0).then(|| this.new_local(this.mask));
            this.b.begin_loop(&[], &[]);
            this.mask = running.map_or(this.mask, |running| this.b.get(running));
            if *tests_first {
                this.leave_unless(test)?;
            }
            this.turn(body)?;
            step.iter().try_for_each(|step| this.expression(step).map(drop))?;
            if !tests_first {
                this.leave_unless(test)?;
            }
            running.into_iter().for_each(|running| this.b.set(running, this.mask));
            this.b.end();
            this.b.emit(Op::Unreachable, &[], &[]);
            Ok(())
        })
    }

    /// The body of a loop.
    pub(super) fn turn(&mut self, body: &'u Statement) -> Result<()> {
        if body.jumps.any & Jumps::CONTINUE == 0 {
            return self.statement(body);
        }
        self.scope(Exit::Jump(Jumps::CONTINUE), body.jumps.varies(Jumps::CONTINUE), |this| {
            this.statement(body)
        })
    }

    fn leave_unless(&mut self, test: &'u Expr) -> Result<()> {
        let condition = self.single(test)?;
        if test.ty.is_varying() {
            let (leaving, staying) =
                (self.active_where(condition, false), self.active_where(condition, true));
            self.jump_with(Jumps::BREAK, leaving);
            self.go_on_with(staying);
        } else {
            self.b.begin_if(condition, &[]);
            self.b.begin_else();
            self.jump(Jumps::BREAK);
            self.b.end();
        }
        Ok(())
    }

    pub(super) fn piece(&mut self, runs: Value, body: &'u Statement) -> Result<()> {
        self.either(runs, body.jumps.varying != 0, |this, holds| {
            if holds { this.statement(body) } else { Ok(()) }
        })
    }

    /// A `goto` starts another turn of a loop, which skips the pieces before its label.
    fn labelled(&mut self, block: &'u Labelled) -> Result<()> {
        let zero = self.b.i32(0);
        let (start, running) = (self.new_local(zero), self.new_local(self.mask));
        let (label, _) = self.b.begin_loop(&[], &[]);
        let may_leak = block.pieces.iter().any(|piece| piece.jumps.varies(!Jumps::GOTO));
        if may_leak {
            self.mask = self.b.get(running);
        }
        let (entering, first) = (self.mask, self.b.get(start));
        let exit = Exit::Goto(block, start, running);
        self.frame(
            |this| this.b.begin_block(&[]),
            exit,
            false,
            |this| {
                for (number, piece) in block.pieces.iter().enumerate() {
                    let runs = this.b.alu_with(Alu::LeU, first, number as u64);
                    this.piece(runs, piece)?;
                }
                this.b.set(running, this.mask);
                this.b.break_to(label, &[]);
                Ok(())
            },
        )?;
        self.b.end();
        self.mask = if may_leak { self.b.get(running) } else { entering };
        Ok(())
    }
}
