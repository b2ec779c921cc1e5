//! What each name means inside nested braces.

use crate::syntax::{Function, LabelId, Operand};
use crate::types::PtxType;
use rustc_hash::FxHashMap;

/// The type of a register, and how many a vector of them has.
#[derive(Clone, Copy)]
pub struct Shape {
    pub ty: PtxType,
    pub count: u32,
}

#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    names: FxHashMap<&'a str, Operand>,
    /// `%r<100>`. A register exists only once it is named, so a large count costs nothing.
    ranges: FxHashMap<&'a str, (u32, Shape)>,
    labels: FxHashMap<&'a str, LabelId>,
}

/// The first scope is the module's. The others last until their function ends, since a branch may
/// come before its label.
pub struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    current: usize,
}

impl Default for Scopes<'_> {
    fn default() -> Self {
        Self { all: vec![Scope::default()], current: 0 }
    }
}

impl Shape {
    /// New registers of this shape.
    pub fn instantiate(self, function: &mut Function) -> Operand {
        let mut register = || Operand::Register(function.registers.push(self.ty));
        match self.count {
            1 => register(),
            count => Operand::Vector((0..count).map(|_| register()).collect()),
        }
    }
}

impl<'a> Scopes<'a> {
    pub fn current(&self) -> usize {
        self.current
    }

    pub fn at_module_scope(&self) -> bool {
        self.current == 0
    }

    pub fn open(&mut self) {
        self.all.push(Scope { parent: Some(self.current), ..Scope::default() });
        self.current = self.all.len() - 1;
    }

    pub fn close(&mut self) {
        self.current = self.all[self.current].parent.expect("a scope is open");
    }

    pub fn end_function(&mut self) {
        self.all.truncate(1);
        self.current = 0;
    }

    /// Gives what the name meant before in this same scope.
    pub fn bind(&mut self, name: &'a str, meaning: Operand) -> Option<Operand> {
        self.all[self.current].names.insert(name, meaning)
    }

    pub fn bind_range(&mut self, stem: &'a str, count: u32, shape: Shape) {
        self.all[self.current].ranges.insert(stem, (count, shape));
    }

    /// Says whether the label is new in this scope.
    pub fn bind_label(&mut self, name: &'a str, label: LabelId) -> bool {
        self.all[self.current].labels.insert(name, label).is_none()
    }

    pub fn label(&self, scope: usize, name: &str) -> Option<LabelId> {
        std::iter::successors(Some(scope), |&scope| self.all[scope].parent)
            .find_map(|scope| self.all[scope].labels.get(name).copied())
    }

    pub fn find(&mut self, name: &'a str, function: &mut Function) -> Option<Operand> {
        let mut index = self.current;
        loop {
            let scope = &mut self.all[index];
            if let Some(meaning) = scope.names.get(name) {
                return Some(meaning.clone());
            }
            if let Some(shape) = scope.range_of(name) {
                return Some(
                    scope.names.entry(name).or_insert(shape.instantiate(function)).clone(),
                );
            }
            index = scope.parent?;
        }
    }
}

impl Scope<'_> {
    fn range_of(&self, name: &str) -> Option<Shape> {
        let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
        (name.len() - digits..name.len()).find_map(|split| {
            let (stem, number) = name.split_at(split);
            let &(count, shape) = self.ranges.get(stem)?;
            let is_plain = number == "0" || !number.starts_with('0');
            (is_plain && number.parse::<u32>().ok()? < count).then_some(shape)
        })
    }
}
