//! A module's variables, which outlast a launch and are shared by its kernels and the host.
//!
//! Each is an allocation in each context, so every compiled form of every kernel sees the same
//! memory. It is made when a kernel or the host first needs it, so that one which is huge or which we
//! refuse does not spoil the rest of its module.

use super::linked::Linked;
use crate::{Allocation, Error, ErrorKind, Program, Result, Stream, lock, with_deep_stack};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use warpsmith_ir::{Definition, Kernel, SideTable, Space, Symbol, SymbolData};

/// Every device aligns its allocations to this.
const ALLOCATION_ALIGN: u32 = 256;

/// Names a module or a function. None is used twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(u64);

impl Id {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The modules whose variables one context holds. Neither keeps the other alive.
#[derive(Default)]
pub(crate) struct Loaded(Mutex<FxHashMap<Id, Arc<Mutex<Instance>>>>);

/// One module in one context.
#[derive(Default)]
struct Instance {
    variables: FxHashMap<String, Arc<Allocation>>,
    functions: FxHashMap<Id, Arc<Linked>>,
    #[cfg(feature = "ispc")]
    routines: super::ispc::SharedRoutines,
}

/// Where symbols are in one context, by name.
pub(super) type Addresses = FxHashMap<String, u64>;

/// What a module and its functions share. Dropping it frees the variables in every context.
pub(super) struct Variables {
    module: Id,
    /// The names of those that the host may write.
    open_to_host: FxHashSet<String>,
    contexts: Mutex<Vec<Weak<Loaded>>>,
}

impl Variables {
    pub fn new(open_to_host: &[String]) -> Self {
        let open_to_host = open_to_host.iter().cloned().collect();
        Self { module: Id::fresh(), open_to_host, contexts: Mutex::default() }
    }

    pub fn are_used_by(&self, kernel: &Kernel) -> bool {
        !self.symbols_to_place(kernel).is_empty()
    }

    /// A table that nobody can write stays in the kernel, where its loads may fold, unless it holds
    /// an address or another holds its own.
    fn symbols_to_place(&self, kernel: &Kernel) -> Vec<Symbol> {
        let mut is_relocated = SideTable::<Symbol, bool>::default();
        for relocation in &kernel.relocations {
            is_relocated[relocation.holder] = true;
            is_relocated[relocation.target] = true;
        }
        let needs_place = |&(symbol, data): &(Symbol, &SymbolData)| match data.space {
            Space::Global => true,
            Space::Constant => is_relocated[symbol] || self.open_to_host.contains(&data.name),
            _ => false,
        };
        kernel.symbols.iter().filter(needs_place).map(|(symbol, _)| symbol).collect()
    }

    /// A function's program, with the addresses of its variables in the stream's context.
    pub fn link(&self, function: Id, program: &Program, stream: &Stream) -> Result<Arc<Linked>> {
        let instance = self.instance(stream);
        let instance = &mut *lock(&instance);
        if let Some(linked) = instance.functions.get(&function) {
            return Ok(linked.clone());
        }
        let linked = Arc::new(with_deep_stack(|| {
            let addresses = self.place(instance, program.kernel(), stream)?;
            Linked::new(program.kernel().clone(), &addresses, stream, program.sources())
        })?);
        instance.functions.insert(function, linked.clone());
        Ok(linked)
    }

    /// A variable, if the stream's context has it yet.
    pub fn get(&self, name: &str, stream: &Stream) -> Option<Arc<Allocation>> {
        lock(&self.instance(stream)).variables.get(name).cloned()
    }

    /// Makes those of a kernel's variables that the stream's context lacks.
    #[cfg(any(feature = "ptx", feature = "llvm"))]
    pub fn define_symbols(&self, kernel: &Kernel, stream: &Stream) -> Result<()> {
        self.place(&mut lock(&self.instance(stream)), kernel, stream).map(drop)
    }

    /// Like [`Instance::define`], in the stream's context.
    #[cfg(feature = "ispc")]
    pub fn define(
        &self,
        definitions: &[Definition],
        stream: &Stream,
        addresses: &mut Addresses,
        link_code: impl FnOnce(&mut Addresses) -> Result<()>,
    ) -> Result<()> {
        lock(&self.instance(stream)).define(definitions, stream, addresses, link_code)
    }

    #[cfg(feature = "ispc")]
    pub fn routines(&self, stream: &Stream) -> super::ispc::SharedRoutines {
        lock(&self.instance(stream)).routines.clone()
    }

