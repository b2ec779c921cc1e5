//! What a copy demands of its operands. In a confined kernel, that includes its bounds.

use super::chunks::CHUNK;
use crate::confine::{fits, is_allocated};
use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Alu, Builder, BulkCopy, Class, ClusterOp, CopyOperands, Direction, Field, Hidden, Kernel,
    MbarrierOp, Message, MessageData, Op, Reading, Space, Special, Type, Value,
};

pub struct Checks<'a> {
    kernel: &'a mut Kernel,
    known: FxHashMap<MessageData, Message>,
    /// The index of the parameter with the table of bounds.
    table: Option<usize>,
}

impl<'a> Checks<'a> {
    pub fn new(kernel: &'a mut Kernel) -> Self {
        Self { table: kernel.hidden_index(Hidden::Bounds), kernel, known: FxHashMap::default() }
    }

    pub fn is_confined(&self) -> bool {
        self.table.is_some()
    }

    /// `text` has a `{}` for each of `numbers`, which are signed.
    pub fn require(
        &mut self,
        b: &mut Builder,
        holds: Value,
        class: Class,
        text: &str,
        numbers: &[Value],
    ) {
        let fields: Vec<_> =
            numbers.iter().map(|&it| Field::new(b.ty(it), Reading::Signed)).collect();
        let entry = self.known.entry(MessageData::with_fields(text, &fields));
        let message = *entry.or_insert_with_key(|data| self.kernel.messages.push(data.clone()));
        b.emit(Op::Check(class, message), &[&[holds], numbers].concat(), &[]);
    }

    pub fn aligned(&mut self, b: &mut Builder, number: Value, align: u32, what: &str) {
        let excess = b.alu_with(Alu::And, number, u64::from(align) - 1);
        let holds = b.alu_with(Alu::Eq, excess, 0);
        let text = format!("{what} is {{}} past a multiple of {align} bytes");
        self.require(b, holds, Class::Align, &text, &[excess]);
    }

    /// An mbarrier can count no more, and no block has as much shared memory.
    pub fn countable(&mut self, b: &mut Builder, bytes: Value) {
        let holds = b.alu_with(Alu::LeU, bytes, MbarrierOp::MAX_COUNT.into());
        let text = "a copy of {} bytes is larger than any shared memory";
        self.require(b, holds, Class::Bounds, text, &[bytes]);
    }

    /// The size and the far end of a copy that has no map, and the alignment of its shared end.
    pub fn run_of_bytes(&mut self, b: &mut Builder, form: BulkCopy, operands: CopyOperands) {
        let CopyOperands { shared, far, extent, .. } = operands;
        let bytes = extent[0];
        self.aligned(b, bytes, CHUNK, "a bulk copy's size");
        self.countable(b, bytes);
        self.aligned(b, shared, CHUNK, "a bulk copy's shared address");
        if form.direction == Direction::Send {
            self.aligned(b, far, CHUNK, "a bulk copy's shared address");
            return self.in_shared(b, far, bytes, true);
        }
        self.aligned(b, far, CHUNK, "a bulk copy's global address");
        let bytes = b.resize(bytes, Type::I64, false);
        self.in_global(b, far, bytes);
    }

    pub fn barrier(&mut self, b: &mut Builder, address: Value, is_remote: bool) {
        self.aligned(b, address, 8, "an mbarrier's address");
        let bytes = b.i32(8);
        self.in_shared(b, address, bytes, is_remote);
    }

    pub fn in_cluster(&mut self, b: &mut Builder, mask: Value) {
        let blocks = b.cluster_blocks();
        let strays = b.alu(Alu::ShrU, &[mask, blocks]);
        let holds = b.alu_with(Alu::Eq, strays, 0);
        let text = "a multicast names a block past the {} of its cluster";
        self.require(b, holds, Class::Bounds, text, &[blocks]);
    }

    pub fn in_global(&mut self, b: &mut Builder, address: Value, bytes: Value) {
        let Some(index) = self.table else { return };
        let table = b.kernel_param(index, Type::I64);
        let is_empty = b.alu_with(Alu::Eq, bytes, 0);
        let holds = is_allocated(b, (table, index), address, bytes, is_empty);
        self.require(b, holds, Class::Bounds, "a copy reaches outside every buffer", &[]);
    }

    /// The bytes must lie in one shared variable.
    pub fn in_shared(&mut self, b: &mut Builder, address: Value, bytes: Value, is_remote: bool) {
        if !self.is_confined() {
            return;
        }
        // Every block has the same layout, so addresses are compared as they would be in the first.
        let comparable = |b: &mut Builder, address| {
            if !is_remote {
                return address;
            }
            let first = b.i32(0);
            b.value(Op::Cluster(ClusterOp::Map), &[address, first], Type::I32)
        };
        let address = comparable(b, address);
        let mut holds = b.alu_with(Alu::Eq, bytes, 0);
        for (start, room) in self.shared_variables(b) {
            let start = comparable(b, start);
            let offset = b.sub(address, start);
            let is_here = fits(b, offset, bytes, room);
            holds = b.or(holds, is_here);
        }
        let text = "a copy's {} bytes of shared memory do not lie in one variable";
        self.require(b, holds, Class::Bounds, text, &[bytes]);
    }

    /// Where each starts, and its size.
    fn shared_variables(&self, b: &mut Builder) -> Vec<(Value, Value)> {
        let dynamic = b.special(Special::DynamicSharedBytes);
        let mut variables = Vec::new();
        for (symbol, data) in self.kernel.symbols.iter().filter(|it| it.1.space == Space::Shared) {
            let start = b.value(Op::SymbolAddress(symbol), &[], Type::I32);
            variables.push((start, data.size.map_or(dynamic, |size| b.i32(size))));
        }
        // A kernel may reach the launch's shared memory by bare numbers.
        if variables.is_empty() {
            variables.push((b.i32(0), dynamic));
        }
        variables
    }
}
