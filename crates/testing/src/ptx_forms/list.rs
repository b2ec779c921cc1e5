//! The list of forms.

use super::{Class, Form, SOURCES};

/// Each line is a card, an opcode, and the kinds of the result and the sources. `{x|y}` stands for
/// one form with each, and `$1` for what the first braces chose. Operands are written out only where
/// they are not just `d, a, b` and so on.
const TABLE: &str = "
70 add.{u16|s16|u32|s32|u64|s64} = $1 $1 $1
70 sub.{u16|s32|u64} = $1 $1 $1
70 {add|sub}.sat.s32 = s32 s32 s32
90 {add|min|max}.{u16x2|s16x2} = b32 b32 b32
90 {min|max}.relu.{s16x2|s32} = b32 b32 b32
70 {min|max|mul.lo|mul.hi}.{u16|s16|u32|s32|u64|s64} = $2 $2 $2
70 {mad.lo|mad.hi|sad}.{u16|s16|u32|s32|u64|s64} = $2 $2 $2 $2
70 mul.wide.{u16|s16} = b32 $1 $1
70 mul.wide.{u32|s32} = b64 $1 $1
70 mad.wide.{u16|s16} = b32 $1 $1 b32
70 mad.wide.{u32|s32} = b64 $1 $1 b64
70 mul24.{lo|hi}.{u32|s32} = $2 $2 $2
70 mad24.{lo|hi}.{u32|s32} = $2 $2 $2 $2
70 {mad|mad24}.hi.sat.s32 = s32 s32 s32 s32
70 {div|rem}.{u16|s16|u32|s32|u64|s64} = $2 $2 /$2
70 {abs|neg}.{s16|s32|s64} = $2 $2
70 {dp4a|dp2a.lo|dp2a.hi}.{u32|s32}.{u32|s32} = b32 b32 b32 b32
70 {add|sub}.cc.{u32|s64} d, a, b; $1c.cc.$2 d, c, e; $1c.$2 d, d, d = $2 $2 $2 $2 $2
70 sub.cc.u32 d, a, b; addc.cc.u32 d, c, e; subc.u32 d, d, 0 = u32 u32 u32 u32 u32
70 mad.{lo|hi}.cc.{u32|s32|u64} d, a, b, c; madc.{lo|hi}.cc.$2 d, a, e, d; addc.$2 d, d, 0 = $2 $2 $2 $2 $2

70 {and|or|xor}.{pred|b16|b32|b64} = $2 $2 $2
70 not.{pred|b16|b32|b64} = $1 $1
70 cnot.{b16|b32|b64} = $1 $1
70 lop3.b32 d, a, b, c, {0|255|128|254|150|232|202|26|234|106|1|66} = b32 b32 b32 b32
70 shl.{b16|b32|b64} = $1 $1 count
70 shr.{b16|s16|u32|s32|u64|s64} = $1 $1 count
70 shf.{l|r}.{clamp|wrap}.b32 = b32 b32 b32 count
70 {popc|clz}.{b32|b64} = b32 $2
70 brev.{b32|b64} = $1 $1
70 bfind{|.shiftamt}.{u32|s32|u64|s64} = b32 $2
70 fns.b32 = b32 b32 lane count
70 bfe.{u32|s32|u64|s64} = $1 $1 byte byte
70 bfi.{b32|b64} = $1 $1 $1 byte byte
70 bmsk.{clamp|wrap}.b32 = b32 count count
70 szext.{clamp|wrap}.{u32|s32} = b32 b32 count
70 prmt.b32{|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16} = b32 b32 b32 b32
70 prmt.b32 d, a, b, {291|21520|30258|34952|43408} = b32 b32 b32