    fn instance(&self, stream: &Stream) -> Arc<Mutex<Instance>> {
        let loaded = stream.context().modules();
        let mut instances = lock(&loaded.0);
        let load = || {
            let mut contexts = lock(&self.contexts);
            contexts.retain(|context| context.strong_count() > 0);
            contexts.push(Arc::downgrade(loaded));
            Arc::default()
        };
        instances.entry(self.module).or_insert_with(load).clone()
    }

    /// The addresses of a kernel's variables, after making those that are new to the instance.
    fn place(
        &self,
        instance: &mut Instance,
        kernel: &Kernel,
        stream: &Stream,
    ) -> Result<SideTable<Symbol, Option<u64>>> {
        let placed = self.symbols_to_place(kernel);
        let mut pointers = SideTable::<Symbol, Vec<_>>::default();
        for relocation in &kernel.relocations {
            let target = kernel.symbols[relocation.target].name.clone();
            pointers[relocation.holder].push((relocation.offset as usize, target));
        }
        let mut by_name = Addresses::default();
        let mut fresh = Vec::new();
        for &symbol in &placed {
            let SymbolData { name, size, align, init, .. } = &kernel.symbols[symbol];
            if let Some(known) = instance.variables.get(name) {
                by_name.insert(name.clone(), known.address());
                continue;
            }
            fresh.push(Definition {
                bytes: init.clone(),
                addresses: std::mem::take(&mut pointers[symbol]),
                ..Definition::zeros(name.clone(), size.unwrap_or(0) as usize, *align)
            });
        }
        instance.define(&fresh, stream, &mut by_name, |_| Ok(()))?;
        let mut addresses = SideTable::default();
        for symbol in placed {
            addresses[symbol] = Some(by_name[&kernel.symbols[symbol].name]);
        }
        Ok(addresses)
    }
}

impl Instance {
    /// Allocates variables, adds them to `addresses`, and gives them their first values. Those may
    /// point to code that points back, so `link_code` adds its addresses in between.
    fn define(
        &mut self,
        definitions: &[Definition],
        stream: &Stream,
        addresses: &mut Addresses,
        link_code: impl FnOnce(&mut Addresses) -> Result<()>,
    ) -> Result<()> {
        let mut allocations = Vec::new();
        for Definition { name, size, align, .. } in definitions {
            check_alignment(name, *align)?;
            let allocation = stream.zeros(*size)?;
            addresses.insert(name.clone(), allocation.address());
            allocations.push(allocation);
        }
        link_code(addresses)?;
        for (definition, allocation) in definitions.iter().zip(&allocations) {
            let bytes = first_value(definition, addresses)?;
            // SAFETY: the bytes fit the allocation, and nobody else has its address.
            unsafe { stream.write(allocation.address(), &bytes) }?;
        }
        if !definitions.is_empty() {
            // Any stream may use them next, with no event.
            stream.finish()?;
        }
        // Only now, so that a failure leaves no variable that points at one that was freed.
        for (definition, allocation) in definitions.iter().zip(allocations) {
            self.variables.insert(definition.name.clone(), Arc::new(allocation));
        }
        Ok(())
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for loaded in lock(&self.contexts).iter().filter_map(Weak::upgrade) {
            // Freeing waits for the context's streams, so it comes after the lock has gone.
            let instance = lock(&loaded.0).remove(&self.module);
            drop(instance);
        }
    }
}

/// Refuses a variable that needs more alignment than an allocation has.
fn check_alignment(name: &str, align: u32) -> Result<()> {
    if align > ALLOCATION_ALIGN {
        let message = format!("`{name}` is aligned to {align}, and the most is {ALLOCATION_ALIGN}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// A variable's first bytes, with their addresses filled in. They are no longer than it is.
fn first_value(definition: &Definition, addresses: &Addresses) -> Result<Vec<u8>> {
    let mut bytes = definition.bytes.clone();
    for (offset, symbol) in &definition.addresses {
        let address = *addresses.get(symbol).ok_or_else(|| undefined(symbol))?;
        bytes.resize(bytes.len().max(offset + 8), 0);
        let word = &mut bytes[*offset..].as_chunks_mut().0[0];
        *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
    }
    if bytes.len() > definition.size {
        let message =
            format!("the first value of `{}` is longer than the variable", definition.name);
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(bytes)
}

pub(super) fn undefined(symbol: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("`{symbol}` is defined in another file"))
}
