//! Blocks and statements. Each statement has lines of its own, which the shrinker relies on.

use super::Generator;
use super::closure::{Captures, Chain};
use super::scope::{Access, Kind, Variable};
use super::types::{Ty, U32, U64};
use crate::random::{below, one_in, pick, word};

/// The running hash, which shows the order of a program's effects. No other variable has its name.
pub const HASH: &str = "hash";

impl Generator {
    pub(super) fn block(&mut self, ty: &Ty) -> String {
        self.scoped(|this| {
            let statements = this.statements(below(3));
            format!("{{\n{statements}{}\n}}", this.expr(ty))
        })
    }

    fn body(&mut self, first: usize) -> String {
        self.scoped(|this| {
            this.depth += 1;
            let statements = this.statements(1 + below(3));
            this.depth -= 1;
            format!("{{\n{statements}{}}}", this.observe_from(first))
        })
    }

    pub(super) fn statements(&mut self, count: usize) -> String {
        let mut text = String::new();
        for _ in 0..count {
            if self.spend() {
                let statement =
                    if one_in(3) { self.declaration() } else { self.scoped(Self::action) };
                text += &statement.unwrap_or_else(|| self.observe_from(0));
            }
        }
        text
    }

    /// Stirs one variable into the hash.
    fn observe_from(&mut self, first: usize) -> String {
        let count = self.scope.variables.len();
        if first < count { self.observe(first + below(count - first)) } else { String::new() }
    }

    pub(super) fn observe(&mut self, index: usize) -> String {
        let Variable { name, field, kind, .. } = self.scope.variables[index].clone();
        let value = match kind {
            Kind::Value(_) => format!("&{name}{field}"),
            Kind::Reference(_) => format!("&*{name}{field}"),
            Kind::Slice(_) => format!("&({name}.len(), {name}.last().copied())"),
            Kind::Closure(..) => return String::new(),
        };
        if !self.scope.allows(index, Access::Read)
            || self.scope.find(Access::Write, |variable| variable.name == HASH).is_none()
        {
            return String::new();
        }
        self.scope.uses.push((index, Access::Read));
        format!("{HASH} = mix({HASH}, Digest::digest({value}));\n")
    }

    fn declaration(&mut self) -> Option<String> {
        let (ty, access, name) = (self.any_type(), Access::of(!one_in(3)), self.scope.fresh_name());
        let mut variable =
            Variable::new(name, Kind::Reference(ty.clone()), access == Access::Write);
        let text = match below(13) {
            0 | 1 => {
                let (value, mode) = self.scrutinee(&ty);
                return Some(format!("let {} = {value};\n", self.pattern(&ty, mode, false)));
            }
            2 => {
                let (value, mode) = self.scrutinee(&ty);
                let exit = self.exit()?;
                return Some(format!(
                    "let {} = ({value}) else {{ {exit} }};\n",
                    self.pattern(&ty, mode, true)
                ));
            }
            3 | 4 => return Some(self.named_closure()),
            5 => format!("let {name} = {};\n", self.reference(&ty, access)),
            6 => {
                let (test, a, b) = (
                    self.expr(&Ty::Bool),
                    self.borrowed(&ty, access)?,
                    self.borrowed(&ty, access)?,
                );
                variable.field = ".1";
                format!(
                    "let {name} = (0, if {test} {{ {0}{a} }} else {{ {0}{b} }});\n",
                    access.borrow()
                )
            }
            7 => {
                let other = Some(self.scope.fresh_name()).filter(|&other| other != name)?;
                let (a, b) = (self.reference(&ty, access), self.reference(&ty, access));
                self.scope.variables.push(Variable { name: other, ..variable.clone() });
                variable.partner = Some(self.scope.variables.len() - 1);
                format!("let (mut {other}, mut {name}) = ({a}, {b});\n")
            }
            8 => {
                let (sequence, element) = self.sequence(access)?;
                variable.kind = Kind::Slice(element.clone());
                format!("let {name}: {0}[{element}] = {0}{sequence};\n", access.borrow())
            }
            9 => {
                // The new variable hides an old one before it has a value.
                self.scope.variables.push(Variable::new(name, Kind::Value(ty.clone()), false));
                let [test, a, b] =
                    self.locking(self.scope.variables.len() - 1, Access::Write, |this| {
                        [this.expr(&Ty::Bool), this.expr(&ty), this.expr(&ty)]
                    });
                return Some(format!(
                    "let {name}; if {test} {{ {name} = {a} }} else {{ {name} = {b} }}\n"
                ));
            }
            10 => {
                return Some(self.halves(
                    name,
                    &[ty, self.any_type()],
                    pick(&["", "Owned", "&mut Owned"]),
                ));
            }
            _ => return Some(self.variable(name, &ty)),
        };
        self.scope.variables.push(variable);
        Some(text)
    }

    pub(super) fn variable(&mut self, name: &'static str, ty: &Ty) -> String {
        let value = self.expr(ty);
        self.scope.variables.push(Variable::new(name, Kind::Value(ty.clone()), true));
        format!("let mut {name} = {value};\n")
    }

    /// A pair whose fields are two variables to the generator.
    fn halves(&mut self, name: &'static str, types: &[Ty; 2], constructor: &str) -> String {
        let values = [self.expr(&types[0]), self.expr(&types[1])].join(", ");
        for (ty, field) in types.iter().zip([".0", ".1"]) {
            let half = Variable::new(name, Kind::Value(ty.clone()), true);
            self.scope.variables.push(Variable { field, ..half });
        }
        format!("let mut {name} = {constructor}({values});\n")
    }

