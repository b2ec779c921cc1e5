//! Branches, loops, patterns and the order of evaluation.

use crate::harness::{hash_of, mix, option};
use warpsmith::prelude::*;

const LIMIT: u32 = 40;

#[device]
fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter
}

#[device]
fn half(x: u32) -> Option<u32> {
    (x & 1 == 0).then_some(x / 2)
}

#[device]
fn eighth(x: u32) -> Option<u32> {
    Some(half(half(x)?)?.checked_sub(1)? / 2)
}

#[device]
fn narrow(x: u32) -> Result<u8, std::num::TryFromIntError> {
    Ok(u8::try_from(x * 9)? / 2)
}

same_as_host! {
    fn else_if_chains(x: u32) -> u32 {
        if x < 3 { 1 } else if x % 3 == 1 { x * 2 } else if x > LIMIT { 7 } else { x + 100 }
    }

    fn a_counter_may_wrap_on_its_first_step(x: u32) -> u32 {
        let (mut counter, mut sum) = ((x % 4).wrapping_sub(1), x);
        loop {
            sum = sum * 3 + 1;
            counter = counter.wrapping_add(1);
            if counter >= 4 {
                return sum;
            }
        }
    }

    fn short_circuits_skip_the_access(x: u32) -> u32 {
        let (table, i, mut calls) = ([3, 0, 5, 0, 1], x as usize, 0);
        let and = i < table.len() && table[i] > 0;
        let or = i >= table.len() || table[i] > 0;
        let counted = (x > 9 && next(&mut calls) > 0) || (x > 4 && next(&mut calls) > 5);
        and as u32 + 2 * or as u32 + 4 * counted as u32 + 8 * calls
    }

    fn labels_leave_and_continue_outer_loops(x: u32) -> u64 {
        let mut hash = 0;
        'outer: for i in 0..9 {
            let mut j = 0;
            'inner: while j < 9 {
                j += 1;
                if i * j == x {
                    break 'outer;
                }
                if (i + j + x) % 7 == 1 {
                    continue 'outer;
                }
                for k in 0..3 {
                    if k + j == x % 11 {
                        continue 'inner;
                    } else if k == i {
                        continue;
                    }
                    hash = mix(hash, i + j + k);
                }
            }
            hash += 1;
        }
        hash
    }

    fn breaks_carry_values(x: u32) -> u32 {
        let (mut n, mut steps) = (x + 1, 0);
        let (last, count) = loop {
            if n == 1 || steps == 30 {
                break (n, steps);
            }
            n = if n & 1 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        };
        let class = 'class: {
            if last == 1 {
                break 'class 1000;
            }
            if x > LIMIT {
                return 5;
            }
            2000
        };
        class + count
    }

    fn matches_with_ranges_alternatives_and_guards(x: u32) -> i32 {
        let signed = match x as i32 - 20 {
            ..-15 => 1,
            -15..=-10 | -3 => 2,
            n @ (0 | 2 | 4) => n,
            n if n % 5 == 1 => -n,
            10..12 => 3,
            30.. => 4,
            _ => 5,
        };
        let named = match x {
            LIMIT => 100,
            u32::MIN => 200,
            41..=u32::MAX => 300,
            _ => 400,
        };
        let letter = match (x as u8 + b'0', x > 20, x as f32) {
            (b'0'..=b'9', _, 2.0) => 1000,
            (b'A' | b'a', true, _) => 2000,
            (_, false, ..) => 3000,
            (.., 25.0..30.0) => 4000,
            _ => 5000,
        };
        signed + named + letter + 10_000 * matches!(x, 3 | 5..=9 if x != 7) as i32
    }

    fn a_match_with_many_arms(x: u32) -> u32 {
        match x {
            0 => 9, 1 => 3, 2 if x > 5 => 0, 2 => 8, 3 => return 77, 4 => 1, 5 => 6, 6 => 2, 7 => 5,
            8 => 11,
            9 => 13, 10 => 17, 11 => 19, 12 | 38 => 23, other => other * 2,
        }
    }

    fn alternatives_bind_the_same_name(x: u32) -> u32 {
        match (x % 3, x % 5) {
            (0, other) | (other, 0) => other + 10,
            (a, b) if a == b => 1,
            (1, _) | (_, 1) => 2,
            whole @ (_, last) => whole.0 * last,
        }
    }

    fn slice_patterns(x: u32) -> u64 {
        let values = [x, x + 1, x * 2, 7, x % 3];
        let [first, middle @ .., last] = values;
        let shape = match &values[..x as usize % 6] {
            [] => 1,
            [only] => *only,
            [a, b] => a * b,
            [.., 7] => 70,
            [head, rest @ .., 0] => head + rest.len() as u32,
            [_, rest @ ..] => rest[0],
        };
        hash_of(&[first, last, shape]) ^ hash_of(&middle)
    }

    fn let_else_if_let_and_while_let(x: u32) -> u32 {
        let Some(mut n) = x.checked_sub(3) else { return 999 };
        let mut turns = 0;
        while let Some(smaller) = half(n) && n > 0 {
            (n, turns) = (smaller, turns + 1);
        }
        if let Some(1 | 2) = eighth(x) {
            turns += 100;
        } else if let Some(a) = half(x) && a > 4 && let None = half(a) {
            turns += a * 1000;
        }
        turns + n
    }

    fn question_marks(x: u32) -> u64 {
        let doubled = |x: u32| -> Option<u32> { Some(half(x)? * 4) };
        let byte = match narrow(x) {
            Ok(byte) => byte,
            Err(_) => 255,
        };
        hash_of(&[option(eighth(x)), option(doubled(x)), byte.into()])
    }

    fn methods_of_option(x: u32) -> u64 {
        let (a, b) = (half(x), x.checked_sub(30));
        let mut slot = b;
        let taken = slot.take();
        *slot.get_or_insert(4) += 1;
        if let Some(inner) = slot.as_mut() {
            *inner *= 3;
        }
        let old = slot.replace(x);
        let options = [
            a.map(|n| n + 1), a.and_then(half), a.and(b), a.or(b), a.or_else(|| Some(2)), a.xor(b),
            a.filter(|&n| n > 9), a.zip(b).map(|(a, b)| a * b), Some(a).flatten(), taken, old, slot,
            a.as_ref().copied(), a.ok_or(3u8).map(|n| n * 2).ok(), a.ok_or(x).err(),
        ];
        let numbers = [
            a.unwrap_or(7), a.unwrap_or_else(|| x * 3), a.unwrap_or_default(),
            a.map_or_else(|| 1, |n| n * n),
            a.is_some_and(|n| n > 5) as u32, a.is_none_or(|n| n > 5) as u32, b.is_none() as u32,
            (a == b) as u32, (a != Some(4)) as u32, half(x * 2).expect("it is even"),
            *slot.insert(x + 2),
        ];
        hash_of(&options.map(option)) ^ hash_of(&numbers)
    }

    #[allow(clippy::mixed_read_write_in_expression, unused_assignments)]
    fn the_order_of_evaluation(x: u32) -> u64 {
        let (mut counter, mut table) = (x % 3, [0; 16]);
        table[next(&mut counter) as usize] = next(&mut counter);
        table[next(&mut counter) as usize] += next(&mut counter) * 10;
        let sum = counter + next(&mut counter) * 100 + counter * 1000;
        let wrapped = counter.wrapping_mul(next(&mut counter));
        counter += { counter = 2; 1 };
        let tuple = (counter, next(&mut counter), counter);
        let mut row = &[x, 1];
        let late = row[{ row = &[70, 80]; x as usize % 2 }];
        hash_of(&table) ^ hash_of(&[late, sum, wrapped, tuple.0, tuple.1, tuple.2])
    }

    #[allow(clippy::mixed_read_write_in_expression, unused_assignments)]
    fn a_receiver_is_copied_before_the_arguments_run(x: u32) -> u64 {
        let (mut list, mut slot, mut pair, mut sum) = ([x, 7], Some(x), (x, 1), 0);
        for element in &mut list {
            sum += element.wrapping_mul(next(element));
        }
        let kept = slot.filter(|_| { slot = Some(99); true });
        let (first, both) = (slot.unwrap_or({ slot = Some(3); 4 }), slot.xor(slot.take()));
        let least = pair.min({ pair = (0, 0); (9, 9) });
        let doubled = list.map({ list[0] = 0; |element| element * 2 });
        hash_of(&[sum, first, least.0, doubled[0]]) ^ hash_of(&[kept, both].map(option))
    }

    #[allow(unused_assignments, unused_braces, clippy::blocks_in_conditions)]
    fn a_block_gives_a_copy(x: u32) -> u64 {
        let (mut number, mut list, mut sum) = (x, [x, x + 1], 0);
        next(&mut { number });
        ({ list })[0] = 77;
        match { number } {
            ref mut low @ 0..9 => *low = 50,
            _ => number += 1,
        }
        for element in &{ list } {
            list[1] = 0;
            sum += element;
        }
        hash_of(&[number, sum])
    }

    fn an_overloaded_update_starts_on_the_left(x: u32) -> u64 {
        fn update<T: Number>(table: &mut [T], counter: &mut u32) {
            table[next(counter) as usize] += next(counter).cast::<T>();
        }
        let (mut counter, mut numbers, mut halves) = (x % 3, [0u32; 16], [f16::ZERO; 16]);
        update(&mut numbers, &mut counter);
        numbers[next(&mut counter) as usize] += &next(&mut counter);
        halves[next(&mut counter) as usize] += f16::from_f32(next(&mut counter) as f32);
        let mut untyped = [0; 16];
        untyped[next(&mut counter) as usize] += { next(&mut counter); 1 };
        hash_of(&numbers) ^ hash_of(&halves) ^ hash_of(&untyped).rotate_left(1)
    }

    #[allow(clippy::manual_range_patterns)]
    fn a_guard_runs_for_each_alternative_that_matches(x: u32) -> u32 {
        let mut tries = 0;
        let arm = match (x % 4, half(x / 4)) {
            (1, _) | (_, None) if next(&mut tries) == 2 => 1,
            (0 | 2..=3 | 1..=3, Some(1 | 3 | 1..=4) | None) if next(&mut tries) > 3 => 2,
            _ => 3,
        };
        arm * 100 + tries
    }

    #[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)]
    fn a_literal_in_a_block_takes_its_type_from_the_cast(x: u32) -> u64 {
        let mut counter = x;
        let seen = match counter {
            _ if next(&mut counter) == 9 => 0,
            later => later,
        };
        ({ next(&mut counter); 4_000_000_000 }) as u64 + (unsafe { 3_000_000_000 }) as u64 + seen as u64
    }

    fn destructuring_assignment_and_late_initialisation(x: u32) -> u64 {
        let (mut a, mut b, mut list) = (x, 1, [0; 3]);
        for _ in 0..x % 7 {
            (a, b) = (b, a + b);
        }
        [list[2], _, list[0]] = [a, b, a * b];
        (.., list[1]) = (a, b, 9);
        let (late, later);
        if x > 8 {
            (late, later) = (a, 1.5);
        } else {
            late = b;
            later = 2.5;
        }
        mix(hash_of(&list), late) + later as u64
    }

    fn shadowing_and_nested_items(x: u32) -> u32 {
        const SCALE: u32 = LIMIT + 2;
        static ODD: [u32; 3] = [1, 3, 5];
        use std::u32::MAX as ALL;
        fn triple(x: u32) -> u32 {
            x * 3
        }
        let y = x;
        let x = {
            let x = x + 1;
            let y = x * SCALE;
            y + 1
        };
        let flag = if cfg!(target_pointer_width = "64") { const { 3 + 4 } } else { 0 };
        x + y + triple(ODD[y as usize % 3]) + (ALL >> 30) + flag + size_of::<[u16; 3]>() as u32
    }

    fn orderings(x: u32) -> i32 {
        use std::cmp::Ordering::{self, Less};
        let order = (x % 4).cmp(&2).then((x % 3).cmp(&1)).then_with(|| x.cmp(&38).reverse());
        let number = match order {
            Less => 1,
            Ordering::Equal => 2,
            Ordering::Greater => 3,
        };
        let tuples = [(x % 3, x % 2) < (1, 1), [x % 2, x % 5] >= [1, 2], (x % 2, 1.5) == (1, 1.5)];
        let flags = tuples.iter().fold(order.is_le() as i32, |bits, &flag| bits * 2 + flag as i32);
        number + 4 * flags + 64 * (x % 3, x).max((1, 30)).1 as i32
    }
}

macro_rules! adding_one {
    ($name:ident, $x:ident, $value:expr) => {
        #[device]
        fn $name($x: u32) -> u32 {
            let x = 1;
            x + $value * 2
        }
    };
}

adding_one!(hygienic, x, x + 3);

same_as_host! {
    fn a_macro_keeps_its_variables_apart(x: u32) -> u32 {
        hygienic(x)
    }
}
