//! Walks the box of a tensor copy, a row at a time. In shared memory its rows lie end to end.

use super::checks::Checks;
use super::chunks::{self, CHUNK, Mover, is_among, repeat};
use super::in_queue;
use super::maps::{self, MAX_BOX, MAX_STEP, MAX_STRIDE, Swizzle};
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, Builder, BulkCopy, Class, Element, MapField, Op, Queue, Space, Type, Value, Values,
};

/// Its halves, words and long words are NaNs of every type.
const NAN_FILL: u64 = 0x7ff7_7ff7_7ff7_7ff7;

/// A box of a tensor, once its map has been read and found sound.
pub struct Tensor {
    /// What the box takes in shared memory.
    pub bytes: Value,
    pub element: Value,
    address: Value,
    swizzle: Value,
    fill: Value,
    /// The first dimension, in bytes: the box's start and the tensor's end as `i64`s, and the box's width.
    row_start: Value,
    row_end: Value,
    row_bytes: Value,
    outer: Vec<Dimension>,
}

/// One past the first.
struct Dimension {
    /// These four are `i64`s.
    start: Value,
    size: Value,
    step: Value,
    stride: Value,
    /// How many layers the box has, and the bytes of each in shared memory.
    count: Value,
    pitch: Value,
}

/// The fields of a map, as they stand.
struct Fields {
    address: Value,
    rank: Value,
    element: Value,
    interleave: Value,
    swizzle: Value,
    fill: Value,
    sizes: Vec<Value>,
    box_sizes: Vec<Value>,
    steps: Vec<Value>,
    strides: Vec<Value>,
}

impl Fields {
    fn read(b: &mut Builder, map: Value, rank: u8) -> Self {
        let mut read = |field| maps::read(b, map, field);
        Self {
            address: read(MapField::Address),
            rank: read(MapField::Rank),
            element: read(MapField::Element),
            interleave: read(MapField::Interleave),
            swizzle: read(MapField::Swizzle),
            fill: read(MapField::Fill),
            sizes: (0..rank).map(MapField::Size).map(&mut read).collect(),
            box_sizes: (0..rank).map(MapField::Box).map(&mut read).collect(),
            steps: (0..rank).map(MapField::Step).map(&mut read).collect(),
            strides: (0..rank - 1).map(MapField::Stride).map(&mut read).collect(),
        }
    }

    fn check(&self, b: &mut Builder, checks: &mut Checks, form: BulkCopy) {
        let mut is_made = b.bool(true);
        let mut limit = |b: &mut Builder, value, least: u32, most: u32| {
            let above = b.alu_with(Alu::Sub, value, least.into());
            let is_in_range = b.alu_with(Alu::LeU, above, (most - least).into());
            is_made = b.and(is_made, is_in_range);
        };
        limit(b, self.element, 0, Element::ALL.len() as u32 - 1);
        limit(b, self.swizzle, 0, Swizzle::Bytes128 as u32);
        limit(b, self.fill, 0, 1);
        limit(b, self.box_sizes[0], 1, MAX_BOX);
        let text = "a tensor copy's map was never made, or has a field out of range";
        checks.require(b, is_made, Class::Assert, text, &[]);

        let rank = b.alu_with(Alu::Add, self.rank, 1);
        let agrees = b.alu_with(Alu::Eq, rank, form.rank.into());
        let text = format!("a copy in {} dimensions has a tensor map of {{}}", form.rank);
        checks.require(b, agrees, Class::Assert, &text, &[rank]);
        let is_plain = b.alu_with(Alu::Eq, self.interleave, 0);
        checks.require(
            b,
            is_plain,
            Class::Unsupported,
            "interleaved tensors are not supported",
            &[],
        );

        for (axis, (&size, &step)) in self.box_sizes.iter().zip(&self.steps).enumerate() {
            let max_step = if axis == 0 { 1 } else { MAX_STEP };
            for (value, most, what) in [(size, MAX_BOX, "size"), (step, max_step, "step")] {
                let below = b.alu_with(Alu::Sub, value, 1);
                let holds = b.alu_with(Alu::LtU, below, most.into());
                let text =
                    format!("a box's {what} along dimension {axis} is {{}}, not 1 to {most}");
                checks.require(b, holds, Class::Assert, &text, &[value]);
            }
        }
        checks.aligned(b, self.address, CHUNK, "a tensor's address");
        for &stride in &self.strides {
            let strays = b.alu_with(Alu::And, stride, !MAX_STRIDE);
            let holds = b.alu_with(Alu::Eq, strays, 0);
            let text = "a tensor's stride of {} bytes is no multiple of 16 below 2^40";
            checks.require(b, holds, Class::Align, text, &[stride]);
        }
        if let Some(reduction) = form.reduction {
            let holds = is_among(b, self.element, |element| reduction.combine.takes(element));
            let text = "this reduction does not take the tensor's type of element";
            checks.require(b, holds, Class::Assert, text, &[]);
        }
    }
}

