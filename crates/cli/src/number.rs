//! Numbers on the command line.

use half::{bf16, f16};
use warpsmith::{ParamType, RawArg};
use warpsmith_npy::Dtype;

pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// One with its type after it, such as `1.5f16`, which is passed as these bytes.
    Typed(Dtype, Vec<u8>),
}

impl Number {
    pub fn parse(text: &str, param: Option<ParamType>) -> Option<Self> {
        let text = text.replace('_', "");
        let is_float = matches!(param, Some(ParamType::Float(_) | ParamType::Bfloat16));
        match integer(&text) {
            Some(0) if is_float && text.starts_with('-') => return Some(Self::Float(-0.0)),
            Some(value) if i64::try_from(value).is_ok() => return Some(Self::Signed(value as i64)),
            Some(value) if u64::try_from(value).is_ok() => {
                return Some(Self::Unsigned(value as u64));
            }
            _ => {}
        }
        // Going through an `f64` would round twice. What overflows an `f32` is left to be refused.
        let single = text.parse::<f32>().ok().filter(|single| single.is_finite());
        let single = single.filter(|_| param == Some(ParamType::Float(4))).map(f64::from);
        single.or_else(|| text.parse().ok()).map(Self::Float).or_else(|| typed(&text))
    }

    pub fn as_arg(&self) -> RawArg<'_> {
        match self {
            Self::Signed(value) => (*value).into(),
            Self::Unsigned(value) => (*value).into(),
            Self::Float(value) => (*value).into(),
            Self::Typed(_, bytes) => RawArg::bytes(bytes),
        }
    }
}

fn integer(text: &str) -> Option<i128> {
    match text {
        "true" => Some(1),
        "false" => Some(0),
        _ => match text.split_once(['x', 'X']) {
            Some((zero @ ("0" | "-0"), digits)) if !digits.starts_with(['-', '+']) => {
                i128::from_str_radix(digits, 16).ok().map(|it| if zero == "0" { it } else { -it })
            }
            _ => text.parse().ok(),
        },
    }
}

fn typed(text: &str) -> Option<Number> {
    macro_rules! try_suffixes {
        ($($ty:ident),* => |$digits:ident| $value:expr) => {$(
            if let Some($digits) = text.strip_suffix(stringify!($ty)) {
                let value: $ty = $value;
                return Some(Number::Typed(Dtype::named(stringify!($ty))?, value.to_le_bytes().into()));
            }
        )*};
    }
    try_suffixes!(i8, i16, i32, i64, u8, u16, u32, u64 => |digits| integer(digits)?.try_into().ok()?);
    try_suffixes!(bf16, f16, f32, f64 => |digits| digits.parse().ok()?);
    None
}
