use crate::harness::{Test, assemble, assemble_for, import};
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
fn a_target_keeps_its_suffix() {
    let compiled = |name: &str| {
        let options = Options { arch: name.parse()?, optimise: true };
        compile(reading("k", &[]).finish(), &options).map(|ptx| ptx.text)
    };
    for name in ["sm_90a", "sm_100a", "sm_100f", "sm_103f", "sm_110a", "sm_120a", "sm_121f"] {
        let text = compiled(name).unwrap();
        assert!(text.contains(&format!(".target {name}\n")), "{text}");
        assemble_for(&text, name.parse().unwrap());
    }
    assert!(compiled("sm_150a").unwrap().contains(".target sm_121\n"));
    for name in ["sm_80a", "sm_90f", "sm_90af", "hopper", ""] {
        assert_eq!(compiled(name).unwrap_err().class, Class::Unsupported);
    }
}

#[test]
fn masks_and_counted_barriers_survive_reading_and_writing() {
    let kept = ["shfl.sync.bfly", "vote.sync.ballot", "match.any.sync", "bar.warp.sync"];
    let barriers = ["barrier.arrive", "barrier.sync", "barrier.red.popc"];
    let source = ".version 7.0
        .target sm_80
        .address_size 64
        .entry k(.param .u64 out) {
            .reg .u32 %t, %x;
            .reg .u64 %out;
            .reg .pred %is_first, %is_low;
            mov.u32 %t, %tid.x;
            mov.u32 %x, %t;
            setp.lt.u32 %is_low, %t, 16;
            setp.lt.u32 %is_first, %t, 32;
            @!%is_low bra apart;
            shfl.sync.bfly.b32 %x, %x, 1, 31, 65535;
            vote.sync.ballot.b32 %t, %is_first, 65535;
            match.any.sync.b32 %x, %x, 65535;
            add.u32 %x, %x, %t;
            bar.warp.sync 65535;
          apart:
            @%is_first barrier.arrive 3, 64;
            @!%is_first barrier.sync 3, 64;
            barrier.red.popc.u32 %t, 5, 64, %is_low;
            ld.param.u64 %out, [out];
            mad.lo.u32 %x, %x, %t, %t;
            red.global.add.u32 [%out], %x;
        }";
    let mut text = source.to_owned();
    for _ in 0..2 {
        text = compile(import(&text, "k"), &Options::default()).unwrap().text;
        assemble(&text, 80);
        let line =
            |name| text.lines().find(|it| it.contains(name)).unwrap_or_else(|| panic!("{text}"));
        assert!(kept.iter().all(|&name| line(name).ends_with("65535;")), "{text}");
        assert!(barriers.iter().all(|&name| line(name).contains(", 64")), "{text}");
        assert!(!text.contains(".shared"), "a barrier is emulated:\n{text}");
    }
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
