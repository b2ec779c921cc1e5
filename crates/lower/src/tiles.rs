//! Tiles, laid out as the fragments of two of PTX's `mma.sync` side by side.
//!
//! Each register of a factor is a quarter of it: 8 rows of `a` or columns of `b`, by 16 bytes along
//! `k`. Lane `4g + t` holds word `t` of the row or column `g`.

use crate::matrices::{join_halves, position};
use warpsmith_ir::{
    Access, Alu, Builder, Kernel, MmaShape, Op, Space, Special, Tile, TileAccess, TileOp, Type,
    Value, Values, WarpOp,
};
use warpsmith_opt::rewrite;

pub fn lower_tiles(kernel: &mut Kernel) {
    for function in kernel.functions_mut() {
        if !function.any(function.body, &mut |inst| matches!(inst.op, Op::Warp(WarpOp::Tile(_)))) {
            continue;
        }
        rewrite(function, |b, inst| {
            let Op::Warp(WarpOp::Tile(op)) = inst.op else { return None };
            let stored = |access| Stored { access, start: inst.args[0], stride: inst.args[1] };
            Some(match op {
                TileOp::Load(access) if access.tile == Tile::Sum => stored(access).move_sum(b, &[]),
                TileOp::Load(access) => stored(access).load_factor(b),
                TileOp::Store(access) => stored(access).move_sum(b, &inst.args[2..]),
                TileOp::MulAdd(input) => multiply(b, input, &inst.args),
            })
        });
    }
}

fn multiply(b: &mut Builder, input: Type, args: &[Value]) -> Values {
    let k = Tile::A(input).shape()[1] as u8;
    let shape = MmaShape { k, input, signed: [false; 2], accumulator: Type::F32 };
    let halves = args[4..8].chunks(2).zip(args[8..].chunks(4)).flat_map(|(right, sum)| {
        let operands = [&args[..4], right, sum].concat();
        b.results_of(Op::Warp(WarpOp::Mma(shape)), &operands, &[Type::F32; 4])
    });
    halves.collect()
}

/// `a * scale + offset`
fn scaled(b: &mut Builder, value: Value, scale: u32, offset: u32) -> Value {
    let product = b.alu_with(Alu::Mul, value, scale.into());
    b.alu_with(Alu::Add, product, offset.into())
}

/// A tile in memory.
struct Stored {
    access: TileAccess,
    start: Value,
    stride: Value,
}

impl Stored {
    fn address(&self, b: &mut Builder, row: Value, column: Value) -> Value {
        let (line, index) = if self.access.column_major { (column, row) } else { (row, column) };
        let bytes = scaled(b, index, self.access.tile.element().bytes(), 0);
        let [line, bytes] = [line, bytes].map(|it| b.resize(it, b.ty(self.start), false));
        let lines = b.mul(line, self.stride);
        let offset = b.add(lines, bytes);
        b.add(self.start, offset)
    }

    fn load_factor(&self, b: &mut Builder) -> Values {
        let TileAccess { tile, space, column_major } = self.access;
        let (is_left, size) = (matches!(tile, Tile::A(_)), tile.element().bytes());
        let runs_along_k = is_left != column_major;
        // The address of an element of a quarter, which lies `across` rows of `a` or columns of `b` in.
        let element = |b: &mut Builder, quarter, across, k| {
            let (low, high) = (b.alu_with(Alu::And, quarter, 1), b.alu_with(Alu::ShrU, quarter, 1));
            let (side, depth) = if is_left { (low, high) } else { (high, low) };
            let (side, depth) = (scaled(b, side, 8, 0), scaled(b, depth, 16 / size, 0));
            let (across, k) = (b.add(across, side), b.add(k, depth));
            if is_left { self.address(b, across, k) } else { self.address(b, k, across) }
        };
        if space == Space::Shared && (runs_along_k || size == 2) {
            let (lane, zero) = (b.special(Special::LaneId), b.i32(0));
            let (quarter, line) = (b.alu_with(Alu::ShrU, lane, 3), b.alu_with(Alu::And, lane, 7));
            let (across, k) = if runs_along_k { (line, zero) } else { (zero, line) };
            let (lines, op) =
                (element(b, quarter, across, k), WarpOp::LoadMatrix { transposed: !runs_along_k });
            return b.results_of(Op::Warp(op), &[lines], tile.registers());
        }
        let (group, word) = position(b);
        let mut register = |quarter| {
            let load = |b: &mut Builder, ty: Type, step| {
                let (quarter, k) = (b.i32(quarter), scaled(b, word, 4 / size, step));
                let address = element(b, quarter, group, k);
                b.load(ty, Access::new(space, ty.bytes()), address)
            };
            if runs_along_k || size == 4 {
                return load(b, Type::I32, 0);
            }
            let halves = [0, 1].map(|step| load(b, Type::I16, step));
            join_halves(b, halves)
        };
        (0..4).map(&mut register).collect()
    }

    /// Stores the registers, or loads them if there are none. Lane `4g + t` holds columns `2t` and
    /// `2t + 1` of rows `g` and `g + 8`, and then the same 8 columns further on.
    fn move_sum(&self, b: &mut Builder, registers: &[Value]) -> Values {
        let together = if self.access.column_major { 1 } else { 2 };
        let (access, always) = (Access::new(self.access.space, 4 * together as u32), b.bool(true));
        let (group, pair) = position(b);
        let moves = (0..8).step_by(together).flat_map(|index| {
            let row = scaled(b, group, 1, 4 * (index & 2));
            let column = scaled(b, pair, 2, 2 * (index & 4) + (index & 1));
            let at = [self.address(b, row, column), always];
            match registers.chunks(together).nth(index as usize / together) {
                Some(values) => b.results_of(Op::Store(access), &[&at, values].concat(), &[]),
                None => b.results_of(Op::Load(access), &at, &[Type::F32; 2][..together]),
            }
        });
        moves.collect()
    }
}
