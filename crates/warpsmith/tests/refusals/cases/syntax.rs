use warpsmith::prelude::*;

macro_rules! twice {
    ($x:expr) => {
        $x * 2
    };
}

#[kernel]
fn macros(out: &mut [u32]) {
    out[0] = twice!(out[1]); // error: write a `#[device]` function
    out[1] = vec![1, 2][0]; // error: write an array
    println!("{:1$}", out[0], 5); // error: as plain numbers
}

#[kernel]
fn expressions(out: &mut [u32]) {
    #[cfg(unix)] // error: write `if cfg!(..)`
    let _ = &raw const out[0]; // error: take a reference
    out[0] = u32::from_str_radix("7", 10).unwrap(); // error: compute it in a `const`
    out[1] = match (out[2], out[3]) {
        (a, _) | (_, a) if a > 1 => a, // error: write an arm for each
        _ => 0,
    };
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) } // error: write a loop
}

#[kernel]
fn returns(input: &[u32]) -> u32 { // error: write the result to a `&mut [T]`
    input[0]
}

#[kernel(unroll)] // error: `fast_math`, `max_threads = N` and
fn options() {}

#[derive(Clone, Copy, Data)]
struct Metres(f32);

#[device]
impl std::ops::Neg for Metres { // error: in a plain `impl`
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

trait Wrapping {
    fn get_unchecked(&self, index: usize) -> &u32;
}

impl Wrapping for [u32; 4] {
    fn get_unchecked(&self, index: usize) -> &u32 {
        &self[index % 4]
    }
}

#[kernel]
fn safe_by_another_meaning(row: [u32; 4], out: &mut [u32]) {
    out[0] = *row.get_unchecked(9); // error: needs `unsafe`
    out[1] = *<[u32; 4]>::get_unchecked(&row, 9); // error: needs `unsafe`
    out[2] = unsafe { *row[..].get_unchecked(3) };
}

fn main() {}

mod items {
    #[warpsmith::device]
    pub fn change(x: u32) -> u32 {
        x + 1
    }
}

#[kernel]
fn hidden_by_name(out: &mut [u32]) {
    let change = |x: u32| x;
    out[0] = {
        fn change(x: u32) -> u32 { x } // error: rename one of them
        change(1)
    };
}

#[kernel]
fn hidden_by_glob(out: &mut [u32]) {
    let change = |x: u32| x; // error: cannot take address
    out[0] = {
        use items::*;
        change(1)
    };
}

#[derive(Clone, Copy, Data)]
struct Wrapped(u8);

impl From<u8> for Wrapped {
    fn from(error: u8) -> Self {
        Self(!error)
    }
}

#[device]
fn converts(outcome: Result<u32, u8>) -> Result<u32, Wrapped> {
    Ok(outcome? + 1) // error: convert the error in a `match`
}
