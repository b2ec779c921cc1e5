//! GPUs need every access to be aligned to its whole size.

use warpsmith_ir::{Access, Function, InstData, Kernel, Op, Type, Values};
use warpsmith_opt::address::{advance, cut, join, moved, size};
use warpsmith_opt::analysis::Ranges;
use warpsmith_opt::{has, rewrite};

/// Gives each access the alignment that its address can be shown to have.
pub fn raise_alignment(kernel: &mut Kernel) {
    let (ranges, function) = (Ranges::of(&kernel.body, kernel), &mut kernel.body);
    let mut raised = Vec::new();
    function.walk(function.body, &mut |inst, data| {
        if data.op.access().is_some() {
            raised.push((inst, 1 << ranges.get(function, data.args[0]).zeros.min(4)));
        }
    });
    for (inst, align) in raised {
        if let Some(access) = function[inst].op.access_mut() {
            access.align = access.align.max(align);
        }
    }
}

/// Splits each access into pieces as large as its alignment.
pub fn split_unaligned(kernel: &mut Kernel) {
    let unaligned = |function: &Function, inst: &InstData| {
        inst.op.access().filter(|access| u32::from(access.align) < size(function, inst))
    };
    if !has(kernel, |inst| unaligned(&kernel.body, inst).is_some()) {
        return;
    }
    rewrite(&mut kernel.body, |b, inst| {
        let Access { align, .. } = unaligned(b, inst)?;
        let (ty, step) = (b.ty(moved(inst)[0]), u32::from(align));
        let piece = if step < ty.bytes() { Type::int(8 * step)? } else { ty };
        let per_access = (step / piece.bytes()) as usize;
        let starts = (0..size(b, inst)).step_by(align.into());
        let addresses: Vec<_> =
            starts.map(|start| advance(b, inst.args[0], start.into())).collect();
        if let Op::Store(_) = inst.op {
            let pieces: Vec<_> =
                moved(inst).iter().flat_map(|&value| cut(b, value, piece)).collect();
            for (&address, pieces) in addresses.iter().zip(pieces.chunks(per_access)) {
                b.emit(inst.op, &[&[address, inst.args[1]], pieces].concat(), &[]);
            }
            return Some(Values::new());
        }
        let loads = addresses.into_iter().flat_map(|address| {
            b.results_of(inst.op, &[address, inst.args[1]], &vec![piece; per_access])
        });
        let pieces: Vec<_> = loads.collect();
        let each = pieces.chunks(pieces.len() / inst.results.len());
        Some(each.map(|pieces| join(b, pieces, ty)).collect())
    });
}
