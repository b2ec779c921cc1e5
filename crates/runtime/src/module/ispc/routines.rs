//! The code that has been compiled for an ISPC file in one context.

use super::call::{Call, Heap};
use super::{WARP, callbacks, find_export};
use crate::cache::cached;
use crate::level::host_level;
use crate::module::linked::Linked;
use crate::module::variables::{Addresses, Variables, undefined};
use crate::module::{RawArg, Signature};
use crate::{
    Argument, DeviceKind, Error, ErrorKind, Grid, Padding, Result, Sources, Stream, lock,
    with_deep_stack,
};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};
use warpsmith_back_x86::{Level, Routine};
use warpsmith_driver::cpu;
use warpsmith_front_ispc::{FunctionId, Host, Launchable, Plan, Service, Unit};
use warpsmith_ir::{Diagnostic, Kernel, SideTable, Space};
use warpsmith_opt::passes::{Calls, inline_calls};

pub struct Routines {
    pub(super) sources: Sources,
    pub(super) plan: Plan,
    /// The memory and the tasks are on another device than the host.
    pub(super) is_remote: bool,
    pub(super) heap: Mutex<Heap>,
    pub(super) failed: Box<AtomicU32>,
    unit: Arc<Unit>,
    /// How many of the plan's variables exist.
    defined: usize,
    /// Of the variables on the device, and of the routines in this process.
    addresses: Addresses,
    code: Vec<cpu::Code>,
    exports: FxHashMap<String, Arc<Prepared>>,
    kernels: Mutex<FxHashMap<FunctionId, Arc<Warp>>>,
}

struct Prepared {
    export: Launchable,
    signature: Signature,
    /// Its address, unless it runs as a warp.
    routine: Option<u64>,
}

struct Warp {
    /// Where each parameter is in the block.
    places: Vec<Range<usize>>,
    program: Linked,
}

impl Routines {
    pub(super) fn new(unit: Arc<Unit>, is_remote: bool, sources: Sources) -> Self {
        Self {
            sources,
            plan: Plan::new(&unit, if is_remote { Host::Remote } else { Host::Loaded }),
            is_remote,
            heap: Mutex::default(),
            failed: Box::default(),
            unit,
            defined: 0,
            addresses: Addresses::default(),
            code: Vec::new(),
            exports: FxHashMap::default(),
            kernels: Mutex::default(),
        }
    }

