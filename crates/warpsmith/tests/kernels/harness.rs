//! Runs a kernel on each device that is present, or on the one that `WARPSMITH_DEVICE` names.

use std::fmt::Debug;
use std::process::Command;
use warpsmith::prelude::*;
use warpsmith::{Arg, ErrorKind, Kernel, Result, Target};
pub use warpsmith_testing::devices;
use warpsmith_testing::{have, output_of};

/// Has ptxas assemble the kernel, and spirv-val judge it for subgroups of 32 and of 64.
#[track_caller]
fn assemble(kernel: &Kernel) {
    let text = kernel.listing(&Target::ptx()).unwrap();
    have_judged("ptxas", &["-arch=sm_80", "-O0", "-Werror"], text.as_bytes());
    #[cfg(feature = "vulkan")]
    for subgroup in [32, 64] {
        match kernel.spirv(&Target::spirv_for(subgroup)) {
            Err(error) if error.to_string().contains("prints, which") => {}
            words => have_judged(
                "spirv-val",
                &["--target-env", "vulkan1.3"],
                bytemuck::cast_slice(&words.unwrap()),
            ),
        }
    }
}

#[track_caller]
fn have_judged(tool: &str, options: &[&str], code: &[u8]) {
    if !have(tool) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel"), code).unwrap();
    output_of(Command::new(tool).args(options).arg("kernel").current_dir(&folder));
}

/// Assembles the kernel, and runs `test` on each device.
#[track_caller]
pub fn on_each_device(kernel: Result<&Kernel>, test: impl Fn(&Device) -> Result<()>) {
    assemble(kernel.unwrap());
    for device in devices() {
        // The harness shows this only if the test fails.
        println!("on {device}");
        test(&device).unwrap();
    }
}

/// Launches a kernel of the form `(&[I], &mut [O])`, and gives `len` elements of its output.
pub fn run<I: Pod, O: Pod>(
    device: &Device,
    kernel: &Kernel,
    grid: Grid,
    input: &[I],
    len: usize,
) -> Result<Vec<O>> {
    let (input, mut output) = (device.upload(input)?, device.zeros(len)?);
    kernel.launch(device, grid, &[Arg::slice(&input), Arg::slice_mut(&mut output)])?;
    output.to_vec()
}

/// Checks what a kernel of the form `(&[I], &mut [O])` writes.
#[track_caller]
pub fn check<I: Pod, O: Pod + PartialEq + Debug>(
    kernel: Result<&Kernel>,
    grid: Grid,
    input: &[I],
    expected: &[O],
) {
    on_each_device(kernel.clone(), |device| {
        assert_eq!(run::<I, O>(device, kernel.clone()?, grid, input, expected.len())?, expected);
        Ok(())
    });
}

pub const fn one_block(threads: u32) -> Grid {
    Grid::new([1; 3], [threads, 1, 1])
}

/// Checks that a launch fails in this way, with these words, and that the device still works.
#[track_caller]
pub fn expect_error(device: &Device, outcome: Result<()>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.and_then(|()| device.wait()).expect_err("the launch fails");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "`{word}` is not in:\n{error}");
    }
    device.wait().unwrap();
}

