//! The functions that CUDA's driver and libdevice provide.

use crate::builtins::{Call, maths};
use crate::translate::Translator;
use crate::{Dialect, Result};
use smallvec::smallvec;
use warpsmith_ir::{Alu, Class, Op, Space, Type, Value, Values};
use warpsmith_lower::import::Printer;

/// Those of `math.h`, with GNU's. Any other name, such as `mix`, may be the user's own.
const C_MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp \
    exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround \
    log log10 log1p log2 logb lrint lround modf nearbyint nextafter pow remainder remquo rint round \
    roundeven scalbn sin sincos sinh sqrt tan tanh tgamma trunc";

/// `malloc`, `new` and `new[]`, and then the same with an alignment.
const ALLOCATORS: &[&str] = &[
    "malloc",
    "_Znwm",
    "_Znam",
    "__cuda_syscall_aligned_malloc",
    "__nv_aligned_device_malloc",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
];

impl Translator<'_> {
    pub(in crate::builtins) fn cuda_library(&mut self, call: &Call) -> Result<Values> {
        match call.name {
            "vprintf" => {
                let [format, args] = [self.generic(call, 0)?, self.generic(call, 1)?];
                let text = self.string_at(format);
                let mut printer = Printer {
                    b: &mut self.b,
                    kernel: &mut self.kernel,
                    messages: &mut self.messages,
                    work: 0,
                };
                let (count, work) = (printer.vprintf(text, format, args)?, printer.work);
                self.spend(work).map(|()| smallvec![count])
            }
            "__assertfail" | "__assert_fail" => self.failed_assertion(call),
            "__nvvm_reflect" => self.nvvm(call, "reflect"),
            "__cxa_pure_virtual" => {
                self.fault(Class::Assert, "a pure virtual function was called");
                Ok(Values::new())
            }
            name if self.dialect == Dialect::Nvvm && ALLOCATORS.contains(&name) => {
                self.malloc(call)
            }
            "free" => self.free(call),
            name if name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv") => self.free(call),
            name if let Some(name) = name.strip_prefix("__nv_") => self.libdevice(call, name),
            // clang turns `__builtin_erff` and its like into calls of C's library.
            name if is_in_c(name) => self.of_floats_in_c(call, name),
            _ => Err(call.unknown()),
        }
    }

    pub(in crate::builtins) fn generic(&mut self, call: &Call, index: usize) -> Result<Value> {
        let place = self.pointer(call, index, 1)?;
        self.move_to_space(place.address, place.space, Space::Generic)
    }

    fn malloc(&mut self, call: &Call) -> Result<Values> {
        let mut args: Values = smallvec![self.int(call, 0, Type::I64)?];
        if call.args.len() > 1 {
            args.push(self.int(call, 1, Type::I64)?);
        }
        Ok(smallvec![self.b.value(Op::Allocate, &args, Type::I64)])
    }

    /// `free`, or `operator delete`.
    fn free(&mut self, call: &Call) -> Result<Values> {
        let address = self.generic(call, 0)?;
        self.b.emit(Op::Free, &[address], &[]);
        Ok(Values::new())
    }

    fn failed_assertion(&mut self, call: &Call) -> Result<Values> {
        let mut text = String::from("assertion failed");
        text.extend(self.string_at(call.scalar(0)?).map(|condition| format!(": {condition}")));
        // With no debug information, the report would otherwise name only a line of IR.
        if let (Some(file), Some(line), false) =
            (self.string_at(call.scalar(1)?), self.known(call, 2), self.is_in_source(self.b.span))
        {
            text += &format!(" ({file}:{line})");
        }
        self.spend(text.len() / 16)?;
        self.fault(Class::Assert, &text);
        Ok(Values::new())
    }

    fn libdevice(&mut self, call: &Call, name: &str) -> Result<Values> {
        if let Some(intrinsic) = as_intrinsic(name) {
            return self.nvvm(call, &intrinsic);
        }
        if let Some(text) = as_ptx(name) {
            return self.ptx(call, &text);
        }
        if let Some((name, signed)) = integer_name(name) {
            let values = self
                .each(call, call.args.len(), |b, args| maths::of_integers(b, name, signed, args))?;
            return self.resized(call, &values, false);
        }
        match name {
            "ffs" | "ffsll" => {
                let x = call.scalar(0)?;
                let (zeros, is_zero) =
                    (self.b.alu(Alu::TrailingZeros, &[x]), self.b.alu_with(Alu::Eq, x, 0));
                let place = self.b.alu_with(Alu::Add, zeros, 1);
                let place = self.b.replace_if(is_zero, place, 0);
                self.resized(call, &[place], false)
            }
            "nan" | "nanf" => {
                self.result_scalar(call).map(|ty| smallvec![self.b.float(ty, f64::NAN)])
            }
            "rsqrtf" | "fast_expf" | "fast_logf" | "fast_log2f" | "fast_sinf" | "fast_cosf" => {
                let name = name.trim_start_matches("fast_").trim_end_matches('f');
                self.each(call, 1, |b, args| maths::roughly(b, name, args))
            }
            _ => self.of_floats_in_c(call, name.strip_prefix("fast_").unwrap_or(name)),
        }
    }

    fn of_floats_in_c(&mut self, call: &Call, name: &str) -> Result<Values> {
        let ty = self.b.ty(call.scalar(0)?);
        let name = match if ty == Type::F32 { name.strip_suffix('f') } else { None }.unwrap_or(name)
        {
            "isnand" => "isnan",
            "isinfd" => "isinf",
            "finite" | "isfinited" => "isfinite",
            "signbitd" => "signbit",
            "fdivide" => "divide",
            name => name,
        };
        match name {
            "lrint" | "lround" | "llrint" | "llround" => {
                self.whole_number(call, name.trim_start_matches('l'), true)
            }
            "sincos" | "sincospi" => {
                let [sin, cos] = self.both_results(call, name, 1)?;
                self.put(call, 1, &sin)?;
                self.put(call, 2, &cos).map(|()| Values::new())
            }
            "frexp" | "modf" => self.with_second_result(call, name, 1),
            "remquo" => self.with_second_result(call, name, 2),
            _ => {
                let values =
                    self.each(call, call.args.len(), |b, args| maths::of_floats(b, name, args))?;
                self.resized(call, &values, false)
            }
        }
    }
}

