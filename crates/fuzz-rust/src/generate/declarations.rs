//! The declarations of a program's structs and enums.

use super::Generator;
use super::types::Ty;
use crate::random::below;

const DERIVES: &str = "#[derive(Clone, Copy, Data)]";

fn digest(ty: &Ty, arms: &str) -> String {
    format!(
        "#[device] impl Digest for {ty} {{ fn digest(&self) -> u64 {{ match self {{ {arms} }} }} }}\n"
    )
}

/// An arm that stirs the fields `f0`, `f1` and so on, given the pattern around them.
fn arm(seed: usize, count: usize, pattern: impl Fn(String) -> String) -> String {
    let names = (0..count).map(|index| format!("f{index}, ")).collect();
    let stir = |hash, index| format!("mix({hash}, Digest::digest(f{index}))");
    format!("{} => {}, ", pattern(names), (0..count).fold(seed.to_string(), stir))
}

impl Generator {
    pub(super) fn struct_declaration(&self, number: usize) -> String {
        let (ty, fields) = (Ty::Struct(number), &self.structs[number]);
        let list: String =
            fields.iter().enumerate().map(|(index, ty)| format!("f{index}: {ty}, ")).collect();
        let mut text = format!("{DERIVES} struct {ty} {{ {list}}}\n");
        text += &digest(&ty, &arm(0, fields.len(), |names| format!("Self {{ {names}}}")));
        text += &format!(
            "#[device] impl std::ops::AddAssign for {ty} {{ \
             fn add_assign(&mut self, it: Self) {{ self.f0 = it.f0; }} }}\n"
        );
        if self.is_indexed(number) {
            // The two methods differ, so a result shows which was called.
            let (element, last) =
                (&fields[0], fields.iter().rposition(|ty| *ty == fields[0]).unwrap_or(0));
            text += &format!(
                "#[device] impl std::ops::Index<bool> for {ty} {{ type Output = {element}; \
                 fn index(&self, it: bool) -> &{element} {{ if it {{ &self.f0 }} else {{ &self.f{last} }} }} }}\n\
                 #[device] impl std::ops::IndexMut<bool> for {ty} {{ \
                 fn index_mut(&mut self, it: bool) -> &mut {element} {{ \
                 if it {{ &mut self.f{last} }} else {{ &mut self.f0 }} }} }}\n"
            );
        }
        text
    }

    pub(super) fn enum_declaration(&self, number: usize) -> String {
        let (ty, variants) = (Ty::Enum(number), &self.enums[number]);
        let is_plain = variants.iter().all(Vec::is_empty);
        let (mut list, mut arms, mut imports) = (String::new(), String::new(), String::new());
        for (index, fields) in variants.iter().enumerate() {
            let around =
                |inner: String| if fields.is_empty() { inner } else { format!("({inner})") };
            list +=
                &format!("V{index}{}", around(fields.iter().map(|ty| format!("{ty}, ")).collect()));
            if is_plain && below(3) > 0 {
                list += &format!(" = {}", 200 - 150 * index as i32 + below(100) as i32);
            }
            list += ", ";
            arms += &arm(index, fields.len(), |names| format!("Self::V{index}{}", around(names)));
            imports += &format!("V{index} as {ty}V{index}, ");
        }
        let names = format!("use {ty}::{{{imports}}};\ntype Alias{number} = {ty};\n");
        format!("{DERIVES} enum {ty} {{ {list}}}\n{names}{}", digest(&ty, &arms))
    }
}