impl Tensor {
    pub fn read(
        b: &mut Builder,
        checks: &mut Checks,
        form: BulkCopy,
        map: Value,
        start: &[Value],
    ) -> Self {
        let is_global = b.value(Op::IsInSpace(Space::Global), &[map], Type::BOOL);
        let is_given = b.alu_with(Alu::Ne, map, 0);
        let holds = b.and(is_global, is_given);
        let text = "a tensor map must be in global or constant memory, or a parameter";
        checks.require(b, holds, Class::Bounds, text, &[]);
        checks.aligned(b, map, maps::ALIGNMENT, "a tensor map's address");
        let fields = in_queue(b, Queue::TensorMaps, |b| Fields::read(b, map, form.rank));
        fields.check(b, checks, form);

        let element_bytes = element_bytes(b, fields.element);
        let row_bytes = b.mul(fields.box_sizes[0], element_bytes);
        let element_bytes = b.resize(element_bytes, Type::I64, false);
        let first = b.resize(start[0], Type::I64, true);
        let size = b.resize(fields.sizes[0], Type::I64, false);
        let (row_start, row_end) = (b.mul(first, element_bytes), b.mul(size, element_bytes));

        let mut bytes = b.resize(row_bytes, Type::I64, false);
        let mut outer = Vec::new();
        for (axis, &start) in start.iter().enumerate().skip(1) {
            let last = b.alu_with(Alu::Sub, fields.box_sizes[axis], 1);
            let last_layer = b.alu(Alu::DivU, &[last, fields.steps[axis]]);
            let count = b.alu_with(Alu::Add, last_layer, 1);
            outer.push(Dimension {
                start: b.resize(start, Type::I64, true),
                size: b.resize(fields.sizes[axis], Type::I64, false),
                step: b.resize(fields.steps[axis], Type::I64, false),
                stride: fields.strides[axis - 1],
                count,
                pitch: b.resize(bytes, Type::I32, false),
            });
            let count = b.resize(count, Type::I64, false);
            bytes = b.mul(bytes, count);
        }
        checks.countable(b, bytes);

        let Fields { address, element, swizzle, fill, .. } = fields;
        let bytes = b.resize(bytes, Type::I32, false);
        let tensor =
            Self { bytes, element, address, swizzle, fill, row_start, row_end, row_bytes, outer };
        tensor.check_box(b, checks, form, start);
        tensor
    }

    fn check_box(&self, b: &mut Builder, checks: &mut Checks, form: BulkCopy, start: &[Value]) {
        checks.aligned(b, self.row_bytes, CHUNK, "the width of a tensor copy's box");
        checks.aligned(b, self.row_start, CHUNK, "the start of a tensor copy's box");
        // The ISA does not say where the rows of a narrower box would lie.
        let chunk = b.i32(CHUNK);
        let span = b.alu(Alu::Shl, &[chunk, self.swizzle]);
        let is_plain = b.alu_with(Alu::Eq, self.swizzle, Swizzle::None as u64);
        let spans = b.alu(Alu::Eq, &[self.row_bytes, span]);
        let holds = b.or(is_plain, spans);
        let text = "a box with rows of {} bytes and a swizzle of {} is not supported";
        checks.require(b, holds, Class::Unsupported, text, &[self.row_bytes, span]);
        if !form.writes_shared() {
            for &coordinate in start {
                let is_negative = b.is_negative(coordinate);
                let holds = b.not(is_negative);
                let text = "a copy to a tensor starts at the negative coordinate {}";
                checks.require(b, holds, Class::Bounds, text, &[coordinate]);
            }
        }
        if checks.is_confined() {
            let (address, bytes) = self.global_extent(b);
            checks.in_global(b, address, bytes);
        }
    }

