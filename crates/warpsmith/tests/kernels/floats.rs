//! Every operator and method of the floats. Those of the maths library are held to a tolerance.

use crate::harness::{on_each_device, option, run};
use warpsmith::prelude::*;

/// Tells all values apart, but for the NaNs.
#[device]
fn bits<T: Float>(value: T) -> u64 {
    if value.is_nan() { 1 } else { value.cast::<f64>().to_bits() }
}

macro_rules! common {
    ($type:ident) => {
        operations!(arithmetic: $type, EDGES, CONSTANTS, |a, b| [
            bits(a + b), bits(a - b), bits(a * b), bits(a / b), bits(a % b), bits(-a),
            bits(a.mul_add(b, a)),
            bits(a * b + a), bits(a.abs()), bits(a.sqrt()), bits(a.recip()), bits(a.copysign(b)),
            bits(a.signum()),
            // Which of two zeros is the less is not specified.
            bits(a.min(b) + $type::ZERO), bits(a.max(b) + $type::ZERO),
            bits(a.clamp(-$type::ONE, $type::ONE)),
            bits(a.floor()), bits(a.ceil()), bits(a.trunc()), bits(a.round()),
            bits(a.round_ties_even()), bits(a.fract()),
            a == b, a != b, a < b, a <= b, a > b, a >= b,
            option(a.partial_cmp(&b).map(|order| order as i8)),
            a.total_cmp(&b) as i8, a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(),
            a.is_sign_negative(), a.is_sign_positive(), bits($type::from_bits(a.to_bits() ^ 1)),
            bits($type::from_be_bytes(a.to_le_bytes())),
            a.cast::<u8>(), a.cast::<i8>(), a.cast::<u16>(), a.cast::<i16>(), a.cast::<u32>(),
            a.cast::<i32>(),
            a.cast::<u64>(), a.cast::<i64>(), bits(a.cast::<f16>()), bits(a.cast::<bf16>()),
            bits(a.cast::<f32>()),
            bits(f64::from(a)),
        ]);
    };
}

macro_rules! edges {
    ($type:ident, $make:expr) => {
        const EDGES: [$type; 22] = [
            $make(0.0),
            $make(-0.0),
            $make(1.0),
            $make(-1.0),
            $make(0.5),
            $make(-2.5),
            $make(3.5),
            $make(0.1),
            $make(-7.3),
            $make(255.5),
            $make(-32769.0),
            $make(5e9),
            $make(8388609.0),
            $make(2e19),
            $type::from_bits($make(0.5).to_bits() - 1),
            $type::from_bits(3),
            $type::MIN_POSITIVE,
            $type::MAX,
            $type::MIN,
            $type::INFINITY,
            $type::NEG_INFINITY,
            $type::NAN,
        ];
        const CONSTANTS: [$type; 4] = [$make(-2.5), $make(0.0), $make(1.0), $type::NAN];
    };
}

macro_rules! primitives {
    ($($module:ident: $type:ident),*) => {$(
        mod $module {
            use super::*;

            const fn same(value: $type) -> $type {
                value
            }

            edges!($type, same);
            common!($type);

            operations!(methods: $type, EDGES, CONSTANTS, |a, b| [
                a as u8, a as i16, a as u32, a as i32, a as u64, a as isize, bits(a as f32),
                bits(a as f64),
                bits(a.div_euclid(b)), bits(a.rem_euclid(b)), bits(a.midpoint(b)),
                bits(a.next_up()),
                bits(a.next_down()), bits(a.to_degrees()), bits(a.to_radians()), a.is_subnormal(),
                bits(a.powi(2)), bits(a.powi(-1)), bits(a.powi(0)),
                bits(a.powi((b as i32).clamp(-9, 9))),
                bits(f16::from_f32(a as f32)), bits(bf16::from_f32(a as f32)),
                bits(f16::from_f32(a as f32).to_f32()), bits(bf16::from_f32(a as f32).to_f64()),
                bits($type::NAN.max(1.0)),
                [-1.0, 5e9, $type::NAN].map(|x| x as u32) == [0, u32::MAX, 0],
            ]);
        }
    )*};
}

