//! `llvm.nvvm.*`. Nearly all stand for one PTX instruction, so the table gives that.

mod assembly;
mod hopper;
mod library;

pub use assembly::Fragments;

use super::Call;
use crate::Result;
use crate::model::{Shape, Update};
use crate::translate::Translator;
use smallvec::smallvec;
use warpsmith_ir::{Order, Ordering, Scope, Space, Values};

/// The architecture that `__nvvm_reflect` claims.
const ARCHITECTURE: u32 = 800;

impl Translator<'_> {
    pub(super) fn nvvm(&mut self, call: &Call, name: &str) -> Result<Values> {
        let words: Vec<_> = name.split('.').collect();
        match words[..] {
            ["reflect"] => {
                let key = self.string_at(call.scalar(0)?).ok_or_else(|| call.unknown())?;
                Ok(smallvec![self.b.i32(if key == "__CUDA_ARCH" { ARCHITECTURE } else { 0 })])
            }
            ["ldg" | "ldu", "global", ..] => {
                let align = self
                    .known(call, 1)
                    .filter(|align| align.is_power_of_two())
                    .map_or(1, |align| align.min(16) as u32);
                let mut place = self.pointer(call, 0, align)?;
                (place.address, place.space) = (
                    self.move_to_space(place.address, place.space, Space::Constant)?,
                    Space::Constant,
                );
                self.load_from(place, call.result, None)
            }
            ["ptr", _, "to", ..] => {
                let (from, to) = (self.pointer(call, 0, 1)?, self.space_of(call.result)?);
                Ok(smallvec![self.move_to_space(from.address, from.space, to)?])
            }
            ["move", ..] => Ok(call.arg(0)?.parts.clone()),
            ["atomic", "load", operation, ..] => self.nvvm_atomic(call, operation, Scope::Device),
            ["atomic", operation, "gen", _, scope, ..] => self.nvvm_atomic(
                call,
                operation,
                if scope == "cta" { Scope::Block } else { Scope::System },
            ),
            _ => {
                let results = match &self.module.types[call.result].shape {
                    Shape::Void => 0,
                    Shape::Struct { fields, .. } => fields.len(),
                    _ => 1,
                };
                let operands: Vec<_> =
                    (0..results + call.args.len()).map(|index| format!("${index}")).collect();
                let text = self
                    .hopper_instruction(call, &words, &operands)
                    .or_else(|| instruction(&words, &operands))
                    .or_else(|| matrix_instruction(&words, &operands, results));
                self.ptx(call, &(text.ok_or_else(|| call.unknown())? + ";"))
            }
        }
    }

    fn nvvm_atomic(&mut self, call: &Call, operation: &str, scope: Scope) -> Result<Values> {
        let (place, operand, ordering) =
            (self.pointer(call, 0, 1)?, call.scalar(1)?, Ordering { order: Order::Relaxed, scope });
        let update = match operation {
            "cas" => {
                return Ok(smallvec![
                    self.compare_exchange(place, operand, call.scalar(2)?, ordering)?.0
                ]);
            }
            "add" if self.b.ty(operand).is_float() => Update::FAdd,
            "exch" => Update::Exchange,
            "inc" => Update::Increment,
            "dec" => Update::Decrement,
            _ => Update::named(operation).ok_or_else(|| call.unknown())?,
        };
        Ok(smallvec![self.update(update, place, operand, ordering)?])
    }
}

/// PTX's name for the type at the end of an intrinsic's name.
fn ptx_type(word: &str) -> Option<&str> {
    Some(match word {
        "f" | "ff" => "f32",
        "d" => "f64",
        "h" => "f16",
        "s" => "s16",
        "us" => "u16",
        "i" => "s32",
        "ui" => "u32",
        "ll" => "s64",
        "ull" => "u64",
        "f32" | "f64" | "f16" | "f16x2" | "bf16" | "bf16x2" | "tf32" => word,
        _ => return None,
    })
}

fn dotted(words: &[&str]) -> String {
    words.iter().map(|&word| format!(".{}", if word == "nan" { "NaN" } else { word })).collect()
}

