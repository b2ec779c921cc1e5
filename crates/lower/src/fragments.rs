//! Products of fragments of any of PTX's types, made of those that [`WarpOp::Mma`] has.
//!
//! A register holds a tile of 8 rows of `a`, or columns of `b`, by 16 bytes along `k`. A narrow type is
//! widened within each lane, so one tile becomes several. That reorders `k` alike in both factors.

use warpsmith_ir::{Alu, Builder, Factor, MmaShape, Op, Type, Value, Values, WarpOp, sum_register};

/// `d = a × b + c`, on 16 rows by 8 columns.
#[derive(Clone, Copy)]
pub struct Product {
    pub a: Factor,
    pub b: Factor,
    /// `F32`, `F16` or `I32`.
    pub c: Type,
    pub d: Type,
    pub saturates: bool,
    /// Single bits count where they differ, and not where both are set.
    pub counts_differences: bool,
}

/// The left factor, ready for any number of products: the top and bottom tile at each depth.
pub struct Left(Vec<[Value; 2]>);

impl Product {
    /// Takes tiles in the order of `mma`: top and bottom, and then further along `k`.
    pub fn left(self, b: &mut Builder, tiles: &[Value]) -> Left {
        let mut pairs = Vec::new();
        for pair in tiles.chunks(2) {
            let [top, bottom] = [pair[0], pair[1]].map(|tile| self.widen(b, self.a, tile, 0));
            pairs.extend(top.into_iter().zip(bottom).map(<[Value; 2]>::from));
        }
        Left(pairs)
    }

    pub fn multiply(self, b: &mut Builder, left: &Left, right: &[Value], c: &[Value]) -> Values {
        let right: Vec<_> = right.iter().flat_map(|&tile| self.widen(b, self.b, tile, 1)).collect();
        // Halves would be rounded between steps, so they serve only where there is one.
        let accumulator = match (self.c, self.d) {
            (Type::F16, Type::F16) if right.len() <= 2 => Type::F16,
            _ if self.a.is_float() => Type::F32,
            _ => Type::I32,
        };
        let input = match self.a {
            Factor::F16 | Factor::E4M3 | Factor::E5M2 => Type::F16,
            Factor::BF16 => Type::BF16,
            Factor::TF32 => Type::F32,
            _ => Type::I8,
        };
        let signed = [self.a, self.b].map(|factor| matches!(factor, Factor::S8 | Factor::S4));

        let mut sums = convert_sums(b, c, self.c, accumulator);
        if self.saturates {
            sums.fill(b.i32(0));
        }
        let types = vec![sum_register(accumulator); sums.len()];
        for (left, right) in left.0.chunks(2).zip(right.chunks(2)) {
            let k = (right.len() as u32 * 16 / input.bytes()) as u8;
            let op = Op::Warp(WarpOp::Mma(MmaShape { k, input, signed, accumulator }));
            sums = b.results_of(op, &[left.as_flattened(), right, &sums].concat(), &types);
        }
        if self.saturates {
            return sums.iter().zip(c).map(|(&sum, &c)| saturating_sum(b, sum, c)).collect();
        }
        convert_sums(b, &sums, accumulator, self.d)
    }

    /// The tiles of halves or bytes that hold the elements of `tile`. `side` is 0 for `a`.
    fn widen(self, b: &mut Builder, factor: Factor, tile: Value, side: usize) -> Values {
        match factor {
            Factor::F16 | Factor::BF16 | Factor::TF32 | Factor::S8 | Factor::U8 => {
                Values::from_slice(&[tile])
            }
            Factor::E4M3 | Factor::E5M2 => {
                let shifted = [b.alu_with(Alu::Shl, tile, 8), tile];
                shifted.into_iter().map(|bytes| to_halves(b, factor, bytes)).collect()
            }
            Factor::S4 | Factor::U4 => {
                [0, 4].into_iter().map(|start| nibbles(b, factor, tile, start)).collect()
            }
            // Bits differ where one is set and the other is clear, either way round.
            Factor::B1 if self.counts_differences => {
                let both = [tile, b.not(tile)];
                let mut tiles = single_bits(b, both[side]);
                tiles.extend(single_bits(b, both[1 - side]));
                tiles
            }
            Factor::B1 => single_bits(b, tile),
        }
    }
}

/// Two halves, from the 8-bit floats in bytes 1 and 3.
fn to_halves(b: &mut Builder, factor: Factor, bytes: Value) -> Value {
    if factor == Factor::E5M2 {
        return b.alu_with(Alu::And, bytes, 0xff00_ff00);
    }
    let signs = b.alu_with(Alu::And, bytes, 0x8000_8000);
    let sizes = b.alu_with(Alu::And, bytes, 0x7f00_7f00);
    let sizes = b.alu_with(Alu::ShrU, sizes, 1);
    // Only a NaN, with all its bits set, carries into the top bit of the exponent.
    let next = b.alu_with(Alu::Add, sizes, 0x0080_0080);
    let nans = b.alu_with(Alu::And, next, 0x4000_4000);
    let sizes = b.or(sizes, nans);
    let small = b.or(sizes, signs);
    // The biases of the two exponents differ by 8.
    let halves = [0, 16].map(|start| {
        let half = b.extract(small, start, Type::F16);
        b.alu_with_float(Alu::FMul, half, 256.0)
    });
    b.pack(&halves, Type::I32)
}

