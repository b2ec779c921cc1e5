//! The C header, which declares the exports and the types that they mention as ispc's does.

use crate::tree::{Linkage, Unit};
use crate::types::{Basic, Kind, Rate, Type, Types};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

const START: &str = "\
#include <stdint.h>
#ifndef __cplusplus
#include <stdbool.h>
#endif

#ifndef __ISPC_ALIGN__
#define __ISPC_ALIGN__(x) __attribute__((aligned(x)))
#endif

#ifdef __cplusplus
namespace ispc {
#endif

";
const IF_EXTERN_C: &str =
    "#if defined(__cplusplus) && (!defined(__ISPC_NO_EXTERN_C) || !__ISPC_NO_EXTERN_C)";

impl Unit {
    /// With a `guard`, that macro takes the place of `#pragma once`.
    pub fn header(&self, guard: Option<&str>) -> String {
        let mut writer = Writer {
            types: &self.types,
            defined: FxHashSet::default(),
            later: VecDeque::new(),
            forward: String::new(),
            text: String::new(),
        };
        let mut functions = String::new();
        for (id, function) in self.functions.iter().filter(|(_, it)| it.linkage == Linkage::Export)
        {
            let signature = self.signature(id);
            let [cpp, c] = ["&", "*"].map(|reference| {
                let params = signature.params.iter().zip(&function.param_names);
                let params: Vec<_> =
                    params.map(|(&ty, name)| writer.declare(ty, name, reference)).collect();
                let call = format!("{}({})", function.name, list(&params));
                format!("extern {};\n", writer.declare(signature.result, &call, reference))
            });
            functions +=
                &if cpp == c { c } else { format!("#ifdef __cplusplus\n{cpp}#else\n{c}#endif\n") };
        }
        // The program defines these functions itself, and so needs only their types.
        for (id, _) in self.functions.iter().filter(|(_, it)| it.linkage == Linkage::C) {
            let signature = self.signature(id);
            for &ty in signature.params.iter().chain([&signature.result]) {
                writer.declare(ty, "", "*");
            }
        }
        while let Some(ty) = writer.later.pop_front() {
            writer.define(ty);
        }
        let (open, close) = match guard {
            Some(guard) => (format!("#ifndef {guard}\n#define {guard}\n"), "#endif\n"),
            None => ("#pragma once\n".into(), ""),
        };
        let Writer { forward, text, .. } = writer;
        format!(
            "// Written by warpsmith from an ISPC file. Changes will be lost.\n\n{open}{START}{forward}\n{text}\
             {IF_EXTERN_C}\nextern \"C\" {{\n#endif\n{functions}{IF_EXTERN_C}\n}}\n#endif\n\n\
             #ifdef __cplusplus\n}}\n#endif\n{close}"
        )
    }
}

fn list(params: &[String]) -> String {
    if params.is_empty() { "void".into() } else { params.join(", ") }
}

pub(crate) fn c_name(basic: Basic) -> String {
    match basic {
        Basic::F16 => "_Float16".into(),
        _ if basic.is_integer() => format!("{}_t", basic.name()),
        _ => basic.name().into(),
    }
}

struct Writer<'a> {
    types: &'a Types,
    defined: FxHashSet<String>,
    /// Structs that are only pointed to so far.
    later: VecDeque<Type>,
    forward: String,
    text: String,
}

