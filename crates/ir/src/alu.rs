//! The table of arithmetic opcodes: the types and the evaluation of each.
//!
//! The verifier, the constant folder and the interpreter all read this one table. No opcode here
//! traps or has an effect, so any may be computed early or in a lane that is switched off. Where
//! a result is "unspecified", a device may give any value, and front ends guard against the case.
//! Which NaN a float operation gives is always unspecified.

use crate::{Type, float};

/// The operand and result types that an opcode takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// This many integers of one type, to that type.
    Int(usize),
    /// Two integers or two bools, to that type.
    Logic,
    /// This many floats of one type, to that type.
    Float(usize),
    /// Two integers of one type, to a bool.
    IntCompare,
    /// Two floats of one type, to a bool.
    FloatCompare,
    /// A bool and two values of one type, to that type.
    Select,
    /// An integer or a bool, to a wider integer.
    Extend,
    /// An integer, to a narrower one.
    Truncate,
    /// An integer or a float, to another type of its width.
    Bitcast,
    IntToFloat,
    FloatToInt,
    FloatToFloat,
}

impl Signature {
    pub const fn arity(self) -> usize {
        match self {
            Self::Int(count) | Self::Float(count) => count,
            Self::Logic | Self::IntCompare | Self::FloatCompare => 2,
            Self::Select => 3,
            _ => 1,
        }
    }

    pub const fn is_compare(self) -> bool {
        matches!(self, Self::IntCompare | Self::FloatCompare)
    }

    /// Whether the opcode takes these operands and gives this result.
    pub fn accepts(self, args: &[Type], to: Type) -> bool {
        if args.len() != self.arity() || args.iter().any(|arg| arg.lanes != to.lanes) {
            return false;
        }
        let from = args[0];
        let alike = args.iter().all(|&arg| arg == from);
        match self {
            Self::Int(_) => alike && from == to && to.is_int(),
            Self::Logic => alike && from == to && !to.is_float(),
            Self::Float(_) => alike && from == to && to.is_float(),
            Self::IntCompare => alike && from.is_int() && to.is_bool(),
            Self::FloatCompare => alike && from.is_float() && to.is_bool(),
            Self::Select => from.is_bool() && args[1] == to && args[2] == to,
            Self::Extend => !from.is_float() && to.is_int() && from.bits() < to.bits(),
            Self::Truncate => from.is_int() && to.is_int() && from.bits() > to.bits(),
            Self::Bitcast => from != to && from.bits() == to.bits(),
            Self::IntToFloat => from.is_int() && to.is_float(),
            Self::FloatToInt => from.is_float() && to.is_int(),
            Self::FloatToFloat => from != to && from.is_float() && to.is_float(),
        }
    }
}

/// One lane's operands, with ways to read them.
#[derive(Clone, Copy)]
struct Operands {
    bits: [u64; 3],
    from: Type,
    to: Type,
}

impl Operands {
    #[inline(always)]
    fn u(self, index: usize) -> u64 {
        self.bits[index]
    }

    #[inline(always)]
    fn s(self, index: usize) -> i64 {
        self.from.signed(self.bits[index])
    }

    #[inline(always)]
    fn f(self, index: usize) -> f64 {
        float::decode(self.from, self.bits[index])
    }

    #[inline(always)]
    fn width(self) -> u32 {
        self.from.bits()
    }

    /// f64 is so much wider than the other floats that `+ - * /` and `sqrt` may round through it.
    #[inline(always)]
    fn rounded(self, value: f64) -> u64 {
        float::encode(self.to, value)
    }

    /// The first two operands side by side, the first in the high half.
    fn joined(self) -> u128 {
        u128::from(self.u(0)) << self.width() | u128::from(self.u(1))
    }

    fn funnel_count(self) -> u32 {
        self.u(2) as u32 % self.width()
    }

    fn largest_signed(self) -> i64 {
        (self.to.mask() >> 1) as i64
    }
}

