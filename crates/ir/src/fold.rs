//! The folding that needs no analysis. The builder and the optimiser both start with it.

use crate::{Alu, Function, Type, Value};

impl Function {
    /// A value that exists already, or a constant, which equals `alu(args)` of type `to`.
    pub fn fold(&mut self, alu: Alu, args: &[Value], to: Type) -> Option<Value> {
        let mut known = [Some(0); 3];
        for (bits, &arg) in known.iter_mut().zip(args) {
            *bits = self.bits(arg);
        }
        if let [Some(a), Some(b), Some(c)] = known {
            let bits = alu.evaluate(self.ty(args[0]), to, [a, b, c]);
            return Some(self.constant(to, bits));
        }
        match (alu, args, known) {
            (Alu::Select, &[_, if_true, if_false], [condition, ..]) => match condition {
                Some(0) => Some(if_false),
                Some(_) => Some(if_true),
                None => (if_true == if_false).then_some(if_true),
            },
            (_, &[left, _], [_, Some(right), _]) => self.fold_with_constant(alu, left, right),
            (_, &[_, right], [Some(left), ..]) if alu.is_commutative() => {
                self.fold_with_constant(alu, right, left)
            }
            _ => None,
        }
    }

    fn fold_with_constant(&mut self, alu: Alu, value: Value, bits: u64) -> Option<Value> {
        let ty = self.ty(value);
        match (alu, bits) {
            _ if alu.identity(ty) == Some(bits) => Some(value),
            (Alu::Sub | Alu::Shl | Alu::ShrS | Alu::ShrU, 0) => Some(value),
            (Alu::DivS | Alu::DivU, 1) => Some(value),
            (Alu::And, 0) => Some(self.constant(ty, 0)),
            (Alu::Or, _) if bits == ty.mask() => Some(self.constant(ty, bits)),
            _ => None,
        }
    }
}
