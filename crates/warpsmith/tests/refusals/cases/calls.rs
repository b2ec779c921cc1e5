use warpsmith::prelude::*;

fn plain(x: u32) -> u32 {
    x + 1
}

#[derive(Clone, Copy, PartialEq, Data)]
struct Point(u32, u32);

impl Point {
    fn new(x: u32) -> Self {
        Self(x, x)
    }

    fn len(self) -> u32 {
        self.0 + self.1
    }
}

impl std::ops::Add for Point {
    type Output = Self;

    fn add(self, _: Self) -> Self {
        self
    }
}

impl From<&Point> for Point {
    fn from(point: &Point) -> Self {
        Self(point.1, point.0)
    }
}

#[derive(Data)]
struct Generation(u32);

impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[kernel]
fn calls(out: &mut [u32]) {
    out[0] = plain(out[1]); // error: lacks `#[device]`
    out[1] = Point(1, 2).len(); // error: put `#[device]` on a trait or an `impl`
    out[2] = u32::from(Point(1, 2) == Point(2, 1)); // error: work on the fields
    out.sort(); // error: write a loop
}

#[kernel]
fn more_calls(out: &mut [u32]) {
    out[0] = Some(out[1]).map_or(0, plain); // error: lacks `#[device]`
    out[1] = Point::new(1).0; // error: with_the_device_attribute
    out[2] = (Point(1, 2) + Point(3, 4)).0; // error: put `#[device]` on the `impl`
    out[3] = Point::from(&Point(1, 2)).0; // error: put `#[device]` on the `impl`
    out[4] = Generation(1).clone().0; // error: put `#[device]` on the `impl`
}

trait Plain: Sized {
    fn one(self) -> u32 {
        1
    }
}

#[device] // error: put it on the trait too
impl Plain for Point {}

mod units {
    use std::marker::PhantomData;
    use warpsmith::prelude::*;

    #[derive(Clone, Copy, Data)]
    struct Length<Unit>(u32, PhantomData<Unit>);

    impl From<Length<u8>> for Length<i8> {
        fn from(length: Length<u8>) -> Self {
            Self(length.0 * 1000, PhantomData)
        }
    }

    #[device]
    fn converted(length: Length<u8>) -> Length<i8> {
        Length::from(length) // error: put `#[device]` on the `impl`
    }
}

fn main() {}
