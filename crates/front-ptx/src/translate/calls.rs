//! Calls: direct, through a pointer, and to the functions that the driver provides.

use super::Translator;
use super::params::Words;
use super::unit::function_address;
use crate::syntax::{FunctionId, Operand};
use crate::{Result, invalid, unsupported};
use warpsmith_ir::{Class, Op, Type};

impl<'a> Translator<'_, 'a> {
    pub(super) fn call(&mut self) -> Result<()> {
        self.modifiers.flag("uni");
        let (results, rest): (&[_], _) = match self.operands {
            [Operand::List(results), rest @ ..] => (results, rest),
            rest => (&[], rest),
        };
        let (target, args): (_, &[_]) = match rest {
            [target, Operand::List(args), ..] => (target, args),
            [target, ..] => (target, &[]),
            [] => return Err(self.malformed("needs a function")),
        };
        let Operand::Name(name) = target else { return self.call_pointer(target, args, results) };
        match self.tree.function(name) {
            Some(id) if self.unit.callees.contains_key(&id) => {
                self.call_function(id, args, results)
            }
            Some(_) => self.call_system(name, args, results),
            None => Err(invalid(format!("`{name}` is not declared"))),
        }
    }

    fn shapes(&self, id: FunctionId) -> Result<[Vec<Words>; 2]> {
        let callee = &self.tree.functions[id];
        let shapes = |formals| Words::of_formals(self.tree, callee, formals);
        Ok([shapes(&callee.params)?, shapes(&callee.results)?])
    }

    fn call_function(
        &mut self,
        id: FunctionId,
        args: &[Operand],
        results: &[Operand],
    ) -> Result<()> {
        let [takes, gives] = self.shapes(id)?;
        if takes.len() != args.len() || gives.len() != results.len() {
            let name = &self.tree.functions[id].name;
            return Err(invalid(format!("this call does not match the declaration of `{name}`")));
        }
        let args = self.take_words(args, &takes)?;
        let types: Vec<_> =
            gives.iter().flat_map(|words| vec![words.ty; words.count as usize]).collect();
        let call = self.b.emit(Op::Call(self.unit.callees[&id]), &args, &types);
        let mut values = &*self.b[call].results.clone();
        for (result, words) in results.iter().zip(gives) {
            let (own, others) = values.split_at(words.count as usize);
            self.put_words(result, words, own)?;
            values = others;
        }
        Ok(())
    }

    /// Becomes a switch over the functions that fit and whose address the kernel takes.
    fn call_pointer(
        &mut self,
        target: &Operand,
        args: &[Operand],
        results: &[Operand],
    ) -> Result<()> {
        let pointer = self.read(target, Type::I64)?;
        let mut cases = Vec::new();
        let mut candidates = Vec::new();
        for id in self.unit.addressed.clone() {
            let [takes, gives] = self.shapes(id)?;
            self.spend(1 + takes.len() + gives.len())?;
            if self.fit(args, &takes) && self.fit(results, &gives) {
                let node = self.new_node();
                cases.push((function_address(id), node));
                candidates.push((id, node));
            }
        }
        let fault = "a call through a pointer that names no function of the right type";
        self.switch(pointer, &cases, Class::Bounds, fault);
        let after = self.node;
        for (id, node) in candidates {
            self.enter(node);
            self.call_function(id, args, results)?;
            self.fall_into(after);
        }
        Ok(())
    }

    fn fit(&self, actuals: &[Operand], formals: &[Words]) -> bool {
        let fits = |(actual, words): (&Operand, &Words)| match *actual {
            Operand::Variable(id, _) => {
                let size = self.tree.variables[id].size.unwrap_or(0);
                size.next_multiple_of(words.ty.bytes()) == words.bytes()
                    && (words.count > 1
                        || size >= words.ty.bytes()
                        || self.tree.variables[id].is_array)
            }
            Operand::Register(register) => self.registers.ty(register).bytes() == words.bytes(),
            Operand::Vector(ref parts) if let [Operand::Register(first), ..] = **parts => {
                parts.len() == words.count as usize
                    && self.registers.ty(first).bytes() == words.ty.bytes()
            }
            _ => words.count == 1,
        };
        actuals.len() == formals.len() && actuals.iter().zip(formals).all(fits)
    }

    fn call_system(&mut self, name: &str, args: &[Operand], results: &[Operand]) -> Result<()> {
        let [pointer, int] = [Type::I64, Type::I32].map(|ty| Words { ty, count: 1 });
        match (name, args.len(), results) {
            ("vprintf", 2, [] | [_]) => {
                let args = self.take_words(args, &[pointer; 2])?;
                let count = self.printf(args[0], args[1])?;
                results.iter().try_for_each(|result| self.put_words(result, int, &[count]))
            }
            ("malloc", 1, [] | [_]) | ("__cuda_syscall_aligned_malloc", 2, [] | [_]) => {
                let args = self.take_words(args, &[pointer; 2])?;
                let address = self.b.value(Op::Allocate, &args, Type::I64);
                results.iter().try_for_each(|result| self.put_words(result, pointer, &[address]))
            }
            ("free", 1, []) => {
                let address = self.take_words(args, &[pointer])?;
                self.b.emit(Op::Free, &address, &[]);
                Ok(())
            }
            ("__assertfail" | "__assert_fail", 4 | 5, []) => {
                let args = self.take_words(args, &[pointer, pointer, int])?;
                let mut text = String::from("assertion failed");
                text.extend(self.string_at(args[0]).map(|condition| format!(": {condition}")));
                // With no `.loc`, the report would otherwise name only a line of PTX.
                if let (Some(file), Some(line)) = (self.string_at(args[1]), self.b.bits(args[2]))
                    && self.b.span.file == 0
                {
                    text += &format!(" ({file}:{line})");
                }
                self.spend(text.len() / 64)?;
                self.fault(Class::Assert, &text);
                Ok(())
            }
            _ => Err(unsupported(format!("`{name}` is called, but this file does not define it"))
                .help("of the driver's functions, there are `vprintf`, `__assertfail`, `malloc` and `free`")),
        }
    }
}