fn instruction(words: &[&str], operands: &[String]) -> Option<String> {
    let (all, name) = (operands.join(", "), words.join("."));
    Some(match *words {
        ["read", "ptx", "sreg", "warpsize"] => "mov.u32 $0, 32".into(),
        ["read", "ptx", "sreg", "lanemask", relation] => {
            format!("mov.u32 $0, %lanemask_{relation}")
        }
        ["read", "ptx", "sreg", clock @ ("clock64" | "globaltimer")] => {
            format!("mov.u64 $0, %{clock}")
        }
        ["read", "ptx", "sreg", family @ ("cluster" | "globaltimer"), ref rest @ ..] => {
            format!("mov.u32 $0, %{family}_{}", rest.join("."))
        }
        ["read", "ptx", "sreg", ..] => format!("mov.u32 $0, %{}", words[3..].join(".")),
        ["barrier0"] => "bar.sync 0".into(),
        ["barrier0", operation] => block_reduction(operation),
        ["barrier", "cta", "red", "popc", .., "all"] => "bar.red.popc.u32 $0, $1, $2".into(),
        ["barrier", "cta", "red", operation, .., "all"] => {
            format!("bar.red.{operation}.pred $0, $1, $2")
        }
        ["barrier"]
        | ["barrier", "n" | "sync", ..]
        | ["bar", "sync"]
        | ["barrier", "cta", "sync", ..] => format!("bar.sync {all}"),
        ["barrier", "cta", "arrive", ..] => format!("bar.arrive {all}"),
        ["bar", "warp", "sync"] | ["membar" | "exit" | "griddepcontrol", ..] => {
            format!("{name} {all}")
        }
        ["isspacep", _] => format!("{name} {all}"),
        ["activemask"] | ["fns" | "prmt"] => format!("{name}.b32 {all}"),
        ["prmt", mode] => format!("prmt.b32.{mode} {all}"),
        ["nanosleep"] => "nanosleep.u32 $0".into(),
        ["shfl", "sync", mode, ty] if ty.ends_with('p') => {
            format!("shfl.sync.{mode}.b32 $0|$1, $3, $4, $5, $2")
        }
        ["shfl", "sync", mode, _] => format!("shfl.sync.{mode}.b32 $0, $2, $3, $4, $1"),
        ["shfl", mode, ty] if ty.ends_with('p') => format!("shfl.{mode}.b32 $0|$1, $2, $3, $4"),
        ["shfl", mode, _] => format!("shfl.{mode}.b32 {all}"),
        ["vote", mode, ref sync @ ..] => {
            let ty = if mode == "ballot" { "b32" } else { "pred" };
            format!(
                "vote{}.{mode}.{ty} $0, {}",
                dotted(sync),
                if sync.is_empty() { "$1" } else { "$2, $1" }
            )
        }
        // Older versions of LLVM give the lanes in as many bits as the value has.
        ["match", mode @ ("any" | "all"), "sync", ty] => {
            let (bits, rest) =
                (ty.get(1..3)?, if mode == "any" { ", $2, $1" } else { "|$1, $3, $2" });
            format!(
                ".reg .b32 %lanes; match.{mode}.sync.b{bits} %lanes{rest}; cvt.u32.u32 $0, %lanes"
            )
        }
        ["redux", "sync", operation @ ("and" | "or" | "xor")] => {
            format!("redux.sync.{operation}.b32 {all}")
        }
        ["redux", "sync", operation @ ("add" | "min" | "max")] => {
            format!("redux.sync.{operation}.s32 {all}")
        }
        ["redux", "sync", operation @ ("umin" | "umax")] => {
            format!("redux.sync.{}.u32 {all}", &operation[1..])
        }
        ["elect", "sync"] => "elect.sync $0|$1, $2".into(),
        ["cp", "async", cache @ ("ca" | "cg"), "shared", "global", bytes, ref sized @ ..] => {
            format!(
                "cp.async.{cache}.shared.global [$0], [$1], {bytes}{}",
                if sized.is_empty() { "" } else { ", $2" }
            )
        }
        ["cp", "async", verb @ ("commit" | "wait"), what] => {
            format!("cp.async.{verb}_{what} {all}")
        }
        _ => return arithmetic(words, &all),
    })
}

/// The old forms pass their bools as integers.
fn block_reduction(operation: &str) -> String {
    let start = ".reg .pred %p; setp.ne.u32 %p, $1, 0;";
    match operation {
        "popc" => format!("{start} bar.red.popc.u32 $0, 0, %p"),
        _ => format!("{start} bar.red.{operation}.pred %p, 0, %p; selp.u32 $0, 1, 0, %p"),
    }
}