fn is_in_c(name: &str) -> bool {
    C_MATHS.split(' ').any(|stem| matches!(name.strip_prefix(stem), Some("" | "f")))
}

/// The intrinsic for a function that names its rounding, such as `fadd_ru` or `float2int_rz`.
fn as_intrinsic(name: &str) -> Option<String> {
    let short = |ty| {
        let types = [
            ("float", "f"),
            ("double", "d"),
            ("half", "h"),
            ("int", "i"),
            ("uint", "ui"),
            ("ll", "ll"),
            ("ull", "ull"),
        ];
        types.iter().find(|it| it.0 == ty).map(|it| it.1)
    };
    let (stem, rounding) = name.rsplit_once('_')?;
    let rounding = [("rn", "rn"), ("rz", "rz"), ("rd", "rm"), ("ru", "rp")]
        .iter()
        .find(|it| it.0 == rounding)?
        .1;
    Some(match stem {
        "fma" => format!("fma.{rounding}.d"),
        "fmaf" | "fmaf_ieee" => format!("fma.{rounding}.f"),
        "frsqrt" => return None,
        _ if let Some((from, to)) = stem.split_once('2') => {
            format!("{}2{}.{rounding}", short(from)?, short(to)?)
        }
        _ => stem
            .split_at_checked(1)
            .map(|(ty, operation)| format!("{operation}.{rounding}.{ty}"))?,
    })
}

fn as_ptx(name: &str) -> Option<String> {
    Some(match name {
        "float_as_int" | "float_as_uint" | "int_as_float" | "uint_as_float" => "mov.b32 $0, $1;".into(),
        "double_as_longlong" | "longlong_as_double" => "mov.b64 $0, $1;".into(),
        "double2loint" => ".reg .b32 %other; mov.b64 {$0, %other}, $1;".into(),
        "double2hiint" => ".reg .b32 %other; mov.b64 {%other, $0}, $1;".into(),
        "hiloint2double" => "mov.b64 $0, {$2, $1};".into(),
        "half2float" => "cvt.f32.f16 $0, $1;".into(),
        "frsqrt_rn" => ".reg .f64 %x; cvt.f64.f32 %x, $1; sqrt.rn.f64 %x, %x; rcp.rn.f64 %x, %x; cvt.rn.f32.f64 $0, %x;".into(),
        "byte_perm" => ".reg .b32 %bytes; and.b32 %bytes, $3, 0x7777; prmt.b32 $0, $1, $2, %bytes;".into(),
        "sad" => "sad.s32 $0, $1, $2, $3;".into(),
        "usad" => "sad.u32 $0, $1, $2, $3;".into(),
        _ => return None,
    })
}

/// The shared name of a function of integers, and whether they are signed.
fn integer_name(name: &str) -> Option<(&str, bool)> {
    let (signed, stem) = name.strip_prefix('u').map_or((true, name), |stem| (false, stem));
    let name = match stem.trim_start_matches("ll").trim_end_matches("ll") {
        name @ ("abs" | "min" | "max" | "clz" | "hadd" | "rhadd" | "mul24") => name,
        "popc" => "popcount",
        "brev" => "reverse_bits",
        "mulhi" | "mul64hi" => "mul_hi",
        _ => return None,
    };
    Some((name, signed))
}
