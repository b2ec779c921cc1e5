//! The counts of uncoalesced accesses and bank conflicts.

use crate::kernel::Test;
use warpsmith_check::{Context, Launch, Program};
use warpsmith_ir::Alu;

#[test]
fn strides_cost_sectors_and_passes() {
    let mut k = Test::new();
    let (x, tile, t) = (k.buffer("x", &[]), k.shared("tile", 33 * 32), k.thread());
    for (line, stride) in (1..).zip([0, 1, 2, 32, 33]) {
        let index = k.line(line).alu_with(Alu::Mul, t, stride);
        k.read(x, index);
        k.read(tile, index);
    }
    let (program, mut context) = (Program::new(k.finish().0).unwrap(), Context::new());
    let args = context.memory.allocate(4 * 33 * 32).unwrap().to_le_bytes();
    let launch = Launch { count_accesses: true, ..Launch::new([1; 3], [32, 1, 1], &args) };
    let lines = program.launch(&mut context, &launch).counts.lines;
    let figures = lines.iter().map(|line| [line.sectors, line.uncoalesced, line.bank_conflicts]);
    assert!(figures.eq([[1, 0, 0], [4, 0, 0], [8, 1, 1], [32, 1, 31], [32, 1, 0]]), "{lines:?}");
}
