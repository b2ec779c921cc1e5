//! Leaves only accesses that SPIR-V has: with no predicate, aligned to their whole size, and of
//! whole words in the arrays that hold private memory and embedded tables.

use crate::{Feature, Options};
use smallvec::smallvec;
use warpsmith_ir::{Access, Alu, AtomicOp, Builder, InstData, Kernel, Op, Space, Type, Values};
use warpsmith_lower::atomics::update_by_swapping;
use warpsmith_lower::split_unaligned;
use warpsmith_opt::address::{advance, cut, join, moved, size};
use warpsmith_opt::rewrite;

pub fn lower_accesses(kernel: &mut Kernel, options: &Options) {
    let views = [Feature::SharedViews, Feature::SharedViews8, Feature::SharedViews16];
    let has_views = views.into_iter().all(|feature| options.has(feature));
    if !has_views {
        narrow_shared_accesses(kernel);
    }
    split_unaligned(kernel);
    let can_add = |space, ty| match (space, ty) {
        (Space::Shared, Type::F32) => has_views && options.has(Feature::SharedFloat32Add),
        (Space::Shared, _) => has_views && options.has(Feature::SharedFloat64Add),
        (_, Type::F32) => options.has(Feature::BufferFloat32Add),
        _ => options.has(Feature::BufferFloat64Add),
    };
    rewrite(&mut kernel.body, |b, inst| {
        let (access, types) = (inst.op.access()?, b.types(&inst.results));
        let mut always = inst.clone();
        always.args[1] = b.bool(true);
        let run = |b: &mut Builder| match inst.op {
            _ if matches!(access.space, Space::Private | Space::Generic) => {
                by_words(b, access, &always)
            }
            Op::Atomic(AtomicOp::Update(Alu::FAdd), _) if !can_add(access.space, types[0]) => {
                let add = |b: &mut Builder, old| b.fadd(old, inst.args[2]);
                smallvec![update_by_swapping(b, access, inst.args[0], types[0], add)]
            }
            op => b.results_of(op, &always.args, &types),
        };
        if inst.args[1] == always.args[1] {
            return Some(run(b));
        }
        let zeros = |b: &mut Builder| types.iter().map(|&ty| b.constant(ty, 0)).collect();
        Some(b.choose_each(inst.args[1], &types, run, zeros))
    });
}

/// Where shared memory can have only one type, that is the narrowest that any access needs.
fn narrow_shared_accesses(kernel: &mut Kernel) {
    let (function, mut unit, mut plain) = (&mut kernel.body, u32::MAX, Vec::new());
    function.walk(function.body, &mut |inst, data| {
        if let Some(access) = data.op.access().filter(|access| access.space == Space::Shared) {
            unit = unit.min(function.ty(moved(data)[0]).bytes()).min(access.align.into());
            if access.atomic.is_none() {
                plain.push(inst);
            }
        }
    });
    for inst in plain {
        function[inst].op.access_mut().expect("it is an access").align = unit as u8;
    }
}

fn by_words(b: &mut Builder, access: Access, inst: &InstData) -> Values {
    let (word, address) = (Access::new(access.space, 4), inst.args[0]);
    let (ty, bytes) = (b.ty(moved(inst)[0]), size(b, inst));
    let piece = Type::int(8 * ty.bytes().min(4)).expect("a size is a power of two");
    let whole = Type::int(8 * bytes.min(4)).expect("a size is a power of two");
    // The word that holds the part at this offset, and the part's first bit there.
    let locate = |b: &mut Builder, offset: u32| {
        let address = advance(b, address, offset.into());
        if bytes >= 4 {
            return (address, b.i32(0));
        }
        let low = b.resize(address, Type::I32, false);
        let within = b.alu_with(Alu::And, low, 3);
        (b.alu_with(Alu::And, address, !3), b.alu_with(Alu::Shl, within, 3))
    };
    let offsets = (0..bytes).step_by(4);
    if let Op::Load(_) = inst.op {
        let pieces = offsets.flat_map(|offset| {
            let (address, shift) = locate(b, offset);
            let loaded = b.load(Type::I32, word, address);
            let shifted = b.alu(Alu::ShrU, &[loaded, shift]);
            let part = b.resize(shifted, whole, false);
            cut(b, part, piece)
        });
        let pieces: Vec<_> = pieces.collect();
        let each = pieces.chunks(pieces.len() / inst.results.len());
        return each.map(|pieces| join(b, pieces, ty)).collect();
    }
    let pieces: Vec<_> = moved(inst).iter().flat_map(|&value| cut(b, value, piece)).collect();
    for (offset, pieces) in offsets.zip(pieces.chunks((whole.bytes() / piece.bytes()) as usize)) {
        let ((address, shift), mut value) = (locate(b, offset), join(b, pieces, Type::I32));
        if bytes < 4 {
            let (old, ones) =
                (b.load(Type::I32, word, address), b.constant(Type::I32, whole.mask()));
            let [placed, field] = [value, ones].map(|bits| b.alu(Alu::Shl, &[bits, shift]));
            let others = b.not(field);
            let kept = b.and(old, others);
            value = b.or(kept, placed);
        }
        b.store(word, address, value);
    }
    Values::new()
}
