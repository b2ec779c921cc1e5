//! Places: variables, and the fields, elements and slices in them.

use super::Generator;
use super::scope::{Access, Kind};
use super::types::{Ty, USIZE};
use crate::random::{below, one_in, pick};

pub struct Place {
    pub text: String,
    /// The variable that it is part of.
    pub root: usize,
}

impl Generator {
    pub(super) fn place(&mut self, wanted: &Ty, access: Access) -> Option<Place> {
        let kinds = self.scope.variables.iter().map(|variable| variable.kind.clone());
        let holds_it = |kind: &Kind| match kind {
            Kind::Value(ty) | Kind::Reference(ty) | Kind::Slice(ty) => self.contains(ty, wanted),
            Kind::Closure(..) => false,
        };
        let kinds: Vec<_> = kinds.filter(holds_it).collect();
        let root = self.scope.find(access, |variable| kinds.contains(&variable.kind))?;
        let variable = self.scope.variables[root].clone();
        let name = format!("{}{}", variable.name, variable.field);
        let text = self.scoped(|this| {
            // Rust lets an index change its own array, but not one that has been indexed already.
            if matches!(variable.kind, Kind::Slice(_)) || !one_in(8) {
                this.scope.locks.push((root, Access::Read));
            }
            match &variable.kind {
                Kind::Reference(ty) if ty == wanted || one_in(3) => {
                    this.project(format!("(*{name})"), ty, wanted)
                }
                Kind::Slice(ty) => {
                    let element = format!("{name}[{} % {name}.len()]", this.expr(&USIZE));
                    this.project(element, ty, wanted)
                }
                Kind::Value(ty) | Kind::Reference(ty) => this.project(name, ty, wanted),
                Kind::Closure(..) => unreachable!("a closure holds no place"),
            }
        });
        Some(Place { text, root })
    }

    /// A place that stays borrowed to the end of the scope.
    pub(super) fn borrowed(&mut self, ty: &Ty, access: Access) -> Option<String> {
        let Place { text, root } = self.place(ty, access)?;
        self.scope.locks.push((root, access));
        Some(text)
    }

    /// A reference, to a temporary if no variable will do.
    pub(super) fn reference(&mut self, ty: &Ty, access: Access) -> String {
        let place = if one_in(8) { None } else { self.borrowed(ty, access) };
        let target = place.unwrap_or_else(|| format!("{{ {} }}", self.expr(ty)));
        format!("{}{target}", access.borrow())
    }

    pub(super) fn project(&mut self, text: String, whole: &Ty, wanted: &Ty) -> String {
        if whole == wanted {
            return text;
        }
        let mut parts = Vec::from_iter(self.parts(whole).into_iter().enumerate());
        parts.retain(|(_, part)| self.contains(part, wanted));
        let (position, part) = pick(&parts);
        let text = match whole {
            Ty::Array(_, len) => format!("{text}[{}]", self.index(*len)),
            Ty::Struct(number)
                if self.is_indexed(*number) && part == self.structs[*number][0] && one_in(2) =>
            {
                format!("{text}[{}]", self.expr(&Ty::Bool))
            }
            Ty::Struct(_) => format!("{text}.f{position}"),
            _ => format!("({text}).{position}"),
        };
        self.project(text, &part, wanted)
    }

    pub(super) fn index(&mut self, len: usize) -> String {
        match below(60) {
            0 => format!("{} % {}", self.expr(&USIZE), len + 1),
            1..25 => below(len).to_string(),
            _ => format!("{} % {len}", self.expr(&USIZE)),
        }
    }

    /// A slice or an array that stays borrowed to the end of the scope, and its elements' type.
    pub(super) fn sequence(&mut self, access: Access) -> Option<(String, Ty)> {
        if let Some(index) =
            self.scope.find(access, |it| matches!(it.kind, Kind::Slice(_)) && one_in(2))
            && let Kind::Slice(element) = &self.scope.variables[index].kind
        {
            self.scope.locks.push((index, access));
            return Some((format!("(*{})", self.scope.variables[index].name), element.clone()));
        }
        let arrays = self.types.iter().filter(|ty| matches!(ty, Ty::Array(..)));
        let array = fastrand::choice(Vec::from_iter(arrays))?.clone();
        let Ty::Array(element, len) = &array else { return None };
        let text = self.borrowed(&array, access)?;
        let range = match below(5) {
            0 => format!("[{}..]", self.index(*len)),
            1 => format!("[..={}]", self.index(*len)),
            _ => String::new(),
        };
        Some((text + &range, (**element).clone()))
    }
}
