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
    out[0] = std::process::id(); // error: compute it in a `const`
    out[1] = match (out[2], out[3]) {
        (a, _) | (_, a) if a > 1 => a, // error: write an arm for each
        _ => 0,
    };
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
impl std::ops::Deref for Metres { // error: write a method of your own
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

#[device]
fn attributes(mut x: u32) -> u32 {
    #[cfg_attr(all(), cfg(any()))] // error: write `if cfg!(..)`
    {
        x += 1;
    }
    x
}

static mut COUNT: u32 = 0;

#[kernel]
fn changes_a_static(out: &mut [u32]) {
    unsafe { COUNT = out[0] }; // error: use a buffer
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
    let change = |x: u32| x; // error: TheVariableThatTheKernelTakesThisFor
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
    Ok(outcome? + 1) // error: convert the error with a `match`
}