70 {add|sub|mul|div}.{rn|rz|rm|rp}{|.ftz}.f32 = f32 f32 f32
70 {add|sub|mul|div}.{rn|rz|rm|rp}.f64 = f64 f64 f64
70 {add|sub|mul}{|.sat|.rz.ftz.sat}.f32 = f32 f32 f32
70 {fma|mad}.{rn|rz|rm|rp}{|.ftz|.sat}.f32 = f32 f32 f32 f32
70 {fma|mad}.{rn|rz|rm|rp}.f64 = f64 f64 f64 f64
70 {sqrt|rcp}.{rn|rz|rm|rp}{|.ftz}.f32 = f32 f32
70 {sqrt|rcp}.{rn|rz|rm|rp}.f64 = f64 f64
70 div.{approx|full}{|.ftz}.f32 = f32 f32 f32
70 {sqrt|rcp|rsqrt|sin|cos|lg2|ex2}.approx{|.ftz}.f32 = f32 f32
70 {rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx}.f64 = f64 f64
75 tanh.approx.{f32|f16|f16x2} = $1 $1
75 ex2.approx.{f16|f16x2} = $1 $1
90 {tanh.approx|ex2.approx.ftz}.{bf16|bf16x2} = $2 $2
70 {abs|neg}{|.ftz}.{f32|f16|f16x2} = $3 $3
80 {abs|neg}.{f64|bf16|bf16x2} = $2 $2
70 copysign.{f32|f64} = $1 $1 $1
86 {min|max}{|.ftz|.NaN|.xorsign.abs|.NaN.xorsign.abs}.{f32|f16|f16x2} = $3 $3 $3
80 {min|max}{|.NaN}.{bf16|bf16x2} = $3 $3 $3
70 {min|max}.f64 = f64 f64 f64
70 testp.{finite|infinite|number|notanumber|normal|subnormal}.{f32|f64} = pred $2
70 {add|sub|mul}{|.rn.ftz|.sat}.{f16|f16x2} = $3 $3 $3
90 {add|sub|mul}.{bf16|bf16x2} = $2 $2 $2
80 fma.rn{|.ftz|.sat|.relu}.{f16|f16x2} = $2 $2 $2 $2
80 fma.rn{|.relu}.{bf16|bf16x2} = $2 $2 $2 $2
100 {min|max}{|.NaN.abs}.f32 = f32 f32 f32 f32
100 {add|mul}.{rn|rm}.f32x2 = f32x2 f32x2 f32x2
100 {add|sub}.{rn|rz}.f32.{f16|bf16} = f32 $3 f32
100 fma.rp.f32.{f16|bf16} = f32 $1 $1 f32

70 setp.{eq|ne|lt|le|gt|ge}.{s16|u32|s32|u64} = pred $2 $2
70 setp.{lo|ls|hi|hs}.u32 = pred u32 u32
70 setp.{eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan}.{f16|f32|f64} = pred $2 $2
70 setp.{eq|lt}.ftz.{f16|f32} = pred $2 $2
90 setp.{lt|neu}.bf16 = pred bf16 bf16
70 setp.lt.{and|or|xor}.{s32|f32} d, a, b, {c|!c} = pred $2 $2 pred
70 setp.le.{and|xor}.{f32|f16x2} past|d, a, b, c = pred $2 $2 pred
70 set.{lt|ne}.{u32|f32|f16}.{s16|u64|f32} = $2 $3 $3
70 set.gt.or.s32.f64 = s32 f64 f64 pred
70 set.{ge|nan}.{u16|u32|f16}.f16 = $2 f16 f16
70 set.ltu.{u32|f16x2}.f16x2 = $1 f16x2 f16x2
90 set.le.{u32|bf16x2}.bf16x2 = $1 bf16x2 bf16x2
70 selp.{b16|u32|f32|s64|f64} = $1 $1 $1 pred
70 slct.{b16|f32|u64}.{s32|f32} = $1 $1 $1 $2
70 slct.ftz.u32.f32 = u32 u32 u32 f32

