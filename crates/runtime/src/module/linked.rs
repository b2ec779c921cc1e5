//! A kernel that has been told where its variables are in one context.
//!
//! Addresses differ from run to run, so code that held them would never be found in the cache. It reads
//! them from a table, whose address is one more argument, and no back end has to link anything.

use crate::backend::Compiler;
use crate::{Allocation, Argument, Grid, Padding, Program, Result, Sources, Stream};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;
use warpsmith_ir::Hidden;
use warpsmith_ir::{Access, Alu, Builder, Kernel, Op, SideTable, Space, Symbol, Type};
use warpsmith_opt::{edit, rewrite};

pub struct Linked {
    program: Program,
    table: Option<Allocation>,
}

impl Linked {
    /// A symbol that has no address stays in the kernel. Call it on a deep stack.
    pub fn new(
        mut kernel: Kernel,
        addresses: &SideTable<Symbol, Option<u64>>,
        stream: &Stream,
        sources: &Sources,
    ) -> Result<Self> {
        let placed = kernel.symbols.keys().filter_map(|it| Some((it, addresses[it]?)));
        let placed: Vec<_> = placed.collect();
        // The allocations hold the first values now, so the kernel's own symbols need no room.
        kernel.relocations.clear();
        for &(symbol, _) in &placed {
            kernel.symbols[symbol].size = Some(1);
            kernel.symbols[symbol].init = Vec::new();
        }
        // The checker has no cache, would count the table's reads, and names symbols in its reports.
        if placed.is_empty() || stream.context().hardware().compiler == Compiler::Interpreter {
            let program = Program::with_sources(kernel, sources.clone()).interpreted_with(placed);
            return Ok(Self { program, table: None });
        }

        let (symbols, words): (Vec<_>, Vec<_>) = placed.into_iter().unzip();
        read_from_table(&mut kernel, &symbols);
        for symbol in symbols {
            // Nothing refers to it any more, and every back end can hold a constant.
            kernel.symbols[symbol].space = Space::Constant;
        }
        let table = stream.upload(bytemuck::cast_slice(&words))?;
        // Any stream may launch it next, with no event.
        stream.finish()?;
        Ok(Self { program: Program::with_sources(kernel, sources.clone()), table: Some(table) })
    }

    /// # Safety
    ///
    /// As for [`Program::launch`]. The stream must be of the context in which this was linked.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[Argument<'_>],
        padding: Padding,
    ) -> Result<()> {
        let table = self.table.as_ref().map(|table| table.address().to_le_bytes());
        let mut args = SmallVec::<[_; 16]>::from_slice(args);
        if let Some(address) = &table {
            args.push(Argument::Value(address));
        }
        // SAFETY: the caller's promise; and the kernel only reads the table.
        unsafe { self.program.launch(stream, grid, &args, padding) }
    }
}

/// Each function reads the addresses that it uses as it starts.
fn read_from_table(kernel: &mut Kernel, placed: &[Symbol]) {
    let table = kernel.params.len();
    kernel.add_hidden(Hidden::Variables);
    let mut places = SideTable::<Symbol, Option<(u64, Space)>>::default();
    for (&symbol, index) in placed.iter().zip(0..) {
        places[symbol] = Some((8 * index, kernel.symbols[symbol].space));
    }
    for function in kernel.functions_mut() {
        let mut used = BTreeMap::new();
        function.walk(function.body, &mut |_, inst| {
            if let Op::SymbolAddress(symbol) = inst.op
                && let Some((offset, space)) = places[symbol]
            {
                used.insert(offset, (symbol, space));
            }
        });
        let mut addresses = FxHashMap::default();
        let read_all = |b: &mut Builder| {
            for (offset, (symbol, space)) in used {
                let table = b.kernel_param(table, Type::I64);
                let place = b.alu_with(Alu::Add, table, offset);
                let address = b.load(Type::I64, Access::new(Space::Constant, 8), place);
                // The symbol told which space a generic access to it is in, and a number does not.
                addresses.insert(symbol, b.to_generic(space, address));
            }
        };
        edit(function, |b| b.prepend(b.body, read_all));
        rewrite(function, |_, inst| {
            let Op::SymbolAddress(symbol) = inst.op else { return None };
            Some(smallvec![*addresses.get(&symbol)?])
        });
    }
}
