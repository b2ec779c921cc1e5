//! What a source says that a pointer points to.

use super::names::demangled;
use std::fmt;
use warpsmith_ir::Type;

/// The type of a buffer's elements. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Bfloat16,
    /// A struct, or another type that any data may stand for.
    Other,
}

impl Element {
    pub fn of_float(ty: Type) -> Self {
        if ty == Type::BF16 { Self::Bfloat16 } else { Self::Float(ty.bytes() as usize) }
    }

    /// The type that C, C++, OpenCL C or Metal calls by this name. `void` says nothing, and nor does a
    /// short vector, in which kernels move data of any type.
    pub fn named(name: &str) -> Option<Self> {
        let words = name.split_whitespace().filter(|it| !matches!(*it, "const" | "volatile"));
        let name = words.collect::<Vec<_>>().join(" ");
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_vector = name.contains("vector") || Self::scalar(stem).is_some();
        match Self::scalar(&name) {
            None if name != "void" && !is_vector => Some(Self::Other),
            scalar => scalar,
        }
    }

    fn scalar(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "char" | "signed char" | "int8_t" => Self::Signed(1),
            "short" | "int16_t" => Self::Signed(2),
            "int" | "int32_t" => Self::Signed(4),
            "long" | "long long" | "longlong" | "int64_t" => Self::Signed(8),
            "uchar" | "unsigned char" | "uint8_t" => Self::Unsigned(1),
            "ushort" | "unsigned short" | "uint16_t" => Self::Unsigned(2),
            "uint" | "unsigned int" | "uint32_t" => Self::Unsigned(4),
            "ulong" | "unsigned long" | "unsigned long long" | "ulonglong" | "uint64_t" => {
                Self::Unsigned(8)
            }
            "half" | "__half" | "_Float16" => Self::Float(2),
            "float" => Self::Float(4),
            "double" => Self::Float(8),
            "bfloat" | "__nv_bfloat16" => Self::Bfloat16,
            _ => return None,
        })
    }

    /// What each parameter points to, if this is the mangled name of a C++ function.
    pub(super) fn of_mangled(name: &str) -> Option<Vec<Option<Self>>> {
        let declared = demangled(name)?;
        let mut params = Vec::new();
        let (mut end, mut depth) = (declared.strip_suffix(')')?.len(), 0);
        // From the right, since the function's own name may hold brackets and commas.
        for (at, letter) in declared[..end].char_indices().rev() {
            match letter {
                ',' | '(' if depth == 0 => {
                    let param = declared[at + 1..end].trim_end_matches(" restrict");
                    params.push(param.strip_suffix(['*', '&']).and_then(Self::named));
                    end = at;
                    if letter == '(' {
                        break;
                    }
                }
                ')' | '>' | '}' => depth += 1,
                '(' | '<' | '{' => depth -= 1,
                _ => {}
            }
        }
        params.reverse();
        Some(params)
    }
}

/// As the command writes a dtype.
impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(bytes) => write!(f, "i{}", 8 * bytes),
            Self::Unsigned(bytes) => write!(f, "u{}", 8 * bytes),
            Self::Float(bytes) => write!(f, "f{}", 8 * bytes),
            Self::Bfloat16 => f.write_str("bf16"),
            Self::Other => f.write_str("a struct"),
        }
    }
}
