//! A quick run of the fuzzer, and proof that it can fail and shrink.

use warpsmith_fuzz::{Case, Route, find_planted_race, generate, judge, shrink};
use warpsmith_ir::{Alu, Op};

#[test]
fn random_programs_agree_on_every_route() {
    for seed in 0..30 {
        if let Err(failure) = judge(&generate(&Case::new(seed)), &Route::available()) {
            panic!("{failure}\nshrink it: cargo run -p warpsmith-fuzz -- --seed {seed}");
        }
    }
}

#[test]
fn the_checker_finds_planted_races() {
    for seed in 0..300 {
        find_planted_race(&Case::new(seed)).unwrap_or_else(|failure| panic!("{seed}: {failure}"));
    }
}

#[test]
fn a_planted_bug_shows_and_shrinks_to_a_statement() {
    let fails = |case: &Case| {
        let sample = generate(case);
        let mut broken = sample.kernel.clone();
        for data in broken.body.insts.values_mut().filter(|data| data.op == Op::Alu(Alu::MaxS)) {
            data.op = Op::Alu(Alu::MaxU);
        }
        let run = |kernel| {
            warpsmith_check::run(
                kernel,
                sample.grid,
                sample.block,
                sample.shared_bytes,
                &sample.args,
            )
        };
        run(&sample.kernel).unwrap().args != run(&broken).unwrap().args
    };
    let case = (0..200).map(Case::new).find(fails).expect("some program takes a signed maximum");
    let small = shrink(case, fails);
    assert!(fails(&small.to_string().parse().unwrap()));
    let body = generate(&small).kernel.body;
    assert!(body.size(body.body) < 150, "{body}");
}
