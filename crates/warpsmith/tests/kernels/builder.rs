//! Kernels made at run time.

use crate::harness::{check, expect_error, on_each_device, one_block, run};
use warpsmith::builder::*;
use warpsmith::{Arg, ErrorKind, Kernel, Result};

/// A kernel that writes `function(input[i])` to `out[i]`.
fn mapping<O: warpsmith::Number>(function: impl FnOnce(Val<u32>) -> Val<O>) -> Result<Kernel> {
    Kernel::new("mapping", |declare| {
        let (input, out) = (declare.slice::<u32>("input"), declare.slice_mut::<O>("out"));
        let i = global_index();
        if_then(i.ge(input.len()), exit);
        out.set(i, function(input.at(i)));
    })
}

#[track_caller]
fn check_mapping<O: warpsmith::Number>(
    function: impl FnOnce(Val<u32>) -> Val<O>,
    on_host: impl Fn(u32) -> O,
) {
    let kernel = mapping(function).unwrap();
    check(
        Ok(&kernel),
        one_block(64),
        &Vec::from_iter(0..40u32),
        &Vec::from_iter((0..40).map(on_host)),
    );
}

#[test]
fn the_host_shapes_the_kernel() {
    let terms = [0.5f32, -2.0, 3.0];
    check_mapping(
        |x| terms.iter().fold(Val::new(0.0), |sum, &term| sum.mul_add(x.cast::<f32>(), term)),
        |x| terms.iter().fold(0.0f32, |sum, &term| sum.mul_add(x as f32, term)),
    );
}

#[test]
fn methods_are_named_as_rusts_are() {
    macro_rules! both {
        (|$x:ident| $body:expr) => {
            check_mapping(|$x| $body, |$x| $body)
        };
    }
    both!(
        |x| (x * 77 + 5).rotate_right(x).reverse_bits() ^ (x << 3 | x % 7).pow(2) & !x.div_ceil(3)
    );
    both!(|x| x
        .checked_sub(9)
        .unwrap_or(x.leading_zeros())
        .clamp(3, 28)
        .saturating_mul(1 << 28)
        .abs_diff(x));
    check_mapping(
        |x| Val::<f32>::from_bits((-x.cast::<f32>() / 3.0).round().abs().sqrt().to_bits() + 1),
        |x| f32::from_bits((-(x as f32) / 3.0).round().abs().sqrt().to_bits() + 1),
    );
    check_mapping(
        |x| {
            x.overflowing_sub(7)
                .field::<bool>("1")
                .select(Val::array([x, x + 1]).at((x & 1).cast()), 99)
                + x.lt(3).cast()
        },
        |x| if x < 7 { x + (x & 1) } else { 99 } + u32::from(x < 3),
    );
}

#[test]
fn branches_loops_and_variables() {
    let built = |x: Val<u32>| {
        let (n, steps, seen) =
            (Var::new(x + 1), Var::<u32>::new(0), SliceMut::<u32>::private(0, 4));
        while_loop(
            || n.get().ne(1),
            || {
                n.set(if_else((n.get() & 1).eq(0), || n.get() / 2, || n.get() * 3 + 1));
                steps.set(steps.get() + 1);
            },
        );
        block(|done| {
            for_each_step(Val::new(0)..x, 3, |i| {
                done.leave_if(i.gt(20));
                seen.set((i % 4).cast(), i + Slice::constant(&[5u32, 7]).at((i & 1).cast()));
            });
        });
        for_each(Val::new(0)..seen.len(), |i| steps.set(steps.get() * 3 + seen.at(i)));
        steps.get()
    };
    check_mapping(built, |x| {
        let steps = std::iter::successors(Some(x + 1), |&n| {
            Some(if n & 1 == 0 { n / 2 } else { 3 * n + 1 })
        });
        let mut seen = [0; 4];
        (0..x.min(21)).step_by(3).for_each(|i| seen[i as usize % 4] = i + [5, 7][i as usize & 1]);
        seen.iter().fold(steps.take_while(|&n| n != 1).count() as u32, |sum, seen| sum * 3 + seen)
    });
}