    /// A closure takes a value that is not `Copy`, and its variable gets another before the call.
    fn moved_into_closure(&mut self) -> Option<String> {
        let (types, first) = ([self.any_type(), self.any_type()], self.scope.variables.len());
        let target = self.place(&U64, Access::Write)?.text;
        let declaration = self.halves("owned", &types, "Owned");
        let closure = self.closure(&[], &U64, Captures::Mutable);
        self.scope.locks.retain(|&(index, _)| index < first);
        self.scope.uses.retain(|&(index, _)| index < first);
        self.scope.variables.truncate(first);
        let again = self.halves("owned", &types, "Owned").replacen("let mut ", "", 1);
        let between = self.body(first);
        Some(format!(
            "{{\n{declaration}let once = || mix(({closure})(), consume(owned));\n{again}{between}\n\
             let it = mix(once(), consume(owned)); {target} ^= it;\n}}"
        ))
    }

    /// A `break`, a `continue` or a `return`.
    fn exit(&mut self) -> Option<String> {
        if self.scope.labels.is_empty() || one_in(8) {
            let result = self.scope.result.clone()?;
            return Some(format!("return {};", self.expr(&result)));
        }
        let label = below(self.scope.labels.len());
        Some(match self.scope.labels[label].clone() {
            Some(ty) => format!("break 'l{label} {};", self.expr(&ty)),
            None => format!("{} 'l{label};", word("break continue")),
        })
    }

    fn action(&mut self) -> Option<String> {
        let (ty, first) = (self.any_type(), self.scope.variables.len());
        let text = match below(25) {
            0..4 => format!("{} = {};", self.place(&ty, Access::Write)?.text, self.expr(&ty)),
            4..7 => {
                let ty = self.integer_type();
                format!(
                    "{} {}= {};",
                    self.place(&ty, Access::Write)?.text,
                    word("+ - * ^ | <<"),
                    self.expr(&ty)
                )
            }
            7 => {
                let other = self.any_type();
                let (a, b) =
                    (self.place(&ty, Access::Write)?.text, self.place(&other, Access::Write)?.text);
                format!("({a}, {b}) = {};", self.expr(&Ty::pair(ty, other)))
            }
            8 => format!("if {} {} else {}", self.expr(&Ty::Bool), self.body(0), self.body(0)),
            9 | 10 => self.choice(&|this| this.body(first)),
            11..14 => self.repetition(),
            14 => format!(
                "if {} && {} {{ {} }}",
                self.expr(&Ty::Bool),
                self.expr(&Ty::Bool),
                self.exit()?
            ),
            15 => {
                let [a, b] = [(); 2].map(|()| self.reference(&ty, Access::Write));
                format!("std::mem::swap({a}, {b});")
            }
            16 => self.exchange_references()?,
            17 => {
                let (sequence, element) = self.sequence(Access::Write)?;
                match below(3) {
                    0 => format!("{sequence}.reverse();"),
                    1 => format!("{sequence}.fill({});", self.expr(&element)),
                    _ => format!(
                        "if let Some(it) = {sequence}.get_mut({}) {{ *it = {}; }}",
                        self.index(5),
                        self.expr(&element)
                    ),
                }
            }
            18 => match below(4) {
                0 => format!("assert!({} || {} % 16 != 3);", self.expr(&Ty::Bool), self.expr(&U32)),
                1 => format!(
                    "assert_ne!({}, {} ^ 77, \"{{}}\", {});",
                    self.expr(&U32),
                    self.expr(&U32),
                    self.expr(&U32)
                ),
                _ => format!("debug_assert!({});", self.expr(&Ty::Bool)),
            },
            19 => self.body(first),
            20 => self.update(&ty)?,
            21 => self.moved_into_closure()?,
            _ => {
                let value = if one_in(2) { self.closure_call(&ty)? } else { self.expr(&ty) };
                let target = self.place(&U64, Access::Write)?.text;
                format!("{{ let it = {value}; {target} ^= Digest::digest(&it); }}")
            }
        };
        Some(text + "\n")
    }

    fn repetition(&mut self) -> String {
        let (label, first) = (self.scope.labels.len(), self.scope.variables.len());
        if one_in(3) {
            let test = self.expr(&Ty::Bool);
            self.scope.labels.push(None);
            let body = self.body(0);
            return format!(
                "let mut turn = 0; 'l{label}: while {{ turn += 1; turn < 4 }} && (turn < 2 || {test}) {body}"
            );
        }
        let Chain { text, item, mode, .. } = self.chain();
        let pattern = self.pattern(&item, mode, false);
        self.scope.labels.push(None);
        format!("'l{label}: for {pattern} in {text} {}", self.body(first))
    }

    fn exchange_references(&mut self) -> Option<String> {
        let index = self.scope.find(Access::Read, |variable| variable.partner.is_some())?;
        let Variable { name, partner, is_mutable, .. } = self.scope.variables[index];
        let both = [index, partner?];
        both.iter().all(|&it| self.scope.allows(it, Access::Write)).then_some(())?;
        self.scope.uses.extend(both.map(|it| (it, Access::Write)));
        let other = self.scope.variables[partner?].name;
        Some(match below(3) {
            0 if !is_mutable => format!("{name} = {other};"),
            1 if !is_mutable => format!("({name}, {other}) = ({other}, {name});"),
            _ => format!("std::mem::swap(&mut {name}, &mut {other});"),
        })
    }
}
