//! Replaces every call with a copy of its callee.

use super::copy::{Copier, Source};
use crate::rewrite;
use warpsmith_ir::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use warpsmith_ir::{
    Builder, Callee, Class, Diagnostic, Entity, Function, InstData, Kernel, Label, Local, Op,
    Region, SideTable, Slot, Span, Table, Value, Values,
};

/// Refuses recursion, and a kernel that would pass the limits, before copying anything.
pub fn inline_calls(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    Measurer { kernel, extents: SideTable::default() }.region(&kernel.body, kernel.body.body, 0)?;
    let callees = std::mem::take(&mut kernel.callees);
    if !callees.is_empty() {
        rewrite(&mut kernel.body, |b, inst| match inst.op {
            Op::Call(callee) => Some(inline(b, &callees, &callees[callee], &inst.args)),
            _ => None,
        });
    }
    Ok(())
}

/// Appends a copy of `function`, and of the `callees` that it calls, and gives its results.
pub fn inline(
    b: &mut Builder,
    callees: &Table<Callee, Function>,
    function: &Function,
    args: &[Value],
) -> Values {
    let (first_local, first_slot) = (b.locals.len(), b.slots.len());
    for &ty in function.locals.values() {
        b.local(ty);
    }
    for slot in function.slots.values() {
        b.slots.push(slot.clone());
    }
    let end = b.begin_block(&function.results);
    let mut copier = Copier::default();
    copier.bind(function.params(), args);
    let mut call = Call { callees, function, end, first_local, first_slot };
    copier.copy(b, &mut call, &function[function.body].insts);
    b.end()
}

struct Call<'a> {
    callees: &'a Table<Callee, Function>,
    function: &'a Function,
    end: Label,
    first_local: usize,
    first_slot: usize,
}

impl Source for Call<'_> {
    fn function<'a>(&'a self, _: &'a Builder) -> &'a Function {
        self.function
    }

    fn adapt(&mut self, b: &mut Builder, data: &mut InstData) -> Option<Values> {
        match &mut data.op {
            Op::Call(callee) => {
                return Some(inline(b, self.callees, &self.callees[*callee], &data.args));
            }
            Op::Get(local) | Op::Set(local) => {
                *local = Local::new(self.first_local + local.index())
            }
            Op::SlotAddress(slot) => *slot = Slot::new(self.first_slot + slot.index()),
            Op::Return => data.op = Op::Break(self.end),
            _ => {}
        }
        None
    }
}

/// How large and how deep a region is once its calls are inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    size: usize,
    depth: usize,
}

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Unseen,
    Open,
    Done(Extent),
}

struct Measurer<'a> {
    kernel: &'a Kernel,
    extents: SideTable<Callee, Progress>,
}

impl Measurer<'_> {
    fn region(
        &mut self,
        function: &Function,
        region: Region,
        depth: usize,
    ) -> Result<Extent, Diagnostic> {
        let mut extent = Extent::default();
        for &inst in &function[region].insts {
            let InstData { op, span, .. } = function[inst];
            extent.size += 1;
            let mut include = |inner: Extent| {
                extent = Extent {
                    size: extent.size + inner.size,
                    depth: extent.depth.max(inner.depth + 1),
                };
            };
            if depth <= MAX_DEPTH {
                for &inner in op.regions() {
                    include(self.region(function, inner, depth + 1)?);
                }
                if let Op::Call(callee) = op {
                    include(self.callee(callee, span, depth + 1)?);
                }
            }
            if depth + extent.depth > MAX_DEPTH {
                return Err(self.refuse(
                    Class::Limit,
                    span,
                    &format!("nests more than {MAX_DEPTH} deep"),
                ));
            }
            if extent.size > MAX_INSTRUCTIONS {
                let problem = format!(
                    "has more than {MAX_INSTRUCTIONS} instructions once its calls are inlined"
                );
                return Err(self.refuse(Class::Limit, span, &problem));
            }
        }
        Ok(extent)
    }

    fn callee(&mut self, callee: Callee, span: Span, depth: usize) -> Result<Extent, Diagnostic> {
        match self.extents[callee] {
            Progress::Done(extent) => Ok(extent),
            Progress::Open => Err(self
                .refuse(Class::Unsupported, span, "uses recursion")
                .help("write a loop instead")),
            Progress::Unseen => {
                self.extents[callee] = Progress::Open;
                let function = &self.kernel.callees[callee];
                let mut extent = self.region(function, function.body, depth)?;
                extent.size += function.locals.len() + function.slots.len();
                self.extents[callee] = Progress::Done(extent);
                Ok(extent)
            }
        }
    }

    fn refuse(&self, class: Class, span: Span, problem: &str) -> Diagnostic {
        self.kernel.refusal(class, problem).at(self.kernel.locate(span))
    }
}
