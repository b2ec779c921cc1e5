//! Products of a warpgroup, for devices that lack them. Each warp makes its 16 rows at once, 8 columns
//! at a time, and claims tell the checker how long a card would have been busy.

use crate::fragments::{Left, Product};
use warpsmith_ir::{
    Alu, Builder, Claim, Function, Kernel, Op, Queue, SideTable, Space, Type, Value, Values,
    WarpOp, WarpgroupOp, WarpgroupShape,
};
use warpsmith_opt::{has, rewrite};

/// The bytes after which the widest swizzle repeats.
const SWIZZLE_PERIOD: u32 = 1024;
/// How many tiles of 8 columns are written out. More are a loop, to keep compiles short.
const MAX_UNROLLED_TILES: usize = 4;

pub fn lower_warpgroups(kernel: &mut Kernel, is_native: bool) {
    if !has(kernel, |inst| matches!(inst.op, Op::Warp(WarpOp::Warpgroup(_)))) {
        return;
    }
    // A swizzle goes by the address. Triton counts on a card's alignment, and does not ask for it.
    for symbol in kernel.symbols.values_mut() {
        if symbol.space == Space::Shared && symbol.size.is_none() {
            symbol.align = symbol.align.max(SWIZZLE_PERIOD);
        }
    }
    if is_native {
        return;
    }
    for function in kernel.functions_mut() {
        let is_split = find_splits(function);
        rewrite(function, |b, inst| {
            let Op::Warp(WarpOp::Warpgroup(op)) = inst.op else { return None };
            let queue = Queue::Products;
            match op {
                WarpgroupOp::Multiply(shape) => {
                    let mut sums = multiply(b, shape, &inst.args);
                    for (sum, &result) in sums.iter_mut().zip(&inst.results) {
                        if !(shape.accumulator == Type::F16 && is_split[result]) {
                            *sum = claim_of(b, Claim::InFlight, *sum);
                        }
                    }
                    return Some(sums);
                }
                WarpgroupOp::Commit => claim(b, Claim::Commit(queue)),
                WarpgroupOp::Wait { pending } => {
                    claim(b, Claim::Wait { queue, pending, reads_only: false });
                }
                WarpgroupOp::Fence | WarpgroupOp::SetRegisters { .. } => {}
            }
            Some(Values::new())
        });
    }
}

/// LLVM moves a pair of halves into two registers at once, and ptxas sees through that. To the checker
/// it would be arithmetic on what is in flight.
fn find_splits(function: &Function) -> SideTable<Value, bool> {
    let mut is_split = SideTable::default();
    function.walk(function.body, &mut |_, inst| {
        if let Op::Alu(Alu::Truncate | Alu::ShrU | Alu::And) = inst.op {
            is_split[inst.args[0]] = true;
        }
    });
    is_split
}

fn claim(b: &mut Builder, claim: Claim) {
    b.emit(Op::Claim(claim), &[], &[]);
}

fn claim_of(b: &mut Builder, claim: Claim, value: Value) -> Value {
    let ty = b.ty(value);
    b.value(Op::Claim(claim), &[value], ty)
}

fn multiply(b: &mut Builder, shape: WarpgroupShape, args: &[Value]) -> Values {
    let (a, rest) = args.split_at(shape.a_operands());
    let (descriptor, adds, addends) = (rest[0], rest[1], &rest[2..]);
    let start = |&addend| {
        let addend = claim_of(b, Claim::Chained, addend);
        let zero = b.like(addend, 0);
        b.select(adds, addend, zero)
    };
    let sums: Values = addends.iter().map(start).collect();
    let product = Product {
        a: shape.a,
        b: shape.b,
        c: shape.accumulator,
        d: shape.accumulator,
        saturates: shape.saturates,
        counts_differences: false,
    };

    claim(b, Claim::Begin(Queue::Products));
    let left = left_tiles(b, shape, a);
    let left = product.left(b, &left);
    let lane = b.lane();
    let depth = b.field(lane, 3, 1, false);
    let right = Stored::new(b, descriptor, shape.transposed[1], depth);
    let sums = Columns { product, left, right }.all(b, usize::from(shape.n / 8), &sums);
    claim(b, Claim::End);
    sums
}

/// This warp's 16 rows of `a`.
fn left_tiles(b: &mut Builder, shape: WarpgroupShape, a: &[Value]) -> Values {
    let mut tiles = Values::from_slice(a);
    if !shape.a_in_registers {
        let (lane, warp) = (b.lane(), b.warp_number());
        let (side, depth) = (b.field(lane, 3, 1, false), b.field(lane, 4, 1, false));
        let place_in_group = b.alu_with(Alu::And, warp, 3);
        let top = b.alu_with(Alu::Shl, place_in_group, 1);
        let across = b.add(top, side);
        tiles = Stored::new(b, a[0], shape.transposed[0], depth).load(b, across, 4);
    }
    if shape.negated {
        let bits = shape.a.bits();
        let signs = (bits - 1..32).step_by(bits as usize).map(|bit| 1 << bit).sum();
        for tile in &mut tiles {
            *tile = b.alu_with(Alu::Xor, *tile, signs);
        }
    }
    tiles
}

