//! Sort and transpose.

use super::{assert_same_bits, noise, on_each_subject, run, small};
use std::cmp::Ordering;
use warpsmith::{Device, Number, f16};
use warpsmith_kernels::primitives::Primitives;

const LENGTHS: [usize; 4] = [0, 1, 1001, 16_003];

fn check_sort<K: Number>(lengths: &[usize], order: fn(&K, &K) -> Ordering) {
    on_each_subject::<K>(|device, primitives| {
        for &len in lengths {
            let mut keys = noise::<K>(len);
            let found = run(device, 1, &keys, len, |keys, sorted| primitives.sort(keys, sorted))?;
            keys.sort_by(order);
            assert_same_bits(&found, &keys);
        }
        Ok(())
    });
}

#[test]
fn keys_of_any_bits_are_sorted() {
    check_sort::<f32>(&LENGTHS, f32::total_cmp);
    check_sort::<f16>(&[5120], f16::total_cmp);
    check_sort::<u8>(&[33_001], u8::cmp);
    check_sort::<i64>(&[2561], i64::cmp);
}

fn check_pairs<K: Number + Ord, V: Number>(make: impl Fn(usize) -> Vec<K>) {
    on_each_subject::<K>(|device, primitives| {
        for len in LENGTHS {
            let (keys, values) = (make(len), noise::<V>(len));
            let (on_device, mut sorted) = (device.upload(&keys)?, device.zeros(len)?);
            let moved = run(device, 1, &values, len, |values, moved| {
                primitives.sort_pairs(&on_device, values, &mut sorted, moved)
            })?;
            let mut pairs = Vec::from_iter(keys.into_iter().zip(values));
            pairs.sort_by_key(|pair| pair.0);
            let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            assert_same_bits(&sorted.to_vec()?, &keys);
            assert_same_bits(&moved, &values);
        }
        Ok(())
    });
}

#[test]
fn pairs_with_equal_keys_keep_their_order() {
    // Among them is the greatest key, which is also what fills up a tile.
    check_pairs::<u32, u32>(|len| small(len, -300..300));
    check_pairs::<i16, f64>(|len| small(len, 32_760..32_775));
}

/// Long enough for several tiles, and with each way that the highest digits can fall.
#[test]
fn a_cpu_sorts_even_and_skewed_keys() -> warpsmith::Result<()> {
    let device = Device::open("cpu")?;
    let mut primitives = Primitives::new(&device)?;
    let shapes: [fn(u32) -> u32; 5] =
        [|key| key, |key| key >> 9, |key| key >> (key % 32), |key| key & 0x0101_00ff, |_| 7];
    for shape in shapes {
        let keys = Vec::from_iter(noise::<u32>(150_001).into_iter().map(shape));
        let mut order = Vec::from_iter(0..keys.len() as u64);
        let (given, indexes) = (device.upload(&keys)?, device.upload(&order)?);
        let (mut sorted, mut moved) = (device.zeros(keys.len())?, device.zeros(keys.len())?);
        primitives.sort_pairs(&given, &indexes, &mut sorted, &mut moved)?;
        order.sort_by_key(|&index| keys[index as usize]);
        assert!(moved.to_vec()? == order);
        sorted = device.zeros(keys.len())?;
        primitives.sort(&given, &mut sorted)?;
        assert!(sorted.to_vec()?.into_iter().eq(order.iter().map(|&index| keys[index as usize])));
    }
    Ok(())
}

/// Keys that are spread evenly end in bins, unless some bin has too many.
#[test]
fn a_cpu_sorts_bins_up_to_and_past_their_room() -> warpsmith::Result<()> {
    let device = Device::open("cpu")?;
    let mut primitives = Primitives::new(&device)?;
    let mut keys = noise::<u64>(40_000);
    // Each highest byte has a cluster of its own size and place.
    for top in 0..256u64 {
        let centre = top << 56 | keys[top as usize] >> 16 << 8;
        keys.extend((0..top % 24).map(|at| centre + at * 77 % 256));
    }
    let floats = Vec::from_iter(keys.iter().map(|&key| f64::from_bits(key)));
    let words = Vec::from_iter(keys.iter().map(|&key| ((key >> 40 << 8) | key & 255) as i32));
    fn check<K: Number>(
        primitives: &mut Primitives,
        device: &Device,
        mut keys: Vec<K>,
        order: fn(&K, &K) -> Ordering,
    ) -> warpsmith::Result<()> {
        let (given, mut sorted) = (device.upload(&keys)?, device.zeros(keys.len())?);
        primitives.sort(&given, &mut sorted)?;
        keys.sort_by(order);
        assert_same_bits(&sorted.to_vec()?, &keys);
        Ok(())
    }
    check(&mut primitives, &device, floats, f64::total_cmp)?;
    check(&mut primitives, &device, words, i32::cmp)
}

fn check_transpose<T: Number>() {
    on_each_subject::<T>(|device, primitives| {
        for size @ [rows, columns] in [[0, 3], [1, 5], [2, 2], [64, 64], [3, 200], [131, 70]] {
            let (len, matrix) = (rows * columns, noise::<T>(rows * columns));
            let found = run(device, 1, &matrix, len, |x, y| primitives.transpose(size, x, y))?;
            let expected = (0..len).map(|i| matrix[i % rows * columns + i / rows]);
            assert_same_bits(&found, &Vec::from_iter(expected));
        }
        Ok(())
    });
}

#[test]
fn transposes() {
    check_transpose::<u8>();
    check_transpose::<f16>();
    check_transpose::<f32>();
    check_transpose::<u64>();
}
