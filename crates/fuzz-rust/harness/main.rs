//! The root of each batch's crate. The fuzzer appends the programs' modules and `PROGRAMS`.
//!
//! It takes the devices and then the programs' numbers, and prints a line for each program.

use std::panic::catch_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use warpsmith::prelude::*;
use warpsmith::{Arg, ErrorKind, Kernel, Result};

const PATIENCE: Duration = Duration::from_secs(120);

type Program = (usize, fn(u32) -> u64, fn() -> Result<&'static Kernel>);

/// Stirs a whole value into one number.
#[device]
pub trait Digest {
    fn digest(&self) -> u64;
}

#[device]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

macro_rules! digests {
    ($($(#[$param:tt $($size:ident)?])? $type:ty => |$it:ident| $value:expr;)*) => {$(
        #[device]
        impl$(<$param: Digest $(, const $size: usize)?>)? Digest for $type {
            fn digest(&self) -> u64 {
                let $it = self;
                $value
            }
        }
    )*};
    ($($number:ty)*) => { digests!($($number => |it| *it as i64 as u64;)*); };
}

digests!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize f32 std::cmp::Ordering);

digests! {
    () => |it| 0;
    #[T] &T => |it| T::digest(*it);
    #[T] Option<T> => |it| if let Some(inner) = it { mix(1, T::digest(inner)) } else { 2 };
    #[T N] [T; N] => |it| it.iter().fold(3, |hash, item| mix(hash, T::digest(item)));
}

#[device]
impl<A: Digest, B: Digest> Digest for (A, B) {
    fn digest(&self) -> u64 {
        mix(A::digest(&self.0), B::digest(&self.1))
    }
}

fn launch(device: &Device, kernel: &Kernel, inputs: &[u32]) -> Result<Vec<u64>> {
    let (input, mut out) = (device.upload(inputs)?, device.zeros(inputs.len())?);
    let grid = Grid::new([1; 3], [inputs.len() as u32, 1, 1]);
    kernel.launch(device, grid, &[Arg::slice(&input), Arg::slice_mut(&mut out)])?;
    out.to_vec()
}

/// How the device differs from the host, if it does.
fn difference(device: &Device, kernel: &Kernel, host: fn(u32) -> u64) -> Result<Option<String>> {
    let inputs = (0..24).chain((1..16u32).map(|i| i.wrapping_mul(0x9e37_79b9))).chain([u32::MAX]);
    let (sound, faulty): (Vec<_>, Vec<_>) = inputs.partition(|&x| catch_unwind(|| host(x)).is_ok());
    if !sound.is_empty() {
        for (&x, found) in sound.iter().zip(launch(device, kernel, &sound)?) {
            if found != host(x) {
                return Ok(Some(format!("{found:#x} for {x}, where the host has {:#x}", host(x))));
            }
        }
    }
    for &x in faulty.iter().take(3) {
        use ErrorKind::{Arithmetic, Assert, Bounds};
        match launch(device, kernel, &[x]) {
            Ok(_) => return Ok(Some(format!("no fault for {x}, where the host panics"))),
            Err(error) if matches!(error.kind(), Arithmetic | Assert | Bounds) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

fn judge(devices: &[Device], (_, host, kernel): Program) -> String {
    for device in devices {
        match kernel().and_then(|kernel| difference(device, kernel, host)) {
            Ok(None) => {}
            Ok(Some(difference)) => return format!("failed wrong: {device} gives {difference}"),
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) => {
                return format!("refused {error}");
            }
            Err(error) => return format!("failed {:?}: on {device}, {error}", error.kind()),
        }
    }
    "agreed ".into()
}

fn main() -> Result<()> {
    std::panic::set_hook(Box::new(|_| {}));
    let args: Vec<_> = std::env::args().collect();
    let devices = args[1].split(',').map(Device::open).collect::<Result<Vec<_>>>()?;
    let devices: &[Device] = devices.leak();
    for &program in PROGRAMS.iter().filter(|program| args.contains(&program.0.to_string())) {
        let (sender, verdicts) = channel();
        let worker = std::thread::spawn(move || sender.send(judge(devices, program)));
        let verdict = match verdicts.recv_timeout(PATIENCE) {
            Ok(verdict) => verdict,
            Err(RecvTimeoutError::Disconnected) => {
                let payload = worker.join().expect_err("it sent nothing");
                let text = payload.downcast_ref::<String>().map(String::as_str);
                format!("failed panic: {:?}", text.or(payload.downcast_ref::<&str>().copied()))
            }
            Err(RecvTimeoutError::Timeout) => {
                println!("failed hang: no answer in {PATIENCE:?}");
                std::process::exit(0);
            }
        };
        println!("{}", verdict.lines().take(2).collect::<Vec<_>>().join(" "));
    }
    Ok(())
}