70 cvt.{u8|s8|u16|s16|u32|s32|u64|s64}.{u8|s8|u16|s16|u32|s32|u64|s64} = b64 b64
70 cvt.sat.{u8|s8|u16|s16}.{u32|s32|u64|s64} = b32 $2
70 cvt.sat.{u32|s32}.{u64|s64} = $1 $2
70 cvt.sat.u{8|16|32|64}.s{8|16|32|64} = b64 b64
70 cvt.sat.s{8|16|32|64}.u$1 = b64 b64
70 cvt.{rni|rzi|rmi|rpi}.{u8|s8|u16|s16|u32|s32|u64|s64}.{f16|f32|f64} = b64 $3
90 cvt.{rni|rmi}.{s16|u32|s64}.bf16 = $2 bf16
70 cvt.{rmi|rpi}.ftz.s32.f32 = s32 f32
70 cvt.{rn|rz|rm|rp}.{f16|f32|f64}.{s8|u16|s16|u32|s32|u64|s64} = $2 b64
90 cvt.{rn|rz|rm|rp}.bf16.{s16|u32|s64} = bf16 $2
70 cvt.{rni|rzi|rmi|rpi}.{f16|f32|f64}.$2 = $2 $2
70 cvt.{rn|rz|rm|rp}.f16.{f32|f64} = f16 $2
70 cvt.{rn|rz|rm|rp}{|.ftz|.sat}.f32.f64 = f32 f64
90 cvt.{rn|rz|rm|rp}.bf16.{f16|f32|f64} = bf16 $2
90 cvt.{rn|rz}.f16.bf16 = f16 bf16
90 cvt.{f32|f64}.{f16|bf16} = $1 $2
70 cvt{|.ftz|.sat}.{f32|f64}.f32 = $2 f32
70 cvt.rpi.ftz.f32.f32 = f32 f32
70 cvt.rn.sat.f32.s32 = f32 s32
80 cvt.{rn|rz}{.relu|.satfinite}.{f16|bf16}.f32 = $3 f32
80 cvt.{rn|rz}{|.relu|.satfinite}.{f16x2|bf16x2}.f32 = $3 f32 f32
80 cvt.rna{|.satfinite}.tf32.f32 = f32 f32
90 cvt.{rn|rz}{|.relu}.tf32.f32 = f32 f32
90 cvt.rn.satfinite{|.relu}.{e4m3x2|e5m2x2}.f32 = b16 f32 f32
90 cvt.rn.satfinite.{e4m3x2|e5m2x2}.f16x2 = b16 f16x2
90 cvt.rn{|.relu}.f16x2.{e4m3x2|e5m2x2} = f16x2 b16
100 cvt.rn.satfinite.{e2m3x2|e3m2x2}.f32 = b16 f32 f32
100 cvt.rn.satfinite.e2m1x2.f32 = b8 f32 f32
100 cvt.rn.f16x2.{e2m3x2|e3m2x2} = f16x2 b16
100 cvt.rn.f16x2.e2m1x2 = f16x2 b8
75 cvt.pack.sat.{u16|s16}.s32 = b32 s32 s32
75 cvt.pack.sat.{u8|s8|u4|s4|u2|s2}.s32.b32 = b32 s32 s32 b32

70 v{add|sub|absdiff|min|max|avrg}{2|4}.{u32|s32}.$3.$3{|.sat|.add} = b32 b32 b32 b32
70 vset{2|4}.{u32|s32}.$2.{lt|eq|ge}{|.add} = b32 b32 b32 b32
70 v{add|sub|absdiff|min|max}.{u32|s32}.$2.$2{|.sat} = b32 b32 b32
70 v{shl|shr}.u32.u32.u32.{clamp|wrap}.add = b32 b32 count b32
";

pub fn all() -> Vec<Form> {
    let mut lines = Vec::new();
    TABLE.lines().filter(|line| !line.is_empty()).for_each(|line| expand(line, 1, &mut lines));
    lines.iter().map(|line| form(line)).collect()
}

fn expand(line: &str, number: u32, lines: &mut Vec<String>) {
    let Some((before, rest)) = line.split_once('{') else { return lines.push(line.into()) };
    let (choices, after) = rest.split_once('}').expect("braces are closed");
    for choice in choices.split('|') {
        let after = after.replace(&format!("${number}"), choice);
        expand(&format!("{before}{choice}{after}"), number + 1, lines);
    }
}

fn form(line: &str) -> Form {
    let (arch, rest) = line.split_once(' ').expect("a line starts with a card");
    let (text, kinds) = rest.split_once(" = ").expect("a line has kinds");
    let mut sources: Vec<_> = kinds.split(' ').map(Class::named).collect();
    let (result, mut text) = (sources.remove(0), text.to_owned());
    if !text.contains(' ') {
        text += " d";
        text.extend(SOURCES[..sources.len()].iter().map(|source| format!(", {source}")));
    }
    Form { text, result, sources, arch: arch.parse().expect("a card is a number") }
}
