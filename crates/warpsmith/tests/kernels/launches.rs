//! Arguments, grids, printing and listings.

use crate::data::Point;
use crate::harness::{check, expect_error, on_each_device, one_block};
use warpsmith::prelude::*;
use warpsmith::{Arg, ErrorKind, Target};

#[derive(Clone, Copy, Data)]
struct Settings {
    on: bool,
    origin: Point,
    bias: Option<i8>,
    table: [u16; 40],
}

#[kernel]
fn by_value(
    flag: bool,
    byte: i8,
    half: f16,
    (wide, size): (f64, usize),
    few: [u32; 3],
    settings: Settings,
    out: &mut [f64],
) {
    let t = global_index();
    let bias = settings.bias.unwrap_or(0) + settings.on as i8 + flag as i8 + byte;
    out[t] = f64::from(bias)
        + half.to_f64()
        + wide
        + size as f64
        + f64::from(few[t] + u32::from(settings.table[t + 37]))
        + f64::from(settings.origin.y);
}

#[test]
fn arguments_of_every_shape() {
    let settings = Settings {
        on: true,
        origin: Point::new(1.0, 0.25),
        bias: Some(-4),
        table: std::array::from_fn(|i| i as u16),
    };
    on_each_device(by_value::kernel(), |device| {
        let mut out = device.zeros(3)?;
        by_value(
            device,
            one_block(3),
            true,
            -8,
            f16::ONE,
            (0.5, 1000),
            [100, 200, 300],
            settings,
            &mut out,
        )?;
        assert_eq!(out.to_vec()?, [1128.75, 1229.75, 1330.75]);
        Ok(())
    });
}

#[kernel]
fn count_above(limit: &u32, device: &[u32], grid: &mut u32) {
    if device.get(global_index()).is_some_and(|value| value > limit) {
        atomic_add(grid, 1);
    }
}

#[test]
fn references_to_one_element_and_parts_of_buffers() {
    on_each_device(count_above::kernel(), |device| {
        let (values, mut counts) = (device.upload(&[9, 5, 1, 7, 8, 9])?, device.zeros(3)?);
        count_above(
            device,
            Grid::over(6),
            &values.slice(1..)?,
            &values.slice(1..5)?,
            &mut counts.slice_mut(1..)?,
        )?;
        assert_eq!(counts.to_vec()?, [0, 2, 0]);
        let outcome = count_above(device, Grid::over(6), &values.slice(6..)?, &values, &mut counts);
        expect_error(device, outcome, ErrorKind::Bounds, &["the length is 0"]);
        Ok(())
    });
}

#[kernel]
fn number(count: &[u32], out: &mut [u32]) {
    let i = global_index();
    if i < count[0] as usize {
        out[i] = i as u32 + 1;
    }
}

#[test]
fn a_guard_holds_in_a_partly_filled_block() {
    let expected = (0..512u32).map(|i| if i < 301 { i + 1 } else { 0 });
    check(number::kernel(), Grid::over(301), &[301u32], &Vec::from_iter(expected));
}

#[test]
fn all_of_seventy_thousand_blocks_run() {
    check(
        number::kernel(),
        Grid::new([70_000, 1, 1], [1; 3]),
        &[70_000u32],
        &Vec::from_iter(1..=70_000u32),
    );
}

#[test]
fn an_empty_grid_runs_nothing() {
    check::<u32, u32>(number::kernel(), Grid::over(0), &[], &[]);
}

#[kernel]
fn far<const AT: usize>(index: usize, bytes: &mut [u8]) {
    bytes[index + global_index()] = 7;
    if global_index() == 0 {
        bytes[AT] = 9;
    }
}

#[test]
fn an_index_past_two_to_the_31() {
    const FAR: usize = (1 << 31) + 5;
    on_each_device(far::kernel::<{ FAR + 3 }>(), |device| {
        let mut bytes = device.zeros(FAR + 5)?;
        far::<{ FAR + 3 }>(device, one_block(2), FAR, &mut bytes)?;
        assert_eq!(bytes.slice(FAR - 1..)?.to_vec()?, [0, 7, 7, 0, 9, 0]);
        assert_eq!(bytes.slice(..16)?.to_vec()?, [0; 16]);
        Ok(())
    });
}

#[kernel]
fn places(_: &[u8], out: &mut [[u32; 3]]) {
    let (thread, size, block, grid) = (thread_idx(), block_dim(), block_idx(), grid_dim());
    let within = (thread.z * size.y + thread.y) * size.x + thread.x;
    let before = ((block.z * grid.y + block.y) * grid.x + block.x) * size.x * size.y * size.z;
    out[(before + within) as usize] = [lane_id(), warp_id(), grid.z * 100 + global_size() as u32];
}

