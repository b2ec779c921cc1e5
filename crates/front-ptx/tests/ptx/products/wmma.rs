//! `wmma`, from matrices in memory to a matrix in memory.

use super::*;

/// The bytes that each matrix has.
const ROOM: usize = 2048;

/// `product` is what follows the layouts of `wmma.mma`. `layouts` are those of `d`, `a`, `b` and `c`,
/// and `padding` is what lies between their lines, in bytes.
fn case((product, layouts, padding): (&'static str, [&str; 4], usize)) -> Case {
    let ([m, n, k], mut seed) = (shape_of(product), Seed(4));
    let types = match types_of(product)[..] {
        [d, c] => [d, "f16", "f16", c],
        ref all => all.try_into().unwrap(),
    };
    let extents = [(m, n), (m, k), (k, n), (m, n)];
    let stride = |at: usize| {
        let length = if layouts[at] == "row" { extents[at].1 } else { extents[at].0 };
        length + 8 * padding / bits_of(types[at])
    };
    let index = |at: usize, row: usize, column: usize| match layouts[at] {
        "row" => row * stride(at) + column,
        _ => column * stride(at) + row,
    };
    let cells = |at: usize| {
        (0..extents[at].0 * extents[at].1)
            .map(move |cell| (cell / extents[at].1, cell % extents[at].1))
    };

    let matrices = [0, 1, 2, 3].map(|at| seed.matrix(types[at], extents[at].0, extents[at].1));
    let mut memory = Image::new(4 * ROOM);
    for (at, (row, column)) in (1..4).flat_map(|at| cells(at).map(move |cell| (at, cell))) {
        memory.put(at * ROOM, types[at], index(at, row, column), matrices[at][row][column]);
    }
    let [_, a, b, c] = &matrices;
    let expect = |(row, column): (usize, usize)| {
        let sum = sum(product, types, &a[row], b, column, c[row][column]);
        (0, types[0], index(0, row, column), sum)
    };

    let registers = [0, 1, 2, 3].map(|at| {
        let repeats = types[at] == "f16" && matches!(at, 1 | 2);
        let elements = if repeats { 16 } else { extents[at].0 * extents[at].1 / 32 };
        Registers::of(['d', 'a', 'b', 'c'][at], types[at], elements, 0)
    });
    let access = |at: usize| {
        let (name, list, ty) = (registers[at].name, registers[at].list(), types[at]);
        let (verb, operands) = match at {
            0 => ("store", format!("[%all], {list}")),
            _ => ("load", format!("{list}, [%all + {}]", at * ROOM)),
        };
        let stride = if padding == 0 { String::new() } else { format!(", {}", stride(at)) };
        format!(
            "wmma.{verb}.{name}.sync.aligned.{}.m{m}n{n}k{k}.{ty} {operands}{stride};\n",
            layouts[at]
        )
    };
    let body = format!(
        "{}{}wmma.mma.sync.aligned.{}.{}.{product} {};\n{}",
        registers.each_ref().map(Registers::declare).concat(),
        [1, 2, 3].map(access).concat(),
        layouts[1],
        layouts[2],
        registers.each_ref().map(Registers::list).join(", "),
        access(0),
    );
    Case { ptx: kernel(0, &body), threads: 32, memory, expected: cells(0).map(expect).collect() }
}

#[test]
fn each_shape_and_type() {
    let forms = [
        ("m16n16k16.f32.f16", ["row", "col", "row", "col"], 0),
        ("m16n16k8.f32.tf32.tf32.f32", ["col", "row", "row", "row"], 32),
        ("m32n8k16.f16.f32", ["col", "row", "col", "row"], 0),
        ("m32n8k16.s32.u8.u8.s32", ["row", "col", "row", "col"], 0),
        ("m8n32k16.f16.f16", ["row", "col", "col", "row"], 32),
        ("m8n32k16.f32.bf16.bf16.f32", ["col", "row", "row", "row"], 0),
        ("m8n32k16.s32.s8.s8.s32.satfinite", ["row", "col", "col", "col"], 0),
        ("m8n8k4.f64.f64.f64.f64", ["col", "col", "row", "row"], 0),
        ("m8n8k32.s32.s4.s4.s32.satfinite", ["row", "row", "col", "col"], 16),
        ("m8n8k128.xor.popc.s32.b1.b1.s32", ["col", "row", "col", "row"], 0),
    ];
    run_all("wmma", &forms.map(case));
}
