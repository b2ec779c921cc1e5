//! Stray and misaligned accesses, and failed checks.

use crate::kernel::{Array, Test};
use warpsmith_check::{Context, Launch, Program};
use warpsmith_ir::{Access, Alu, Class, Field, MessageData, Op, Reading, Space, Type};

#[test]
fn each_object_has_bounds_of_its_own_in_both_directions() {
    let makers: [fn(&mut Test, &str) -> Array; 4] = [
        |k, name| k.buffer(name, &[0; 4]),
        |k, name| k.symbol(name, Space::Global, Some(4)),
        |k, name| k.shared(name, 4),
        |k, name| k.private(name, 4),
    ];
    for (make, index) in makers.into_iter().flat_map(|make| [(make, -1), (make, 4)]) {
        for is_generic in [false, true] {
            let mut k = Test::new();
            let [_, mut middle, _] = ["before", "middle", "after"].map(|name| make(&mut k, name));
            if is_generic {
                middle =
                    Array { space: Space::Generic, base: k.to_generic(middle.space, middle.base) };
            }
            let at = k.i32(index as u32);
            k.write(middle, at, at);
            let expected = format!(
                "error[bounds]: `middle[{index}]` is out of bounds: the length of `middle` is 4
  --> k.rs:1: written by thread 0 of block 0\n"
            );
            assert_eq!(k.text(1, 1), expected);
        }
    }
}

#[test]
fn too_little_dynamic_shared_memory_names_the_option() {
    let mut k = Test::new();
    let (dynamic, far) = (k.symbol("dynamic", Space::Shared, None), k.i32(1000));
    k.write(dynamic, far, far);
    assert!(k.text(1, 1).contains("--shared-bytes"));
}

#[test]
fn a_run_carries_on_and_reports_every_class() {
    let mut k = Test::new();
    let (out, table) = (k.buffer("out", &[9; 4]), k.symbol("table", Space::Constant, Some(4)));
    let (dynamic, t) = (k.symbol("dynamic", Space::Shared, None), k.thread());
    k.line(2).write(Array { space: Space::Global, ..table }, t, t);
    let odd = k.alu_with(Alu::Add, table.base, 2);
    k.line(3).load(Type::I32, Access::new(Space::Constant, 4), odd);
    let past = k.alu_with(Alu::Add, t, 13);
    k.line(4).write(dynamic, past, t);
    let text =
        MessageData::with_fields("{} is too large", &[Field::new(Type::I32, Reading::Unsigned)]);
    let (message, is_small) = (k.kernel.messages.push(text), k.alu_with(Alu::LtU, t, 3));
    k.line(5).emit(Op::Check(Class::Assert, message), &[is_small, t], &[]);
    k.write(out, t, t);
    let ran = k.run(1, 4);
    assert_eq!(
        ran.outcome.errors().map(|error| &error.message).collect::<Vec<_>>(),
        [
            "`table[0]` is written, but `table` is read-only (and 3 more like it)",
            "an access of 4 bytes at byte 2 of `table` is not aligned to 4 (and 3 more like it)",
            "`dynamic[16]` is out of bounds: the length of `dynamic` is 16",
            "3 is too large",
        ]
    );
    assert_eq!(ran.buffer::<u32>(0), [0, 1, 2, 9]);
}

#[test]
fn a_huge_buffer_works_until_it_is_freed() {
    let mut k = Test::new();
    let (x, index, seven) = (k.buffer("x", &[]), k.i64((1 << 29) + 1), k.i32(7));
    k.write(x, index, seven);
    let (program, mut context) = (Program::new(k.finish().0).unwrap(), Context::new());
    let address = context.memory.allocate((1 << 31) + 8).unwrap();
    let args = address.to_le_bytes();
    let launch = Launch::new([1; 3], [1; 3], &args);
    assert_eq!(program.launch(&mut context, &launch).diagnostics, []);
    assert_eq!(context.memory.read(address + (1 << 31) + 4, 4), Some(&[7, 0, 0, 0][..]));
    assert_eq!(context.memory.read(address + (1 << 31) + 5, 4), None);
    context.memory.free(address);
    assert!(program.launch(&mut context, &launch).diagnostics[0].message.contains("freed"));
}
