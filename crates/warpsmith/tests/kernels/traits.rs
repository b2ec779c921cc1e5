//! The user's traits, operators and conversions.

use crate::harness::{hash_of, mix};
use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Neg, Not, Shl};
use warpsmith::prelude::*;

#[derive(Clone, Copy, Debug, Default, Data)]
struct V2<T> {
    x: T,
    y: T,
}

#[device]
impl<T: Add<Output = T>> Add for V2<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self::Output { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device]
impl<T: Copy + Mul<Output = T>> Mul<T> for V2<T> {
    type Output = Self;

    fn mul(self, by: T) -> Self {
        Self { x: self.x * by, y: self.y * by }
    }
}

#[device]
impl Mul<V2<f32>> for f32 {
    type Output = V2<f32>;

    fn mul(self, other: V2<f32>) -> V2<f32> {
        other * (self + 1.0)
    }
}

#[device]
impl<T: Number> AddAssign<&V2<T>> for V2<T> {
    fn add_assign(&mut self, other: &Self) {
        self.x += other.y;
        self.y += other.x;
    }
}

#[device]
impl Neg for &V2<i32> {
    type Output = i32;

    fn neg(self) -> i32 {
        self.y - self.x
    }
}

#[device]
impl<T> Index<bool> for V2<T> {
    type Output = T;

    fn index(&self, second: bool) -> &T {
        if second { &self.y } else { &self.x }
    }
}

/// It differs from `index`, so that the test shows which is called.
#[device]
impl<T> IndexMut<bool> for V2<T> {
    fn index_mut(&mut self, first: bool) -> &mut Self::Output {
        if first { &mut self.x } else { &mut self.y }
    }
}

#[device]
impl<T: Copy> From<[T; 2]> for V2<T> {
    fn from([y, x]: [T; 2]) -> Self {
        Self { x, y }
    }
}

#[device]
impl<T: Number> From<V2<T>> for u64 {
    fn from(it: V2<T>) -> u64 {
        mix(it.x.cast(), it.y)
    }
}

/// A number modulo 17, ordered backwards.
#[derive(Clone, Copy, Debug, Data)]
struct Residue(u32);

#[device]
impl Add for Residue {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0) % 17)
    }
}

#[device]
impl Mul for Residue {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 % 17)
    }
}

#[device]
impl Not for Residue {
    type Output = bool;

    fn not(self) -> bool {
        self.0.is_multiple_of(17)
    }
}

#[device]
impl Shl<u8> for Residue {
    type Output = Self;

    fn shl(self, by: u8) -> Self {
        Self(self.0 << by) + Self(0)
    }
}

#[device]
impl PartialEq for Residue {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 17 == other.0 % 17
    }
}

#[device]
impl PartialEq<u32> for Residue {
    fn eq(&self, other: &u32) -> bool {
        self.0 % 3 == *other
    }
}

#[device]
impl PartialOrd for Residue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 != 7).then(|| (other.0 % 17).cmp(&(self.0 % 17)))
    }
}

#[device]
impl From<&Residue> for Residue {
    fn from(before: &Self) -> Self {
        Self(before.0 + 1)
    }
}

#[device]
impl Default for Residue {
    fn default() -> Self {
        Self(1)
    }
}

#[device]
impl Index<Residue> for [u16] {
    type Output = u16;

    fn index(&self, at: Residue) -> &u16 {
        &self[at.0 as usize % self.len()]
    }
}

#[derive(Data)]
struct Generation(u32);

#[device]
impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[device]
trait Ring: Copy + PartialOrd + Add<Output = Self> + Mul<Output = Self> {
    const UNIT: Self;

    fn of(x: u32) -> Self;

    fn power(self, exponent: u32) -> Self {
        (0..exponent).fold(Self::UNIT, |product, _| product * self)
    }
}

#[device]
impl Ring for Residue {
    const UNIT: Self = Self(1);

    fn of(x: u32) -> Self {
        Self(x % 17)
    }
}

#[device]
impl Ring for f32 {
    const UNIT: Self = 1.0;

    fn of(x: u32) -> Self {
        x as f32
    }

    fn power(self, exponent: u32) -> Self {
        self + exponent as f32
    }
}

