//! Ranges and the iterators of slices.

use crate::harness::{hash_of, mix, option};
use warpsmith::prelude::*;

#[device]
fn hash_all<T: Number>(items: impl Iterator<Item = T>) -> u64 {
    let mut hash = 0;
    for item in items {
        hash = mix(hash + 1, item) >> 1;
    }
    hash
}

macro_rules! ranges {
    ($($name:ident: $type:ident),*) => {$(
        operations!($name: $type,
            [$type::MIN, $type::MIN + 1, 0, 1, 5, 100, $type::MAX - 7, $type::MAX - 1, $type::MAX],
            [5, $type::MAX], |a, b| [
            // Each range has nine items at most, at the ends of the type too.
            hash_all(a..b.min(a.saturating_add(8))),
            hash_all(a..=b.min(a.saturating_add(8))),
            hash_all((a.max(b.saturating_sub(8))..b).rev()),
            hash_all((a.max(b.saturating_sub(8))..=b).rev()),
            hash_all((a..b.min(a.saturating_add(8))).step_by(3)),
            hash_all((a..b).step_by($type::MAX as usize / 3)),
            hash_all((a..=b).step_by($type::MAX as usize / 3)),
            hash_all((a..=b).step_by(usize::MAX)),
            hash_all((a..b).rev().step_by($type::MAX as usize / 3)),
            hash_all((a..=b).rev().step_by($type::MAX as usize / 3)),
            hash_all((a..=b).step_by(2).take(3)),
            (a..b).contains(&5), (a..=b).contains(&b), (..b).contains(&a), (a..b).is_empty(),
            (a..=b).is_empty(),
        ]);
    )*};
}

ranges!(ranges_of_u8: u8, ranges_of_i8: i8, ranges_of_i32: i32, ranges_of_u64: u64,
    ranges_of_i64: i64);

same_as_host! {
    fn skip_and_take_after_a_filter(x: u32) -> u32 {
        let mut tested = 0;
        let odd = (0..x).filter(|number| {
            tested += 1;
            number % 2 == 1
        });
        let sum: u32 = odd.skip(x as usize % 3).take(x as usize % 5).sum();
        sum * 100 + tested
    }

    fn adapters_of_ranges(x: u32) -> u64 {
        let (n, step) = (x % 13, x as usize % 4 + 1);
        let stored = 2..n;
        hash_of(&[
            hash_all((1..n).step_by(step).rev()), hash_all((0..n).rev().rev().skip(step)),
            hash_all((x..).take(step)), hash_all((0..n).map(|y| y * x).rev()),
            hash_all((0..n).step_by(2).step_by(step)),
            hash_all((3..n).enumerate().map(|(i, y)| i as u32 * y)),
            hash_all((0..n).zip(x..).map(|(a, b)| a * b)), stored.len() as u64, stored.end.into(),
            hash_all(stored),
            hash_all((0..n).filter(|y| y % 3 != 1).enumerate().map(|(i, y)| y << i)),
            hash_all((x..).take_while(|&y| y % 5 != 4)),
            hash_all((0..n).filter_map(|y| y.checked_sub(4))),
        ])
    }

    fn iterators_of_slices(x: u32) -> u64 {
        let mut values: [u32; 9] = std::array::from_fn(|i| (x + 3) * i as u32 % 17);
        let (size, mut hash) = (x as usize % 4 + 1, 0);
        for value in &mut values[..size] {
            *value += 1;
        }
        for (i, (to, &from)) in values.iter_mut().zip(&[5, 6, 7]).enumerate().rev() {
            *to += from << i;
        }
        for chunk in values.chunks_mut(size + 1) {
            chunk[0] += chunk.len() as u32;
        }
        for mut value in values {
            value += 1;
            hash = mix(hash, value);
        }
        values.iter_mut().for_each(|value| *value *= 2);
        hash_of(&[
            hash, hash_all(values.iter().rev().copied()),
            hash_all(values.iter().skip(size).step_by(2).cloned()),
            hash_all(values.chunks(size).map(hash_of)),
            hash_all(values.chunks_exact(size).rev().map(hash_of)),
            hash_all(values[..size + 1].windows(3).map(hash_of)),
            hash_all(std::iter::zip(values, 1..4).map(|(a, b)| a * b)),
        ])
    }

    fn consumers(x: u32) -> u64 {
        let all: [u32; 7] = std::array::from_fn(|i| (x + 1) * (i as u32 + 2) % 11);
        let values = &all[..x as usize % 8];
        let float_sum: f32 = values.iter().map(|&y| y as f32 * 0.1).sum();
        let options = [
            values.iter().min().copied(), values.iter().copied().max(),
            values.iter().find(|&&y| y > 6).copied(),
            values.iter().position(|&y| y == 4).map(|i| i as u32),
            values.iter().copied().reduce(|a, b| a * 2 + b),
            values.iter().copied().filter(|y| y & 1 == 1).last(),
        ];
        hash_of(&options.map(option)) ^ hash_of(&[
            values.iter().sum::<u32>(), values.iter().product(), float_sum.to_bits(),
            values.iter().filter(|&&y| y > 3).count() as u32, values.iter().any(|&y| y == 5) as u32,
            values.iter().all(|&y| y > 0) as u32,
            values.iter().map(|&y| y as f32).fold(1.5, f32::max) as u32,
        ])
    }
}

same_as_host! {
    fn unrolled_loops(x: u32) -> u64 {
        let mut hash = unroll(100, 0..100u32).fold(1, |hash, i| mix(hash, i * x));
        'outer: for i in unroll(3, (0..x).rev()) {
            for j in unroll(4, 0..i % 7) {
                if hash % 61 == 0 {
                    break 'outer;
                } else if hash % 5 == 0 {
                    hash += 1;
                    continue;
                }
                hash = mix(hash, i + j);
            }
        }
        mix(hash, unroll(1, [x, 2, 3]).sum::<u32>())
    }
}

#[kernel]
fn count_turns(range: std::ops::RangeInclusive<i32>, turns: &mut usize) {
    *turns = range.count();
}

#[test]
fn a_range_that_the_host_has_used_up_stays_empty() {
    crate::harness::on_each_device(count_turns::kernel(), |device| {
        let (mut range, mut turns) = (3..=4, device.zeros(1)?);
        for expected in [2, 1, 0] {
            count_turns(device, crate::harness::one_block(1), range.clone(), &mut turns)?;
            assert_eq!(turns.to_vec()?, [expected]);
            range.next();
        }
        Ok(())
    });
}

same_as_host! {
    // If the witness's types grew with each level, rustc would run out of memory here.
    fn chains_nest_in_each_others_closures(x: u32) -> u32 {
        (0..2u32).map(|a| a +
          (0..2u32).map(|b| b +
            (0..2u32).map(|c| c +
              (0..2u32).map(|d| d +
                (0..2u32).map(|e| e +
                  (0..2u32).map(|f| f +
                    (0..2u32).map(|g| g +
                      (0..2u32).map(|h| h +
                        x * (a + h)
                      ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
                    ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
                  ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
                ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
              ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
            ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
          ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
        ).rev().map(|y| y % 97).filter(|&y| y != 5).sum::<u32>()
    }
}
