//! The values of numbers and strings.

use crate::types::Basic;
use warpsmith_ir::float;

/// The type and the bits of a number. An integer with no suffix may have as few as `least_bytes`.
pub fn number(text: &str, least_bytes: u32) -> Option<(Basic, u64)> {
    integer(text, least_bytes).or_else(|| real(&text.to_ascii_lowercase()))
}

pub fn integer(text: &str, least_bytes: u32) -> Option<(Basic, u64)> {
    let (radix, text) = match text.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        // The user's guide denies it, but ispc reads these as C does.
        _ if text.starts_with('0') => (8, text),
        _ => (10, text),
    };
    let (digits, suffix) =
        text.split_at(text.find(|letter: char| !letter.is_digit(radix)).unwrap_or(text.len()));
    let unit = ["k", "M", "G"].iter().position(|unit| suffix.starts_with(unit));
    let scale = unit.map_or(1, |power| 1024 << (10 * power));
    let value = u64::from_str_radix(digits, radix).ok()?.checked_mul(scale)?;
    use Basic::*;
    let types: &[_] = match &*suffix[usize::from(unit.is_some())..].to_ascii_lowercase() {
        "" if least_bytes == 1 => &[I8, U8, I32, U32, I64, U64],
        "" if least_bytes == 2 => &[I16, U16, I32, U32, I64, U64],
        "" => &[I32, U32, I64, U64],
        "u" => &[U32, U64],
        "l" => &[I32],
        "ul" | "lu" => &[U32],
        "ll" => &[I64],
        "ull" | "llu" => &[U64],
        _ => return None,
    };
    // An `l` or an `ll` names one type, and ispc cuts the number down to that.
    let fits = |basic: &&Basic| value <= basic.ir().mask() >> u32::from(basic.is_signed());
    Some((*types.iter().find(fits).or(types.last())?, value))
}

fn real(text: &str) -> Option<(Basic, u64)> {
    let suffixes = [("f16", Basic::F16), ("f", Basic::F32), ("d", Basic::F64), ("", Basic::F32)];
    let (body, basic) = suffixes
        .into_iter()
        .find_map(|(suffix, basic)| Some((text.strip_suffix(suffix)?, basic)))?;
    if let Some(body) = body.strip_prefix("0x") {
        return Some((basic, float::encode(basic.ir(), hexadecimal(body)?)));
    }
    Some(match basic {
        _ if body.contains('d') && body == text => {
            (Basic::F64, body.replace('d', "e").parse::<f64>().ok()?.to_bits())
        }
        _ if body == text && !body.contains(['.', 'e']) => return None,
        Basic::F32 => (basic, body.parse::<f32>().ok()?.to_bits().into()),
        _ => (basic, float::encode(basic.ir(), body.parse().ok()?)),
    })
}

fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let significand = u128::from_str_radix(&format!("0{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.clamp(-2000, 2000) - 4 * fraction.len() as i32;
    // In two steps, since the whole power may not fit where the result does.
    Some(significand as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// The text between the quotes of a string, with its escapes worked out.
pub fn string(quoted: &str) -> Option<String> {
    let (mut bytes, mut rest) = (Vec::new(), &quoted[1..quoted.len() - 1]);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let coded = |digits: &str, radix, most| {
            let length = digits.chars().take(most).take_while(|it| it.is_digit(radix)).count();
            Some((u8::from_str_radix(&digits[..length], radix).ok()?, length))
        };
        let (byte, length) = match escape.as_bytes() {
            [b'\n', ..] => (None, 1),
            [b'0'..=b'7', ..] => coded(escape, 8, 3).map(|(byte, length)| (Some(byte), length))?,
            [b'x', ..] => coded(&escape[1..], 16, 2).map(|(byte, end)| (Some(byte), end + 1))?,
            _ => {
                let at = "abfnrtv\\\"'?".find(escape.chars().next()?)?;
                (Some(b"\x07\x08\x0c\n\r\t\x0b\\\"'?"[at]), 1)
            }
        };
        bytes.extend(byte);
        rest = &escape[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
