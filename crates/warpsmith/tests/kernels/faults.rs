//! Where Rust would panic, a launch fails; and what only the tracer can refuse.

use crate::harness::{expect_error, on_each_device, one_block, run};
use warpsmith::ErrorKind::{self, *};
use warpsmith::prelude::*;

/// Makes one kernel with an arm for each statement, and runs each arm. `x` is 0, and `input` has 4
/// elements. A statement keeps its own line, so the error must name the line of its `line!()`.
macro_rules! faults {
    (|$x:ident, $input:ident, $out:ident| $($case:literal: $kind:ident $words:literal, $line:expr => $statement:expr;)*) => {
        #[kernel]
        fn faulty($input: &[u32], $out: &mut [u32]) {
            let $x = $input[1];
            match $input[0] {
                $($case => $out[0] = $statement,)*
                _ => $out[0] = 1,
            }
        }

        const CASES: &[(u32, ErrorKind, &str, u32)] = &[$(($case, $kind, $words, $line)),*];
    };
}

#[device]
fn checked(x: u32) -> u32 {
    debug_assert!(x > 0);
    debug_assert_eq!(x, 9);
    assert!(x < 5, "never {}", 1 / x);
    x
}

/// Checks come back after this.
#[device]
fn trusting(input: &[u32], x: u32) -> u32 {
    // SAFETY: `x` is 0, and `input` has 4 elements.
    unsafe { unchecked(|| input[x as usize + 1]) }
}

faults! { |x, input, out|
    0: Bounds "the index is 4 but the length is 4", line!() => input[x as usize + 4];
    1: Bounds "the index is 18446744073709551615", line!() => input[(x as usize).wrapping_sub(1)];
    2: Bounds "the index is 2 but the length is 2", line!() => input[..2][x as usize + 2];
    3: Bounds "the index is 3 but the length is 3", line!() => [x; 3][x as usize + 3];
    4: Bounds "3..2", line!() => input[3..x as usize + 2].len() as u32;
    5: Bounds "0..5", line!() => input[..=x as usize + 4].len() as u32;
    6: Bounds "5..4", line!() => input[x as usize + 5..].len() as u32;
    7: Bounds "out of bounds", line!() => input[..=x as usize + usize::MAX].len() as u32;
    8: Bounds "the index is 5", line!() => input.split_at(x as usize + 5).0[0];
    9: Bounds "the source has 4", line!() => { out.copy_from_slice(input); 0 };
    10: Bounds "the index is 8 but the length is 8", line!() => shared::<u32, 8>()[x as usize + 8];
    11: Bounds "4 elements at index 13", line!() => read_unaligned(cast_slice(input), x as usize + 13);
    12: Bounds "the length is 0", line!() => dynamic_shared::<u32>()[x as usize];
    13: Bounds "2 elements at index 1", line!() => { out.copy_within(.., x as usize + 1); 0 };
    14: Bounds "the index is 4", line!() => input[trusting(input, x) as usize + 4];
    20: Arithmetic "divide by zero", line!() => 7 / x;
    21: Arithmetic "divide by zero", line!() => 7 % x;
    22: Arithmetic "overflow", line!() => (i32::MIN / (x as i32 - 1)) as u32;
    23: Arithmetic "overflow", line!() => (i8::MIN % (x as i8 - 1)) as u32;
    24: Arithmetic "divide by zero", line!() => 7u32.wrapping_div(x);
    25: Arithmetic "divide by zero", line!() => 7u32.div_ceil(x);
    26: Arithmetic "`ilog2` is not defined for 0", line!() => x.ilog2();
    27: Arithmetic "`isqrt` is not defined for -1", line!() => (x as i32 - 1).isqrt() as u32;
    28: Arithmetic "`strict_sub` overflowed", line!() => x.strict_sub(1);
    30: Assert "assertion failed: x > 0", line!() => { assert!(x > 0); 0 };
    31: Assert "left = 1 and right = 0", line!() => { assert_eq!(x + 1, checked(x)); 0 };
    32: Assert "x is 0", line!() => { assert_ne!(x, 0, "x is {x}"); 0 };
    33: Assert "gave up at 1.5", line!() => if x == 0 { panic!("gave up at {}", x as f32 + 1.5) } else { 0 };
    34: Assert "unreachable", line!() => match x { 0 => unreachable!(), other => other };
    35: Assert "`None`", line!() => x.checked_sub(1).unwrap();
    36: Assert "no room", line!() => *input.get(x as usize + 4).expect("no room");
    37: Assert "`Err`", line!() => u8::try_from(x + 256).unwrap().into();
    38: Assert "`step_by`", line!() => (0..4).step_by(x as usize).sum();
    39: Assert "min <= max", line!() => 3.clamp(1, x);
    40: Assert "`chunks`", line!() => input.chunks(x as usize).count() as u32;
    41: Align "4 bytes past a multiple of 8", line!() => load_vector::<u32, 2>(input, x as usize + 1)[0];
    42: Bounds "the index is 4", line!() => { let mut i = 0; while input[i] != 77 { i += 1 } i as u32 };
}

