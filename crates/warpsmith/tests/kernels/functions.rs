//! Functions, generics and closures.

use crate::harness::{hash_of, mix};
use std::ops::{Add, Mul};
use warpsmith::prelude::*;

mod inner {
    use warpsmith::prelude::*;

    #[device]
    pub const fn cube(x: u32) -> u32 {
        x * x * x
    }

    #[device]
    pub fn scaled<const BY: u32>(x: u32) -> u32 {
        x * BY
    }
}

use inner::scaled as renamed;

#[device]
fn dot<T: Number, const N: usize>(a: [T; N], b: &[T]) -> T {
    let mut sum = T::ZERO;
    for i in 0..N {
        sum += a[i] * b[i];
    }
    sum
}

#[device]
fn horner<T>(x: T, terms: &[T]) -> T
where
    T: Copy + Default + Add<Output = T> + Mul<Output = T>,
{
    terms.iter().fold(T::default(), |sum, &term| sum * x + term)
}

#[device]
fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { b } else { a }
}

#[device]
fn folded<T: Integer>(x: T) -> T {
    (x.rotate_left(3) ^ (x >> (T::BITS / 2))).wrapping_mul(T::MAX).max(T::ONE)
}

#[device]
fn accumulate((total, count): &mut (u32, u8), mut value: u32) {
    value += 1;
    *total += value;
    *count += 1;
}

#[device]
fn largest(values: &mut [u32]) -> &mut u32 {
    let mut best = 0;
    for i in 1..values.len() {
        if values[i] > values[best] {
            best = i;
        }
    }
    &mut values[best]
}

#[device]
fn twice(step: impl Fn(u32) -> u32, x: u32) -> u32 {
    step(step(x))
}

#[device]
fn repeatedly<F: FnMut(u32)>(count: u32, mut action: F) {
    for turn in 0..count {
        action(turn);
    }
}

#[device]
fn give_up() -> ! {
    unreachable!()
}

#[device]
#[allow(non_snake_case)]
fn Ch(X: u32, Y: u32) -> u32 {
    X & !Y
}

/// It shadows the prelude's.
#[device]
fn warp_id(x: u32) -> u32 {
    x + 1
}

same_as_host! {
    fn paths_renames_and_turbofish(x: u32) -> u32 {
        const EIGHT: u32 = inner::cube(2);
        let shadowed = if x < 100 { warp_id(x) } else { give_up() };
        inner::cube(x) + renamed::<EIGHT>(x) + self::inner::scaled::<{ 1 + 2 }>(x) + Ch(x, 5)
            + shadowed
    }

    fn generics(x: u32) -> u64 {
        let floats = dot([x as f32, 2.0], &[0.5, 3.0, 9.0]) + horner(x as f32, &[1.0, 2.0])
            + larger(x as f32, 7.5);
        let integers = dot::<i64, 3>([1, -2, x.into()], &[4; 3]) + horner(x as i64, &[3, 0, -1]);
        mix(mix(floats as u64, integers), folded(x)) ^ folded(x as i8) as u64 ^ max(x, 9) as u64
    }

    fn functions_by_path(x: u32) -> u64 {
        use std::cmp::min;
        use std::mem::swap;
        let (mut a, mut b) = (min(x, 20), u32::max(x, 9));
        swap(&mut a, &mut b);
        let wide: u64 = a.into();
        hash_of(&[wide, u64::from(b), f32::sqrt(x as f32) as u64, core::cmp::max(wide, 30), std::hint::black_box(3)])
    }

    fn mutable_parameters(x: u32) -> u64 {
        let (mut state, mut values) = ((0, 0), [9, x, 30, x / 2]);
        accumulate(&mut state, x);
        accumulate(&mut state, values[2]);
        *largest(&mut values) += state.0;
        *largest(&mut values[2..]) = state.1.into();
        hash_of(&values)
    }

    fn closures(x: u32) -> u64 {
        let (mut total, mut offset) = (0, x);
        let frozen = move |y: u32| y + offset;
        offset += 100;
        let at = |table: &[u32], i| table[i % table.len()];
        let mut add = |y| {
            if y == 2 {
                return false;
            }
            total += y + offset;
            true
        };
        let added = add(x % 4) as u32 + add(1) as u32;
        let adder = |a: u32| move |b: u32| a + b;
        repeatedly(x % 5, |turn| total += turn);
        hash_of(&[total, added, frozen(1), at(&[1, 2, 3], x as usize), twice(frozen, 2), twice(|y| y * x, 3), adder(x)(4)])
    }

    #[allow(clippy::needless_borrow)]
    fn a_reference_to_a_reference_is_taken_for_the_inner_one(x: u32) -> u64 {
        fn each(list: &mut [u32], read: impl Fn(&u32) -> u32, write: impl Fn(&mut u32, u32)) {
            for mut element in list {
                let seen = read(&&*element);
                write(&mut element, seen);
            }
        }
        let (mut list, mut other) = ([x, 2], 7);
        each(&mut list, |element| { let mut copy = *element; copy *= 3; copy }, |to, seen| *to = seen ^ 5);
        let mut slot = &mut other;
        std::mem::swap(&mut list[1], &mut slot);
        let first = &list[0];
        let mut copy = *if const { true } { &first } else { first };
        copy += 1;
        hash_of(&[list[0], list[1], other, copy])
    }

    #[allow(clippy::unnecessary_lazy_evaluations, clippy::unnecessary_literal_unwrap)]
    fn an_option_that_is_known_to_be_none_keeps_its_type(x: u32) -> u32 {
        fn set(slot: &mut Option<u32>, value: u32) {
            slot.replace(value);
        }
        let (mut first, mut second) = (const { false }.then(|| x), None::<u32>.map(|it| it + 1));
        set(&mut first, x);
        if x > 3 {
            second = Some(100);
        }
        first.unwrap_or(99) + second.unwrap_or_default()
    }

    fn a_closure_keeps_what_it_captured_when_the_variable_is_assigned(x: u32) -> u64 {
        let (list, mut low, mut high) = ([x, 2, 3, 4], 10, 20);
        let mut rest = &list[..];
        let first = || rest[0];
        rest = &rest[1..];
        let mut pop = || {
            let mut advance = || rest = &rest[1..];
            advance();
            rest[0]
        };
        let popped = pop();

        let mut target = &mut low;
        let mut bump = || *target += x;
        target = &mut high;
        bump();
        *target += 1;

        let mut cursor = (&list[0], 0);
        let mut count = || {
            cursor.1 += 1;
            *cursor.0
        };
        cursor.0 = &list[3];
        let counted = count();

        let mut ticket = Ticket(x);
        let spend = || ticket.spend();
        ticket = Ticket(7);
        hash_of(&[first(), popped, rest[0], low, high, counted, *cursor.0, cursor.1, spend(), ticket.0])
    }
}

#[derive(Data)]
struct Ticket(u32);

#[device]
impl Ticket {
    fn spend(self) -> u32 {
        self.0
    }
}
