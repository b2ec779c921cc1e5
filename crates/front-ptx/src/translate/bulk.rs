//! Bulk and tensor copies, tensor maps, and the stores that end at an mbarrier.

use super::Translator;
use crate::syntax::{Operand, StateSpace};
use crate::{Result, unsupported};
use warpsmith_ir::{
    BulkCopy, BulkOp, Combine, Direction, Element, MapField, Op, Order, Reduction, Space, Type,
    Value,
};

const COMBINES: &[(&str, Combine)] = &[
    ("add", Combine::Add),
    ("min", Combine::Min),
    ("max", Combine::Max),
    ("inc", Combine::Increment),
    ("dec", Combine::Decrement),
    ("and", Combine::And),
    ("or", Combine::Or),
    ("xor", Combine::Xor),
];
const ELEMENTS: &[(&str, Element)] = &[
    ("b32", Element::U32),
    ("u32", Element::U32),
    ("s32", Element::S32),
    ("b64", Element::U64),
    ("u64", Element::U64),
    ("s64", Element::S64),
    ("f16", Element::F16),
    ("bf16", Element::BF16),
    ("f32", Element::F32),
    ("f64", Element::F64),
];
const RANKS: &[(&str, u8)] = &[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
const AT_BARRIER: &str = "mbarrier::complete_tx::bytes";

impl Translator<'_, '_> {
    pub(super) fn bulk(&mut self) -> Result<()> {
        let op = match self.modifiers.one_of(&["prefetch", "commit_group", "wait_group"]) {
            None => return self.bulk_copy(),
            Some("prefetch") => {
                self.modifiers.ignore(|_| true);
                return Ok(());
            }
            Some("commit_group") => self.exactly::<0>().map(|_| BulkOp::Commit)?,
            Some(_) => {
                let [pending] = self.exactly()?;
                let pending = self.small_constant(pending)?;
                BulkOp::Wait { pending, reads_only: self.modifiers.flag("read") }
            }
        };
        self.b.emit(Op::Bulk(op), &[], &[]);
        Ok(())
    }

    /// A constant operand, which stops at 255.
    fn small_constant(&mut self, operand: &Operand) -> Result<u8> {
        let value = self.read(operand, Type::I32)?;
        Ok(self.immediate(value)?.min(255) as u8)
    }

    fn reduction(&mut self, is_typed: bool) -> Result<Reduction> {
        let combine = self.choice(COMBINES)?;
        self.modifiers.flag("noftz");
        let element = if is_typed { Some(self.choice(ELEMENTS)?) } else { None };
        if element.is_some_and(|element| !combine.takes(element)) {
            return Err(self.malformed("has a type that the instruction does not take"));
        }
        Ok(Reduction { combine, element })
    }

    /// Takes the modifiers of a copy.
    fn bulk_form(&mut self) -> Result<BulkCopy> {
        use StateSpace::{Cluster, Global, Shared};
        self.ignore_cache_hints();
        self.modifiers.ignore(|word| matches!(word, "tile" | "cta_group::1"));
        let rank = if self.modifiers.flag("tensor") { self.choice(RANKS)? } else { 0 };
        let reduces = self.modifiers.flag("reduce");
        let reduction = if reduces { Some(self.reduction(rank == 0)?) } else { None };
        let (to, from) = (self.state_space(), self.state_space());
        let is_multicast = self.modifiers.flag("multicast::cluster");
        let is_grouped = self.choice(&[(AT_BARRIER, false), ("bulk_group", true)])?;
        // Other modes have other operands, so they are named before those are counted.
        if let Some(other) = self.modifiers.leftover() {
            return Err(self.refuse_modifier(other));
        }
        let direction = match (to, from, is_grouped, is_multicast) {
            (Some(Shared), Some(Global), false, false) => Direction::Load { remote: false },
            (Some(Cluster), Some(Global), false, false) => Direction::Load { remote: true },
            (Some(Cluster), Some(Global), false, true) => Direction::Multicast,
            (Some(Cluster), Some(Shared), false, false) => Direction::Send,
            (Some(Global), Some(Shared), true, false) => Direction::Store,
            _ => return Err(self.malformed("cannot copy between these state spaces in this way")),
        };
        let copy = BulkCopy { direction, rank, reduction };
        if !copy.is_valid() || direction == Direction::Send && !suits_shared(reduction) {
            return Err(self.malformed("is no copy that PTX has"));
        }
        Ok(copy)
    }

    fn bulk_copy(&mut self) -> Result<()> {
        let copy = self.bulk_form()?;
        let has_barrier = copy.direction != Direction::Store;
        let has_mask = copy.direction == Direction::Multicast;
        let wanted =
            2 + [!copy.is_tensor(), has_barrier, has_mask].map(usize::from).iter().sum::<usize>();
        if self.operands.len() != wanted {
            return Err(self.miscounted(wanted));
        }
        let ([to, from], mut rest) =
            ([0, 1].map(|at| &self.operands[at]), self.operands[2..].iter());
        let (shared, far) = if copy.writes_shared() { (to, from) } else { (from, to) };

        let mut args = vec![self.shared_place(shared)?];
        if copy.is_tensor() {
            args.extend(self.box_in_tensor(far, copy.rank)?);
        } else {
            args.push(match copy.direction {
                Direction::Send => self.shared_place(far)?,
                _ => self.place_in(far, Some(StateSpace::Global), Space::Global)?,
            });
            args.push(self.read(rest.next().expect("they are counted"), Type::I32)?);
        }
        if let Some(barrier) = rest.next() {
            args.push(self.shared_place(barrier)?);
        }
        if let Some(blocks) = rest.next() {
            let blocks = self.read(blocks, Type::I16)?;
            args.push(self.b.resize(blocks, Type::I32, false));
        }
        self.b.emit(Op::Bulk(BulkOp::Copy(copy)), &args, &[]);
        self.signalled |= has_barrier;
        Ok(())
    }

    /// A shared address, or a cluster address.
    fn shared_place(&mut self, operand: &Operand) -> Result<Value> {
        self.place_in(operand, Some(StateSpace::Shared), Space::Shared)
    }

    /// The generic address of a map, and then the coordinates.
    fn box_in_tensor(&mut self, operand: &Operand, rank: u8) -> Result<Vec<Value>> {
        let Operand::Tensor(map, coordinates) = operand else {
            return Err(self.malformed("needs a tensor map and coordinates in brackets"));
        };
        if coordinates.len() != rank.into() {
            return Err(self.malformed(&format!("needs {rank} coordinates")));
        }
        let mut values = vec![self.place_in(map, None, Space::Generic)?];
        values.extend(self.read_each(coordinates, Type::I32)?);
        Ok(values)
    }

    /// Whether this `st` or `red` is one that ends at an mbarrier. The other asynchronous ones, to global
    /// memory, can be done at once.
    pub(super) fn is_posted(&mut self) -> bool {
        self.modifiers.flag("async") && self.operands.len() == 3
    }

    pub(super) fn post(&mut self, reduces: bool) -> Result<()> {
        self.modifiers.ignore(|word| matches!(word, "weak" | "relaxed" | "cluster" | AT_BARRIER));
        let space = self.state_space();
        let reduction = if reduces { Some(self.reduction(true)?) } else { None };
        let (ty, count) = match reduction.and_then(Reduction::ty) {
            Some(ty) => (ty, 1),
            None => self.vector_type().map(|(ty, count)| (ty.whole(), count))?,
        };
        if !suits_shared(reduction) || ty.bits() < 32 || ty.bytes() as usize * count > 16 {
            return Err(self.malformed("has a type that the instruction does not take"));
        }
        let [to, values, barrier] = self.exactly()?;
        let mut args =
            vec![self.cluster_place(to, space)?.0, self.cluster_place(barrier, space)?.0];
        for value in self.read_each(self.elements(values, count)?, ty)? {
            args.push(self.b.as_int(value));
        }
        self.b.emit(Op::Bulk(BulkOp::Post(reduction)), &args, &[]);
        self.signalled = true;
        Ok(())
    }

    pub(super) fn tensor_map(&mut self) -> Result<()> {
        if self.choice(&[("replace", true), ("cp_fenceproxy", false)])? {
            return self.replace_field();
        }
        self.modifiers.ignore(|word| {
            matches!(word, "global" | "shared::cta" | "tensormap::generic" | "sync" | "aligned")
        });
        let scope = self.ordering(Order::Release).scope;
        let [to, from, size] = self.exactly()?;
        self.map_size(size)?;
        let to = self.place_in(to, Some(StateSpace::Global), Space::Global)?;
        let from = self.shared_place(from)?;
        self.b.emit(Op::Bulk(BulkOp::Publish(scope)), &[to, from], &[]);
        Ok(())
    }

    fn replace_field(&mut self) -> Result<()> {
        self.modifiers.ignore(|word| matches!(word, "tile" | "b1024"));
        let (map, field, value) = match self.operands {
            [map, value] => (map, self.whole_field(value)?, value),
            [map, axis, value] => (map, self.field_of_axis(axis)?, value),
            _ => return Err(self.miscounted(2)),
        };
        self.type_that(|ty| ty.element == field.ty())?;
        let stated = self.modifiers.take(StateSpace::named);
        let (space, map) = self.writable_place(map, stated)?;
        if space == Space::Private {
            return Err(self.malformed("has an address in the wrong state space"));
        }
        let value = self.read(value, field.ty())?;
        // The host's maps have four strides, and a fifth would lead nowhere.
        if field.exists() {
            self.b.emit(Op::Bulk(BulkOp::Replace(field, space)), &[map, value], &[]);
        }
        Ok(())
    }

    fn whole_field(&mut self, value: &Operand) -> Result<MapField> {
        // Each of the fields that take a constant, with how many of its values we know.
        let (field, known) = self.choice(&[
            ("global_address", (MapField::Address, None)),
            ("rank", (MapField::Rank, None)),
            ("elemtype", (MapField::Element, Some(Element::ALL.len() as u8))),
            ("interleave_layout", (MapField::Interleave, Some(3))),
            ("swizzle_mode", (MapField::Swizzle, Some(4))),
            ("fill_mode", (MapField::Fill, Some(2))),
        ])?;
        if let Some(known) = known
            && self.small_constant(value)? >= known
        {
            let last = known - 1;
            return Err(unsupported(format!("`{}` is supported up to {last}", self.opcode)));
        }
        Ok(field)
    }

    fn field_of_axis(&mut self, axis: &Operand) -> Result<MapField> {
        let axis = self.small_constant(axis)?;
        if axis >= BulkOp::MAX_RANK {
            return Err(self.malformed("names a dimension past the fifth"));
        }
        self.choice(&[
            ("global_dim", MapField::Size(axis)),
            ("global_stride", MapField::Stride(axis)),
            ("box_dim", MapField::Box(axis)),
            ("element_stride", MapField::Step(axis)),
        ])
    }
}

/// Shared memory has fewer reductions than global memory.
fn suits_shared(reduction: Option<Reduction>) -> bool {
    reduction.is_none_or(|reduction| match reduction.ty() {
        Some(Type::I64) => reduction.combine == Combine::Add,
        ty => ty == Some(Type::I32),
    })
}
