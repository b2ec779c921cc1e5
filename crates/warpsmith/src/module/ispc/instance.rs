//! An ISPC file on one device: its variables there, and the code that has been compiled for it.

use super::call::{Call, Heap};
use super::{WARP, callbacks, find_export, lock};
use crate::{Buffer, Device, DeviceKind, Error, ErrorKind, Grid, RawArg, Result, Signature};
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};
use warpsmith_back_x86::Routine;
use warpsmith_driver::cpu;
use warpsmith_front_ispc::{FunctionId, Host, Launchable, Plan, Unit, runtime};
use warpsmith_ir::{Diagnostic, Kernel, SideTable, Space};
use warpsmith_opt::passes::{Calls, inline_calls};
use warpsmith_runtime::cache::cached;
use warpsmith_runtime::module::{Linked, check_alignment, relocate};
use warpsmith_runtime::{Argument, Padding, Sources, with_deep_stack};

pub(super) struct Instance {
    pub device: Device,
    pub sources: Sources,
    pub plan: Plan,
    /// One for each of the plan's data.
    pub variables: Vec<Buffer<u8>>,
    pub heap: Mutex<Heap>,
    pub failed: Box<AtomicU32>,
    unit: Arc<Unit>,
    /// Of the variables on the device, and of the routines in this process.
    addresses: FxHashMap<String, u64>,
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
    places: Vec<std::ops::Range<usize>>,
    program: Linked,
}

impl Instance {
    pub fn new(device: &Device, unit: Arc<Unit>, sources: Sources) -> Self {
        let host = if device.kind() == DeviceKind::Cpu { Host::Loaded } else { Host::Remote };
        let (variables, heap, failed, addresses, code, exports, kernels) = Default::default();
        let (device, plan) = (device.clone(), Plan::new(&unit, host));
        Self {
            device,
            sources,
            plan,
            variables,
            heap,
            failed,
            unit,
            addresses,
            code,
            exports,
            kernels,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.device.kind() != DeviceKind::Cpu
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.sources)
    }

