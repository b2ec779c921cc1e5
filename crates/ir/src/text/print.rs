//! Writes a kernel as text.

use super::words::spell;
use crate::{
    Def, Entity, Family, Function, Inst, InstData, Kernel, Label, MessageData, Op, Param,
    ParamKind, Phase, Piece, Region, Relocation, SlotData, Span, SymbolData, Type, Value, float,
};
use rustc_hash::FxHashMap;
use std::fmt::{Display, Formatter, Result};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        // Naming every field keeps a new one from being left out.
        let Self {
            name,
            params,
            body,
            callees,
            symbols,
            relocations,
            shares,
            messages,
            trusted,
            files,
            inlinings,
            phase,
            own_shared,
            warp_width,
            fast_math,
            indexes_never_wrap,
            floats_fit_integers,
            has_fixed_shared_layout,
            lanes_may_part,
            has_strict_barriers,
            max_threads,
            min_blocks,
            block,
            cluster,
        } = self;
        if *phase != Phase::SOURCE {
            let families = Family::ALL.iter().filter(|&&family| phase.allows(family));
            writeln!(f, "phase {}", list(families.map(spell)))?;
        }
        for (name, sizes) in [("block", block), ("cluster", cluster)] {
            if let Some([x, y, z]) = sizes {
                writeln!(f, "{name} {x}, {y}, {z}")?;
            }
        }
        let numbers = [
            ("warp_width", Some(*warp_width).filter(|&width| width != 32)),
            ("max_threads", *max_threads),
            ("min_blocks", *min_blocks),
        ];
        for (name, number) in numbers {
            if let Some(number) = number {
                writeln!(f, "{name} {number}")?;
            }
        }
        let flags = [
            ("fast_math", fast_math),
            ("indexes_never_wrap", indexes_never_wrap),
            ("floats_fit_integers", floats_fit_integers),
            ("has_fixed_shared_layout", has_fixed_shared_layout),
            ("lanes_may_part", lanes_may_part),
            ("has_strict_barriers", has_strict_barriers),
        ];
        for (name, _) in flags.iter().filter(|(_, is_set)| **is_set) {
            writeln!(f, "{name}")?;
        }
        for file in files {
            writeln!(f, "file {file:?}")?;
        }
        for inlining in inlinings {
            let [innermost, home] = [inlining.innermost, inlining.home].map(span_text);
            writeln!(f, "inlining {innermost} {home}")?;
        }
        for (symbol, data) in symbols.iter() {
            writeln!(f, "{symbol:?} = {}", symbol_text(data))?;
        }
        for Relocation { holder, offset, target } in relocations {
            writeln!(f, "relocation {holder:?}, {offset}, {target:?}")?;
        }
        if !shares.symbols.is_empty() || shares.align != 0 {
            writeln!(f, "shares {} {}", shares.align, list(shares.symbols.iter().map(spell)))?;
        }
        if let Some(symbol) = own_shared {
            writeln!(f, "own_shared {symbol:?}")?;
        }
        for (message, data) in messages.iter() {
            writeln!(f, "{message:?} ={}", message_text(data))?;
        }
        if !trusted.is_empty() {
            writeln!(f, "trusted {}", list(trusted.iter().map(spell)))?;
        }
        for (callee, function) in callees.iter() {
            write!(f, "{callee:?} {:?}", function.name.as_deref().unwrap_or_default())?;
            Printer::new(function, f).function(&[])?;
        }
        write!(f, "kernel {name:?}")?;
        Printer::new(body, f).function(params)
    }
}

