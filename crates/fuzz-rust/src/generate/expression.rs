//! Expressions. Each has its type whatever surrounds it, and needs no parentheses.

use super::Generator;
use super::pattern::BY_VALUE;
use super::scope::Access;
use super::types::{Ty, U32};
use crate::random::{below, one_in, word};

const DEEPEST: usize = 5;

impl Generator {
    pub(super) fn expr(&mut self, ty: &Ty) -> String {
        self.depth += 1;
        let mut text = None;
        if self.depth < DEEPEST && below(DEEPEST + 1) >= self.depth && self.spend() {
            text =
                self.scoped(
                    |this| if one_in(2) { this.of_any_type(ty) } else { this.of_this_type(ty) },
                );
        }
        let text = text.unwrap_or_else(|| self.leaf(ty));
        self.depth -= 1;
        text
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        if self.depth > DEEPEST + 2 {
            return self.constant(ty);
        }
        match ty {
            _ if !one_in(5)
                && let Some(place) = self.place(ty, Access::Read) =>
            {
                place.text
            }
            Ty::Int(_) if one_in(2) => format!("({} as {ty})", self.expr(&U32)),
            Ty::Bool if !one_in(4) => format!("({} & {} == 0)", self.expr(&U32), 1 + below(3)),
            _ => self.construct(ty, Self::expr),
        }
    }

    fn of_any_type(&mut self, ty: &Ty) -> Option<String> {
        Some(match below(22) {
            0 | 1 => format!("({})", self.block(ty)),
            2 => {
                format!("(if {} {} else {})", self.expr(&Ty::Bool), self.block(ty), self.block(ty))
            }
            3 | 4 => format!("({})", self.choice(&|this| this.block(ty))),
            5 => {
                self.scope.labels.push(Some(ty.clone()));
                format!("('l{}: {})", self.scope.labels.len() - 1, self.block(ty))
            }
            6..9 => self.call(ty)?,
            9 | 10 => self.closure_call(ty)?,
            11 | 12 => self.consumed(ty),
            13 => format!(
                "std::mem::replace({}, {})",
                self.reference(ty, Access::Write),
                self.expr(ty)
            ),
            14 => {
                let whole = Some(self.any_type()).filter(|whole| self.contains(whole, ty))?;
                let value = format!("({{ {} }})", self.expr(&whole));
                self.project(value, &whole, ty)
            }
            15 => {
                let test = self.expr(&Ty::Bool);
                let [a, b] = [(); 2].map(|()| self.borrowed(ty, Access::Read));
                format!("({{ *either({test}, &{}, &{}) }})", a?, b?)
            }
            16 => format!("{}.unwrap_or({})", self.expr(&ty.optional()), self.expr(ty)),
            17 => {
                let inner = self.any_type();
                let (option, default) = (self.expr(&inner.optional()), self.expr(ty));
                format!("{option}.map_or({default}, {})", self.callback(&[(inner, BY_VALUE)], ty))
            }
            18 if matches!(self.scope.result, Some(Ty::Option(_))) => {
                format!("{}?", self.expr(&ty.optional()))
            }
            18 => format!("(const {{ {} }})", self.constant(ty)),
            19 => format!("<{ty} as Clone>::clone({})", self.reference(ty, Access::Read)),
            20 => self.construct(ty, Self::expr),
            _ => {
                let inner = self.any_type();
                let arg = self.expr(&inner);
                format!("apply({arg}, {})", self.callback(&[(inner, BY_VALUE)], ty))
            }
        })
    }

    fn of_this_type(&mut self, ty: &Ty) -> Option<String> {
        match ty {
            Ty::Int(_) => self.integer(ty),
            Ty::Bool => self.condition(),
            Ty::Float => Some(match below(4) {
                0 => format!("({} as f32)", self.expr(&self.integer_type())),
                1 => format!("(-{}.{}())", self.expr(ty), word("abs floor round")),
                _ => format!("({} {} {})", self.expr(ty), word("+ - *"), self.expr(ty)),
            }),
            Ty::Option(inner) => self.option(inner),
            Ty::Array(element, len @ ..10) if one_in(2) => {
                let source = self.any_type();
                let array = self.expr(&Ty::Array(Box::new(source.clone()), *len));
                Some(format!("{array}.map({})", self.callback(&[(source, BY_VALUE)], element)))
            }
            Ty::Array(element, len) => {
                let each = self.callback(&[(Ty::Int("usize"), BY_VALUE)], element);
                Some(format!("std::array::from_fn::<_, {len}, _>({each})"))
            }
            _ => self.call(ty),
        }
    }

