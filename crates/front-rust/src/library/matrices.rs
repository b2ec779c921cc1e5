//! The matrices that a warp holds, which are the IR's tiles.

use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, check_on_checker, refuse, unsupported, with};
use crate::types::{Prim, Ty};
use warpsmith_ir::{Class, Op, Shuffle, Space, Tile, TileAccess, TileOp, Values, WarpOp};

pub(super) fn load(place: &[Term], fragment: &Ty) -> Flow<Term> {
    let (access, at) = locate(tile_of(fragment)?, place)?;
    Ok(apply(TileOp::Load(access), &at, fragment))
}

pub(super) fn store(place: &[Term], sums: &Term) -> Flow<Term> {
    let (access, at) = locate(Tile::Sum, place)?;
    Ok(apply(TileOp::Store(access), &[at.into(), sums.scalars()?].concat(), &Ty::tuple([])))
}

pub(super) fn multiply(fragments: &[Term], sums: &Ty) -> Flow<Term> {
    let registers = fragments.iter().map(Term::scalars).collect::<Flow<Vec<_>>>()?;
    Ok(apply(TileOp::MulAdd(tile_of(&fragments[0].ty())?.element()), &registers.concat(), sums))
}

fn tile_of(fragment: &Ty) -> Flow<Tile> {
    match (fragment.std_name(), fragment.part(1).0.element()) {
        (Some("MatrixA"), Some(Ty::Prim(prim))) => Ok(Tile::A(prim.ir())),
        (Some("MatrixB"), Some(Ty::Prim(prim))) => Ok(Tile::B(prim.ir())),
        (Some("Accumulator"), _) => Ok(Tile::Sum),
        _ => unsupported(format_args!("`{fragment}`")),
    }
}

fn apply(op: TileOp, args: &[Num], result: &Ty) -> Term {
    let here = Num::of(Op::Warp(WarpOp::Ballot), &[Num::bool(true)], Prim::U32);
    check_on_checker(here.eq(Num::u32(u32::MAX)), "a matrix needs all 32 lanes of its warp");
    let values: Values = args.iter().map(|arg| arg.value).collect();
    let registers = with(|state| {
        let inst = state.b.emit(Op::Warp(WarpOp::Tile(op)), &values, op.signature().1);
        state.b[inst].results.clone()
    });
    let typed = registers.into_iter().zip(result.scalars());
    Term::from_scalars(result, &mut typed.map(|(value, (prim, _))| Num { prim, value }))
}

/// Checks a slice, a stride and a layout, and gives the address and the stride in bytes.
fn locate(tile: Tile, place: &[Term]) -> Flow<(TileAccess, [Num; 2])> {
    let (slice, stride) = (Place::of(place[0].clone()).peeled()?, place[1].index()?);
    let (memory, length) = (slice.slice()?, slice.len()?);
    let Some(column_major) = place[2].part(0)?.num()?.bits().map(|tag| tag != 0) else {
        return refuse("a matrix's layout must be a constant", "write it at the call");
    };
    if memory.space == Space::Private {
        return refuse("a warp cannot use a matrix in one thread's array", "use `shared`");
    }
    let [rows, columns] = tile.shape().map(|count| Num::usize(count.into()));
    let (lines, width) = if column_major { (columns, rows) } else { (rows, columns) };
    // The first keeps the second from wrapping.
    for end in [stride, (lines - lines.int(1)) * stride + width] {
        let text = "matrix out of bounds: it is {} by {} with a stride of {}, but the length is {}";
        check(end.le(length), Class::Bounds, text, &[rows, columns, stride, length]);
    }
    let (space, address) = (memory.space, memory.aligned(16).address);
    let stride = (stride * stride.int(tile.element().bytes())).cast(address.prim);
    let text = "misaligned matrix: a stride of {} bytes is not a multiple of 16";
    check((stride & stride.int(15)).is_zero(), Class::Align, text, &[stride]);
    for own in [address, stride] {
        let first =
            Num::of(Op::Warp(WarpOp::Shuffle(Shuffle::Index)), &[own, Num::u32(0)], own.prim);
        check_on_checker(own.eq(first), "the lanes of a warp name different matrices");
    }
    Ok((TileAccess { tile, space, column_major }, [address, stride]))
}