#[test]
fn each_panic_is_an_error_that_names_its_line() {
    on_each_device(faulty::kernel(), |device| {
        let launch =
            |case| run::<u32, u32>(device, faulty::kernel()?, one_block(1), &[case, 0, 0, 0], 2);
        for &(case, kind, words, line) in CASES {
            println!("case {case}");
            let outcome = launch(case).map(drop);
            if device.name() == "round-trip" {
                // Standalone PTX only traps.
                assert!(outcome.unwrap_err().kind().is_fault());
            } else {
                expect_error(
                    device,
                    outcome,
                    kind,
                    &["faulty", words, &format!("faults.rs:{line}:")],
                );
            }
        }
        assert_eq!(launch(99)?, [1, 0]);
        Ok(())
    });
}

#[derive(Clone, Copy, Data)]
enum Side {
    Left,
    Middle,
    Right,
}

/// Shared memory that is unwritten may hold any tag. Here the input chooses it.
#[kernel]
fn forge_a_tag(input: &[u32], out: &mut [u32]) {
    dynamic_shared::<u32>()[0] = input[1];
    let (side, far) = (dynamic_shared::<Side>()[0], input[2] as usize);
    match input[0] {
        0 => match (side, out.get_mut(far)) {
            (Side::Left | Side::Middle, _) | (Side::Right, None) => {}
            (Side::Right, Some(place)) => *place = 1,
        },
        1 => match (side, out.split_at_mut(far).1) {
            (Side::Left | Side::Middle, _) | (Side::Right, []) => {}
            (Side::Right, [place, ..]) => *place = 1,
        },
        2 => {
            let (near, rest) = out.split_at_mut(1);
            let ((Side::Left | Side::Middle, place, _)
            | (Side::Right, place, None)
            | (Side::Right, _, Some(place))) = (side, &mut near[0], rest.get_mut(far - 1));
            *place = 1;
        }
        _ => match dynamic_shared::<std::convert::Infallible>()[0] {},
    }
}

#[test]
fn a_tag_that_no_variant_has_leads_to_no_stray_access() {
    on_each_device(forge_a_tag::kernel(), |device| {
        let launch = |input: [u32; 3]| {
            run::<u32, u32>(device, forge_a_tag::kernel()?, one_block(1).shared_bytes(4), &input, 2)
        };
        for case in 0..3 {
            assert_eq!(launch([case, Side::Right as u32, 1])?, [0, 1]);
        }
        for case in 0..4 {
            let error = launch([case, 77, 2]).unwrap_err();
            assert!(error.kind() == Assert, "{error}");
        }
        Ok(())
    });
}

#[device]
fn is_even(x: u32, table: [u32; 999]) -> bool {
    x == table[0] || is_odd(x - 1, table)
}

const CALL_LINE: u32 = line!() + 3;
#[device]
fn is_odd(x: u32, table: [u32; 999]) -> bool {
    x != 0 && is_even(x - 1, table)
}

#[kernel]
#[rustfmt::skip]
fn refused<const CASE: u32>(input: &[u32], out: &mut [u32]) {
    let x = input[0];
    out[0] = match CASE {
        0 => is_even(x, [0; 999]).into(),
        1 => [x; 200_000][x as usize],
        2 => *shuffle(&7, x),
        3 => atomic_load_explicit(&out[0], if x > 0 { Order::Acquire } else { Order::Relaxed }, Scope::Block),
        4 => (0..x).map(|y| y / x).skip(1).sum(),
        5 => cast_slice::<_, u32>(&[[0u32; 0]; 9])[x as usize],
        6 => cast_slice::<_, ()>(input).len() as u32,
        _ => {
            let mut rest = 0..x;
            u32::from(rest.any(|y| y > 2)) + rest.start
        }
    };
}

#[test]
fn the_tracer_refuses_by_line_and_says_what_to_write() {
    let cases = [
        (refused::kernel::<0>(), Unsupported, CALL_LINE, "a reference to a large array"),
        (refused::kernel::<1>(), Limit, CALL_LINE + 9, "in a buffer"),
        (refused::kernel::<2>(), Unsupported, CALL_LINE + 10, "shuffle an index"),
        (refused::kernel::<3>(), Unsupported, CALL_LINE + 11, "must be constants"),
        (refused::kernel::<4>(), Unsupported, CALL_LINE + 12, "before the `map`"),
        (refused::kernel::<5>(), Unsupported, CALL_LINE + 13, "elements of no size"),
        (refused::kernel::<6>(), Unsupported, CALL_LINE + 14, "elements of no size"),
        (refused::kernel::<7>(), Unsupported, CALL_LINE + 17, "on a clone"),
    ];
    for (kernel, kind, line, words) in cases {
        let error = kernel.unwrap_err();
        let text = error.to_string();
        assert!(
            error.kind() == kind
                && text.contains(words)
                && text.contains(&format!("faults.rs:{line}:")),
            "{text}"
        );
    }
}