#[test]
fn three_dimensions() {
    let expected = (0..12 * 60u32).map(|i| [i % 60 % 32, i % 60 / 32, 210]);
    check(places::kernel(), Grid::new([2, 3, 2], [5, 4, 3]), &[0u8], &Vec::from_iter(expected));
}

macro_rules! printing {
    ($x:ident, $y:ident, $($format:tt)*) => {
        #[kernel]
        fn print($x: i32, $y: f32) {
            print!($($format)*);
            println!();
        }

        fn printed($x: i32, $y: f32) -> String {
            format!($($format)*) + "\n"
        }
    };
}

printing!(
    x,
    y,
    "{{{x}}} {y:?} {0:+08.2} {1:#06x} {1:*^7} {z:>5} {:e} {} {2:?} {3} {4:?} {z:.2} {5:5?}",
    y,
    x,
    (x, [y, 1.0]),
    "100%",
    'é',
    '\t',
    z = x > 0
);

#[test]
fn printing_follows_the_standard_formats() {
    on_each_device(print::kernel(), |device| {
        let text = device.capture_prints(|| print(device, one_block(1), -5, 2.0))?;
        // Standalone PTX prints through C's `printf`, which has fewer formats.
        if device.name() != "round-trip" {
            assert_eq!(text, printed(-5, 2.0));
        }
        assert_eq!(text.lines().count(), 1);
        Ok(())
    });
}

#[test]
fn arguments_of_the_wrong_types_are_refused() {
    on_each_device(number::kernel(), |device| {
        let (words, mut out, mut bytes) =
            (device.zeros::<u32>(4)?, device.zeros::<u32>(4)?, device.zeros::<u8>(4)?);
        let refused = |args: &[Arg<'_>], words: &str| {
            let outcome = number::kernel().unwrap().launch(device, Grid::over(4), args);
            expect_error(device, outcome, ErrorKind::Argument, &[words]);
        };
        refused(&[Arg::slice(&words)], "takes 2 arguments, not 1");
        refused(&[Arg::slice(&words), Arg::slice(&out)], "takes `out: &mut [u32]`, not `&[u32]`");
        refused(&[Arg::slice(&words), Arg::slice_mut(&mut bytes)], "not `&mut [u8]`");
        refused(
            &[Arg::value(&4096u64), Arg::slice_mut(&mut out)],
            "takes `count: &[u32]`, not `u64`",
        );
        Ok(())
    });
}

#[kernel(max_threads = 64, min_blocks = N)]
fn bounded<const N: u32>(out: &mut [u32]) {
    out[0] = N;
}

#[test]
fn each_instantiation_is_traced_once_and_keeps_its_bound() {
    let [one, again, two] =
        [bounded::kernel::<1>(), bounded::kernel::<1>(), bounded::kernel::<2>()]
            .map(Result::unwrap);
    assert!(two.listing(&warpsmith::Target::ptx()).unwrap().contains(".minnctapersm 2"));
    assert!(std::ptr::eq(one, again) && !std::ptr::eq(one, two));
    on_each_device(Ok(two), |device| {
        let mut out = device.zeros(1)?;
        bounded::<2>(device, one_block(1), &mut out)?;
        assert_eq!(out.to_vec()?, [2]);
        expect_error(
            device,
            bounded::<1>(device, one_block(65), &mut out),
            ErrorKind::Limit,
            &["64"],
        );
        Ok(())
    });
}

#[test]
fn listings_need_no_device_and_do_not_vary() {
    for (target, word) in
        [(Target::ptx(), ".entry"), (Target::x86(), "ymm"), (Target::ir(), "number")]
    {
        let listing = number::kernel().unwrap().listing(&target).unwrap();
        assert!(listing.contains(word), "{listing}");
        assert_eq!(listing, number::kernel().unwrap().listing(&target).unwrap());
    }
}

#[test]
#[should_panic = "`global_index` works only in a kernel"]
fn the_host_has_no_grid() {
    global_index();
}

/// # Safety
///
/// `out` has an element for each thread.
#[kernel]
unsafe fn unchecked(input: &[u32], out: &mut [u32]) {
    // SAFETY: the caller vouches for the length.
    unsafe { *out.get_unchecked_mut(global_index()) = input[0] };
}

#[test]
fn the_checker_checks_unchecked_access() {
    let device = Device::open("check").unwrap();
    let (input, mut out) = (device.upload(&[7]).unwrap(), device.zeros(2).unwrap());
    // SAFETY: the checker makes no stray access.
    let outcome = unsafe { unchecked(&device, one_block(3), &input, &mut out) };
    expect_error(&device, outcome, ErrorKind::Bounds, &["launches.rs"]);
}
