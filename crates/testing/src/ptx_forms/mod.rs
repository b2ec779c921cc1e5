//! Every form of every instruction that only computes, each as a small kernel with edge operands.
//!
//! The PTX reader's tests hold the translation of each to a reference, and the PTX back end's hold
//! it to a real card.

mod list;
mod operands;

pub use list::all;
pub use operands::Class;

use std::fmt::Write;
use warpsmith_ir::{Type, float};

/// The operands of one thread: `a`, `b`, `c` and `e`.
pub type Row = [u64; 4];

const SOURCES: [char; 4] = ['a', 'b', 'c', 'e'];

#[derive(Clone, Debug)]
pub struct Form {
    /// Instructions that compute `d` from `a`, `b`, `c` and `e`.
    pub text: String,
    pub result: Class,
    pub sources: Vec<Class>,
    /// The oldest card that has it, such as 80 for `sm_80`.
    pub arch: u32,
}

impl Form {
    /// The opcode of the first instruction, with its modifiers.
    pub fn opcode(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    /// A whole file, whose one kernel is `form`. See [`entry`](Self::entry).
    pub fn module(&self) -> String {
        header(self.arch) + &self.entry("form", None)
    }

    /// A kernel `(rows, results, count: u32)`. Each thread reads a [`Row`] and writes a `u64`.
    /// Given `constants`, it takes all operands but the first from them.
    pub fn entry(&self, name: &str, constants: Option<Row>) -> String {
        let mut body = String::new();
        for (index, (class, register)) in self.sources.iter().zip(SOURCES).enumerate() {
            let (ty, offset) = (class.register(), 8 * index);
            let _ = match constants.filter(|_| index > 0) {
                Some(row) => {
                    writeln!(body, ".reg .{ty} {register}; mov.{ty} {register}, {:#x};", row[index])
                }
                None if ty == "pred" => writeln!(
                    body,
                    ".reg .pred {register}; ld.global.b64 bits, [row+{offset}]; setp.ne.b64 {register}, bits, 0;"
                ),
                None => writeln!(
                    body,
                    ".reg .{ty} {register}; ld.global.{ty} {register}, [row+{offset}];"
                ),
            };
        }
        let (text, ty) = (&self.text, self.result.register());
        let widen = match &*ty {
            "pred" => "selp.b64 bits, 1, 0, d".into(),
            bits => format!("cvt.u64.u{} bits, d", &bits[1..]),
        };
        format!(
            ".visible .entry {name}(.param .u64 rows, .param .u64 results, .param .u32 count) {{
.reg .b32 i, n, size; .reg .b64 row, out, bits; .reg .pred past; .reg .{ty} d;
mov.u32 i, %ctaid.x; mov.u32 size, %ntid.x; mov.u32 n, %tid.x; mad.lo.u32 i, i, size, n;
ld.param.u32 n, [count]; setp.ge.u32 past, i, n; @past ret;
ld.param.u64 row, [rows]; cvta.to.global.u64 row, row; mad.wide.u32 row, i, 32, row;
ld.param.u64 out, [results]; cvta.to.global.u64 out, out; mad.wide.u32 out, i, 8, out;
{body}{text};
{widen}; st.global.b64 [out], bits;
ret;
}}\n"
        )
    }

    /// Edge operands, then some drawn at random. The ISA defines the result for each.
    pub fn rows(&self) -> Vec<Row> {
        let mut rows = operands::rows(&self.sources);
        // The ISA bounds the error of these only near zero.
        if self.text.starts_with("sin") || self.text.starts_with("cos") {
            let is_far = |x: f64| x.is_finite() && x.abs() > std::f64::consts::PI;
            rows.retain(|row| !is_far(float::decode(Type::F32, row[0])));
        }
        rows
    }

    /// Whether two results count as one: equal bits, any two NaNs, or within the error that the
    /// ISA allows an approximation.
    pub fn agrees(&self, left: u64, right: u64) -> bool {
        let Class::Float { element, count } = self.result else { return left == right };
        let approximates = self.text.contains(".approx") || self.text.contains(".full");
        let relative = match (element.bits(), &self.text[..4]) {
            (16, _) => 2f64.powi(-6),
            (_, "tanh") => 2f64.powi(-10),
            (64, _) if self.text.contains(".ftz") => 2f64.powi(-18),
            _ => 2f64.powi(-20),
        };
        let absolute = match &self.text[..3] {
            "sin" | "cos" | "lg2" => 2f64.powi(-20),
            _ => float::decode(element, 2),
        };
        (0..count).all(|index| {
            let bits = [left, right].map(|both| both >> (index * element.bits()) & element.mask());
            let [a, b] = bits.map(|bits| float::decode(element, bits));
            let is_near = a.is_finite() && (a - b).abs() <= absolute.max(relative * a.abs());
            bits[0] == bits[1] || a.is_nan() && b.is_nan() || approximates && is_near
        })
    }
}

/// The start of a file for this card.
pub fn header(arch: u32) -> String {
    let (version, suffix) = if arch < 100 { ("8.1", "") } else { ("8.8", "a") };
    format!(".version {version}\n.target sm_{arch}{suffix}\n.address_size 64\n")
}