#[device]
fn polynomial<T: Ring>(x: u32) -> T {
    let (square, cube) = (T::of(x).power(2), Ring::power(T::of(x), 3));
    if square < cube { square + T::UNIT } else { cube * <T as Ring>::of(3) }
}

mod shapes {
    use warpsmith::prelude::*;

    #[device]
    pub trait Shape {
        type Unit: Number;

        fn side(&self) -> Self::Unit;

        fn grow(&mut self, by: Self::Unit);

        fn area(&self) -> Self::Unit {
            self.side() * self.side()
        }
    }

    #[device]
    pub trait Convert<T> {
        fn convert(&self) -> T;
    }
}

use shapes::{Convert, Shape as Figure};

#[device]
impl<T: Number> Figure for V2<T> {
    type Unit = T;

    fn side(&self) -> T {
        self.x + self.y
    }

    fn grow(&mut self, by: T) {
        self.x += by;
    }
}

#[device]
impl Figure for Residue {
    type Unit = u32;

    fn side(&self) -> u32 {
        self.0
    }

    fn grow(&mut self, by: u32) {
        self.0 += by;
    }

    fn area(&self) -> u32 {
        1
    }
}

#[device]
impl Residue {
    fn side(&self) -> u32 {
        1000 + self.0
    }

    fn map<U>(self, change: impl Fn(u32) -> U) -> U {
        change(self.0)
    }
}

#[device]
impl Convert<u8> for Residue {
    fn convert(&self) -> u8 {
        self.0 as u8 ^ 1
    }
}

#[device]
impl Convert<f32> for Residue {
    fn convert(&self) -> f32 {
        self.0 as f32 / 2.0
    }
}

/// Only the host has this one, and the trait still makes an object.
impl Figure for String {
    type Unit = usize;

    fn side(&self) -> usize {
        self.len()
    }

    fn grow(&mut self, _: usize) {}
}

#[test]
fn a_device_trait_is_an_ordinary_one_on_the_host() {
    let figure: &dyn Figure<Unit = usize> = &String::from("abc");
    assert_eq!(figure.area(), 9);
}

#[device]
fn grown<S: Figure>(mut shape: S, by: S::Unit) -> S::Unit {
    shape.grow(by);
    shape.area() + shape.side()
}

#[device]
fn side_of(shape: &impl Figure<Unit = u32>, scale: impl Into<u64>) -> u64 {
    u64::from(shape.side()) ^ scale.into()
}

/// Its methods have the names of the standard library's.
#[device]
trait Real: Copy {
    fn sqrt(self) -> Self;

    fn abs(&self) -> Self;

    fn from_f32(level: f32) -> Self;
}

#[device]
impl Real for f64 {
    fn sqrt(self) -> f64 {
        self.sqrt() + 1.0
    }

    fn abs(&self) -> f64 {
        f64::abs(*self) + 2.0
    }

    fn from_f32(level: f32) -> f64 {
        f64::from(level) * 3.0
    }
}

#[device]
impl Real for u16 {
    fn sqrt(self) -> u16 {
        self / 2
    }

    fn abs(&self) -> u16 {
        self + 7
    }

    fn from_f32(level: f32) -> u16 {
        (level * 100.0) as u16
    }
}

#[device]
fn through_bound<T: Real>(x: f32) -> T {
    T::from_f32(x).sqrt().abs()
}

mod field {
    use warpsmith::prelude::*;

    #[device]
    trait Field {
        fn add(self, other: Self) -> Self;

        fn mul(&self, other: Self) -> Self;
    }

    #[device]
    impl Field for u64 {
        fn add(self, other: u64) -> u64 {
            (self + other) % 17
        }

        fn mul(&self, other: u64) -> u64 {
            self * other % 17
        }
    }

    /// `std::ops` is not in scope here.
    #[device]
    pub fn line(x: u64) -> u64 {
        x.mul(9).add(16)
    }
}

#[device]
trait Interval {
    fn contains(&self, x: &f32) -> bool;
}

#[device]
impl Interval for [f32; 2] {
    fn contains(&self, x: &f32) -> bool {
        self[0] <= *x && *x <= self[1]
    }
}

