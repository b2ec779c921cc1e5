//! Edge values for each kind of operand.

use super::Row;
use warpsmith_ir::{Type, float};

const SAMPLED_EDGES: usize = 1000;
const RANDOM_ROWS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Integer(Type),
    /// An integer other than 0 and -1, for which some quotients are undefined.
    Divisor(Type),
    /// A 32-bit shift count or bit position, which is below this.
    Count(u64),
    Float {
        element: Type,
        count: u32,
    },
}

/// The type of a name such as `b32`, `u8` or `s64`.
fn integer_named(name: &str) -> Type {
    let bits = name.strip_prefix(['b', 'u', 's']).and_then(|digits| digits.parse().ok());
    bits.and_then(Type::int).unwrap_or_else(|| panic!("`{name}` is not a type"))
}

impl Class {
    /// A PTX type, or `count`, `byte`, `lane`, or `/` and an integer type.
    pub(super) fn named(name: &str) -> Self {
        let float = |element, count| Self::Float { element, count };
        match name {
            "pred" => Self::Predicate,
            "count" => Self::Count(1 << 32),
            "byte" => Self::Count(256),
            "lane" => Self::Count(32),
            "f16" => float(Type::F16, 1),
            "f16x2" => float(Type::F16, 2),
            "bf16" => float(Type::BF16, 1),
            "bf16x2" => float(Type::BF16, 2),
            "f32" => float(Type::F32, 1),
            "f32x2" => float(Type::F32, 2),
            "f64" => float(Type::F64, 1),
            _ if name.starts_with('/') => Self::Divisor(integer_named(&name[1..])),
            _ => Self::Integer(integer_named(name)),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Integer(ty) | Self::Divisor(ty) => ty.bits(),
            Self::Count(_) => 32,
            Self::Float { element, count } => element.bits() * count,
        }
    }

    pub(super) fn register(self) -> String {
        if self == Self::Predicate { "pred".into() } else { format!("b{}", self.bits()) }
    }

    fn allowed(self, bits: u64) -> u64 {
        let bits = bits & (u64::MAX >> (64 - self.bits()));
        match self {
            Self::Count(end) => bits % end,
            Self::Divisor(ty) if bits == 0 || bits == ty.mask() => 7,
            _ => bits,
        }
    }

    fn edges(self) -> Vec<u64> {
        let mut edges = match self {
            Self::Float { element, count } => {
                let singles = float_edges(element);
                let others =
                    singles.iter().cycle().skip(7).map(|other| other * u64::from(count - 1));
                singles
                    .iter()
                    .zip(others)
                    .map(|(low, high)| low | high << (element.bits() % 64))
                    .collect()
            }
            Self::Count(_) => vec![
                0,
                1,
                2,
                7,
                8,
                15,
                16,
                17,
                31,
                32,
                33,
                63,
                64,
                65,
                255,
                256,
                257,
                1 << 31,
                !0,
                !1,
                !7,
                !31,
            ],
            _ => {
                let ends = [7, 8, 15, 16, 23, 24, 31, 32, 53, 63].map(|power| 1u64 << power);
                let near = ends.into_iter().flat_map(|end| [end - 1, end, end + 1, !end]);
                near.chain([0, 1, 2, 3, !0, !1, 65_519, 65_520, 0x0123_4567_89ab_cdef]).collect()
            }
        };
        edges.iter_mut().for_each(|bits| *bits = self.allowed(*bits));
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    fn random(self, draw: &mut impl FnMut() -> u64) -> u64 {
        self.allowed(match (self, draw() % 3) {
            (_, 0) => draw(),
            (Self::Float { element, count }, _) => (0..count).fold(0, |low, index| {
                let value = (draw() as i64) as f64 * 2f64.powi((draw() % 16) as i32 - 70);
                low | float::encode(element, value) << (index * element.bits())
            }),
            (Self::Count(_), _) => draw() % 70,
            _ => (draw() as i64 >> (draw() % 64)) as u64,
        })
    }
}

fn float_edges(ty: Type) -> Vec<u64> {
    let infinity = float::encode(ty, f64::INFINITY);
    let (normal, one) = (1 << infinity.trailing_zeros(), float::encode(ty, 1.0));
    let numbers =
        [0.5, 1.5, 2.5, 3.0, 0.1, 255.5, 464.0, 65_520.0, 6e-8, 2f64.powi(31), 2f64.powi(64)];
    let sizes = [0, 1, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity];
    let sizes = sizes.into_iter().chain(numbers.map(|number| float::encode(ty, number)));
    sizes
        .flat_map(|size| [size, size | ty.sign_bit()])
        .chain([float::encode(ty, f64::NAN)])
        .collect()
}

pub(super) fn rows(sources: &[Class]) -> Vec<Row> {
    // SplitMix64: the rows must be the same on every machine and in every release.
    let mut state = 0u64;
    let mut draw = move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    };
    let edges: Vec<_> = sources.iter().map(|class| class.edges()).collect();
    let all: usize = edges.iter().map(Vec::len).product();
    let is_exhaustive = all <= 3 * SAMPLED_EDGES;
    let mut rows = Vec::new();
    for index in 0..if is_exhaustive { all } else { SAMPLED_EDGES } {
        let mut digits = if is_exhaustive { index } else { draw() as usize };
        let mut row = Row::default();
        for (operand, edges) in row.iter_mut().zip(&edges) {
            *operand = edges[digits % edges.len()];
            digits /= edges.len();
        }
        rows.push(row);
    }
    for index in 0..RANDOM_ROWS {
        let mut row = Row::default();
        row.iter_mut().zip(sources).for_each(|(operand, class)| *operand = class.random(&mut draw));
        // An addend that all but cancels the product.
        if let [Class::Float { element, count: 1 }, _, addend] = *sources
            && addend == sources[0]
            && index % 3 == 0
        {
            row[2] = float::encode(
                element,
                -float::decode(element, row[0]) * float::decode(element, row[1]),
            );
        }
        rows.push(row);
    }
    rows
}
