//! Calls and launches, and the choice among overloads.

use super::operators::sequence;
use super::template::Argument;
use super::{Binding, Overload, Parser, node};
use crate::error::{Help, Result, invalid};
use crate::lex::Token;
use crate::tree::{Call, Expr, ExprKind, FunctionId};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::Span;

const CANDIDATES_SHOWN: usize = 6;

impl<'a> Parser<'a, '_> {
    /// What follows the name of a function: a call, or else its address.
    pub(super) fn function_use(&mut self, name: Token<'a>, overloads: &[Overload]) -> Result<Expr> {
        let has_template = overloads.iter().any(|it| matches!(it, Overload::Template(_)));
        let has_list = self.is("<") && (has_template || self.starts_type(1)?) && self.eat("<");
        let mut given = if has_list { self.template_arguments()? } else { Vec::new() };
        // In ispc the library's functions on short vectors are templates, whose arguments follow anyway.
        given.retain(|_| has_template);
        if self.eat("(") {
            let args = self.arguments()?;
            return self.call_overloaded(name, overloads, &given, args);
        }
        match self.candidates(overloads, &given, &[])?.first() {
            Some(&(id, _)) => self.function_pointer(id, name.span),
            None => invalid(name.span, format!("the template `{}` needs its arguments", name.text)),
        }
    }

    fn function_pointer(&mut self, id: FunctionId, span: Span) -> Result<Expr> {
        self.want(id, span);
        let function = Type::new(Kind::Function(self.unit.functions[id].signature), Rate::Uniform);
        node(ExprKind::Function(id), self.unit.types.pointer(function, Rate::Uniform), span)
    }

    /// Each with its rank among those that fit as well: the program's own functions come first, and
    /// templates that say least of their arguments last.
    fn candidates(
        &mut self,
        overloads: &[Overload],
        given: &[Argument],
        args: &[Type],
    ) -> Result<Vec<(FunctionId, usize)>> {
        let mut found = Vec::new();
        for &overload in overloads {
            match overload {
                Overload::Function(_) if !given.is_empty() => {}
                Overload::Function(id) => found.push((id, self.is_of_library(id).into())),
                Overload::Template(template) => {
                    let types = &self.unit.types;
                    let patterns = types
                        .signature(self.templates.all[template].pattern)
                        .into_iter()
                        .flat_map(|it| &it.params);
                    let vagueness = |&pattern: &Type| match types.without_reference(pattern) {
                        Type { kind: Kind::Parameter(_), rate, .. } => {
                            2 + usize::from(rate == Rate::Deduced)
                        }
                        Type { rate, .. } => usize::from(rate == Rate::Deduced),
                    };
                    let rank = 2 + patterns.map(vagueness).sum::<usize>();
                    found.extend(self.instance_for(template, given, args)?.map(|id| (id, rank)));
                }
            }
        }
        Ok(found)
    }

    fn is_of_library(&self, id: FunctionId) -> bool {
        self.unit.functions[id].span == Span::NONE
    }

    /// The functions that fit `args` best.
    fn best(
        &mut self,
        overloads: &[Overload],
        given: &[Argument],
        args: &[&Expr],
    ) -> Result<Vec<FunctionId>> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let mut fitting = Vec::new();
        for (id, rank) in self.candidates(overloads, given, &types)? {
            let declared = self
                .unit
                .signature(id)
                .params
                .iter()
                .zip(&self.unit.functions[id].are_params_const);
            let params: Vec<_> = declared.map(|(ty, &is_const)| ty.const_if(is_const)).collect();
            let least = params.len() - self.unit.functions[id].defaults.len();
            if (least..=params.len()).contains(&args.len()) {
                let costs = args.iter().zip(params).map(|(arg, to)| self.cost(arg, to));
                fitting.extend(costs.sum::<Option<u64>>().map(|total| ((total, rank), id)));
            }
        }
        let least = fitting.iter().map(|&(cost, _)| cost).min();
        Ok(fitting.into_iter().filter(|&(cost, _)| Some(cost) == least).map(|(_, id)| id).collect())
    }

    fn resolve(
        &mut self,
        name: Token<'a>,
        overloads: &[Overload],
        given: &[Argument],
        mut args: Vec<Expr>,
    ) -> Result<Call> {
        let best = self.best(overloads, given, &args.iter().collect::<Vec<_>>())?;
        let [id] = *best else {
            let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
            let (problem, shown) = match best.is_empty() {
                true => (
                    "no",
                    self.candidates(overloads, given, &types)?.iter().map(|it| it.0).collect(),
                ),
                false => ("more than one", best),
            };
            let spell = |types: &[Type]| format!("({})", self.unit.types.spell_all(types));
            let refusal = invalid(
                name.span,
                format!("{problem} `{}` fits the arguments {}", name.text, spell(&types)),
            );
            let listed: Vec<_> = shown
                .iter()
                .take(CANDIDATES_SHOWN)
                .map(|&id| spell(&self.unit.signature(id).params))
                .collect();
            let more = if shown.len() > CANDIDATES_SHOWN { ", and so on" } else { "" };
            return if shown.is_empty() {
                refusal
            } else {
                refusal.help(format!("it takes {}{more}", listed.join(" or ")))
            };
        };
        let (missing, defaults) =
            (self.unit.signature(id).params.len() - args.len(), &self.unit.functions[id].defaults);
        args.extend_from_slice(&defaults[defaults.len() - missing..]);
        self.context.current.facts.calls.push(id);
        let callee = self.function_pointer(id, name.span)?;
        self.pass(callee, args)
    }

    /// Converts arguments to what a function takes.
    fn pass(&mut self, callee: Expr, args: Vec<Expr>) -> Result<Call> {
        let Some(signature) = self.unit.types.signature(callee.ty).cloned() else {
            return invalid(callee.span, format!("{} cannot be called", self.spell(callee.ty)));
        };
        let (wanted, given) = (signature.params.len(), args.len());
        if wanted != given {
            return invalid(
                callee.span,
                format!("this function takes {wanted} arguments, not {given}"),
            );
        }
        let args = args.into_iter().zip(signature.params).map(|(arg, ty)| self.convert(arg, ty));
        Ok(Call { callee, args: args.collect::<Result<_>>()? })
    }

    fn finish_call(&mut self, call: Call) -> Result<Expr> {
        let (callee, span) = (call.callee.ty, call.callee.span);
        let Some(signature) = self.unit.types.signature(callee).filter(|it| !it.is_task) else {
            return invalid(span, "a task is started with `launch`, and cannot be called");
        };
        let ty = signature.result.varying_if(callee.is_varying());
        if callee.is_varying() {
            self.require_all_varying(ty, &call.callee)?;
        }
        let expr = node(ExprKind::Call(call.into()), ty, span)?;
        if ty.is_reference() { self.pointee(expr) } else { Ok(expr) }
    }

    pub(super) fn call_pointer(&mut self, pointer: Expr, args: Vec<Expr>) -> Result<Expr> {
        let pointer = self.value(pointer)?;
        self.context.current.facts.idle_reads += 1;
        self.pass(pointer, args).and_then(|call| self.finish_call(call))
    }

    pub(super) fn call_overloaded(
        &mut self,
        name: Token<'a>,
        overloads: &[Overload],
        given: &[Argument],
        args: Vec<Expr>,
    ) -> Result<Expr> {
        let length = args.iter().find_map(|arg| match arg.ty.kind {
            Kind::Vector(_, length) => Some(length),
            _ => None,
        });
        let is_of_library =
            |it: &Overload| matches!(*it, Overload::Function(id) if self.is_of_library(id));
        if let Some(length) = length.filter(|_| overloads.iter().any(is_of_library))
            && self.best(overloads, given, &args.iter().collect::<Vec<_>>())?.is_empty()
        {
            return self.call_on_elements(name, overloads, args, length);
        }
        self.resolve(name, overloads, given, args).and_then(|call| self.finish_call(call))
    }

    /// The library's functions take short vectors, an element at a time.
    fn call_on_elements(
        &mut self,
        name: Token<'a>,
        overloads: &[Overload],
        args: Vec<Expr>,
        length: u32,
    ) -> Result<Expr> {
        let (mut work, mut values, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for arg in args {
            if matches!(arg.ty.kind, Kind::Vector(_, other) if other != length) {
                return invalid(arg.span, "these short vectors differ in length");
            }
            values.push(self.value(arg).and_then(|value| self.once(value, &mut work))?);
        }
        for index in 0..length {
            let element = |it: &Expr| {
                if let Kind::Vector(..) = it.ty.kind {
                    self.element_at(it, index)
                } else {
                    Ok(it.clone())
                }
            };
            let elements: Vec<_> = values.iter().map(element).collect::<Result<_>>()?;
            results.push(match (name.text, &elements[..]) {
                // In ispc it takes vectors of every type, though its uniform overloads lack some.
                ("select", [condition, then, otherwise]) => {
                    self.choose(condition.clone(), then.clone(), otherwise.clone(), name.span)?
                }
                _ => self.call_overloaded(name, overloads, &[], elements)?,
            });
        }
        let Type { kind: Kind::Basic(basic), rate, .. } = results[0].ty else {
            return invalid(name.span, format!("`{}` does not work on short vectors", name.text));
        };
        sequence(
            work,
            node(ExprKind::List(results), Type::new(Kind::Vector(basic, length), rate), name.span)?,
        )
    }

    fn operator_overloads(&mut self, sign: Token<'a>) -> Result<(Token<'a>, Vec<Overload>)> {
        let name = Token { text: self.operator_name(sign.text), ..sign };
        Ok(match self.look_up(name.text)? {
            Some(Binding::Overloads(overloads)) => (name, overloads),
            _ => (name, Vec::new()),
        })
    }

    pub(super) fn has_operator(&mut self, sign: Token<'a>, operands: &[&Expr]) -> Result<bool> {
        let (_, overloads) = self.operator_overloads(sign)?;
        Ok(!self.best(&overloads, &[], operands)?.is_empty())
    }

    pub(super) fn call_operator(&mut self, sign: Token<'a>, operands: Vec<Expr>) -> Result<Expr> {
        let (name, overloads) = self.operator_overloads(sign)?;
        self.call_overloaded(name, &overloads, &[], operands)
    }

    pub(super) fn launch(&mut self) -> Result<Expr> {
        let (span, mut counts) = (self.next().span, Vec::new());
        while self.eat("[") {
            let count = |this: &mut Self| {
                this.assignment().and_then(|it| this.convert(it, Type::uniform(Basic::I32)))
            };
            counts.splice(..0, self.list("]", count)?);
        }
        counts.resize(counts.len().max(3), Expr::constant(Basic::I32, 1, span));
        let Ok(counts) = <[Expr; 3]>::try_from(counts) else {
            return invalid(span, "a launch has at most three dimensions");
        };
        let name = self.peek();
        let call = match self.look_up(name.text)? {
            Some(Binding::Overloads(overloads)) => {
                self.next();
                self.expect("(")?;
                let args = self.arguments()?;
                self.resolve(name, &overloads, &[], args)?
            }
            _ => {
                let pointer = self.primary().and_then(|pointer| self.value(pointer))?;
                self.expect("(")?;
                self.arguments().and_then(|args| self.pass(pointer, args))?
            }
        };
        let is_task = self.unit.types.signature(call.callee.ty).is_some_and(|it| it.is_task);
        if !is_task || call.callee.ty.is_varying() {
            return invalid(name.span, "only a task, or a uniform pointer to one, can be launched");
        }
        self.context.current.facts.launches = true;
        self.context.current.facts.idle_reads += 1;
        node(ExprKind::Launch((call, counts).into()), Type::VOID, span)
    }
}