    /// The first byte of the tensor that is in the box, and how many there are from it to the last.
    fn global_extent(&self, b: &mut Builder) -> (Value, Value) {
        let mut is_empty = b.bool(false);
        // The first index and the count of those that lie inside.
        let mut clip = |b: &mut Builder, start, span, size| {
            let first = b.alu_with(Alu::MaxS, start, 0);
            let end = b.add(start, span);
            let end = b.alu(Alu::MinS, &[end, size]);
            let misses = b.alu(Alu::LeS, &[end, first]);
            is_empty = b.or(is_empty, misses);
            (first, b.sub(end, first))
        };
        let width = b.resize(self.row_bytes, Type::I64, false);
        let (offset, mut bytes) = clip(b, self.row_start, width, self.row_end);
        let mut address = b.add(self.address, offset);
        for dimension in &self.outer {
            let count = b.resize(dimension.count, Type::I64, false);
            let steps = b.alu_with(Alu::Sub, count, 1);
            let last = b.mul(steps, dimension.step);
            let span = b.alu_with(Alu::Add, last, 1);
            let (first, inside) = clip(b, dimension.start, span, dimension.size);
            let more = b.alu_with(Alu::Sub, inside, 1);
            let (skipped, crossed) =
                (b.mul(first, dimension.stride), b.mul(more, dimension.stride));
            address = b.add(address, skipped);
            bytes = b.add(bytes, crossed);
        }
        (address, b.replace_if(is_empty, bytes, 0))
    }

    pub fn transfer(&self, b: &mut Builder, mover: Mover, shared: Value) {
        self.layers(b, mover, &self.outer, Row { shared, global: self.address, end: self.row_end });
    }

    fn layers(&self, b: &mut Builder, mover: Mover, dimensions: &[Dimension], first: Row) {
        let Some((dimension, inner)) = dimensions.split_last() else {
            return self.row(b, mover, first);
        };
        repeat(b, dimension.count, 1, |b, layer| {
            let wide = b.resize(layer, Type::I64, false);
            let moved = b.mul(wide, dimension.step);
            let index = b.add(dimension.start, moved);
            let is_outside = b.alu(Alu::LeU, &[dimension.size, index]);
            let offsets = (b.mul(layer, dimension.pitch), b.mul(index, dimension.stride));
            let row = Row {
                shared: b.add(first.shared, offsets.0),
                global: b.add(first.global, offsets.1),
                end: b.replace_if(is_outside, first.end, 0),
            };
            self.layers(b, mover, inner, row);
        });
    }

    fn row(&self, b: &mut Builder, mover: Mover, row: Row) {
        let loads = mover.form.writes_shared();
        let rounds =
            is_among(b, self.element, |it| loads && matches!(it, Element::TF32 | Element::TF32Ftz));
        let whole_end = b.alu_with(Alu::And, row.end, !u64::from(CHUNK - 1));
        let plain_end = b.replace_if(rounds, whole_end, 0);
        // A swizzle flips the low bits of a chunk's number by those of its line of 128 bytes.
        let chunk = b.i32(CHUNK);
        let span = b.alu(Alu::Shl, &[chunk, self.swizzle]);
        let flippable = b.sub(span, chunk);
        let line = b.alu_with(Alu::ShrU, row.shared, 3);
        let flips = b.and(line, flippable);

        repeat(b, self.row_bytes, CHUNK, |b, offset| {
            let unswizzled = b.add(row.shared, offset);
            let shared = b.xor(unswizzled, flips);
            let offset = b.resize(offset, Type::I64, false);
            // As an unsigned number, a place before the row lies past its end.
            let place = b.add(self.row_start, offset);
            let global = b.add(row.global, place);
            let is_plain = b.alu(Alu::LtU, &[place, plain_end]);
            b.begin_if(is_plain, &[]);
            mover.whole(b, shared, global);
            b.begin_else();
            b.mark_cold();
            let reached = b.alu(Alu::MinU, &[place, row.end]);
            let left = b.sub(row.end, reached);
            let inside = b.alu_with(Alu::MinU, left, CHUNK.into());
            let inside = b.resize(inside, Type::I32, false);
            if loads {
                let words = self.load_part(b, global, inside);
                let words: Values =
                    words.iter().map(|&word| round_to_tf32_if(b, rounds, word)).collect();
                chunks::store(b, Space::Shared, shared, &words);
            } else {
                mover.send_part(b, shared, global, inside);
            }
            b.end();
        });
    }

