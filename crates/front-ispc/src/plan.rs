//! What a unit becomes: kernels for a device, or routines and data for a linker.

use crate::convention::Convention;
use crate::finish::finish;
use crate::lower::{Target, lower};
use crate::tree::{Address, FunctionId, Global, Linkage, Unit};
use rustc_hash::FxHashSet;
use warpsmith_ir::{Definition, Diagnostic, Kernel, Space, SymbolData};
use warpsmith_lower::report::Site;

/// What code that is loaded into this process needs of the runtime, besides the C library and ISPC's
/// task system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// `(report: u32, fields: *const u64)`: prints, or records a fault and sets `Failed`.
    Report,
    /// A word that is not zero once the call has failed. Each routine then returns.
    Failed,
    /// `(address: u64, bytes: u32, writes: u32, report: u32) -> *const [u64; 2]`: where the
    /// allocation that holds these bytes of the device ends, and what to add to reach the host's
    /// copy. If there is none it fails, and gives null.
    Reach,
}

impl Service {
    /// Its name for the linker, which no program can spell.
    pub(crate) fn symbol(self) -> String {
        format!("<{self:?}>")
    }

    pub fn with_symbol(symbol: &str) -> Option<Self> {
        [Self::Report, Self::Failed, Self::Reach].into_iter().find(|it| it.symbol() == symbol)
    }
}

/// A symbol that the linker finds by name.
pub(crate) fn external(name: &str) -> SymbolData {
    SymbolData {
        name: name.into(),
        space: Space::Global,
        size: Some(0),
        align: 1,
        init: Vec::new(),
    }
}

/// Where routines run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// In a program that links an object file.
    Object,
    /// In this process.
    Loaded,
    /// In this process, with pointers into another device, which also runs the tasks. In place of a
    /// task's address, `ISPCLaunch` gets its index in [`Plan::tasks`].
    Remote,
}

pub struct Routine {
    pub kernel: Kernel,
    pub is_exported: bool,
}

/// The routines of one unit for one host, which may be made a few at a time.
#[derive(Clone)]
pub struct Plan {
    pub(crate) host: Host,
    known: FxHashSet<(FunctionId, Convention)>,
    pending: Vec<(FunctionId, Convention)>,
    pub data: Vec<Definition>,
    pub reports: Vec<Site>,
    pub tasks: Vec<FunctionId>,
}

impl Plan {
    /// Starts with the unit's variables.
    pub fn new(unit: &Unit, host: Host) -> Self {
        let (known, pending, reports, tasks) = Default::default();
        let mut plan = Self { host, known, pending, data: Vec::new(), reports, tasks };
        for global in unit.globals.values() {
            let Some(image) = &global.image else { continue };
            let addresses = image.addresses.iter().filter_map(|&(offset, address)| {
                let symbol = match address {
                    Address::Global(other) => unit.globals[other].symbol.clone(),
                    Address::Function(_) if host == Host::Remote => return None,
                    Address::Function(function) => {
                        plan.need(unit, function, unit.usual_convention(function))
                    }
                };
                Some((offset as usize, symbol))
            });
            let data = Definition {
                addresses: addresses.collect(),
                bytes: image.bytes.clone(),
                ..unit.room_for(global)
            };
            plan.data.push(data);
        }
        plan
    }

    /// Asks for a routine, and gives its symbol.
    pub(crate) fn need(
        &mut self,
        unit: &Unit,
        function: FunctionId,
        convention: Convention,
    ) -> String {
        if unit.functions[function].body.is_some() && self.known.insert((function, convention)) {
            self.pending.push((function, convention));
        }
        unit.symbol(function, convention)
    }

    /// Asks for an export that takes the address of its block, and gives its symbol.
    pub fn add_entry(&mut self, unit: &Unit, function: FunctionId) -> String {
        self.need(unit, function, Convention::Task)
    }

    /// Asks for all that other files may call.
    pub fn add_public(&mut self, unit: &Unit) {
        for (id, function) in unit.functions.iter().rev() {
            match function.linkage {
                Linkage::Internal => continue,
                Linkage::Export => self.need(unit, id, Convention::C),
                _ => self.need(unit, id, unit.usual_convention(id)),
            };
        }
    }

    /// Makes the routines that have been asked for, and all that they need.
    pub fn routines(&mut self, unit: &Unit) -> Result<Vec<Routine>, Diagnostic> {
        let mut routines = Vec::new();
        while let Some((function, convention)) = self.pending.pop() {
            let mut kernel = lower(unit, function, convention, Target::Host(self))?;
            finish(&mut kernel, unit, Some(self));
            let is_exported = match unit.functions[function].linkage {
                Linkage::Internal => false,
                Linkage::Export => convention == Convention::C,
                _ => convention == unit.usual_convention(function),
            };
            routines.push(Routine { kernel, is_exported });
        }
        Ok(routines)
    }
}

impl Unit {
    /// The variables that a host may read and write.
    pub fn variable_names(&self) -> Vec<String> {
        let is_open = |it: &&Global| it.is_exported && it.image.is_some() && !it.ty.is_const;
        self.globals.values().filter(is_open).map(|global| global.symbol.clone()).collect()
    }

    pub(crate) fn room_for(&self, global: &Global) -> Definition {
        let layout = self.types.layout(global.ty);
        let room = Definition::zeros(
            global.symbol.clone(),
            layout.size as usize,
            layout.align.max(global.align),
        );
        Definition { is_exported: global.is_exported, is_read_only: global.ty.is_const, ..room }
    }

    /// An export or a task as a kernel with one warp to a block. It has the parameters of its
    /// [`launchable`](Self::launchable).
    ///
    /// Variables are symbols of the kernel. If they are `placed`, the caller has them in memory
    /// already, and the symbols hold nothing but their names.
    pub fn kernel(&self, function: FunctionId, placed: bool) -> Result<Kernel, Diagnostic> {
        let mut kernel = lower(self, function, Convention::Task, Target::Warp { placed })?;
        finish(&mut kernel, self, None);
        Ok(kernel)
    }
}
