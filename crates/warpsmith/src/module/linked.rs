//! A kernel that has been told where its variables are on one device.
//!
//! Addresses differ from run to run, so code that held them would never be found in the cache. It reads
//! them from a table, whose address is one more argument, and no back end has to link anything.

use crate::program::{Argument, Program};
use crate::render::Sources;
use crate::{Buffer, Device, DeviceKind, Error, Grid, Result};
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{
    Access, Alu, Builder, Kernel, Op, ParamKind, SideTable, Space, Symbol, Type, Value,
};
use warpsmith_opt::{edit, passes, rewrite};

pub(super) struct Linked {
    program: Program,
    table: Option<Buffer<u64>>,
}

impl Linked {
    /// A symbol that has no address stays in the kernel.
    pub fn new(
        mut kernel: Kernel,
        addresses: &SideTable<Symbol, Option<u64>>,
        device: &Device,
        sources: &Sources,
    ) -> Result<Self> {
        let placed = kernel.symbols.keys().filter_map(|it| Some((it, addresses[it]?)));
        let (symbols, words): (Vec<_>, Vec<_>) = placed.unzip();
        // The checker has no cache, would count the table's reads, and alone runs what cannot be inlined.
        let table = if symbols.is_empty() || device.kind() == DeviceKind::Check {
            replace_addresses(&mut kernel, |b, symbol| Some(b.i64(addresses[symbol]?)));
            None
        } else {
            passes::inline_calls(&mut kernel, passes::Calls::None)
                .map_err(|it| Error::with_sources(&it, sources))?;
            read_from_table(&mut kernel, &symbols);
            Some(device.upload(&words)?)
        };
        kernel.relocations.clear();
        for symbol in symbols {
            let data = &mut kernel.symbols[symbol];
            (data.space, data.size, data.init) = (Space::Constant, Some(1), Vec::new());
        }
        Ok(Self { program: Program::with_sources(kernel, sources.clone()), table })
    }

    /// # Safety
    ///
    /// As for [`Program::launch`].
    pub unsafe fn launch(&self, device: &Device, grid: Grid, args: &[Argument<'_>]) -> Result<()> {
        let mut args = SmallVec::<[_; 16]>::from_slice(args);
        if let Some(table) = &self.table {
            args.push(Argument::Buffer { extent: table.extent(), is_writable: false });
        }
        // SAFETY: the caller's promise; and the kernel only reads the table.
        unsafe { self.program.launch(device, grid, &args) }
    }
}

fn read_from_table(kernel: &mut Kernel, symbols: &[Symbol]) {
    let kind = ParamKind::Buffer { align: 8, writable: false };
    let table = kernel.add_param("<variables>", kind, Type::I64);
    let mut addresses = SideTable::<Symbol, Option<Value>>::default();
    let read_all = |b: &mut Builder| {
        for (&symbol, index) in symbols.iter().zip(0..) {
            let place = b.alu_with(Alu::Add, table, 8 * index);
            addresses[symbol] = Some(b.load(Type::I64, Access::new(Space::Constant, 8), place));
        }
    };
    edit(&mut kernel.body, |b| b.prepend(b.body, read_all));
    replace_addresses(kernel, |_, symbol| addresses[symbol]);
}

fn replace_addresses(kernel: &mut Kernel, address: impl Fn(&mut Builder, Symbol) -> Option<Value>) {
    let Kernel { body, callees, symbols, .. } = kernel;
    for function in std::iter::once(body).chain(callees.values_mut()) {
        rewrite(function, |b, inst| {
            let Op::SymbolAddress(symbol) = inst.op else { return None };
            let address = address(b, symbol)?;
            // The symbol told which space a generic access to it is in, and a number does not.
            Some(smallvec![b.to_generic(symbols[symbol].space, address)])
        });
    }
}