struct Columns {
    product: Product,
    left: Left,
    right: Stored,
}

impl Columns {
    fn all(&self, b: &mut Builder, tiles: usize, sums: &[Value]) -> Values {
        let (zero, per_tile) = (b.i32(0), sums.len() / tiles);
        if tiles <= MAX_UNROLLED_TILES {
            return self.some(b, zero, sums, per_tile);
        }
        let step = (1..=MAX_UNROLLED_TILES).rfind(|&step| tiles.is_multiple_of(step)).unwrap_or(1);
        // Registers have no index, so each iteration works on the first and moves those to the back.
        let types = b.types(sums);
        let (label, state) = b.begin_loop(&[&[zero], sums].concat(), &types);
        let (first, (front, back)) = (state[0], state[1..].split_at(step * per_tile));
        let done = self.some(b, first, front, per_tile);
        let rotated = [back, &done].concat();
        let next = b.alu_with(Alu::Add, first, step as u64);
        let is_last = b.alu_with(Alu::Eq, next, tiles as u64);
        b.when(is_last, |b| b.break_to(label, &rotated));
        b.continue_to(label, &[&[next], &*rotated].concat());
        b.end()
    }

    /// Adds to the sums of the tiles from `first` on.
    fn some(&self, b: &mut Builder, first: Value, sums: &[Value], per_tile: usize) -> Values {
        let mut done = Values::new();
        for (index, sums) in (0..).zip(sums.chunks(per_tile)) {
            let across = b.alu_with(Alu::Add, first, index);
            let right = self.right.load(b, across, 2);
            done.extend(self.product.multiply(b, &self.left, &right, sums));
        }
        done
    }
}

/// A matrix in shared memory. It is made of tiles of 8 lines by 16 bytes, and each lane gives the
/// address of one line.
struct Stored {
    is_transposed: bool,
    /// This lane's line of the first tile across, before the swizzle.
    first: Value,
    /// The bytes from one atom to the next, across `k`. An atom has 8 lines as wide as the swizzle.
    atom_step: Value,
    /// How many bits of an address the swizzle changes, and those as a mask.
    swizzle_bits: Value,
    swizzle_mask: Value,
    /// The line of 128 bytes at which the swizzle's pattern starts.
    base_offset: Value,
}

impl Stored {
    /// `depth` says which of the two tiles along `k` this lane speaks for.
    fn new(b: &mut Builder, descriptor: Value, is_transposed: bool, depth: Value) -> Self {
        let [low, high] = [0, 32].map(|start| b.extract(descriptor, start, Type::I32));
        let [start, leading, stride] = [(low, 0), (low, 16), (high, 0)].map(|(word, start)| {
            let encoded = b.field(word, start, 14, false);
            b.alu_with(Alu::Shl, encoded, 4)
        });
        let (base_offset, mode) = (b.field(high, 17, 3, false), b.field(high, 30, 2, false));
        // Modes 1, 2 and 3 are 128, 64 and 32 bytes wide.
        let negated = b.negate(mode);
        let swizzle_bits = b.alu_with(Alu::And, negated, 3);
        let one = b.i32(1);
        let width = b.alu(Alu::Shl, &[one, swizzle_bits]);
        let swizzle_mask = b.sub(width, one);

        let (is_plain, tile_bytes) = (b.alu_with(Alu::Eq, mode, 0), b.i32(16));
        let (atom_step, depth_step) = match is_transposed {
            true => (b.select(is_plain, stride, leading), b.select(is_plain, leading, stride)),
            false => (stride, b.select(is_plain, leading, tile_bytes)),
        };
        let lane = b.lane();
        let (line, pitch) = (b.alu_with(Alu::And, lane, 7), b.mul(width, tile_bytes));
        let (down, along) = (b.mul(line, pitch), b.mul(depth, depth_step));
        let offset = b.add(down, along);
        let first = b.add(start, offset);
        Self { is_transposed, first, atom_step, swizzle_bits, swizzle_mask, base_offset }
    }

    /// Loads `count` tiles. This lane's lies `across` tiles from the first row of `a` or column of `b`.
    fn load(&self, b: &mut Builder, across: Value, count: usize) -> Values {
        let offset = if self.is_transposed {
            let atom = b.alu(Alu::ShrU, &[across, self.swizzle_bits]);
            let within = b.and(across, self.swizzle_mask);
            let (atoms, tiles) = (b.mul(atom, self.atom_step), b.alu_with(Alu::Shl, within, 4));
            b.add(atoms, tiles)
        } else {
            b.mul(across, self.atom_step)
        };
        let plain = b.add(self.first, offset);
        let line = b.alu_with(Alu::ShrU, plain, 7);
        let line = b.sub(line, self.base_offset);
        let flips = b.and(line, self.swizzle_mask);
        let flips = b.alu_with(Alu::Shl, flips, 4);
        let address = b.alu(Alu::Xor, &[plain, flips]);
        let op = Op::Warp(WarpOp::LoadMatrix { transposed: self.is_transposed });
        b.results_of(op, &[address], &[Type::I32; 4][..count])
    }
}
