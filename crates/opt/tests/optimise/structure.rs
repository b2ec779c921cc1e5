use crate::kernel;
use warpsmith_ir::{Builder, Callee, Class, Kernel, Op, Type};
use warpsmith_opt::{Calls, optimise};

/// Adds a function that gives `inner(inner(x))`, or with no `inner`, `x * x`.
fn add_callee(kernel: &mut Kernel, inner: Option<Callee>) -> Callee {
    let mut b = Builder::default();
    b.results = vec![Type::I32];
    let x = b.param(Type::I32);
    let result = match inner {
        Some(inner) => (0..2).fold(x, |x, _| b.value(Op::Call(inner), &[x], Type::I32)),
        None => b.mul(x, x),
    };
    b.emit(Op::Return, &[result], &[]);
    kernel.add_callee("twice", b.finish())
}

#[test]
fn inlining_that_would_explode_is_refused_unless_calls_may_stay() {
    let mut huge = kernel(|b, start| {
        let top = (0..=60).fold(None, |inner, _| Some(add_callee(start.kernel, inner)));
        b.value(Op::Call(top.unwrap()), &[start.x], Type::I32)
    });
    assert_eq!(optimise(&mut huge.clone(), Calls::None).unwrap_err().class, Class::Limit);
    optimise(&mut huge, Calls::Large).unwrap();
    assert!((1..10).contains(&huge.callees.len()));
}
