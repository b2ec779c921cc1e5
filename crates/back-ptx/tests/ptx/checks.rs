use crate::harness::{OPTIONS, Test, assemble};
use fastrand::Rng;
use warpsmith_back_ptx::{Options, compile, prepare};
use warpsmith_check::Ran;
use warpsmith_ir::{Alu, Class, MessageData, Op, Type};

/// Checks indexes around a centre, at strides that often overflow. Threads that pass store a 1.
fn star(ty: Type, rng: &mut Rng) -> Test {
    let mut test = Test::new(256);
    let mut edge = |_| {
        let large = [0, 0, 0, ty.sign_bit(), ty.mask() / 3, ty.sign_bit() / 2][rng.usize(..6)];
        large.wrapping_add_signed(rng.i64(-2..40)) & ty.mask()
    };
    let [centre, stride] = [(); 2].map(|()| test.input(ty, &mut edge));
    let centre = test.alu_with(Alu::Add, centre, 60);
    let length = test.input(Type::I64, |thread| [100, 150, 1 << 32, 1 << 48][thread as usize % 4]);
    let (one, mut indexes) = (test.constant(ty, 1), vec![centre]);
    for (steps, unit) in (1..4).flat_map(|steps| [(steps, one), (steps, stride)]) {
        let way = test.alu_with(Alu::Mul, unit, steps);
        indexes.extend([test.add(centre, way), test.sub(centre, way)]);
    }
    rng.shuffle(&mut indexes);
    for (line, index) in (1..).zip(indexes) {
        test.span = test.kernel.span("star.rs", line, 1);
        let index = test.resize(index, Type::I64, false);
        let holds = test.alu(Alu::LtU, &[index, length]);
        let message = test.kernel.messages.push(MessageData::text("too far"));
        test.emit(Op::Check(Class::Bounds, message), &[holds], &[]);
    }
    test.output("whether it passed", one);
    test
}

#[test]
fn screening_lets_the_same_threads_through() {
    let mut rng = Rng::with_seed(8);
    for ty in [Type::I32, Type::I64].repeat(10) {
        let test = star(ty, &mut rng);
        let mut kernel = test.finish();
        let want = test.run(&kernel);
        prepare(&mut kernel, &Options::default()).unwrap();
        assert!(kernel.body.regions.values().any(|region| region.cold), "{kernel}");
        let got = test.run(&kernel);
        assert!(want.args[3].contains(&1) && !want.outcome.diagnostics.is_empty());
        assert_eq!(got.args, want.args, "{kernel}");
        let places =
            |ran: &Ran| ran.outcome.errors().map(|it| it.notes.clone()).collect::<Vec<_>>();
        assert_eq!(places(&got), places(&want));
    }
}

#[test]
fn faults_point_at_the_source() {
    let mut test = Test::new(8);
    let thread = test.thread;
    for (line, limit) in [(10, 9), (20, 5)] {
        test.span = test.kernel.span("café.rs", line, 7);
        let limit = test.input(Type::I32, |_| limit);
        let holds = test.alu(Alu::LtU, &[thread, limit]);
        let message =
            test.kernel.messages.push(MessageData::text(format!("too far on line {line}")));
        test.emit(Op::Check(Class::Assert, message), &[holds], &[]);
    }
    for options in OPTIONS {
        let ptx = compile(test.finish(), &options).unwrap();
        assemble(&ptx.text, options.arch.number);
        let error = test.run_ptx(&ptx).clean().unwrap_err().to_string();
        assert!(error.contains("too far on line 20") && error.contains("café.rs:20"), "{error}");
    }
}