    /// A chunk of which so many bytes are in the tensor, with the fill after them.
    fn load_part(&self, b: &mut Builder, global: Value, bytes: Value) -> Values {
        let is_whole = b.alu_with(Alu::Eq, bytes, CHUNK.into());
        let whole = |b: &mut Builder| chunks::load(b, Space::Global, global);
        b.choose_each(is_whole, &[Type::I32; 4], whole, |b| {
            let fill = b.resize(self.fill, Type::I64, false);
            let fill = b.alu_with(Alu::Mul, fill, NAN_FILL);
            // The bytes are shifted in from below, last first.
            let (label, params) = b.begin_loop(&[bytes, fill, fill], &[Type::I64; 2]);
            let (left, low, high) = (params[0], params[1], params[2]);
            let is_done = b.alu_with(Alu::Eq, left, 0);
            b.when(is_done, |b| b.break_to(label, &[low, high]));
            let index = b.alu_with(Alu::Sub, left, 1);
            let offset = b.resize(index, Type::I64, false);
            let address = b.add(global, offset);
            let byte = b.load(Type::I8, Access::new(Space::Global, 1), address);
            let incoming = [b.resize(byte, Type::I64, false), b.alu_with(Alu::ShrU, low, 56)];
            let kept = [low, high].map(|half| b.alu_with(Alu::Shl, half, 8));
            let next = [index, b.or(kept[0], incoming[0]), b.or(kept[1], incoming[1])];
            b.continue_to(label, &next);
            let halves = b.end();
            let mut word = |half: usize, bit| b.extract(halves[half], bit, Type::I32);
            smallvec![word(0, 0), word(0, 32), word(1, 0), word(1, 32)]
        })
    }
}

/// A row of the box, or the first of a layer.
#[derive(Clone, Copy)]
struct Row {
    /// Where it goes, but for the swizzle.
    shared: Value,
    /// Where the tensor's row starts, and its bytes. A row outside the tensor has none.
    global: Value,
    end: Value,
}

fn element_bytes(b: &mut Builder, element: Value) -> Value {
    let nibbles = Element::ALL.map(|it| u64::from(it.ty().bytes()) << (4 * it as u32));
    let table = b.i64(nibbles.iter().sum());
    let element = b.resize(element, Type::I64, false);
    let bit = b.alu_with(Alu::Mul, element, 4);
    let shifted = b.alu(Alu::ShrU, &[table, bit]);
    let shifted = b.resize(shifted, Type::I32, false);
    b.alu_with(Alu::And, shifted, 15)
}

/// To nearest, and ties to even. An infinity or a NaN stays as it is.
fn round_to_tf32_if(b: &mut Builder, rounds: Value, word: Value) -> Value {
    const DROPPED: u64 = (1 << 13) - 1;
    let is_odd = b.field(word, 13, 1, false);
    let bias = b.alu_with(Alu::Add, is_odd, DROPPED >> 1);
    let raised = b.add(word, bias);
    let rounded = b.alu_with(Alu::And, raised, !DROPPED);
    let exponent = b.field(word, 23, 8, false);
    let is_finite = b.alu_with(Alu::Ne, exponent, 0xff);
    let changes = b.and(rounds, is_finite);
    b.select(changes, rounded, word)
}
