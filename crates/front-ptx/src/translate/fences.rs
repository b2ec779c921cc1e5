//! `fence` and `membar`.

use super::Translator;
use crate::Result;
use crate::syntax::Operand;
use warpsmith_ir::{BulkOp, Op, Order, Ordering, ProxyFence, Space, Type};

impl Translator<'_, '_> {
    pub(super) fn fence(&mut self) -> Result<()> {
        // A fence that orders all memory serves for one that orders shared memory alone.
        self.modifiers.one_of(&["sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
        let usual = if self.opcode.starts_with("membar") { Order::SeqCst } else { Order::AcqRel };
        let ordering = self.ordering(usual);
        if self.modifiers.flag("proxy") {
            return self.proxy_fence(ordering);
        }
        self.exactly::<0>()?;
        let op = match self.modifiers.flag("mbarrier_init") {
            true => Op::Bulk(BulkOp::FenceInits),
            false => Op::Fence(ordering),
        };
        self.b.emit(op, &[], &[]);
        Ok(())
    }

    fn proxy_fence(&mut self, ordering: Ordering) -> Result<()> {
        let proxies = ["alias", "async", "async::generic", "tensormap::generic"];
        let fence = match self.choice(&proxies.map(|name| (name, name)))? {
            "alias" => ProxyFence::Alias,
            "async" => {
                let space = self.modifiers.one_of(&["global", "shared::cta", "shared::cluster"]);
                let global = matches!(space, None | Some("global"));
                ProxyFence::Async { shared: space != Some("global"), global }
            }
            "async::generic" => return self.one_way_async_fence(ordering),
            _ if ordering.order == Order::Release => ProxyFence::ReleaseTensorMaps(ordering.scope),
            _ if ordering.order == Order::Acquire => {
                let [map, size] = self.exactly()?;
                self.map_size(size)?;
                let map = self.place_in(map, None, Space::Generic)?;
                self.b.emit(
                    Op::ProxyFence(ProxyFence::AcquireTensorMap(ordering.scope)),
                    &[map],
                    &[],
                );
                return Ok(());
            }
            _ => return Err(self.malformed("needs `.acquire` or `.release`")),
        };
        self.exactly::<0>()?;
        self.b.emit(Op::ProxyFence(fence), &[], &[]);
        Ok(())
    }

    /// It orders between threads as well as between proxies.
    fn one_way_async_fence(&mut self, ordering: Ordering) -> Result<()> {
        self.exactly::<0>()?;
        let between_proxies = Op::ProxyFence(ProxyFence::Async { shared: true, global: false });
        let steps = match ordering.order {
            Order::Release => [between_proxies, Op::Fence(ordering)],
            _ => [Op::Fence(ordering), between_proxies],
        };
        for step in steps {
            self.b.emit(step, &[], &[]);
        }
        Ok(())
    }

    /// Checks an operand that gives the size of a tensor map.
    pub(super) fn map_size(&mut self, size: &Operand) -> Result<()> {
        let size = self.read(size, Type::I32)?;
        if self.immediate(size)? != BulkOp::MAP_BYTES.into() {
            return Err(self.malformed("takes only the size 128"));
        }
        Ok(())
    }
}