impl Writer<'_> {
    /// `inner` with this type. A reference is written with the sign `reference`.
    fn declare(&mut self, ty: Type, inner: &str, reference: &str) -> String {
        self.wrap(ty, inner.into(), reference, false)
    }

    fn wrap(
        &mut self,
        ty: Type,
        mut inner: String,
        reference: &str,
        is_pointed_to: bool,
    ) -> String {
        let (types, constness) = (self.types, if ty.is_const { "const " } else { "" });
        let is_wide = types.width(ty.rate) > 1 && !matches!(ty.kind, Kind::Struct(_));
        if is_pointed_to && (is_wide || matches!(ty.kind, Kind::Array(..) | Kind::Function(_))) {
            inner = format!("({inner})");
        }
        let name = match ty.kind {
            Kind::Array(_, length) => {
                let length = if length == 0 { String::new() } else { length.to_string() };
                return self.wrap(
                    types.part(ty, 0),
                    format!("{inner}[{length}]"),
                    reference,
                    false,
                );
            }
            Kind::Vector(_, length) if is_wide => {
                return self.wrap(
                    types.part(ty, 0),
                    format!("{inner}[{length}]"),
                    reference,
                    false,
                );
            }
            _ if is_wide => {
                let each = format!("{inner}[{}]", types.width(ty.rate));
                return self.wrap(ty.with_rate(Rate::Uniform), each, reference, false);
            }
            Kind::Pointer(to) => {
                return self.wrap(types.get(to), format!("*{constness}{inner}"), reference, true);
            }
            Kind::Reference(to) => {
                return self.wrap(types.get(to), format!("{reference}{inner}"), reference, true);
            }
            Kind::Function(id) => {
                let signature = &types.signatures[id];
                let params: Vec<_> =
                    signature.params.iter().map(|&ty| self.declare(ty, "", reference)).collect();
                return self.wrap(
                    signature.result,
                    format!("{inner}({})", list(&params)),
                    reference,
                    false,
                );
            }
            Kind::Basic(basic) => c_name(basic),
            Kind::Struct(_) if is_pointed_to => {
                let name = format!("struct {}", self.name(ty));
                if self.defined.insert(name.clone()) {
                    self.forward += &format!("{name};\n");
                    self.later.push_back(ty);
                }
                name
            }
            Kind::Enum(_) => format!("enum {}", self.define(ty)),
            Kind::Struct(_) | Kind::Vector(..) => format!("struct {}", self.define(ty)),
            _ => "void".into(),
        };
        format!("{constness}{name} {inner}").trim_end().into()
    }

    fn name(&self, ty: Type) -> String {
        match (ty.kind, ty.rate) {
            (Kind::Struct(id), Rate::Varying) => {
                format!("v{}_varying_{}", self.types.gang, self.types.structs[id].name)
            }
            (Kind::Struct(id), _) if ty.is_soa() => {
                format!("{}_SOA{}", self.types.structs[id].name, self.types.width(ty.rate))
            }
            (Kind::Struct(id), _) => self.types.structs[id].name.clone(),
            (Kind::Enum(id), _) => self.types.enums[id].name.clone(),
            (Kind::Vector(basic, length), _) => format!("{}{length}", c_name(basic)),
            _ => unreachable!("only these types have definitions"),
        }
    }

    /// Writes a type's definition, after those that it needs, and gives its name.
    fn define(&mut self, ty: Type) -> String {
        let (name, types, ty) = (self.name(ty), self.types, ty.mutable());
        if !self.defined.insert(name.clone()) {
            return name;
        }
        let aligned = |ty| format!("__ISPC_ALIGN__({}) ", types.layout(ty).align);
        let (family, definition) = match ty.kind {
            Kind::Enum(id) => {
                let values = types.enums[id]
                    .values
                    .iter()
                    .map(|(name, value)| format!("    {name} = {}", value.cast_signed()));
                ("ENUM", format!("enum {name} {{\n{}\n}};", values.collect::<Vec<_>>().join(",\n")))
            }
            Kind::Vector(basic, length) => (
                "VECTOR",
                format!("struct {}{name} {{ {} v[{length}]; }};", aligned(ty), c_name(basic)),
            ),
            Kind::Struct(id) => {
                let Some(members) = &types.structs[id].members else { return name };
                let members = members.iter().zip(0..).map(|((name, _), index)| {
                    let member = types.part(ty, index);
                    let align = if member.is_varying() { aligned(member) } else { String::new() };
                    format!("    {align}{};\n", self.declare(member, name, "*"))
                });
                let (members, is_aligned) =
                    (members.collect::<String>(), types.structs[id].align > 0);
                (
                    "STRUCT",
                    format!(
                        "struct {}{name} {{\n{members}}};",
                        if is_aligned { aligned(ty) } else { String::new() }
                    ),
                )
            }
            _ => return name,
        };
        // Headers of several files may define the same type.
        self.text += &format!(
            "#ifndef __ISPC_{family}_{name}__\n#define __ISPC_{family}_{name}__\n{definition}\n#endif\n\n"
        );
        name
    }
}
