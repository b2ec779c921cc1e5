//! Vector loads and stores, atomics and fences.

use super::groups::{GLOBAL_MEMORY, LOCAL_MEMORY, NO_MEMORY};
use super::rounding;
use crate::Result;
use crate::builtins::Call;
use crate::model::Update;
use crate::translate::Translator;
use warpsmith_ir::{Alu, Claim, Op, Order, Ordering, Scope, Type, Values};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;

impl Translator<'_> {
    /// `vload4`, `vstore_half2_rtz`, `vloada_half3` and their like.
    pub(super) fn vector_access(&mut self, call: &Call, name: &str) -> Result<Values> {
        let stores = name.starts_with("vstore");
        let layout = self.parts(if stores { call.arg(0)?.ty } else { call.result })?;
        let own = layout.first().ok_or_else(|| call.unknown())?.ty;
        let (ty, is_aligned) =
            (if name.contains("_half") { Type::F16 } else { own }, name.contains("a_half"));
        let (size, count) = (u64::from(ty.bytes()), layout.len() as u64);
        let stride = size * if is_aligned { count.next_power_of_two() } else { count };
        let index = self.int(call, usize::from(stores), Type::I64)?;
        let start = self.pointer(
            call,
            1 + usize::from(stores),
            if is_aligned { stride } else { size } as u32,
        )?;
        let place = self.step(start, index, stride);
        let cells: Vec<_> = (0..count).map(|at| (at * size, ty)).collect();
        if !stores {
            let values = self.load_cells(place, &cells, None);
            return Ok(values
                .iter()
                .map(|&value| self.b.convert(Alu::FloatToFloat, value, own))
                .collect());
        }
        let mode = rounding(name).unwrap_or(Rounding::Nearest);
        let values: Values = call.args[0]
            .parts
            .iter()
            .map(|&value| rounded_float(&mut self.b, mode, value, ty))
            .collect();
        self.claim_elements(place, &values);
        self.store_cells(place, &cells, &values, None).map(|()| Values::new())
    }

    /// From a `memory_scope`.
    pub(super) fn opencl_scope(&self, call: &Call, index: usize) -> Scope {
        match self.known(call, index) {
            Some(0 | 1 | 4) => Scope::Block,
            Some(3) => Scope::System,
            _ => Scope::Device,
        }
    }

    /// From a `memory_order` and a `memory_scope`.
    fn opencl_ordering(&self, call: &Call, order: usize, scope: usize) -> Ordering {
        Ordering { order: self.memory_order(call, order), scope: self.opencl_scope(call, scope) }
    }

    /// A fence for the kinds of memory that the call's first argument names.
    pub(super) fn flagged_fence(&mut self, call: &Call, ordering: Ordering) -> Values {
        let flags = self.known(call, 0).map(|flags| flags as u32 & (LOCAL_MEMORY | GLOBAL_MEMORY));
        if let Some(flags @ 1..) = flags {
            let flags = self.b.i32(flags);
            self.b.emit(Op::Claim(Claim::BarrierFlags), &[flags], &[]);
        }
        match flags {
            Some(NO_MEMORY) => Values::new(),
            Some(LOCAL_MEMORY) => self.fence(Ordering { scope: Scope::Block, ..ordering }),
            _ => self.fence(ordering),
        }
    }

    pub(super) fn opencl_atomic(
        &mut self,
        call: &Call,
        name: &str,
        signed: bool,
    ) -> Result<Values> {
        let name = name.strip_suffix("_explicit").unwrap_or(name);
        if name == "work_item_fence" {
            return Ok(self.flagged_fence(call, self.opencl_ordering(call, 1, 2)));
        }
        let place = self.pointer(call, 0, 1)?;
        let [bare, with_value] = [1, 2].map(|first| self.opencl_ordering(call, first, first + 1));
        let relaxed = Ordering { order: Order::Relaxed, scope: Scope::Device };
        let old = match name {
            "load" => {
                let ty = self.result_scalar(call)?;
                return Ok(self.atomic_load(place, ty, bare));
            }
            "store" => return self.atomic_store(place, call.scalar(1)?, with_value),
            "init" => return self.put(call, 0, &[call.scalar(1)?]).map(|()| Values::new()),
            "flag_clear" => {
                let zero = self.b.i32(0);
                return self.atomic_store(place, zero, bare);
            }
            "flag_test_and_set" => {
                let one = self.b.i32(1);
                let old = self.update(Update::Exchange, place, one, bare)?;
                self.b.alu_with(Alu::Ne, old, 0)
            }
            "cmpxchg" => self.compare_exchange(place, call.scalar(1)?, call.scalar(2)?, relaxed)?.0,
            "compare_exchange_strong" | "compare_exchange_weak" => {
                self.swap_through_pointer(call, self.opencl_ordering(call, 3, 5))?.1
            }
            "inc" | "dec" => {
                let ty = self.result_scalar(call)?;
                let one = self.b.constant(ty, 1);
                self.update(
                    if name == "inc" { Update::Add } else { Update::Sub },
                    place,
                    one,
                    relaxed,
                )?
            }
            "exchange" => self.update(Update::Exchange, place, call.scalar(1)?, with_value)?,
            _ if let Some(name) = name.strip_prefix("fetch_") => {
                self.named_update(call, name, signed, with_value)?
            }
            _ => self.named_update(call, name, signed, relaxed)?,
        };
        self.resized(call, &[old], false)
    }
}