/// Compares a table of results, with a column for each of `operations` and a row for each of
/// `cases`.
#[track_caller]
pub fn compare_table<T: Number + Debug>(
    device: &Device,
    found: &[u64],
    expected: &[u64],
    operations: &[&str],
    cases: &[(T, T)],
) {
    assert_eq!(found.len(), expected.len());
    let is_tiny = |x: f64| x != 0.0 && x.abs() <= f32::MIN_POSITIVE.into();
    let meets_subnormal = |at: usize| {
        let (a, b) = cases[at / operations.len()];
        let gives_float = operations[at % operations.len()].starts_with("bits(");
        let is_flushed =
            found[at] << 1 == 0 && expected[at] != 1 && is_tiny(f64::from_bits(expected[at]));
        is_tiny(a.cast()) || is_tiny(b.cast()) || gives_float && is_flushed
    };
    let is_excused = |at| !device.keeps_subnormals() && meets_subnormal(at);
    let wrong =
        (0..found.len()).filter(|&at| found[at] != expected[at] && !is_excused(at)).map(|at| {
            let (operation, case) =
                (operations[at % operations.len()], &cases[at / operations.len()]);
            format!("{operation} of {case:?} is {:#x}, not {:#x}", found[at], expected[at])
        });
    let wrong: Vec<_> = wrong.take(20).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Tests expressions in `a` and `b` against the host, for each pair of `$edges` read from memory,
/// and again with one or both of them among `$constants`. The host is a debug build, so where its
/// overflow would panic, `=> other` gives what a release build does.
macro_rules! operations {
    ($name:ident: $type:ty, $edges:expr, $constants:expr, |$a:ident,
        $b:ident| [$($operation:expr $(=> $host:expr)?),* $(,)?]) => {
        #[test]
        #[allow(unused_variables, clippy::unnecessary_cast)]
        fn $name() {
            const OPERATIONS: &[&str] = &[$(stringify!($operation)),*];
            const WIDTH: usize = OPERATIONS.len();
            const FIXED: [$type; $constants.len()] = $constants;

            #[device]
            fn row($a: $type, $b: $type, out: &mut [u64], at: &mut usize) {
                let (out, column) = (&mut out[*at..][..WIDTH], 0);
                $(out[column] = ($operation) as u64;
                let column = column + 1;)*
                *at += column;
            }

            #[kernel]
            fn variables(edges: &[$type], out: &mut [u64]) {
                let i = global_index();
                if i < edges.len() * edges.len() {
                    row(edges[i / edges.len()], edges[i % edges.len()], out, &mut (i * WIDTH));
                }
            }

            // An array's `map` is written out, so each element is a constant.
            #[kernel]
            fn constants(edges: &[$type], out: &mut [u64]) {
                let i = global_index();
                if let Some(&a) = edges.get(i) {
                    let mut at = i * WIDTH * (2 * FIXED.len() + 1);
                    let _ = FIXED.map(|b| {
                        row(a, b, out, &mut at);
                        row(FIXED[0], b, out, &mut at);
                    });
                    row(FIXED[0], a, out, &mut at);
                }
            }

            let edges: &[$type] = &$edges;
            let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
            let with_constants = edges.iter().flat_map(|&a| {
                let pairs = FIXED.into_iter().flat_map(move |b| [(a, b), (FIXED[0], b)]);
                pairs.chain([(FIXED[0], a)])
            });
            let cases: [Vec<_>; 2] = [pairs.collect(), with_constants.collect()];
            for (kernel, cases) in [variables::kernel(),
                constants::kernel()].into_iter().zip(cases) {
                let on_host = |&($a, $b): &($type,
                    $type)| [$(first!($($host,)? $operation) as u64),*];
                let expected: Vec<u64> = cases.iter().flat_map(on_host).collect();
                crate::harness::on_each_device(kernel.clone(), |device| {
                    let grid = Grid::over(edges.len() * edges.len());
                    let found = crate::harness::run(device, kernel.clone()?, grid, edges,
                        expected.len())?;
                    crate::harness::compare_table(device, &found, &expected, OPERATIONS, &cases);
                    Ok(())
                });
            }
        }
    };
}

macro_rules! first {
    ($first:expr $(, $rest:expr)?) => {
        $first
    };
}

/// Makes each function a test: it gives on every device what it gives on the host, for 0 to 63
/// read from memory and for three constants. Its result is anything that can be cast to `u64`.
macro_rules! same_as_host {
    ($($(#[$attribute:meta])* fn $name:ident($x:ident: u32) -> $result:ty $body:block)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            #[device]
            fn function($x: u32) -> $result $body

            #[kernel]
            fn apply(input: &[u32], out: &mut [u64]) {
                let i = global_index();
                out[i] = function(input[i]) as u64;
                if i == 0 {
                    out[64..].copy_from_slice(&[0, 5, 38].map(|x| function(x) as u64));
                }
            }

            let input: Vec<u32> = (0..64).collect();
            let expected = input.iter().chain(&[0, 5, 38]).map(|&x| function(x) as u64);
            crate::harness::check(apply::kernel(), crate::harness::one_block(64), &input,
                &expected.collect::<Vec<_>>());
        }
    )*};
}

/// Stirs a value into a running hash, so that one number can stand for many.
#[device]
pub fn mix<T: Number>(hash: u64, value: T) -> u64 {
    (hash ^ value.cast::<u64>()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

#[device]
pub fn hash_of<T: Number>(values: &[T]) -> u64 {
    values.iter().fold(1, |hash, &value| mix(hash, value))
}

#[device]
pub fn option<T: Number>(option: Option<T>) -> u64 {
    option.map_or(0x0bad_0bad_0bad_0bad, |value| value.cast())
}

#[device]
pub fn pair<T: Number, U: Data + Into<u64>>((first, second): (T, U)) -> u64 {
    mix::<u64>(first.cast(), second.into())
}
