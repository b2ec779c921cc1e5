//! The function that the host and the devices run.

use super::Generator;
use super::scope::{Kind, Scope, Variable};
use super::statement::HASH;
use super::types::{U32, U64};
use crate::random::{below, one_in};

const FIRST_VARIABLES: usize = 5;

impl Generator {
    pub(super) fn probe(&mut self) -> String {
        self.scope = Scope { result: Some(U64), is_in_macro: one_in(3), ..Scope::default() };
        self.scope.variables.push(Variable::new("x", Kind::Value(U32), false));
        self.scope.variables.push(Variable::new(HASH, Kind::Value(U64), true));
        self.fuel = 20 + below(50);
        let (first, mut body) = (self.scope.variables.len(), format!("let mut {HASH} = 1u64;\n"));
        // Their values are plain, which leaves the fuel to the statements.
        self.depth = 3;
        for _ in 0..FIRST_VARIABLES {
            body += &self.variable(self.scope.fresh_name(), &self.any_type());
        }
        self.depth = 0;
        while self.fuel > 0 {
            body += &self.scoped(Self::observed_block);
        }
        body += &self.observe_all(first);

        let function = format!("#[device] pub fn probe(x: u32) -> u64 {{\n{body}{HASH}\n}}\n");
        if !self.scope.is_in_macro {
            return function;
        }
        let rule = format!("($a:ident, $b:ident, $c:ident, $sum:expr) => {{\n{function}}}");
        format!("macro_rules! define {{ {rule} }}\ndefine!(b, a, c, 1 + 2);\n")
    }

    fn observed_block(&mut self) -> String {
        let first = self.scope.variables.len();
        let statements = self.statements(2 + below(5));
        format!("{{\n{statements}{}}}\n", self.observe_all(first))
    }

    fn observe_all(&mut self, first: usize) -> String {
        (first..self.scope.variables.len()).map(|index| self.observe(index)).collect()
    }
}