    fn integer(&mut self, ty: &Ty) -> Option<String> {
        Some(match below(16) {
            0..5 => format!("({} {} {})", self.expr(ty), word("+ - * & | ^"), self.expr(ty)),
            5 => format!("({} {} {})", self.expr(ty), word("+ * ^ % /"), 1 + below(100)),
            6 => format!("({} {} ({} | 1))", self.expr(ty), word("/ %"), self.expr(ty)),
            7 => {
                format!("({} {} {})", self.expr(ty), word("<< >>"), self.expr(&self.integer_type()))
            }
            8 => format!(
                "({} + {})",
                self.reference(ty, Access::Read),
                self.reference(ty, Access::Read)
            ),
            9 => {
                let method = word("min max wrapping_sub saturating_add saturating_mul midpoint");
                let (a, b) = (self.expr(ty), self.expr(ty));
                if one_in(2) {
                    format!("{a}.{method}({b})")
                } else {
                    format!("{ty}::{method}({a}, {b})")
                }
            }
            10 => format!("(!{}.{}())", self.expr(ty), word("swap_bytes wrapping_neg clone")),
            11 => {
                let source = self.any_type();
                format!("(Digest::digest({}) as {ty})", self.reference(&source, Access::Read))
            }
            12 if self.scope.is_in_macro => format!("(($sum * {}) as {ty})", self.expr(&U32)),
            13 => format!("({} as {ty})", word("200 !{7} !0 (1<<9) 2.75 -3.5 'a' b'z'")),
            _ => {
                let source = Some(self.any_type()).filter(|source| match source {
                    Ty::Enum(number) => self.enums[*number].iter().all(Vec::is_empty),
                    _ => matches!(source, Ty::Int(_) | Ty::Bool | Ty::Float),
                })?;
                format!("({} as {ty})", self.expr(&source))
            }
        })
    }

    fn condition(&mut self) -> Option<String> {
        let ty = self.any_type();
        Some(match (below(6), &ty) {
            (0, _) => {
                format!("({} {} {})", self.expr(&Ty::Bool), word("&& || & ^"), self.expr(&Ty::Bool))
            }
            (1, _) => {
                format!("matches!({}, {})", self.expr(&ty), self.pattern(&ty, BY_VALUE, true))
            }
            (2, _) => format!("{}.{}()", self.expr(&ty.optional()), word("is_some is_none")),
            (_, Ty::Struct(_)) => self.call(&Ty::Bool)?,
            _ => {
                let ty = self.integer_type();
                format!("({} {} {})", self.expr(&ty), word("== != < <= > >="), self.expr(&ty))
            }
        })
    }

    fn option(&mut self, inner: &Ty) -> Option<String> {
        let ty = inner.optional();
        Some(match below(7) {
            0 => format!("{}.then_some({})", self.expr(&Ty::Bool), self.expr(inner)),
            1 => format!("{}.then({})", self.expr(&Ty::Bool), self.callback(&[], inner)),
            2 => format!("{}.{}({})", self.expr(&ty), word("or xor and"), self.expr(&ty)),
            3 => format!("{}.take()", self.borrowed(&ty, Access::Write)?),
            4 => format!("{}.replace({})", self.borrowed(&ty, Access::Write)?, self.expr(inner)),
            5 => format!(
                "{}.and_then({})",
                self.expr(&ty),
                self.callback(&[(inner.clone(), BY_VALUE)], &ty)
            ),
            _ => {
                let (sequence, _) =
                    self.sequence(Access::Read).filter(|(_, element)| element == inner)?;
                format!("{sequence}.get({}).copied()", self.index(6))
            }
        })
    }
}