fn arithmetic(words: &[&str], all: &str) -> Option<String> {
    Some(match *words {
        ["d2i", "lo"] => ".reg .b32 %other; mov.b64 {$0, %other}, $1".into(),
        ["d2i", "hi"] => ".reg .b32 %other; mov.b64 {%other, $0}, $1".into(),
        ["lohi", "i2d"] => "mov.b64 $0, {$1, $2}".into(),
        ["bitcast", "f2i" | "i2f"] => "mov.b32 $0, $1".into(),
        ["bitcast", "d2ll" | "ll2d"] => "mov.b64 $0, $1".into(),
        ["rotate", "b32"] => "shf.l.wrap.b32 $0, $1, $1, $2".into(),
        ["sqrt", "f"] => "sqrt.rn.f32 $0, $1".into(),
        ["div", "full", ref flags @ ..] => format!("div.full{}.f32 {all}", dotted(flags)),
        ["idp4a", x, y] => format!("dp4a.{x}32.{y}32 {all}"),
        [conversion, rounding, ref flags @ ..]
            if let Some((from, to)) = conversion.split_once('2')
                && let (Some(from), Some(to)) = (ptx_type(from), ptx_type(to)) =>
        {
            let whole = if to.starts_with(['s', 'u']) { "i" } else { "" };
            format!("cvt.{rounding}{whole}{}.{to}.{from} {all}", dotted(flags))
        }
        [operation, ref flags @ .., ty] => {
            let (flags, ty) = (dotted(flags), ptx_type(ty)?);
            let rounding = [
                ("floor", "rmi"),
                ("ceil", "rpi"),
                ("trunc", "rzi"),
                ("round", "rni"),
                ("saturate", "sat"),
            ];
            let mnemonic = match operation {
                _ if let Some((_, mode)) = rounding.iter().find(|it| it.0 == operation) => {
                    format!("cvt.{mode}{flags}.{ty}")
                }
                "fmin" | "fmax" | "fabs" => format!("{}{flags}", &operation[1..]),
                "mulhi" => "mul.hi".into(),
                "mul24" => "mul24.lo".into(),
                "add" | "sub" | "mul" | "div" | "fma" | "rcp" | "sqrt" | "rsqrt" | "ex2"
                | "lg2" | "sin" | "cos" | "tanh" | "abs" | "neg" | "sad" => {
                    format!("{operation}{flags}")
                }
                _ => return None,
            };
            format!("{mnemonic}.{ty} {all}")
        }
        _ => return None,
    })
}

fn matrix_instruction(words: &[&str], operands: &[String], results: usize) -> Option<String> {
    let list = |operands: &[String]| format!("{{{}}}", operands.join(", "));
    let (gives, takes) = (list(&operands[..results]), &operands[results..]);
    // An overloaded name ends in the type of its pointer.
    let (space, words) = match words.split_last()? {
        (last, rest) if last.starts_with("p3") => (".shared", rest),
        (last, rest) if last.starts_with('p') => ("", rest),
        _ => ("", words),
    };
    let (saturation, words) =
        words.strip_suffix(&["satfinite"]).map_or(("", words), |rest| (".satfinite", rest));
    // The types of `d`, `a`, `b` and `c`.
    let types = |named: &[&str]| match *named {
        [d @ ("f16" | "f32"), c] => Some(format!(".{d}.f16.f16.{c}")),
        ["f64"] => Some(".f64.f64.f64.f64".into()),
        [a @ ("bf16" | "tf32")] => Some(format!(".f32.{a}.{a}.f32")),
        [a] => Some(format!(".s32.{a}.{a}.s32")),
        [a, b] => Some(format!(".s32.{a}.{b}.s32")),
        _ => None,
    };
    Some(match *words {
        ["ldmatrix", .., ty] => format!(
            "{}{space}.{ty} {gives}, [{}]",
            words[..words.len() - 1].join("."),
            takes.first()?
        ),
        ["mma", shape, a, b, ref named @ ..] => {
            let (factors, sums) = takes.split_at_checked(takes.len().checked_sub(results)?)?;
            let (left, right) = factors.split_at(if shape.starts_with("m16") {
                factors.len() * 2 / 3
            } else {
                factors.len() / 2
            });
            format!(
                "mma.sync.aligned.{shape}.{a}.{b}{} {gives}, {}, {}, {}",
                types(named)?,
                list(left),
                list(right),
                list(sums)
            )
        }
        ["wmma", shape, verb @ ("load" | "store"), matrix, layout, ref stride @ .., ty] => {
            let (pointer, rest) = takes.split_first()?;
            let (values, stride) = rest.split_at_checked(rest.len().checked_sub(stride.len())?)?;
            let stride: String = stride.iter().map(|stride| format!(", {stride}")).collect();
            let operands = if verb == "load" {
                format!("{gives}, [{pointer}]")
            } else {
                format!("[{pointer}], {}", list(values))
            };
            format!(
                "wmma.{verb}.{matrix}.sync.aligned.{layout}.{shape}{space}.{ty} {operands}{stride}"
            )
        }
        ["wmma", shape, "mma", a, b, ref named @ ..] => {
            let halves = matches!(named, ["f16" | "f32", _]);
            let count = match named {
                [_, "f16"] => 4,
                _ if halves => 8,
                _ => results,
            };
            // A fragment of halves always has eight registers. Any other has its share of its matrix.
            let mut sides = shape.split(['m', 'n', 'k']).flat_map(str::parse::<usize>);
            let (m, n) = if halves { (1, 1) } else { (sides.next()?, sides.next()?) };
            let (factors, sums) = takes.split_at_checked(takes.len().checked_sub(count)?)?;
            let (left, right) =
                factors.split_at(factors.len().checked_mul(m)?.checked_div(m.checked_add(n)?)?);
            let types = if halves { dotted(named) } else { types(named)? };
            format!(
                "wmma.mma.sync.aligned.{a}.{b}.{shape}{types}{saturation} {gives}, {}, {}, {}",
                list(left),
                list(right),
                list(sums)
            )
        }
        _ => return None,
    })
}
