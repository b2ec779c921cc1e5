use crate::{Start, kernel, repeat};
use warpsmith_ir::{Alu, Builder, Type, Value};
use warpsmith_opt::analysis::{Divergence, Shape};

fn shape(body: impl FnOnce(&mut Builder, &Start) -> Value) -> Shape {
    let mut value = None;
    let kernel = kernel(|b, start| {
        value = Some(body(b, &start));
        start.x
    });
    Divergence::of(&kernel).shape(value.unwrap())
}

#[test]
fn an_element_of_each_thread_is_affine() {
    assert_eq!(shape(|_, start| start.address).stride(), Some(4));
    assert_eq!(shape(|_, start| start.x), Shape::Varying);
}

#[test]
fn the_warps_number_is_uniform_but_half_a_warps_is_not() {
    assert_eq!(shape(|b, start| b.alu_with(Alu::ShrU, start.thread, 5)), Shape::Uniform);
    assert_eq!(shape(|b, start| b.alu_with(Alu::ShrU, start.thread, 4)), Shape::Varying);
}

#[test]
fn an_extension_that_may_wrap_is_only_likely_to_be_affine() {
    let extended = |b: &mut Builder, start: &Start| {
        let before = b.alu_with(Alu::Sub, start.thread, 1);
        b.resize(before, Type::I64, false)
    };
    assert_eq!(shape(extended), Shape::LikelyAffine { stride: 1 });
}

#[test]
fn a_counter_is_uniform_in_its_loop_and_varying_once_lanes_have_left_apart() {
    let count = |b: &mut Builder, start: &Start| {
        let (zero, mut inside) = (b.i32(0), None);
        let after = repeat(b, start.thread, zero, |b, _, turns| {
            *inside.insert(b.alu_with(Alu::Add, turns, 1))
        });
        (inside.unwrap(), after)
    };
    assert_eq!(shape(|b, start| count(b, start).0), Shape::Uniform);
    assert_eq!(shape(|b, start| count(b, start).1), Shape::Varying);
}

#[test]
fn what_varies_reaches_the_end_of_a_delay_line_and_the_branch_that_it_steers() {
    let counted_until_it_arrives = |b: &mut Builder, fed: Value| {
        let zeros = [b.i32(0); 20];
        let (label, params) = b.begin_loop(&zeros, &[Type::I32]);
        let has_arrived = b.alu_with(Alu::Ne, params[1], 0);
        b.when(has_arrived, |b| b.break_to(label, &params[..1]));
        let count = b.alu_with(Alu::Add, params[0], 1);
        b.continue_to(label, &[&[count], &params[2..], &[fed]].concat());
        b.end()[0]
    };
    assert_eq!(shape(|b, start| counted_until_it_arrives(b, start.x)), Shape::Varying);
    let constant = |b: &mut Builder, _: &Start| {
        let one = b.i32(1);
        counted_until_it_arrives(b, one)
    };
    assert_eq!(shape(constant), Shape::Uniform);
}