#[device]
trait Reader {
    fn read_byte(&mut self) -> u8;
}

#[device]
impl Reader for &[u8] {
    fn read_byte(&mut self) -> u8 {
        let first = self[0];
        *self = &self[1..];
        first
    }
}

#[device]
trait Square {
    fn square(self) -> Self;
}

#[device]
impl<T: Number> Square for T {
    fn square(self) -> T {
        self * self
    }
}

#[device]
fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { b } else { a }
}

#[device]
fn second<C: Index<bool, Output = u32>>(container: &C) -> u32 {
    container[true]
}

#[device]
#[allow(clippy::needless_borrow)]
fn through_mutable_references(residue: &mut Residue, rest: &mut &[u8]) -> u32 {
    residue.grow(rest.read_byte().into());
    residue.side() + residue.area() + residue.power(2).0 + (&residue).side()
}

#[device]
trait Source {
    fn draw(&mut self) -> u32;
}

#[device]
impl Generation {
    fn draw(&mut self) -> u32 {
        self.0 += 3;
        self.0
    }
}

#[device]
impl Source for Generation {
    fn draw(&mut self) -> u32 {
        self.draw() * 2
    }
}

#[device]
impl<S: Source + ?Sized> Source for &mut S {
    fn draw(&mut self) -> u32 {
        (**self).draw() + 1
    }
}

#[device]
fn drawn<S: Source + ?Sized>(source: &mut S) -> u32 {
    source.draw()
}

#[device]
trait Bump {
    fn bump(self);
}

#[device]
impl Bump for &mut [u32] {
    fn bump(self) {
        self[0] += 1;
    }
}

trait Whole: Copy + Into<u64> {}

impl Whole for u32 {}

#[device]
fn widened<T: Whole, U>(whole: T, other: U) -> u64
where
    f64: From<U>,
{
    let (whole, other): (u64, f64) = (whole.into(), other.into());
    whole + other as u64
}

#[device]
fn fourth_power<T: Square>(value: T) -> T {
    value.square().square()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Data)]
enum Level {
    Low,
    High,
}

mod unimported {
    use warpsmith::prelude::*;

    #[derive(Clone, Copy, Data)]
    pub struct Angle(pub u32);

    /// Inside the `impl`, its trait is in scope.
    #[device]
    impl std::ops::Sub for Angle {
        type Output = Self;

        fn sub(self, other: Self) -> Self {
            Self((self.0 + 360).sub(other.0) % 360)
        }
    }
}

