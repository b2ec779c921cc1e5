//! The walk that most passes share: replace some instructions, and keep the rest.

use smallvec::smallvec;
use warpsmith_ir::{Builder, Function, InstData, Kernel, Region, SideTable, Value, Values};

/// Lends `function` to a builder.
pub fn edit<T>(function: &mut Function, change: impl FnOnce(&mut Builder) -> T) -> T {
    let mut builder = Builder::new(std::mem::take(function));
    let result = change(&mut builder);
    *function = builder.finish();
    result
}

/// Offers each instruction, in program order and with its operands up to date, to `replace`.
///
/// What `replace` emits goes before the instruction, has its span, and is not offered again. If it
/// returns values, they stand for the instruction's results and the instruction goes.
pub fn rewrite(
    function: &mut Function,
    mut replace: impl FnMut(&mut Builder, &InstData) -> Option<Values>,
) {
    let mut renamed = Renaming::default();
    edit(function, |b| rewrite_region(b, b.body, &mut renamed, &mut replace));
}

/// Replaces each instruction with one result for which `replace` gives a value.
pub fn replace_values(
    kernel: &mut Kernel,
    mut replace: impl FnMut(&mut Builder, &InstData) -> Option<Value>,
) {
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| replace(b, inst).map(|value| smallvec![value]));
    }
}

/// Most lowerings have nothing to do in most kernels, and looking is far cheaper than rewriting.
pub fn has(kernel: &Kernel, mut test: impl FnMut(&InstData) -> bool) -> bool {
    kernel.functions().any(|function| function.has(&mut test))
}

fn rewrite_region(
    b: &mut Builder,
    region: Region,
    renamed: &mut Renaming,
    replace: &mut impl FnMut(&mut Builder, &InstData) -> Option<Values>,
) {
    let insts = std::mem::take(&mut b[region].insts);
    b[region].insts.reserve(insts.len());
    let outer = b.switch_to(region);
    for inst in insts {
        renamed.apply(&mut b[inst].args);
        let data = b[inst].clone();
        b.span = data.span;
        if let Some(values) = replace(b, &data) {
            renamed.insert_all(&data.results, &values);
            continue;
        }
        b.append(inst);
        for &inner in data.op.regions() {
            rewrite_region(b, inner, renamed, replace);
        }
    }
    b.switch_to(outer);
}

/// The values that stand for others. Uses follow definitions, so one walk in order updates them all.
#[derive(Default)]
pub(crate) struct Renaming(SideTable<Value, Option<Value>>);

impl Renaming {
    #[inline]
    pub fn get(&self, value: Value) -> Value {
        self.0[value].unwrap_or(value)
    }

    #[inline]
    pub fn apply(&self, values: &mut [Value]) {
        for value in values {
            *value = self.get(*value);
        }
    }

    pub fn insert(&mut self, old: Value, new: Value) {
        self.0[old] = Some(new);
    }

    pub fn insert_all(&mut self, old: &[Value], new: &[Value]) {
        debug_assert_eq!(old.len(), new.len());
        for (&old, &new) in old.iter().zip(new) {
            self.insert(old, new);
        }
    }
}
