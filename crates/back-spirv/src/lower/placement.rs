//! Gives each symbol and slot its address.

use super::Workgroup;
use super::generic::{is_in_window, window};

use std::cmp::Reverse;

use warpsmith_ir::{
    Access, Alu, Builder, Class, Diagnostic, Function, Hidden, InstData, Kernel, Op, SideTable,
    Space, Special, Symbol, SymbolData, Type, Value,
};
use warpsmith_lower::{PrivateMemory, report};
use warpsmith_opt::analysis::{Step, Worklist};
use warpsmith_opt::{replace_values, rewrite};

const TABLES_ALIGN: u32 = 256;
/// An instruction has at most 65,535 words, and one lists all the words of the tables.
const MAX_EMBEDDED_BYTES: u64 = 255 << 10;
const MAX_SHARED_BYTES: u64 = 1 << 20;

/// Shared memory, private memory and the constant tables are each one run of bytes.
pub struct Memory {
    /// Without what a launch adds.
    pub shared_bytes: u32,
    pub has_dynamic_shared: bool,
    pub private_bytes: u32,
    /// The runtime passes their address. In a module that stands alone they are an array, and a
    /// `Generic` load now stands for a read of that, at the offset in its address's low half.
    pub tables: Vec<u8>,
}

/// Some words of shared memory that a lowering has taken for itself.
#[derive(Clone, Copy)]
pub struct OwnShared {
    symbol: Symbol,
    offset: u32,
}

impl OwnShared {
    pub fn address(self, b: &mut Builder) -> Value {
        let start = b.value(Op::SymbolAddress(self.symbol), &[], Type::I32);
        b.alu_with(Alu::Add, start, self.offset.into())
    }
}

pub fn own_shared_memory(kernel: &mut Kernel, bytes: u32) -> OwnShared {
    let add = || kernel.symbols.push(SymbolData::shared("<barriers>", None, 4));
    let symbol = *kernel.own_shared.get_or_insert_with(add);
    let offset = kernel.symbols[symbol].size.unwrap_or(0);
    kernel.symbols[symbol].size = Some(offset + bytes);
    OwnShared { symbol, offset }
}

fn place(end: &mut u64, size: u32, align: u32) -> u64 {
    *end = end.next_multiple_of(align.into()) + u64::from(size);
    *end - u64::from(size)
}

/// The offsets of shared symbols. Each is placed, in order, since PTX may reach it by a bare number.
struct Shared {
    offsets: SideTable<Symbol, u64>,
    is_dynamic: bool,
    bytes: u64,
}

impl Shared {
    fn of(kernel: &Kernel) -> Self {
        let (mut offsets, mut bytes) = (SideTable::default(), 0);
        let mut symbols: Vec<_> =
            kernel.symbols.iter().filter(|(_, it)| it.space == Space::Shared).collect();
        // Those of no size go most aligned first, so that they all get one address.
        symbols.sort_by_key(|&(symbol, it)| {
            (Some(symbol) == kernel.own_shared, it.size.is_none().then_some(Reverse(it.align)))
        });
        let is_dynamic = symbols.iter().any(|(_, data)| data.size.is_none());
        for (symbol, data) in symbols {
            offsets[symbol] = place(&mut bytes, data.size.unwrap_or(0), data.align);
            // What the launch adds pushes our own memory up, to the next whole word.
            bytes += if is_dynamic && Some(symbol) == kernel.own_shared { 3 } else { 0 };
        }
        Self { offsets, is_dynamic, bytes }
    }
}

/// The constant symbols that are used, end to end.
struct Tables {
    offsets: SideTable<Symbol, Option<u64>>,
    /// Whole words, or nothing if no symbol is used.
    bytes: Vec<u8>,
}

impl Tables {
    fn of(kernel: &Kernel, most: u64) -> Result<Self, Diagnostic> {
        let (mut uses, mut is_linked) = (Vec::new(), SideTable::<Symbol, bool>::default());
        kernel.relocations.iter().for_each(|it| is_linked[it.holder] = true);
        kernel.body.walk(kernel.body.body, &mut |_, inst| match inst.op {
            Op::SymbolAddress(symbol) if kernel.symbols[symbol].space != Space::Shared => {
                uses.push((symbol, inst.span));
            }
            _ => {}
        });

        let (mut offsets, mut bytes) = (SideTable::<Symbol, Option<u64>>::default(), Vec::new());
        for &(symbol, span) in &uses {
            let SymbolData { name, space, size, align, init } = &kernel.symbols[symbol];
            let is_table =
                *space == Space::Constant && !is_linked[symbol] && *align <= TABLES_ALIGN;
            let Some(size) = size.filter(|_| is_table) else {
                let why =
                    format!("uses the global variable `{name}`, which a SPIR-V module cannot hold");
                return Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(span)));
            };
            if offsets[symbol].is_none() {
                let mut end = bytes.len() as u64;
                let start = *offsets[symbol].insert(place(&mut end, size, *align));
                require_room(kernel, "constant data", end, most)?;
                bytes.resize(end as usize, 0);
                bytes[start as usize..][..init.len()].copy_from_slice(init);
            }
        }
        if !uses.is_empty() {
            bytes.resize((bytes.len() / 4 + 1) * 4, 0);
        }
        Ok(Self { offsets, bytes })
    }
}