/// The four bits from `start` of each byte, extended to fill it.
fn nibbles(b: &mut Builder, factor: Factor, tile: Value, start: u64) -> Value {
    let shifted = b.alu_with(Alu::ShrU, tile, start);
    let low = b.alu_with(Alu::And, shifted, 0x0f0f_0f0f);
    if factor == Factor::U4 {
        return low;
    }
    let signs = b.alu_with(Alu::And, low, 0x0808_0808);
    let high = b.alu_with(Alu::Mul, signs, 0xf0 / 8);
    b.or(low, high)
}

fn single_bits(b: &mut Builder, tile: Value) -> Values {
    let bit_of_each_byte = |bit| {
        let shifted = b.alu_with(Alu::ShrU, tile, bit);
        b.alu_with(Alu::And, shifted, 0x0101_0101)
    };
    (0..8).map(bit_of_each_byte).collect()
}

/// The registers of a fragment of sums, with elements of another type.
pub fn convert_sums(b: &mut Builder, sums: &[Value], from: Type, to: Type) -> Values {
    if from == to {
        return Values::from_slice(sums);
    }
    if to == Type::F16 {
        let narrow = |pair: &[Value]| {
            let halves = [pair[0], pair[1]].map(|sum| b.convert(Alu::FloatToFloat, sum, to));
            b.pack(&halves, Type::I32)
        };
        return sums.chunks(2).map(narrow).collect();
    }
    let widen = |&pair| {
        [0, 16].map(|start| {
            let half = b.extract(pair, start, from);
            b.convert(Alu::FloatToFloat, half, to)
        })
    };
    sums.iter().flat_map(widen).collect()
}

/// Clamps `addend` to the range in which adding `sum` cannot overflow, and adds them.
fn saturating_sum(b: &mut Builder, sum: Value, addend: Value) -> Value {
    let (fall, rise) = (b.alu_with(Alu::MinS, sum, 0), b.alu_with(Alu::MaxS, sum, 0));
    let (least, most) = (b.i32(i32::MIN as u32), b.i32(i32::MAX as u32));
    let (least, most) = (b.sub(least, fall), b.sub(most, rise));
    let raised = b.alu(Alu::MaxS, &[addend, least]);
    let clamped = b.alu(Alu::MinS, &[raised, most]);
    b.add(clamped, sum)
}

/// The tiles of a left factor with its zeros put back, from those of `mma.sp`, which hold half of it.
///
/// Four bits of `metadata` place two pieces among four. A piece is a byte, or for wider elements two
/// bytes. `selector` says which of a group's four lanes hold the metadata.
pub fn expand_sparse(
    b: &mut Builder,
    factor: Factor,
    tiles: &[Value],
    metadata: Value,
    selector: u64,
) -> Values {
    let lane = b.lane();
    let (group, word) = (b.alu_with(Alu::And, lane, !3), b.alu_with(Alu::And, lane, 3));
    let depths = tiles.len() as u64 / 2;
    let mut dense = Values::new();
    for (depth, pair) in (0..).zip(tiles.chunks(2)) {
        for first_word in [0, 4] {
            // Each word that is stored stands for two.
            let word = b.alu_with(Alu::Add, word, first_word);
            let stored_word = b.alu_with(Alu::ShrU, word, 1);
            let (holder, odd) = (b.add(group, stored_word), b.alu_with(Alu::And, word, 1));
            for (side, &tile) in (0..).zip(pair) {
                let stored = b.read_lane(tile, holder);
                let (describer, nibble) = match factor.bits() {
                    ..=8 => (2 * (selector + depth) + side, word),
                    _ => (depths * selector + depth, b.alu_with(Alu::Add, stored_word, 4 * side)),
                };
                let describer = b.alu_with(Alu::Add, group, describer);
                let (places, start) =
                    (b.read_lane(metadata, describer), b.alu_with(Alu::Shl, nibble, 2));
                let places = b.alu(Alu::ShrU, &[places, start]);
                dense.push(match factor.bits() {
                    ..=8 => spread_bytes(b, stored, places, odd),
                    _ => spread_halves(b, stored, places, odd),
                });
            }
        }
    }
    dense
}

/// The word that the low or the high two bytes of `stored` stand for.
fn spread_bytes(b: &mut Builder, stored: Value, places: Value, odd: Value) -> Value {
    let start = b.alu_with(Alu::Shl, odd, 4);
    let bytes = b.alu(Alu::ShrU, &[stored, start]);
    let [first, second] = [0, 1].map(|index| {
        let (byte, place) =
            (b.field(bytes, 8 * index, 8, false), b.field(places, 2 * index, 2, false));
        let shift = b.alu_with(Alu::Shl, place, 3);
        b.alu(Alu::Shl, &[byte, shift])
    });
    b.or(first, second)
}

/// The first or the second of the two words that `stored` stands for.
fn spread_halves(b: &mut Builder, stored: Value, places: Value, odd: Value) -> Value {
    let [first, second] = [0, 1].map(|index| {
        let half = b.field(stored, 16 * index, 16, false);
        let (side, word) =
            (b.field(places, 2 * index, 1, false), b.field(places, 2 * index + 1, 1, false));
        let shift = b.alu_with(Alu::Shl, side, 4);
        let (placed, is_elsewhere) =
            (b.alu(Alu::Shl, &[half, shift]), b.alu(Alu::Ne, &[word, odd]));
        b.replace_if(is_elsewhere, placed, 0)
    });
    b.or(first, second)
}
