//! Vector loads and stores, atomics and copies by a whole group.

use super::rounding;
use crate::Result;
use crate::builtins::{Call, Position};
use crate::model::Update;
use crate::translate::{Place, Translator};
use smallvec::smallvec;
use warpsmith_ir::{Alu, Axis, Order, Ordering, Scope, Type, Values};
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
        self.store_cells(place, &cells, &values, None).map(|()| Values::new())
    }

    /// From a `memory_order` and a `memory_scope`.
    fn opencl_ordering(&self, call: &Call, order: usize, scope: usize) -> Ordering {
        let scope = match self.known(call, scope) {
            Some(0 | 1 | 4) => Scope::Block,
            Some(3) => Scope::System,
            _ => Scope::Device,
        };
        Ordering { order: self.memory_order(call, order), scope }
    }

    pub(super) fn opencl_atomic(
        &mut self,
        call: &Call,
        name: &str,
        signed: bool,
    ) -> Result<Values> {
        let name = name.strip_suffix("_explicit").unwrap_or(name);
        if name == "work_item_fence" {
            // OpenCL 1's fences have only flags. They are used as CUDA's `__threadfence` is.
            let is_local = call.args.len() == 1 && self.known(call, 0) == Some(1);
            let ordering = self.opencl_ordering(call, 1, 2);
            return Ok(self.fence(if is_local {
                Ordering { scope: Scope::Block, ..ordering }
            } else {
                ordering
            }));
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

    /// `async_work_group_copy`, with or without a stride. It is done at once, by all the threads.
    pub(super) fn group_copy(&mut self, call: &Call, name: &str, size: u32) -> Result<Values> {
        let stride = match name {
            "work_group_copy" => self.b.i64(1),
            "work_group_strided_copy" => self.int(call, 3, Type::I64)?,
            _ => return Err(call.unknown()),
        };
        let ends = [self.pointer(call, 0, size)?, self.pointer(call, 1, size)?];
        let (count, threads) = (self.int(call, 2, Type::I64)?, self.block_threads());
        let (first, threads) = (
            self.position(Position::LocalIndex, Axis::X, Type::I64),
            self.b.resize(threads, Type::I64, false),
        );
        let (label, params) = self.b.begin_loop(&[first], &[]);
        let is_done = self.b.alu(Alu::LeU, &[count, params[0]]);
        self.b.when(is_done, |b| b.break_to(label, &[]));
        let [to, from] = ends.map(|end: Place| {
            let index = if end.space == warpsmith_ir::Space::Shared {
                params[0]
            } else {
                self.b.alu(Alu::Mul, &[params[0], stride])
            };
            self.step(end, index, size.into())
        });
        let bytes = self.b.i64(size.into());
        self.copy(to, from, bytes, false)?;
        let next = self.b.alu(Alu::Add, &[params[0], threads]);
        self.b.continue_to(label, &[next]);
        self.b.end();
        let ty = self.result_scalar(call)?;
        Ok(smallvec![self.b.constant(ty, 0)])
    }
}
