//! Divides by constants with multiplies and shifts, by Granlund and Montgomery's method.

use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Function, InstData, Kernel, Op, Value};
use warpsmith_opt::analysis::Ranges;
use warpsmith_opt::rewrite;

/// Removes every integer division and remainder whose divisor is a constant other than zero.
pub fn lower_constant_division(kernel: &mut Kernel) {
    kernel.edit_functions(|function, kernel| {
        if !function.any(function.body, &mut |inst| divisor(function, inst).is_some()) {
            return;
        }
        let ranges = Ranges::of(function, kernel);
        rewrite(function, |b, inst| {
            let (alu, divisor) = divisor(b, inst)?;
            let x = inst.args[0];
            let quotient = match alu {
                Alu::RemU if divisor.is_power_of_two() => {
                    return Some(smallvec![b.alu_with(Alu::And, x, divisor - 1)]);
                }
                Alu::DivU | Alu::RemU => {
                    let most = ranges.get(b, x).high;
                    divide_small(b, x, divisor, most)
                        .unwrap_or_else(|| divide_unsigned(b, x, divisor))
                }
                _ => divide_signed(b, x, b.ty(x).signed(divisor)),
            };
            if let Alu::DivU | Alu::DivS = alu {
                return Some(smallvec![quotient]);
            }
            // Written as a sum, so that it can become one multiply-add.
            let whole = b.alu_with(Alu::Mul, quotient, divisor.wrapping_neg());
            Some(smallvec![b.add(x, whole)])
        });
    });
}

fn divisor(function: &Function, inst: &InstData) -> Option<(Alu, u64)> {
    let Op::Alu(alu @ (Alu::DivS | Alu::DivU | Alu::RemS | Alu::RemU)) = inst.op else {
        return None;
    };
    function.bits(inst.args[1]).filter(|&bits| bits != 0).map(|bits| (alu, bits))
}

/// The multiplier of `width` bits and the least shift for which `x * multiplier >> width >> shift`
/// is `x / divisor`, for each `x` whose top `spare` bits are clear. The divisor is no power of two.
fn magic(divisor: u64, width: u32, spare: u32) -> Option<(u64, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let (power, divisor) = (1u128 << (width + shift), u128::from(divisor));
        let excess = divisor - power % divisor;
        (excess <= 1 << (shift + spare)).then_some(((power / divisor + 1) as u64, shift))
    })
}

fn shift_right(b: &mut Builder, alu: Alu, x: Value, count: u32) -> Value {
    if count == 0 { x } else { b.alu_with(alu, x, count.into()) }
}

/// For a dividend up to `most`, if the whole product fits. Vectors have no quick high half.
fn divide_small(b: &mut Builder, x: Value, divisor: u64, most: u64) -> Option<Value> {
    let ty = b.ty(x);
    let width = most.checked_ilog2()? + 1;
    if divisor.is_power_of_two() || width > ty.bits() / 2 || divisor > most {
        return None;
    }
    let (multiplier, shift) = magic(divisor, ty.bits() / 2, ty.bits() / 2 - width)?;
    let product = b.alu_with(Alu::Mul, x, multiplier);
    Some(shift_right(b, Alu::ShrU, product, ty.bits() / 2 + shift))
}

fn divide_unsigned(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let ty = b.ty(x);
    if divisor.is_power_of_two() {
        return shift_right(b, Alu::ShrU, x, divisor.ilog2());
    }
    if divisor > ty.sign_bit() {
        let divisor = b.constant(ty, divisor);
        let once = b.alu(Alu::LeU, &[divisor, x]);
        return b.resize(once, ty, false);
    }
    // Shifting an even divisor's factors of two out first leaves room for a shorter multiplier.
    for twos in [0, divisor.trailing_zeros()] {
        if let Some((multiplier, shift)) = magic(divisor >> twos, ty.bits(), twos) {
            let x = shift_right(b, Alu::ShrU, x, twos);
            let high = b.alu_with(Alu::MulHighU, x, multiplier);
            return shift_right(b, Alu::ShrU, high, shift);
        }
    }
    // The multiplier has one bit too many. That bit adds `x`, by an average that cannot overflow.
    let shift = divisor.ilog2();
    let multiplier = (1u128 << (ty.bits() + shift + 1)) / u128::from(divisor) + 1;
    let high = b.alu_with(Alu::MulHighU, x, multiplier as u64);
    let gap = b.sub(x, high);
    let half_gap = shift_right(b, Alu::ShrU, gap, 1);
    let average = b.add(high, half_gap);
    shift_right(b, Alu::ShrU, average, shift)
}

fn divide_signed(b: &mut Builder, x: Value, divisor: i64) -> Value {
    let (ty, size) = (b.ty(x), divisor.unsigned_abs());
    let quotient = if size == 1 {
        x
    } else if size.is_power_of_two() {
        // A shift rounds down, so a negative dividend is raised by `size - 1` first.
        let sign = shift_right(b, Alu::ShrS, x, ty.bits() - 1);
        let bias = shift_right(b, Alu::ShrU, sign, ty.bits() - size.ilog2());
        let raised = b.add(x, bias);
        shift_right(b, Alu::ShrS, raised, size.ilog2())
    } else {
        let (multiplier, shift) = magic(size, ty.bits(), 1).expect("one spare bit is enough");
        let mut high = b.alu_with(Alu::MulHighS, x, multiplier);
        if multiplier >= ty.sign_bit() {
            high = b.add(high, x);
        }
        let floor = shift_right(b, Alu::ShrS, high, shift);
        let is_negative = shift_right(b, Alu::ShrU, x, ty.bits() - 1);
        b.add(floor, is_negative)
    };
    let zero = b.constant(ty, 0);
    if divisor < 0 { b.sub(zero, quotient) } else { quotient }
}