fn span_text(Span { file, line, column, inlined }: Span) -> String {
    match inlined.0 {
        0 => format!("at {file}:{line}:{column}"),
        number => format!("at {file}:{line}:{column} inlined {number}"),
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        Printer::new(self, f).function(&[])
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn symbol_text(SymbolData { name, space, size, align, init }: &SymbolData) -> String {
    let mut text = format!("{} {name:?} align {align}", spell(space));
    if let Some(size) = size {
        text += &format!(" size {size}");
    }
    if !init.is_empty() {
        text += " init ";
        text.extend(init.iter().map(|byte| format!("{byte:02x}")));
    }
    text
}

fn message_text(MessageData { pieces, purpose }: &MessageData) -> String {
    let mut text = String::new();
    for piece in pieces {
        text += &match piece {
            Piece::Text(literal) => format!(" {literal:?}"),
            Piece::Field(field) => format!(" {}", spell(field)),
        };
    }
    if let Some(purpose) = purpose {
        text += &format!(" for {}", spell(purpose));
    }
    text
}

fn constant_text(ty: Type, bits: u64) -> String {
    let number = float::decode(if ty.is_float() { ty } else { Type::F64 }, bits);
    match ty {
        Type::BOOL => (bits != 0).to_string(),
        _ if ty.is_bool() => format!("{bits}{ty:?}"),
        _ if ty.is_int() => format!("{}{ty:?}", ty.signed(bits)),
        _ if !number.is_finite() => format!("{bits:#x}_{ty:?}"),
        // The shortest digits of a single are fewer, and nearly always come back through a double.
        _ => {
            let short = format!("{:?}", number as f32);
            let is_exact = short.parse().is_ok_and(|read| float::encode(ty, read) == bits);
            if is_exact { format!("{short}{ty:?}") } else { format!("{number:?}{ty:?}") }
        }
    }
}

/// The numbers that one kind of entity is printed under.
struct Numbers(Option<FxHashMap<usize, usize>>);

impl Numbers {
    fn of(&mut self, entity: impl Entity) -> usize {
        let Some(seen) = &mut self.0 else { return entity.index() };
        let next = seen.len();
        *seen.entry(entity.index()).or_insert(next)
    }
}

struct Printer<'a, 'f> {
    function: &'a Function,
    f: &'a mut Formatter<'f>,
    values: Numbers,
    labels: Numbers,
    indent: usize,
}

impl<'a, 'f> Printer<'a, 'f> {
    fn new(function: &'a Function, f: &'a mut Formatter<'f>) -> Self {
        let [values, labels] = [(); 2].map(|()| Numbers(f.alternate().then(FxHashMap::default)));
        Self { function, f, values, labels, indent: 0 }
    }

    fn function(mut self, described: &[Param]) -> Result {
        let function = self.function;
        let params = function.params().iter().enumerate().map(|(index, &value)| {
            let mut text = self.definition(value);
            if let Some(Param { name, kind, hidden }) = described.get(index) {
                text += &format!(" {name:?}");
                if *kind != ParamKind::Scalar {
                    text += &format!(" {}", spell(kind));
                }
                if let Some(hidden) = hidden {
                    text += &format!(" for {}", spell(hidden));
                }
            }
            text
        });
        let params = list(params);
        write!(self.f, "({params})")?;
        if !function.results.is_empty() {
            write!(self.f, " to {}", list(function.results.iter().map(spell)))?;
        }
        self.region(function.body)?;
        writeln!(self.f)
    }

    fn region(&mut self, region: Region) -> Result {
        let data = &self.function[region];
        if data.cold {
            write!(self.f, " cold")?;
        }
        if let Some(copies) = data.unroll {
            write!(self.f, " unroll {copies}")?;
        }
        writeln!(self.f, " {{")?;
        if region == self.function.body {
            self.variables()?;
        }
        self.indent += 2;
        data.insts.iter().try_for_each(|&inst| self.instruction(inst))?;
        self.indent -= 2;
        write!(self.f, "{:1$}}}", "", self.indent)
    }

    fn variables(&mut self) -> Result {
        for (local, ty) in self.function.locals.iter() {
            writeln!(self.f, "  {local:?} = {ty:?}")?;
        }
        for (slot, SlotData { name, size, align }) in self.function.slots.iter() {
            writeln!(self.f, "  {slot:?} = {name:?} align {align} size {size}")?;
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Result {
        let InstData { op, ref args, ref results, span } = self.function[inst];
        let mut line = self.definitions(results);
        if !results.is_empty() {
            line += " = ";
        }
        line += &match op {
            Op::Block(_) => format!("block {}", self.label(inst)),
            Op::If(_) => format!("if {}", self.label(inst)),
            Op::Loop(_) => format!("loop {}", self.label(inst)),
            Op::Break(label) => format!("break {}", self.label(label)),
            Op::Continue(label) => format!("continue {}", self.label(label)),
            _ => spell(&op),
        };
        if !args.is_empty() {
            line += " ";
            line += &list(args.iter().map(|&arg| self.operand(arg)));
        }
        if span != Span::NONE {
            line += &format!(" {}", span_text(span));
        }
        if let Op::Loop(body) = op {
            line += &format!(" ({})", self.definitions(&self.function[body].params));
        }
        write!(self.f, "{:1$}{line}", "", self.indent)?;
        for (index, &region) in op.regions().iter().enumerate() {
            if index > 0 {
                write!(self.f, " else")?;
            }
            self.region(region)?;
        }
        writeln!(self.f)
    }

    fn label(&mut self, label: Label) -> String {
        format!("@{}", self.labels.of(label))
    }

    fn definition(&mut self, value: Value) -> String {
        format!("v{}: {:?}", self.values.of(value), self.function.ty(value))
    }

    fn definitions(&mut self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.definition(value)))
    }

    fn operand(&mut self, value: Value) -> String {
        match self.function.values[value] {
            (ty, Def::Const(bits)) => constant_text(ty, bits),
            (ty, Def::Undef) => format!("undef_{ty:?}"),
            _ => format!("v{}", self.values.of(value)),
        }
    }
}