same_as_host! {
    fn mutable_receivers_inherent_forwarded_and_by_value(x: u32) -> u64 {
        let (mut source, mut list) = (Generation(x), [x, 1]);
        list[1..].bump();
        hash_of(&[source.draw(), drawn(&mut source), drawn(&mut &mut source), list[1]])
    }

    fn bounds_vouch_for_blanket_methods(x: u32) -> u64 {
        widened(x, x as u8) + u64::from(fourth_power(x))
    }

    fn derived_comparisons_by_name(x: u32) -> u64 {
        let level = if x > 9 { Level::High } else { Level::Low };
        let outcomes = [level.cmp(&Level::High) as i8, level.eq(&Level::Low).into(), level.max(Level::Low) as i8];
        hash_of(&outcomes)
    }

    fn a_slice_s_method_behind_three_references(x: u32) -> usize {
        [&[1, x], &[2, 3]].iter().filter(|row| row.contains(&3)).count()
    }

    fn a_trait_is_in_scope_in_its_impl(x: u32) -> u32 {
        (unimported::Angle(x) - unimported::Angle(20)).0
    }

    fn every_kind_of_receiver_behind_a_mutable_reference(x: u32) -> u32 {
        through_mutable_references(&mut Residue(x), &mut &[3, 4][..])
    }

    fn operators(x: u32) -> u64 {
        let (float, mut whole) = (V2 { x: x as f32, y: 2.0 }, V2 { x: x as i32, y: -3 });
        let before = whole * 2;
        whole += &before;
        let residues = V2 { x: Residue(x), y: Residue(5) } * Residue(3) + V2::default();
        let nested = V2 { x: whole, y: before } + V2 { x: before, y: before };
        let flags = [!Residue(x), !(Residue(x) << 2)].map(u64::from);
        hash_of(&[(float + 2.0 * float).into(), (-&whole) as u64, nested.x.into(), residues.x.0.into()])
            ^ hash_of(&flags)
    }

    fn operators_by_name(x: u32) -> u32 {
        let total = [Residue(x), Residue(9)].into_iter().fold(Residue::default(), Add::add);
        total.mul(Residue(2)).0 + Residue::add(total, total).0 + x.add(1) + u32::from(total.not())
    }

    #[allow(clippy::op_ref, clippy::neg_cmp_op_on_partial_ord)]
    fn comparisons(x: u32) -> u64 {
        let (a, b) = (Residue(x), Residue(22));
        assert_eq!(Residue(x + 17), a);
        let outcomes = [a == b, a != b, a < b, a <= b, a > b, a >= b, &a == &b, a == 1, a.ne(&b), a.lt(&b)];
        let sign = a.partial_cmp(&b).map_or(9, |order| order as i32);
        mix(mix(hash_of(&outcomes.map(u8::from)), sign), larger(a, b).0)
    }

    fn indexes(x: u32) -> u64 {
        let (mut pair, table) = (V2 { x: [x, 1], y: [2, 3] }, [5u16, 6, 7]);
        pair[x > 9][1] += 10;
        pair[true] = [x * 2, pair[false][1]];
        pair[x & 1 == 0].swap(0, 1);
        let flat = V2 { x, y: 4 };
        hash_of(&pair.x) ^ hash_of(&[pair[true][0], pair.y[1], table[Residue(x)].into(), second(&flat)])
    }

    fn conversions(x: u32) -> u64 {
        let pair: V2<u32> = [x, 2].into();
        let next = Residue::from(&Residue(x));
        let after: Residue = (&next).into();
        let all = [[1, x], [x, 3]].map(V2::from).map(u64::from);
        hash_of(&all) ^ hash_of(&[pair.into(), u64::from(after.0), side_of(&after, pair), side_of(&pair, x)])
    }

    fn clones_and_defaults(x: u32) -> u32 {
        let (first, mut slot) = (Generation(x), Residue(x));
        let taken = std::mem::take(&mut slot);
        let missing = Some(taken).filter(|_| x > 9).unwrap_or_default();
        first.clone().clone().0 + Clone::clone(&first).0 * 100 + slot.0 + missing.0
    }

    fn a_trait_with_operators_among_its_supertraits(x: u32) -> u64 {
        mix(polynomial::<Residue>(x).0.into(), polynomial::<f32>(x))
    }

    fn defaults_overrides_and_inherent_methods(x: u32) -> u64 {
        let (mut pair, residue) = (V2 { x, y: 2 }, Residue(x));
        pair.grow(3);
        let (byte, float): (u8, f32) = (residue.convert(), residue.convert());
        hash_of(&[
            pair.area(), grown(pair, 1), residue.area(), grown(residue, 2), residue.side(),
            Figure::side(&residue), <V2<u32> as Figure>::area(&pair), byte.into(), float as u32,
            residue.map(|it| it.count_ones()), u32::from(residue.map(u64::from) > 3),
        ])
    }

    #[allow(clippy::needless_borrow)]
    fn names_of_standard_methods(x: u32) -> u64 {
        let (float, short) = (x as f64 - 9.0, x as u16);
        let floats = [float.abs().sqrt(), (&float).abs(), Real::sqrt(4.0), through_bound(x as f32)];
        let shorts = [short.sqrt(), short.abs(), u16::from_f32(0.5), through_bound(x as f32)];
        let inside = [[0.5, 10.0].contains(&(x as f32)), [0.5, 3.0, 10.0].contains(&(x as f32))];
        hash_of(&floats) ^ hash_of(&shorts) ^ hash_of(&inside.map(u8::from)) ^ field::line(x.into())
    }

    fn a_trait_on_a_reference_and_one_on_every_number(x: u32) -> u32 {
        let mut rest = &x.to_le_bytes()[..];
        let first = rest.read_byte();
        u32::from((first % 9).square() + rest.read_byte()) + (rest.len() as f32).square() as u32
    }
}