macro_rules! opcodes {
    ($x:ident; $($(#[$doc:meta])* $name:ident: $signature:expr => $value:expr;)*) => {
        /// An arithmetic opcode. On vectors it works lane by lane.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Alu {
            $($(#[$doc])* $name,)*
        }

        impl Alu {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            #[inline]
            pub const fn signature(self) -> Signature {
                use Signature::*;
                match self {
                    $(Self::$name => $signature,)*
                }
            }

            /// The result for one lane. `from` is the first operand's type and `to` the result's.
            #[inline]
            pub fn evaluate(self, from: Type, to: Type, bits: [u64; 3]) -> u64 {
                let $x = Operands { bits, from, to };
                to.mask() & match self {
                    $(Self::$name => $value,)*
                }
            }

            /// [`evaluate`](Self::evaluate) for many lanes, choosing the opcode once.
            pub fn evaluate_lanes(self, from: Type, to: Type, args: [&[u64]; 3], out: &mut [u64]) {
                let lanes = out.iter_mut().zip(args[0]).zip(args[1]).zip(args[2]);
                match self {
                    $(Self::$name => for (((out, &a), &b), &c) in lanes {
                        let $x = Operands { bits: [a, b, c], from, to };
                        *out = to.mask() & $value;
                    })*
                }
            }
        }
    };
}

opcodes! { x;
    Add: Int(2) => x.u(0).wrapping_add(x.u(1));
    Sub: Int(2) => x.u(0).wrapping_sub(x.u(1));
    Mul: Int(2) => x.u(0).wrapping_mul(x.u(1));
    /// The high half of the full product.
    MulHighS: Int(2) => ((i128::from(x.s(0)) * i128::from(x.s(1))) >> x.width()) as u64;
    MulHighU: Int(2) => ((u128::from(x.u(0)) * u128::from(x.u(1))) >> x.width()) as u64;
    /// Rounds towards zero. Unspecified for a zero divisor and for `MIN / -1`, as is `RemS`.
    DivS: Int(2) => x.s(0).checked_div(x.s(1)).unwrap_or(-1) as u64;
    /// Unspecified for a zero divisor, as is `RemU`.
    DivU: Int(2) => x.u(0).checked_div(x.u(1)).unwrap_or(u64::MAX);
    /// Has the sign of the dividend.
    RemS: Int(2) => x.s(0).checked_rem(x.s(1)).unwrap_or(0) as u64;
    RemU: Int(2) => x.u(0).checked_rem(x.u(1)).unwrap_or(0);
    MinS: Int(2) => x.s(0).min(x.s(1)) as u64;
    MinU: Int(2) => x.u(0).min(x.u(1));
    MaxS: Int(2) => x.s(0).max(x.s(1)) as u64;
    MaxU: Int(2) => x.u(0).max(x.u(1));

    And: Logic => x.u(0) & x.u(1);
    Or: Logic => x.u(0) | x.u(1);
    Xor: Logic => x.u(0) ^ x.u(1);
    /// Unspecified for a count of the width or more, as are `ShrS` and `ShrU`.
    Shl: Int(2) => x.u(0).wrapping_shl(x.u(1) as u32);
    ShrS: Int(2) => x.s(0).wrapping_shr(x.u(1) as u32) as u64;
    ShrU: Int(2) => x.u(0).wrapping_shr(x.u(1) as u32);
    /// `(high, low, count)`: the high half of the pair shifted left, by the count modulo the width.
    FunnelLeft: Int(3) => (x.joined() << x.funnel_count() >> x.width()) as u64;
    /// `(high, low, count)`: the low half of the pair shifted right, by the count modulo the width.
    FunnelRight: Int(3) => (x.joined() >> x.funnel_count()) as u64;
    /// The width for zero, as is `TrailingZeros`.
    LeadingZeros: Int(1) => u64::from((x.u(0).leading_zeros() + x.width()).wrapping_sub(64));
    TrailingZeros: Int(1) => u64::from(x.u(0).trailing_zeros().min(x.width()));
    CountOnes: Int(1) => u64::from(x.u(0).count_ones());
    ReverseBits: Int(1) => x.u(0).reverse_bits() >> (64 - x.width());
    SwapBytes: Int(1) => x.u(0).swap_bytes() >> (64 - x.width());

    Eq: IntCompare => u64::from(x.u(0) == x.u(1));
    Ne: IntCompare => u64::from(x.u(0) != x.u(1));
    LtS: IntCompare => u64::from(x.s(0) < x.s(1));
    LeS: IntCompare => u64::from(x.s(0) <= x.s(1));
    LtU: IntCompare => u64::from(x.u(0) < x.u(1));
    LeU: IntCompare => u64::from(x.u(0) <= x.u(1));

    FAdd: Float(2) => x.rounded(x.f(0) + x.f(1));
    FSub: Float(2) => x.rounded(x.f(0) - x.f(1));
    FMul: Float(2) => x.rounded(x.f(0) * x.f(1));
    FDiv: Float(2) => x.rounded(x.f(0) / x.f(1));
    /// `a * b + c`, rounded once.
    Fma: Float(3) => float::fused_multiply_add(x.to, x.f(0), x.f(1), x.f(2));
    Sqrt: Float(1) => x.rounded(x.f(0).sqrt());
    /// Ignores a NaN beside a number, and gives either of two zeros, as does `FMax`.
    FMin: Float(2) => if x.f(0) < x.f(1) || x.f(1).is_nan() { x.u(0) } else { x.u(1) };
    FMax: Float(2) => if x.f(0) > x.f(1) || x.f(1).is_nan() { x.u(0) } else { x.u(1) };
    /// Changes the sign bit alone, even of a NaN, as do `FAbs` and `CopySign`.
    FNeg: Float(1) => x.u(0) ^ x.to.sign_bit();
    FAbs: Float(1) => x.u(0) & !x.to.sign_bit();
    /// `(magnitude, sign)`
    CopySign: Float(2) => x.u(0) & !x.to.sign_bit() | x.u(1) & x.to.sign_bit();
    Floor: Float(1) => x.rounded(x.f(0).floor());
    Ceil: Float(1) => x.rounded(x.f(0).ceil());
    RoundToZero: Float(1) => x.rounded(x.f(0).trunc());
    RoundToEven: Float(1) => x.rounded(x.f(0).round_ties_even());

    FEq: FloatCompare => u64::from(x.f(0) == x.f(1));
    /// The only comparison that is true of a NaN.
    FNe: FloatCompare => u64::from(x.f(0) != x.f(1));
    FLt: FloatCompare => u64::from(x.f(0) < x.f(1));
    FLe: FloatCompare => u64::from(x.f(0) <= x.f(1));

    /// `(condition, if true, if false)`
    Select: Select => if x.u(0) != 0 { x.u(1) } else { x.u(2) };

    ZeroExtend: Extend => x.u(0);
    SignExtend: Extend => x.s(0) as u64;
    Truncate: Truncate => x.u(0);
    Bitcast: Bitcast => x.u(0);
    SignedToFloat: IntToFloat => float::from_integer(x.to, x.s(0).into());
    UnsignedToFloat: IntToFloat => float::from_integer(x.to, x.u(0).into());
    /// Rounds towards zero, saturates, and gives 0 for a NaN, as does `FloatToUnsigned`.
    FloatToSigned: FloatToInt => (x.f(0) as i64).clamp(!x.largest_signed(), x.largest_signed()) as u64;
    FloatToUnsigned: FloatToInt => (x.f(0) as u64).min(x.to.mask());
    FloatToFloat: FloatToFloat => x.rounded(x.f(0));
}

impl Alu {
    /// Whether the operands may be regrouped as well as swapped.
    pub const fn is_associative(self) -> bool {
        use Alu::*;
        matches!(self, Add | Mul | MinS | MinU | MaxS | MaxU | And | Or | Xor)
    }

    pub const fn is_commutative(self) -> bool {
        use Alu::*;
        self.is_associative()
            || matches!(self, MulHighS | MulHighU | Eq | Ne | FAdd | FMul | FEq | FNe)
    }

    /// The comparison that gives the opposite answer when its operands are swapped.
    pub const fn negated(self) -> Option<Self> {
        use Alu::*;
        Some(match self {
            Eq => Ne,
            Ne => Eq,
            LtS => LeS,
            LeS => LtS,
            LtU => LeU,
            LeU => LtU,
            FEq => FNe,
            FNe => FEq,
            _ => return None,
        })
    }

    /// The opcode that agrees with this signed one when no operand is negative.
    pub const fn unsigned(self) -> Option<Self> {
        use Alu::*;
        Some(match self {
            MulHighS => MulHighU,
            DivS => DivU,
            RemS => RemU,
            MinS => MinU,
            MaxS => MaxU,
            ShrS => ShrU,
            LtS => LtU,
            LeS => LeU,
            SignExtend => ZeroExtend,
            _ => return None,
        })
    }

    /// The operand that leaves the other as it is, for an associative opcode.
    pub const fn identity(self, ty: Type) -> Option<u64> {
        match self {
            Self::Add | Self::Or | Self::Xor | Self::MaxU => Some(0),
            Self::Mul => Some(1),
            Self::And | Self::MinU => Some(ty.mask()),
            Self::MinS => Some(ty.mask() >> 1),
            Self::MaxS => Some(ty.sign_bit()),
            _ => None,
        }
    }
}