primitives!(of_f32: f32, of_f64: f64);

mod of_f16 {
    use super::*;

    edges!(f16, f16::from_f32_const);
    common!(f16);
}

mod of_bf16 {
    use super::*;

    edges!(bf16, bf16::from_f32_const);
    common!(bf16);
}

const FUNCTIONS: usize = 24;

#[device]
fn maths<T: Float>(x: T) -> [T; FUNCTIONS] {
    let y = x + T::ONE;
    [
        x.exp(),
        x.exp2(),
        x.exp_m1(),
        y.ln(),
        y.log2(),
        y.log10(),
        x.ln_1p(),
        x.sin(),
        x.cos(),
        x.tan(),
        x.asin(),
        x.acos(),
        x.atan(),
        x.sinh(),
        x.cosh(),
        x.tanh(),
        x.asinh(),
        y.acosh(),
        x.atanh(),
        x.cbrt(),
        x.rsqrt(),
        x.atan2(y),
        x.hypot(y),
        y.powf(x),
    ]
}

#[kernel]
fn apply<T: Float>(input: &[T], out: &mut [[T; FUNCTIONS]]) {
    if let Some(&x) = input.get(global_index()) {
        out[global_index()] = maths(x);
    }
}

/// The library's own tests hold it to its bounds. This one shows that each name reaches its
/// function.
fn check_maths<T: Float>() {
    let input = [0.125, 0.3, 0.5, 0.9].map(|x: f64| x.cast::<T>());
    on_each_device(apply::kernel::<T>(), |device| {
        let found: Vec<[T; FUNCTIONS]> =
            run(device, apply::kernel::<T>()?, Grid::over(4), &input, 4)?;
        for (&x, found) in input.iter().zip(found) {
            for (column, (found, expected)) in found.into_iter().zip(maths(x)).enumerate() {
                let error = ((found - expected) / expected / T::EPSILON).abs();
                assert!(error <= 8.cast(), "function {column} of {x} is {found}, not {expected}");
            }
        }
        Ok(())
    });
}

#[test]
fn the_maths_library_on_each_float() {
    check_maths::<f16>();
    check_maths::<bf16>();
    check_maths::<f32>();
    check_maths::<f64>();
}

same_as_host! {
    fn halves_are_summed_in_f32(x: u32) -> u16 {
        (0..x).map(|i| f16::from_f32(i as f32 * 7.3)).sum::<f16>().to_bits()
    }

    fn a_divisor_with_a_subnormal_reciprocal_still_divides(x: u32) -> u64 {
        let single = x as f32 * 1e36 / f32::from_bits(254 << 23);
        let double = x as f64 * 1e306 / f64::from_bits(2046 << 52);
        double.to_bits() ^ single.to_bits() as u64
    }

    fn a_multiply_add_of_two_constants_rounds_once(x: u32) -> u64 {
        let single = 108.5695f32.mul_add(5.0, -f32::from_bits(0x4387_c000 + x));
        0.1f64.mul_add(10.0, x as f64 - 1.0).to_bits() ^ single.to_bits() as u64
    }

    fn logarithms_to_any_base_and_sin_cos(x: u32) -> i32 {
        let (sin, cos) = (x as f64).sin_cos();
        (((x + 2) as f64).log(3.7) * 1000.0 + sin * 100.0 - cos * 10.0) as i32
    }
}

#[kernel(fast_math)]
fn fast(input: &[f32], out: &mut [f32]) {
    out[0] = input[0] * input[0] + input[1];
    out[1] = input[0].exp();
}

#[test]
fn fast_math_fuses_and_stays_close() {
    let x = 1.0 + f32::EPSILON;
    on_each_device(fast::kernel(), |device| {
        let found: Vec<f32> =
            run(device, fast::kernel()?, crate::harness::one_block(1), &[x, -(x * x)], 2)?;
        // The checker runs the kernel as it is written.
        let fused = if device.name() == "check" { 0.0 } else { f32::EPSILON * f32::EPSILON };
        assert_eq!(found[0], fused);
        assert!((found[1] - x.exp()).abs() < 1e-5);
        Ok(())
    });
}
