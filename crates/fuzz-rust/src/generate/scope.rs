//! The variables in scope, and enough of the borrow checker's rules that most programs pass it.
//!
//! A borrow locks its variable to the end of the scope that it is made in.

use super::Generator;
use super::types::Ty;
use crate::random::word;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Value(Ty),
    Reference(Ty),
    Slice(Ty),
    /// Its parameter and its result.
    Closure(Ty, Ty),
}

#[derive(Clone)]
pub struct Variable {
    pub name: &'static str,
    pub kind: Kind,
    /// For a reference, whether its target is. For a closure, whether it is `FnMut`.
    pub is_mutable: bool,
    /// The field of a variable that this stands for. A `.0` is followed by its `.1`, and the two
    /// are borrowed and captured apart.
    pub field: &'static str,
    /// A reference of the same type and lifetime, which this one can be exchanged with.
    pub partner: Option<usize>,
}

impl Variable {
    pub fn new(name: &'static str, kind: Kind, is_mutable: bool) -> Self {
        Self { name, kind, is_mutable, field: "", partner: None }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub fn of(is_mutable: bool) -> Self {
        if is_mutable { Self::Write } else { Self::Read }
    }

    pub fn borrow(self) -> &'static str {
        if self == Self::Write { "&mut " } else { "&" }
    }
}

#[derive(Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// The variables that are borrowed, and how.
    pub locks: Vec<(usize, Access)>,
    /// Every use so far, from which a closure's captures are read.
    pub uses: Vec<(usize, Access)>,
    /// The labels around this code, with the type of each one's value if it is no loop.
    pub labels: Vec<Option<Ty>>,
    pub result: Option<Ty>,
    /// A macro writes the function, so `$a` and `a` are two variables of one spelling.
    pub is_in_macro: bool,
}

impl Scope {
    pub fn fresh_name(&self) -> &'static str {
        word(if self.is_in_macro { "a b c d e $a $b $c" } else { "a b c d e f g min step" })
    }

    pub fn allows(&self, index: usize, access: Access) -> bool {
        let variable = &self.variables[index];
        let after = index + 1 + usize::from(variable.field == ".0");
        let is_hidden = self.variables[after..].iter().any(|it| it.name == variable.name);
        let conflicts = |&(locked, borrow): &(usize, Access)| {
            locked == index && (borrow == Access::Write || access == Access::Write)
        };
        !is_hidden && !self.locks.iter().any(conflicts)
    }

    /// Picks a variable that passes the test and can be used in this way, and notes the use.
    pub fn find(&mut self, access: Access, test: impl Fn(&Variable) -> bool) -> Option<usize> {
        let fits = |&index: &usize| {
            let variable = &self.variables[index];
            test(variable)
                && self.allows(index, access)
                && (variable.is_mutable || access == Access::Read)
        };
        let index = fastrand::choice(Vec::from_iter((0..self.variables.len()).filter(fits)))?;
        self.uses.push((index, access));
        Some(index)
    }

    pub fn lock_all(&mut self, access: Access) {
        self.locks.extend((0..self.variables.len()).map(|index| (index, access)));
    }
}

impl Generator {
    pub(super) fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let Scope { variables, locks, labels, .. } = &self.scope;
        let lengths = (variables.len(), locks.len(), labels.len());
        let text = write(self);
        self.scope.variables.truncate(lengths.0);
        self.scope.uses.retain(|&(index, _)| index < lengths.0);
        self.scope.locks.truncate(lengths.1);
        self.scope.labels.truncate(lengths.2);
        text
    }

    /// Writes code while a variable is borrowed.
    pub(super) fn locking<T>(
        &mut self,
        index: usize,
        access: Access,
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|this| {
            this.scope.locks.push((index, access));
            write(this)
        })
    }
}
