//! Bulk and tensor copies, tensor maps, and the fences between proxies.

use super::Emitter;
use super::memory::{scope_name, space_name, vector_name};
use super::operand::{Bank, List, Vector, signed, unsigned, untyped};
use warpsmith_ir::{
    BulkCopy, BulkOp, Combine, CopyOperands, Direction, InstData, MapField, ProxyFence, Reduction,
    Space, Value,
};

const AT_BARRIER: &str = ".mbarrier::complete_tx::bytes";

impl Emitter<'_> {
    pub(super) fn bulk(&mut self, op: BulkOp, inst: &InstData) {
        self.module.require_version(80);
        match op {
            BulkOp::Copy(copy) => self.bulk_copy(copy, copy.operands(&inst.args)),
            BulkOp::Commit => put!(self, "cp.async.bulk.commit_group"),
            BulkOp::Wait { pending, reads_only } => {
                let read = if reads_only { ".read" } else { "" };
                put!(self, "cp.async.bulk.wait_group{read} {pending}");
            }
            BulkOp::Post(reduction) => self.post(reduction, &inst.args),
            BulkOp::Replace(field, space) => self.replace(field, space, inst.args[0], inst.args[1]),
            BulkOp::Publish(scope) => {
                self.module.require_version(83);
                let (to, from) = (self.register(inst.args[0]), self.register(inst.args[1]));
                let fence =
                    format!(".tensormap::generic.release{}.sync.aligned", scope_name(scope));
                put!(
                    self,
                    "tensormap.cp_fenceproxy.global.shared::cta{fence} [{to}], [{from}], 128"
                );
            }
            BulkOp::FenceInits => put!(self, "fence.mbarrier_init.release.cluster"),
        }
    }

    fn bulk_copy(&mut self, copy: BulkCopy, operands: CopyOperands) {
        let (shared, far) = (self.register(operands.shared), self.register(operands.far));
        let extent: Vec<_> = operands.extent.iter().map(|&it| self.register(it)).collect();
        let extent = List(&extent);
        let (tensor, far, mut rest) = match copy.rank {
            0 => (String::new(), format!("[{far}]"), format!(", {extent}")),
            rank => (format!(".tensor.{rank}d"), format!("[{far}, {{{extent}}}]"), String::new()),
        };
        if let Some(barrier) = operands.barrier {
            rest += &format!(", [{}]", self.register(barrier));
        }
        if let Some(blocks) = operands.blocks {
            let (wide, mask) = (self.register(blocks), self.temporary(Bank::Half));
            put!(self, "cvt.u16.u32 {mask}, {wide}");
            rest += &format!(", {mask}");
        }
        // A block's own addresses are cluster addresses too, and that form is the older.
        let (spaces, end) = match copy.direction {
            Direction::Load { .. } | Direction::Multicast => {
                (".shared::cluster.global", AT_BARRIER)
            }
            Direction::Send => (".shared::cluster.shared::cta", AT_BARRIER),
            Direction::Store => (".global.shared::cta", ".bulk_group"),
        };
        let (verb, modifiers) = match copy.reduction {
            Some(it) if copy.is_tensor() => ("cp.reduce", format!("{}{end}", reduction_name(it))),
            Some(it) => ("cp.reduce", format!("{end}{}", reduction_name(it))),
            None if operands.blocks.is_some() => ("cp", format!("{end}.multicast::cluster")),
            None => ("cp", end.into()),
        };
        let ends = if copy.writes_shared() {
            format!("[{shared}], {far}")
        } else {
            format!("{far}, [{shared}]")
        };
        put!(self, "{verb}.async.bulk{tensor}{spaces}{modifiers} {ends}{rest}");
    }

    fn post(&mut self, reduction: Option<Reduction>, args: &[Value]) {
        self.module.require_version(81);
        let registers: Vec<_> = args.iter().map(|&arg| self.register(arg)).collect();
        let (to, barrier, values) = (registers[0], registers[1], &registers[2..]);
        let (verb, form) = match reduction {
            Some(reduction) => ("red.async.relaxed.cluster", reduction_name(reduction)),
            None => {
                let ty = untyped(self.function.ty(args[2]));
                ("st.async", format!("{}.{ty}", vector_name(values.len())))
            }
        };
        put!(
            self,
            "{verb}.shared::cluster{AT_BARRIER}{form} [{to}], {}, [{barrier}]",
            Vector(values)
        );
    }

    fn replace(&mut self, field: MapField, space: Space, map: Value, value: Value) {
        self.module.require_version(83);
        let (name, axis) = match field {
            MapField::Address => ("global_address", None),
            MapField::Rank => ("rank", None),
            MapField::Size(axis) => ("global_dim", Some(axis)),
            MapField::Stride(axis) => ("global_stride", Some(axis)),
            MapField::Box(axis) => ("box_dim", Some(axis)),
            MapField::Step(axis) => ("element_stride", Some(axis)),
            MapField::Element => ("elemtype", None),
            MapField::Interleave => ("interleave_layout", None),
            MapField::Swizzle => ("swizzle_mode", None),
            MapField::Fill => ("fill_mode", None),
        };
        let axis = axis.map_or(String::new(), |axis| format!("{axis}, "));
        let space = if space == Space::Shared { ".shared::cta" } else { space_name(space) };
        let (map, value, ty) = (self.register(map), self.source(value), untyped(field.ty()));
        put!(self, "tensormap.replace.tile.{name}{space}.b1024.{ty} [{map}], {axis}{value}");
    }

    pub(super) fn proxy_fence(&mut self, fence: ProxyFence, inst: &InstData) {
        let (version, rest) = match fence {
            ProxyFence::Alias => (75, "alias".into()),
            ProxyFence::Async { shared: true, global: true } => (80, "async".into()),
            ProxyFence::Async { shared: false, .. } => (80, "async.global".into()),
            ProxyFence::Async { .. } if self.meets_other_blocks => {
                (80, "async.shared::cluster".into())
            }
            ProxyFence::Async { .. } => (80, "async.shared::cta".into()),
            ProxyFence::ReleaseTensorMaps(scope) => {
                (83, format!("tensormap::generic.release{}", scope_name(scope)))
            }
            ProxyFence::AcquireTensorMap(scope) => {
                let map = self.register(inst.args[0]);
                (83, format!("tensormap::generic.acquire{} [{map}], 128", scope_name(scope)))
            }
        };
        self.module.require_version(version);
        put!(self, "fence.proxy.{rest}");
    }
}

fn reduction_name(Reduction { combine, element }: Reduction) -> String {
    let name = match combine {
        Combine::Add => "add",
        Combine::Min => "min",
        Combine::Max => "max",
        Combine::Increment => "inc",
        Combine::Decrement => "dec",
        Combine::And => "and",
        Combine::Or => "or",
        Combine::Xor => "xor",
    };
    let Some(element) = element else { return format!(".{name}") };
    let ty = element.ty();
    match combine {
        Combine::And | Combine::Or | Combine::Xor => format!(".{name}.{}", untyped(ty)),
        Combine::Add if ty.bits() == 16 => format!(".add.noftz.{}", unsigned(ty)),
        _ if element.is_signed() => format!(".{name}.{}", signed(ty)),
        _ => format!(".{name}.{}", unsigned(ty)),
    }
}