    /// # Safety
    ///
    /// As for [`Function::launch`](crate::Function::launch).
    pub unsafe fn call(&mut self, name: &str, args: &[RawArg<'_>]) -> Result<()> {
        let prepared = match self.exports.get(name) {
            Some(known) => known.clone(),
            None => with_deep_stack(|| self.prepare(name))?,
        };
        let Prepared { export, signature, routine } = &*prepared;
        let mut block = vec![0; export.block_bytes];
        for (index, (arg, place)) in signature.fit(args)?.iter().zip(&export.places).enumerate() {
            let place = &mut block[place.clone()];
            match arg.as_argument() {
                Argument::Value(bytes) => place.copy_from_slice(bytes),
                Argument::Buffer(slice) => {
                    self.device
                        .context()
                        .check_owns(slice.context, format_args!("argument {index}"))?;
                    place.copy_from_slice(&slice.address.to_le_bytes());
                }
            }
        }
        // SAFETY: the caller's promise; and the routine is this export, and takes this block.
        unsafe {
            match *routine {
                Some(routine) => Call::new(self, args).run(routine, &block),
                None => self.launch(export.function, &block, [1; 3]),
            }
        }
    }

    fn prepare(&mut self, name: &str) -> Result<Arc<Prepared>> {
        let export = find_export(&self.unit, name).map_err(|it| self.refused(&it))?;
        // A refusal must leave no trace, so that it does not spoil the other exports.
        let mut plan = self.plan.clone();
        let runs_on_host = export.launches || !self.is_remote();
        let symbol = runs_on_host.then(|| plan.add_entry(&self.unit, export.function));
        if runs_on_host && let Some(feature) = cpu::missing_feature() {
            let message = format!("`{name}` runs on the host, and this processor has no {feature}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.load(plan)?;
        let routine = symbol.map(|symbol| self.addresses[&symbol]);
        let prepared =
            Arc::new(Prepared { signature: Signature::of(&export.entry), export, routine });
        self.exports.insert(name.into(), prepared.clone());
        Ok(prepared)
    }

    /// Makes the routines and the variables by which `plan` has grown.
    fn load(&mut self, mut plan: Plan) -> Result<()> {
        let routines = plan.routines(&self.unit);
        let routines =
            routines.and_then(|all| compile(all.into_iter().map(|it| it.kernel).collect()));
        let routines = routines.map_err(|refusal| self.refused(&refusal))?;
        let (data, mut addresses, mut variables) =
            (&plan.data[self.variables.len()..], self.addresses.clone(), Vec::new());
        for data in data {
            check_alignment(&data.symbol, data.align)?;
            let buffer = self.device.zeros(data.size)?;
            addresses.insert(data.symbol.clone(), variables.push_mut(buffer).address());
        }
        let undefined = |symbol: &str| {
            Error::new(ErrorKind::Unsupported, format!("`{symbol}` is defined in another file"))
        };
        if !routines.is_empty() {
            let failed = self.failed.as_ptr().expose_provenance() as u64;
            let address_of = |symbol: &str| match symbol {
                runtime::FAILED => Some(failed),
                _ => addresses.get(symbol).copied().or_else(|| callbacks::address(symbol)),
            };
            let (image, starts) =
                warpsmith_back_x86::link(&routines, address_of).map_err(|it| undefined(&it))?;
            let code = self.code.push_mut(cpu::Code::new(&image, 0).map_err(Error::from_driver)?);
            addresses.extend(
                starts.into_iter().map(|(symbol, start)| (symbol, code.address() + start as u64)),
            );
        }
        for (data, buffer) in data.iter().zip(&mut variables) {
            let mut bytes = data.bytes.clone();
            for (offset, symbol) in &data.addresses {
                relocate(
                    &mut bytes,
                    *offset,
                    *addresses.get(symbol).ok_or_else(|| undefined(symbol))?,
                );
            }
            buffer.slice_mut(..bytes.len())?.copy_from_slice(&bytes)?;
        }
        self.variables.append(&mut variables);
        (self.plan, self.addresses) = (plan, addresses);
        Ok(())
    }

    /// Queues a warp for each task of a grid.
    ///
    /// # Safety
    ///
    /// The function must be sound to run on the arguments in `block`.
    pub unsafe fn launch(&self, function: FunctionId, block: &[u8], grid: [u32; 3]) -> Result<()> {
        let known = lock(&self.kernels).get(&function).cloned();
        let warp = known.map_or_else(|| with_deep_stack(|| self.warp(function)), Ok)?;
        let places = warp.places.iter().cloned();
        let args: Vec<_> = places.map(|place| Argument::Value(&block[place])).collect();
        let grid = Grid::new(grid, [WARP, 1, 1]);
        // SAFETY: the caller's promise.
        unsafe { warp.program.launch(self.device.stream(), grid, &args, Padding::Absent) }
    }

    fn warp(&self, function: FunctionId) -> Result<Arc<Warp>> {
        let mut kernel = self.unit.kernel(function, true).map_err(|it| self.refused(&it))?;
        if self.device.kind() != DeviceKind::Check {
            // A launch would refuse the size of recursion's stack, and so hide the cause.
            inline_calls(&mut kernel, Calls::None).map_err(|it| self.refused(&it))?;
        }
        let mut addresses = SideTable::default();
        for (symbol, data) in kernel.symbols.iter().filter(|(_, it)| it.space == Space::Global) {
            addresses[symbol] = self.addresses.get(&data.name).copied();
        }
        let program = Linked::new(kernel, &addresses, self.device.stream(), &self.sources)?;
        let warp = Arc::new(Warp { places: self.unit.launchable(function).places, program });
        lock(&self.kernels).insert(function, warp.clone());
        Ok(warp)
    }
}

/// The routines make one entry of the cache. They hold no address until they are linked.
fn compile(kernels: Vec<Kernel>) -> Result<Vec<Routine>, Diagnostic> {
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let parts = |kernel| Routine::compile(kernel).map(|it| (it.name, it.code, it.links));
    let all: Vec<_> = cached(kernels, &"routines", |all| all.into_iter().map(parts).collect())?;
    Ok(all.into_iter().map(|(name, code, links)| Routine { name, code, links }).collect())
}
