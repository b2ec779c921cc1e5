use crate::harness::{Test, assemble, import};
use warpsmith_back_ptx::{Options, Ptx, compile, compile_module};
use warpsmith_check::Arg;
use warpsmith_ir::{
    Access, Class, Field, Kernel, MessageData, Op, ParamKind, Reading, SlotData, Space, Type,
};

const AWKWARD: &str = "é \"x\";\n*/ } \\ 100%d";

/// Each thread reads its byte of a table, by way of shared memory.
fn reading(name: &str, table: &[u8]) -> Test {
    let mut test = Test::new(2);
    test.kernel.name = name.into();
    test.span = test.kernel.span(AWKWARD, 3, 4);
    let (_, table) = test.symbol(name, Space::Constant, Some(2), table);
    let (_, tile) = test.symbol(name, Space::Shared, Some(2), &[]);
    let (from, to) = (test.own(table, 1), test.own(tile, 1));
    let byte = test.load(Type::I8, Access::new(Space::Constant, 1), from);
    test.store(Access::new(Space::Shared, 1), to, byte);
    test.emit(Op::Barrier, &[], &[]);
    let byte = test.load(Type::I8, Access::new(Space::Shared, 1), to);
    test.output("the byte", byte);
    test
}

#[test]
fn kernels_of_any_names_share_a_file() {
    let names = [
        AWKWARD, "", "_", "9lives", "add", "add", "ret", "vprintf", "WARP_SZ", "$L0", "%r0",
        "a::b<3>",
    ];
    let tests: Vec<_> = (0..).zip(names).map(|(at, name)| reading(name, &[at, 100 + at])).collect();
    let compiled =
        || compile_module(tests.iter().map(Test::finish).collect(), &Options::default()).unwrap();
    let ptx = compiled();
    assert!(ptx.text.is_ascii());
    assert_eq!(ptx.text, compiled().text);
    assemble(&ptx.text, 80);
    for ((at, test), entry) in (0..).zip(&tests).zip(&ptx.entries) {
        let one = Ptx { entries: vec![entry.clone()], ..ptx.clone() };
        assert_eq!(test.run_ptx(&one).args[0], [at, 100 + at]);
    }
}

#[test]
fn every_architecture_gets_a_version_that_has_it() {
    for arch in [70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121] {
        let ptx = compile(reading("k", &[]).finish(), &Options::for_card(arch)).unwrap();
        assemble(&ptx.text, arch);
    }
    let future = compile(reading("k", &[]).finish(), &Options::for_card(150));
    assemble(&future.unwrap().text, 121);
    let too_old = compile(reading("k", &[]).finish(), &Options::for_card(61));
    assert_eq!(too_old.unwrap_err().class, Class::Unsupported);
}

#[test]
fn code_for_one_block_size_admits_no_other() {
    for block in [None, Some([2, 1, 1]), Some([32, 2, 4])] {
        let ptx =
            compile(Kernel { block, ..reading("k", &[]).finish() }, &Options::default()).unwrap();
        assemble(&ptx.text, 80);
        assert_eq!(import(&ptx.text, "k").block, block);
    }
}

#[test]
fn what_cuda_cannot_hold_is_refused() {
    let class = |test: &Test| {
        compile(test.finish(), &Options::default())
            .map(|ptx| assemble(&ptx.text, 80))
            .map_err(|it| it.class)
    };
    for (size, want) in [(48 << 10, Ok(())), ((48 << 10) + 1, Err(Class::Limit))] {
        let mut test = Test::new(1);
        let (_, tile) = test.symbol("tile", Space::Shared, Some(size), &[]);
        test.output("its address", tile);
        assert_eq!(class(&test), want);
    }
    for (size, want) in [(256 << 10, Ok(())), ((256 << 10) + 1, Err(Class::Limit))] {
        let mut test = Test::new(1);
        for name in ["first", "second"] {
            let slot = test.slots.push(SlotData { name: name.into(), size, align: 1 });
            let address = test.value(Op::SlotAddress(slot), &[], Type::I32);
            test.output("its address", address);
        }
        assert_eq!(class(&test), want);
    }
    for (size, want) in [(32_764, Ok(())), (32_768, Err(Class::Limit))] {
        let mut test = Test::new(1);
        test.argument(ParamKind::Bytes { size, align: 4 }, Type::I64, Arg::Value(Vec::new()));
        assert_eq!(class(&test), want);
    }
}

#[test]
fn prints_go_through_vprintf() {
    let mut test = Test::new(1);
    let kinds = [
        (Field::new(Type::I8, Reading::Signed), 0xfe),
        (Field::new(Type::I64, Reading::Unsigned), u64::MAX),
        (Field { width: 6, zero_pad: true, ..Field::new(Type::I32, Reading::Signed) }, 42),
        (Field { precision: Some(2), ..Field::new(Type::F16, Reading::Signed) }, 0x3e00),
        (Field::new(Type::I32, Reading::Char), 0x41),
    ];
    // More fields than one call takes.
    let (fields, bits): (Vec<_>, Vec<_>) = kinds.repeat(8).into_iter().unzip();
    let args: Vec<_> =
        fields.iter().zip(bits).map(|(field, bits)| test.input(field.ty, |_| bits)).collect();
    let message = MessageData::with_fields(&format!("{}{AWKWARD}\n", "{} ".repeat(40)), &fields);
    let message = test.kernel.messages.push(message);
    test.emit(Op::Print(message), &args, &[]);
    test.check();
}