    /// Where the variables lie on the device.
    pub(super) fn variables(&self) -> impl Iterator<Item = Range<u64>> {
        self.plan.data[..self.defined].iter().map(|variable| {
            let start = self.addresses[&variable.name];
            start..start + variable.size as u64
        })
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.sources)
    }

    /// # Safety
    ///
    /// As for [`Function::launch`](super::Function::launch).
    pub(super) unsafe fn call(
        &mut self,
        name: &str,
        args: &[RawArg<'_>],
        variables: &Variables,
        stream: &Stream,
    ) -> Result<()> {
        let prepared = match self.exports.get(name) {
            Some(known) => known.clone(),
            None => with_deep_stack(|| self.prepare(name, variables, stream))?,
        };
        let Prepared { export, signature, routine } = &*prepared;
        let mut block = vec![0; export.block_bytes];
        for (index, (arg, place)) in signature.fit(args)?.iter().zip(&export.places).enumerate() {
            let place = &mut block[place.clone()];
            match arg.as_argument() {
                Argument::Value(bytes) => place.copy_from_slice(bytes),
                Argument::Buffer(slice) => {
                    stream.context().check_owns(slice.context, format_args!("argument {index}"))?;
                    place.copy_from_slice(&slice.address.to_le_bytes());
                }
            }
        }
        // SAFETY: the caller's promise; and the routine is this export, and takes this block.
        unsafe {
            match *routine {
                Some(routine) => Call::new(self, stream, args).run(routine, &block),
                None => self.launch(stream, export.function, &block, [1; 3]),
            }
        }
    }

    fn prepare(
        &mut self,
        name: &str,
        variables: &Variables,
        stream: &Stream,
    ) -> Result<Arc<Prepared>> {
        let export = find_export(&self.unit, name).map_err(|it| self.refused(&it))?;
        // A refusal must leave no trace, so that it does not spoil the other exports.
        let mut plan = self.plan.clone();
        let runs_on_host = export.launches || !self.is_remote;
        let symbol = runs_on_host.then(|| plan.add_entry(&self.unit, export.function));
        if runs_on_host && let Some(feature) = host_level()?.missing_feature() {
            let message = format!("`{name}` runs on the host, and this processor has no {feature}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.load(plan, variables, stream)?;
        let routine = symbol.map(|symbol| self.addresses[&symbol]);
        let prepared =
            Arc::new(Prepared { signature: Signature::of(&export.entry), export, routine });
        self.exports.insert(name.into(), prepared.clone());
        Ok(prepared)
    }

    pub(super) fn load_variables(&mut self, variables: &Variables, stream: &Stream) -> Result<()> {
        self.load(self.plan.clone(), variables, stream)
    }

    /// Makes the routines and the variables by which `plan` has grown.
    fn load(&mut self, mut plan: Plan, variables: &Variables, stream: &Stream) -> Result<()> {
        let routines = plan.routines(&self.unit).map_err(|it| self.refused(&it))?;
        let kernels = routines.into_iter().map(|routine| routine.kernel).collect();
        let routines = compile(kernels, host_level()?).map_err(|it| self.refused(&it))?;
        let mut addresses = self.addresses.clone();
        let fresh = &plan.data[self.defined..];
        variables.define(fresh, stream, &mut addresses, |it| self.link(&routines, it))?;
        self.defined = plan.data.len();
        self.plan = plan;
        self.addresses = addresses;
        Ok(())
    }

    /// Loads routines into this process, and adds their addresses.
    fn link(&mut self, routines: &[Routine], addresses: &mut Addresses) -> Result<()> {
        if routines.is_empty() {
            return Ok(());
        }
        let address_of = |symbol: &str| match Service::with_symbol(symbol) {
            Some(service) => Some(callbacks::service(service, &self.failed)),
            None => addresses.get(symbol).copied().or_else(|| callbacks::library(symbol)),
        };
        let linked = warpsmith_back_x86::link(routines, address_of);
        let (image, starts) = linked.map_err(|symbol| undefined(&symbol))?;
        let code = cpu::Code::new(&image, 0).map_err(Error::from_driver)?;
        for (symbol, start) in starts {
            addresses.insert(symbol, code.address() + start as u64);
        }
        self.code.push(code);
        Ok(())
    }

    /// Queues a warp for each task of a grid.
    ///
    /// # Safety
    ///
    /// The function must be sound to run on the arguments in `block`.
    pub(super) unsafe fn launch(
        &self,
        stream: &Stream,
        function: FunctionId,
        block: &[u8],
        grid: [u32; 3],
    ) -> Result<()> {
        let known = lock(&self.kernels).get(&function).cloned();
        let warp = known.map_or_else(|| with_deep_stack(|| self.warp(function, stream)), Ok)?;
        let places = warp.places.iter().cloned();
        let args: Vec<_> = places.map(|place| Argument::Value(&block[place])).collect();
        let grid = Grid::new(grid, [WARP, 1, 1]);
        // SAFETY: the caller's promise.
        unsafe { warp.program.launch(stream, grid, &args, Padding::Absent) }
    }

    fn warp(&self, function: FunctionId, stream: &Stream) -> Result<Arc<Warp>> {
        let mut kernel = self.unit.kernel(function, true).map_err(|it| self.refused(&it))?;
        if stream.context().hardware().kind != DeviceKind::Check {
            // A launch would refuse the size of recursion's stack, and so hide the cause.
            inline_calls(&mut kernel, Calls::None).map_err(|it| self.refused(&it))?;
        }
        let mut addresses = SideTable::default();
        for (symbol, data) in kernel.symbols.iter().filter(|(_, it)| it.space == Space::Global) {
            addresses[symbol] = self.addresses.get(&data.name).copied();
        }
        let program = Linked::new(kernel, &addresses, stream, &self.sources)?;
        let warp = Arc::new(Warp { places: self.unit.launchable(function).places, program });
        lock(&self.kernels).insert(function, warp.clone());
        Ok(warp)
    }
}

/// The routines make one entry of the cache. They hold no address until they are linked.
fn compile(kernels: Vec<Kernel>, level: Level) -> Result<Vec<Routine>, Diagnostic> {
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let parts = |kernel| Routine::compile(kernel, level).map(|it| (it.name, it.code, it.links));
    let all: Vec<_> =
        cached(kernels, &("routines", level), |all| all.into_iter().map(parts).collect())?;
    Ok(all.into_iter().map(|(name, code, links)| Routine { name, code, links }).collect())
}
