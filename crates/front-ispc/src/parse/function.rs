//! Declaring and defining functions.

use super::declarator::Declarator;
use super::specifiers::Specifiers;
use super::statement::Construct;
use super::{Binding, Overload, Parser};
use crate::error::{Help, Result, invalid};
use crate::lex::Token;
use crate::tree::{Body, Facts, Function, FunctionId, Linkage, Variable, VariableData};
use crate::types::{Kind, Signature, Type};
use rustc_hash::FxHashSet;
use warpsmith_ir::Table;

/// The function that is being read.
#[derive(Default)]
pub(super) struct Current<'a> {
    pub function: Option<FunctionId>,
    pub variables: Table<Variable, VariableData>,
    pub facts: Facts,
    pub constructs: Vec<Construct>,
    /// How often a variable has been named.
    pub uses: usize,
    pub labels: FxHashSet<&'a str>,
    pub gotos: Vec<Token<'a>>,
    /// It is a template, read with its parameters standing for themselves.
    pub is_pattern: bool,
}

impl Current<'_> {
    pub fn loop_depth(&self) -> usize {
        self.constructs.iter().filter(|&&it| it != Construct::Switch).count()
    }
}

impl<'a> Parser<'a, '_> {
    /// Marks a function's type, or that of the function that a pointer points to.
    pub(super) fn as_task_if(&mut self, is_task: bool, ty: Type) -> Type {
        let types = &mut self.unit.types;
        let Some(signature) = types.signature(ty).filter(|_| is_task).cloned() else { return ty };
        let task = types.function(Signature { is_task, ..signature });
        if ty.is_pointer() { types.pointer(task, ty.rate).const_if(ty.is_const) } else { task }
    }

    /// A function with no body, which no name refers to yet.
    pub(super) fn describe_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator<'a>,
    ) -> Result<Function> {
        let (name, ty) = declarator.named(self)?;
        let Kind::Function(signature) = self.as_task_if(specifiers.is_task, ty).kind else {
            return invalid(name.span, format!("`{}` is not a function", name.text));
        };
        let (types, params) = (&self.unit.types, &declarator.declared.params);
        let Signature { params: taken, result, .. } = &types.signatures[signature];
        if specifiers.is_task && result.kind != Kind::Void {
            return invalid(name.span, "a task must return `void`");
        }
        let is_internal = specifiers.is_static || specifiers.wants_inlining == Some(true);
        let linkage = specifiers.linkage.unwrap_or(if is_internal {
            Linkage::Internal
        } else {
            Linkage::Ispc
        });
        let varying = taken.iter().chain([result]).find(|ty| ty.is_varying());
        if let Some(&ty) = varying
            && linkage == Linkage::Export
        {
            let message =
                format!("the export `{}` cannot take or return {}", name.text, self.spell(ty));
            return invalid(name.span, message)
                .help("C has only uniform values, and a pointer needs `uniform` after its `*`");
        }
        let is_plain = linkage == Linkage::C || specifiers.attributes.is_unmangled;
        let symbol = match is_plain || self.context.in_library {
            true => name.text.into(),
            false => mangle(&format!("{}({})", name.text, types.spell_all(taken))),
        };
        let mut defaults: Vec<_> =
            params.iter().rev().map_while(|param| param.default.clone()).collect();
        defaults.reverse();
        Ok(Function {
            name: name.text.into(),
            symbol,
            span: name.span,
            signature,
            are_params_const: params.iter().map(|param| param.ty.is_const).collect(),
            param_names: params
                .iter()
                .map(|it| it.name.map_or("", |name| name.text).into())
                .collect(),
            defaults,
            linkage,
            is_unmasked: specifiers.is_unmasked,
            wants_inlining: specifiers.wants_inlining,
            body: None,
        })
    }

    /// The program's overloads of a name, to which a declaration adds.
    pub(super) fn own_overloads(&mut self, name: Token<'a>) -> Result<&mut Vec<Overload>> {
        match self.file_scope.names.entry(name.text).or_insert(Binding::Overloads(Vec::new())) {
            Binding::Overloads(overloads) => Ok(overloads),
            _ => invalid(
                name.span,
                format!("`{}` is already declared, and not as a function", name.text),
            ),
        }
    }

    pub(super) fn declare_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator<'a>,
    ) -> Result<FunctionId> {
        let (name, new) =
            (declarator.named(self)?.0, self.describe_function(specifiers, declarator)?);
        for overload in self.own_overloads(name)?.clone() {
            let Overload::Function(id) = overload else { continue };
            let (types, old) = (&self.unit.types, &mut self.unit.functions[id]);
            let is_for_c = |linkage| matches!(linkage, Linkage::Export | Linkage::C);
            if types.signatures[old.signature].params != types.signatures[new.signature].params {
                if is_for_c(old.linkage) && is_for_c(new.linkage) {
                    return invalid(
                        name.span,
                        format!("C cannot tell overloads of `{}` apart", name.text),
                    );
                }
                continue;
            }
            if old.signature != new.signature {
                return invalid(
                    name.span,
                    format!("`{}` was declared with another type", name.text),
                );
            }
            if new.linkage != Linkage::Ispc && !is_for_c(old.linkage) {
                (old.linkage, old.symbol) = (new.linkage, new.symbol);
            }
            if new.defaults.len() > old.defaults.len() {
                old.defaults = new.defaults;
            }
            old.is_unmasked |= new.is_unmasked;
            old.wants_inlining = new.wants_inlining.or(old.wants_inlining);
            return Ok(id);
        }
        let id = self.unit.functions.push(new);
        self.own_overloads(name)?.push(Overload::Function(id));
        Ok(id)
    }

    pub(super) fn function_body(
        &mut self,
        id: FunctionId,
        declarator: &Declarator<'a>,
    ) -> Result<()> {
        let (name, params) = (declarator.named(self)?.0, &declarator.declared.params);
        if self.unit.functions[id].body.is_some() {
            return invalid(name.span, format!("`{}` is defined twice", name.text));
        }
        let (result, tokens) = (self.unit.signature(id).result, self.context.tokens.len());
        if result.kind != Kind::Void {
            self.require_complete(result, name.span)?;
        }
        self.context.current = Current { function: Some(id), ..Current::default() };
        let statement = self.scoped(|this| {
            for param in params {
                this.require_complete(param.ty, name.span)?;
                let variable = this.new_variable(param.name.map_or("", |name| name.text), param.ty);
                param.name.map_or(Ok(()), |name| this.bind(name, Binding::Variable(variable)))?;
            }
            this.statement()
        })?;
        let Current { variables, mut facts, labels, gotos, .. } =
            std::mem::take(&mut self.context.current);
        if let Some(lost) = gotos.iter().find(|goto| !labels.contains(goto.text)) {
            return invalid(lost.span, format!("there is no label `{}`", lost.text));
        }
        if params.len() != self.unit.signature(id).params.len() {
            return invalid(name.span, "a function's definition must list its parameters");
        }
        facts.has_labels = !labels.is_empty();
        facts.tokens = tokens - self.context.tokens.len();
        let function = &mut self.unit.functions[id];
        function.param_names =
            variables.values().take(params.len()).map(|it| it.name.clone()).collect();
        (function.span, function.body) = (name.span, Some(Body { variables, statement, facts }));
        Ok(())
    }
}

/// Writes a declaration in letters that any linker takes, and that no C name has.
pub(super) fn mangle(declaration: &str) -> String {
    let letter = |letter: char| match letter {
        ' ' => ".".into(),
        _ if letter.is_ascii_alphanumeric() || letter == '_' => letter.to_string(),
        _ => format!(".{:x}", u32::from(letter)),
    };
    declaration.chars().map(letter).collect()
}