#[test]
fn shared_memory_warps_and_atomics() {
    let kernel = Kernel::new("cooperate", |declare| {
        let (input, out) = (declare.slice::<u8>("input"), declare.slice_mut::<u32>("out"));
        let (tile, t) = (SliceMut::<u32>::shared(64), thread_idx().x().cast::<usize>());
        tile.set(t, input.read_unaligned::<u16>(t).cast());
        sync_threads();
        let sum = warp_sum(tile.at(Val::new(63) - t));
        if_then(lane_id().eq(0), || _ = out.at_mut(0).atomic_add(sum));
        if_then(t.eq(0), || {
            out.slice_mut(Val::new(4)..out.len()).store_vector(0, tile.load_vector::<4>(4))
        });
    });
    let word = |t: u32| t + 256 * (t + 1);
    let expected = [(0..64).map(word).sum(), 0, 0, 0, word(4), word(5), word(6), word(7)];
    check(Ok(&kernel.unwrap()), one_block(64), &Vec::from_iter(0..65u8), &expected);
}

#[test]
fn faults_name_the_line_that_built_them() {
    let line = line!() + 3;
    let kernel = Kernel::new("faulty", |declare| {
        let (index, out) = (declare.value::<usize>("index"), declare.slice_mut::<u32>("out"));
        assert(index.ne(1), "not {} one");
        out.set(index, 1);
        println("wrote", &[index, out.len()]);
    });
    let kernel = kernel.unwrap();
    on_each_device(Ok(&kernel), |device| {
        let launch = |index: usize| {
            kernel.launch(
                device,
                one_block(1),
                &[Arg::value(&index), Arg::slice_mut(&mut device.zeros::<u32>(2)?)],
            )
        };
        assert_eq!(device.capture_prints(|| launch(0))?, "wrote 0 2\n");
        if device.name() != "round-trip" {
            expect_error(
                device,
                launch(1),
                ErrorKind::Assert,
                &["not {} one", &format!("builder.rs:{line}:")],
            );
            expect_error(
                device,
                launch(2),
                ErrorKind::Bounds,
                &[&format!("builder.rs:{}:", line + 1)],
            );
        }
        Ok(())
    });
}

#[test]
fn a_bound_that_no_block_fits_is_refused() {
    let kind = |threads| Kernel::new("k", |it| it.max_threads(threads)).err().map(|it| it.kind());
    let invalid = Some(ErrorKind::Invalid);
    assert_eq!([0, 1, 1024, 1025].map(kind), [invalid, None, None, invalid]);
}

#[test]
fn handles_cannot_leave_their_closure_or_their_kernel() {
    let (mut value, mut label) = (None, None);
    let from_a_branch = mapping(|x| {
        if_then(x.gt(3), || value = Some(x + 1));
        value.unwrap()
    });
    let from_a_loop = mapping(|x| {
        repeat(|inner| label.insert(inner).leave());
        label.unwrap().leave();
        x
    });
    let mut earlier = None;
    mapping(|x| *earlier.insert(x)).unwrap();
    let from_another_kernel = mapping(|_| earlier.unwrap());
    let mut nested = None;
    let outer = mapping(|x| {
        nested = Some(mapping(|_| x));
        x + 1
    });
    for kernel in [from_a_branch, from_a_loop, from_another_kernel, nested.unwrap()] {
        let error = kernel.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Invalid && error.to_string().contains("outside the closure"),
            "{error}"
        );
    }
    let outer = outer.unwrap();
    on_each_device(Ok(&outer), |device| {
        assert_eq!(run::<u32, u32>(device, &outer, one_block(1), &[4], 1)?, [5]);
        Ok(())
    });
}
