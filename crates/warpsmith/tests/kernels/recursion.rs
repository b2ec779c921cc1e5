//! Functions that call themselves, which run on the CPU and the checker.

use crate::harness::{devices, expect_error, mix, one_block, run};
use warpsmith::prelude::*;
use warpsmith::{DeviceKind, ErrorKind, Kernel};

fn has_stack(device: &Device) -> bool {
    matches!(device.kind(), DeviceKind::Cpu | DeviceKind::Check) && device.name() != "round-trip"
}

/// The other devices must refuse it, by the function's name and this file's.
#[track_caller]
fn check(kernel: &Kernel, input: &[u32], expected: &[u64]) {
    for device in devices() {
        let grid = one_block(input.len() as u32);
        let found = run::<u32, u64>(&device, kernel, grid, input, expected.len());
        if has_stack(&device) {
            assert_eq!(found.unwrap(), expected, "on {device}");
        } else {
            let words = ["uses recursion in `", "recursion.rs:"];
            expect_error(&device, found.map(drop), ErrorKind::Unsupported, &words);
        }
    }
}

/// Each function gives what it does on the host, in lanes that recurse to different depths.
macro_rules! recursive {
    ($(fn $name:ident($x:ident: u32) -> u64 $body:block)*) => {$(
        #[test]
        fn $name() {
            #[device]
            fn function($x: u32) -> u64 $body

            #[kernel]
            fn apply(input: &[u32], out: &mut [u64]) {
                let i = global_index();
                out[i] = function(input[i]);
            }

            let input: Vec<u32> = (0..45).collect();
            let expected: Vec<u64> = input.iter().map(|&x| function(x)).collect();
            check(apply::kernel().unwrap(), &input, &expected);
        }
    )*};
}

#[device]
fn fibonacci(n: u32) -> u64 {
    if n < 2 { n.into() } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[device]
fn quicksort(values: &mut [u32]) {
    let Some(&pivot) = values.last() else { return };
    let mut smaller = 0;
    for i in 0..values.len() - 1 {
        if values[i] < pivot {
            values.swap(i, smaller);
            smaller += 1;
        }
    }
    values.swap(smaller, values.len() - 1);
    let (left, right) = values.split_at_mut(smaller);
    quicksort(left);
    quicksort(&mut right[1..]);
}

/// Each call has an array of its own, which the next one changes.
#[device]
fn nest(depth: u32, outer: &mut [u32; 5]) -> u64 {
    let mut own = [depth; 5];
    outer[depth as usize % 5] += 7;
    let inner = if depth == 0 { 1 } else { nest(depth - 1, &mut own) };
    own.iter().fold(inner, |hash, &value| mix(hash, value))
}

#[derive(Clone, Copy, Data)]
struct Ray {
    weight: f32,
    bounces: u8,
}

#[device]
fn trace(ray: Ray) -> Option<(f32, Ray)> {
    if ray.bounces == 0 {
        return (ray.weight < 20.0).then_some((ray.weight, ray));
    }
    let (light, last) = trace(Ray { weight: ray.weight * 0.75, bounces: ray.bounces - 1 })?;
    Some((light + ray.weight, last))
}

#[device]
fn power<T: Number>(base: T, exponent: u32) -> T {
    if exponent == 0 { 1u32.cast() } else { base * power(base, exponent - 1) }
}

recursive! {
    fn two_calls(x: u32) -> u64 {
        fibonacci(x % 13)
    }

    fn functions_that_call_each_other(x: u32) -> u64 {
        u64::from(is_even(x)) + 2 * u64::from(is_odd(x / 2))
    }

    fn slices_of_a_callers_array(x: u32) -> u64 {
        let mut values = [0; 12];
        for (i, value) in values.iter_mut().enumerate() {
            *value = (x + 3) * (i as u32 + 5) % 23;
        }
        quicksort(&mut values);
        values.iter().fold(0, |hash, &value| mix(hash, value))
    }

    fn each_call_has_its_own_variables(x: u32) -> u64 {
        let mut first = [0; 5];
        mix(nest(x % 9, &mut first), first[x as usize % 5])
    }

    fn structs_and_options(x: u32) -> u64 {
        let ray = Ray { weight: x as f32, bounces: (x % 4) as u8 };
        trace(ray).map_or(0, |(light, last)| mix(light.to_bits().into(), last.weight.to_bits()))
    }

    fn each_instance_of_a_generic_function(x: u32) -> u64 {
        power(3u64, x % 11) + power(1.5f32, x % 5) as u64
    }
}

#[test]
fn a_fault_in_a_deep_call_names_its_line() {
    #[device]
    fn chase(links: &[u32], at: u32) -> u64 {
        if at == 0 { 0 } else { 1 + chase(links, links[at as usize]) }
    }

    #[kernel]
    fn lengths(links: &[u32], out: &mut [u64]) {
        out[global_index()] = chase(links, global_index() as u32);
    }

    let kernel = lengths::kernel().unwrap();
    check(kernel, &[0, 0, 1, 2, 1], &[0, 1, 2, 3, 2]);
    for device in devices().iter().filter(|device| has_stack(device)) {
        let launch =
            |links: &[u32]| run::<u32, u64>(device, kernel, one_block(4), links, 4).map(drop);
        expect_error(device, launch(&[0, 9, 1, 2]), ErrorKind::Bounds, &["links[at as usize]"]);
        expect_error(device, launch(&[0, 3, 1, 2]), ErrorKind::Limit, &["recursion.rs:"]);
    }
}