fn require_room(kernel: &Kernel, what: &str, bytes: u64, most: u64) -> Result<(), Diagnostic> {
    if bytes > most {
        let why = format!("needs {bytes} bytes of {what}; the most is {most}");
        return Err(kernel.refusal(Class::Limit, why));
    }
    Ok(())
}

pub fn place_memory(kernel: &mut Kernel, workgroup: Workgroup) -> Result<Memory, Diagnostic> {
    let embeds = !report::is_attached(kernel);
    let tables = Tables::of(kernel, if embeds { MAX_EMBEDDED_BYTES } else { i32::MAX as u64 })?;
    let (private, shared) =
        (PrivateMemory::of(&kernel.body, kernel, workgroup.copies())?, Shared::of(kernel));
    require_room(kernel, "shared memory", shared.bytes, MAX_SHARED_BYTES)?;

    if embeds && !tables.bytes.is_empty() {
        read_embedded_tables(&mut kernel.body);
    }
    let base = if embeds || tables.bytes.is_empty() {
        kernel.body.constant(Type::I64, window(Space::Constant))
    } else {
        kernel.add_hidden(Hidden::Tables)
    };
    let own = kernel.own_shared;
    replace_values(kernel, |b, inst| match inst.op {
        Op::SlotAddress(slot) => Some(b.i32(private.offsets[slot]?)),
        Op::SymbolAddress(symbol) if shared.is_dynamic && Some(symbol) == own => {
            let added = b.special(Special::DynamicSharedBytes);
            let end = b.alu_with(Alu::Add, added, shared.offsets[symbol] + 3);
            Some(b.alu_with(Alu::And, end, !3))
        }
        Op::SymbolAddress(symbol) if b.ty(inst.results[0]) == Type::I32 => {
            Some(b.constant(Type::I32, shared.offsets[symbol]))
        }
        Op::SymbolAddress(symbol) => Some(b.alu_with(Alu::Add, base, tables.offsets[symbol]?)),
        _ => None,
    });
    Ok(Memory {
        shared_bytes: shared.bytes as u32,
        has_dynamic_shared: shared.is_dynamic,
        private_bytes: private.bytes,
        tables: tables.bytes,
    })
}

/// Makes each load whose address may come from a table test for that. The test of a table's own
/// address, plus an index of known range, folds away.
fn read_embedded_tables(function: &mut Function) {
    let (from_table, mut loads) =
        (derived_from_tables(function), SideTable::<Value, bool>::default());
    function.walk(function.body, &mut |_, inst| {
        if let Op::Load(Access { space: Space::Global | Space::Constant, .. }) = inst.op {
            loads[inst.results[0]] = from_table[inst.args[0]];
        }
    });
    rewrite(function, |b, inst| {
        let Op::Load(access) = inst.op else { return None };
        let types = b.types(&inst.results);
        let from_table = Op::Load(Access::new(Space::Generic, access.align.into()));
        let load =
            |op| move |b: &mut Builder| b.results_of(op, &inst.args, &b.types(&inst.results));
        loads[inst.results[0]].then(|| {
            let is_there = is_in_window(b, Space::Constant, inst.args[0]);
            b.choose_each(is_there, &types, load(from_table), load(inst.op))
        })
    });
}

/// The values that may carry bits of a table's address, through arithmetic, jumps or memory.
fn derived_from_tables(function: &Function) -> SideTable<Value, bool> {
    let (mut derived, mut is_stored) = (SideTable::<Value, bool>::default(), false);
    let mut work = Worklist::of(function);
    while let Some(step) = work.take() {
        let takes = |args: &[Value]| args.iter().any(|&arg| derived[arg]);
        let (is_reached, values) = match &step {
            Step::Pass { from, to } => (derived[*from], std::slice::from_ref(to)),
            Step::Inst { inst, .. } => {
                let InstData { op, args, results, .. } = &function[*inst];
                let is_reached = match op {
                    Op::SymbolAddress(_) => function.ty(results[0]) == Type::I64,
                    _ if op.access().is_some() => {
                        if takes(&args[2..]) && !std::mem::replace(&mut is_stored, true) {
                            work.restart();
                        }
                        is_stored
                    }
                    _ => op.regions().is_empty() && takes(args),
                };
                (is_reached, &results[..])
            }
        };
        for &value in values.iter().filter(|&&it| is_reached && !function.ty(it).is_bool()) {
            work.update(&mut derived, value, true);
        }
    }
    derived
}
