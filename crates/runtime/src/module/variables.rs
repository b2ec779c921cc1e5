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
use warpsmith_ir::{Kernel, SideTable, Space, Symbol, SymbolData};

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
}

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

    /// A variable in the stream's context. If it is new there, `define` gives a kernel that has it.
    pub fn get(
        &self,
        name: &str,
        stream: &Stream,
        define: impl FnOnce() -> Result<Kernel>,
    ) -> Result<Arc<Allocation>> {
        let instance = self.instance(stream);
        let instance = &mut *lock(&instance);
        if !instance.variables.contains_key(name) {
            self.place(instance, &define()?, stream)?;
        }
        Ok(instance.variables[name].clone())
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
        let mut addresses = SideTable::<Symbol, Option<u64>>::default();
        let mut first_values = SideTable::<Symbol, Option<Vec<u8>>>::default();
        let mut fresh = Vec::new();
        for symbol in self.symbols_to_place(kernel) {
            let SymbolData { name, size, align, init, .. } = &kernel.symbols[symbol];
            if let Some(known) = instance.variables.get(name) {
                addresses[symbol] = Some(known.address());
                continue;
            }
            check_alignment(name, *align)?;
            let allocation = stream.zeros(size.unwrap_or(0) as usize)?;
            addresses[symbol] = Some(allocation.address());
            first_values[symbol] = Some(init.clone());
            fresh.push((symbol, allocation));
        }
        for relocation in &kernel.relocations {
            if let Some(bytes) = &mut first_values[relocation.holder] {
                let target = addresses[relocation.target].unwrap_or_default();
                relocate(bytes, relocation.offset as usize, target);
            }
        }
        for (symbol, allocation) in &fresh {
            let bytes = first_values[*symbol].as_deref().unwrap_or_default();
            if bytes.len() > allocation.bytes() {
                let name = &kernel.symbols[*symbol].name;
                let message = format!("the first value of `{name}` is longer than the variable");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            // SAFETY: the bytes fit the allocation, and nobody else has its address.
            unsafe { stream.write(allocation.address(), bytes) }?;
        }
        if !fresh.is_empty() {
            // Any stream may use them next, with no event.
            stream.finish()?;
        }
        // Only now, so that a failure leaves no variable that points at one that was freed.
        for (symbol, allocation) in fresh {
            instance.variables.insert(kernel.symbols[symbol].name.clone(), Arc::new(allocation));
        }
        Ok(addresses)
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
pub fn check_alignment(name: &str, align: u32) -> Result<()> {
    if align > ALLOCATION_ALIGN {
        let message = format!("`{name}` is aligned to {align}, and the most is {ALLOCATION_ALIGN}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// Adds an address to the word at `offset` of a variable's first bytes, whose rest are zeros.
pub fn relocate(bytes: &mut Vec<u8>, offset: usize, address: u64) {
    bytes.resize(bytes.len().max(offset + 8), 0);
    let word = &mut bytes[offset..].as_chunks_mut().0[0];
    *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
}
