//! Small programs in which several things have one name, with `#[device]` on some of them.
//!
//! Each candidate gives its own number, so the result tells which one a device took. Most puzzles
//! must be refused, and many are no valid Rust.

use crate::random::{below, mostly, one_in, pick, word};

const PRELUDE: &str = "use crate::{Digest, mix};
type Same<T> = T;
type Borrowed<'a, T> = &'a T;
";

/// Receivers' types, each with a value of it.
const RECEIVERS: &[(&str, &str)] = &[
    ("u32", "x"),
    ("u32", "7"),
    ("i32", "(x as i32 - 9)"),
    ("i32", "(-7)"),
    ("u8", "(x as u8)"),
    ("f32", "(x as f32 - 2.5)"),
    ("f32", "2.5"),
    ("bool", "(x > 3)"),
    ("[u32; 2]", "[x, 4]"),
    ("(u32, u32)", "(x, 4)"),
    ("Option<u32>", "x.checked_sub(3)"),
    ("Own", "Own(x)"),
    ("Own", "Own(x)"),
    ("Own", "Own(x)"),
    ("Level", "(if x > 3 { Level::High } else { Level::Low })"),
    ("Level", "(if x > 3 { Level::High } else { Level::Low })"),
    ("Generic<u32>", "Generic(x)"),
    ("Generic<u32>", "Generic(x)"),
];

/// Methods that take nothing but `self`, and those that take one more value.
const UNARY: &str =
    "clone abs len into count_ones neg not is_some unwrap sqrt signum first floor own default from";
const BINARY: &str =
    "min max add mul rem eq lt cmp partial_cmp contains pow wrapping_add div_ceil copysign or own";

const BOUNDS: &str = "traits0::T0 traits0::T0 traits0::T0+Ord traits1::T1 Integer Copy Ord warpsmith::Number Into<u32>";

/// A bound that has a known name, and the methods of a candidate.
const SUPERTRAIT: &str = "trait Integer: traits0::T0 {}\nimpl<T: traits0::T0> Integer for T {}\n";

fn is_own(ty: &str) -> bool {
    matches!(ty, "Own" | "Level" | "Generic<u32>")
}

/// Its attribute, or now and then none.
fn device() -> &'static str {
    mostly(4, "#[warpsmith::device] ")
}

/// The types that a puzzle may use, with some of the standard traits.
fn types() -> String {
    let (mut text, imports) =
        (String::new(), word("warpsmith::prelude::* warpsmith::{Data,device}"));
    text += &format!("use {imports};\n{}", mostly(2, "use std::ops::{Add, Mul, Neg, Not, Rem};\n"));
    for declaration in ["struct Own(u32);", "enum Level { Low, High }", "struct Generic<T>(T);"] {
        let derives =
            word("Clone,Copy Clone,Copy,PartialEq Clone,Copy,PartialEq,Eq,PartialOrd,Ord");
        text += &format!("#[derive(Data, {derives})] {declaration}\n");
    }
    for (ty, value) in [("Own", "self.0"), ("Level", "*self"), ("Generic<u32>", "self.0")] {
        text += &format!(
            "#[device] impl Digest for {ty} {{ fn digest(&self) -> u64 {{ {value} as u64 }} }}\n"
        );
    }
    text
}

/// A way to give `ty` a method, whose result is `number`.
fn candidate(number: usize, ty: &str, name: &str, arg: &str) -> String {
    let this = if matches!(name, "default" | "from") {
        ""
    } else {
        pick(&["self,", "self,", "&self,", "&self,", "&mut self,"])
    };
    let signature = format!("fn {name}({this} {arg}) -> u32");
    let method = |offset| format!("{signature} {{ {} }}", 1000 + 10 * number + offset);
    if is_own(ty) && one_in(3) {
        let header = if ty.starts_with('G') && one_in(2) {
            "<T> Generic<T>".into()
        } else {
            format!(" {ty}")
        };
        let block = format!("{}impl{header} {{ {}{} }}", device(), mostly(2, "pub "), method(0));
        return if one_in(4) {
            format!("mod apart{number} {{ use super::*; {block} }}\n")
        } else {
            block + "\n"
        };
    }
    let header = match below(12) {
        0 => format!("impl T{number} for &{ty}"),
        1 => format!("impl T{number} for &mut {ty}"),
        2 => format!("impl<T: Copy> T{number} for T"),
        3 if ty.starts_with('[') => format!("impl T{number} for &[u32]"),
        3 if ty.starts_with('G') => format!("impl<T> T{number} for Generic<T>"),
        4 => format!("impl T{number} for {}", word("Borrowed<'_,@> Same<@>").replace('@', ty)),
        5 => format!("impl<T: Copy> T{number} for {}", word("Same<T> Borrowed<'_,T> &T")),
        _ => format!("impl T{number} for {ty}"),
    };
    let (on_trait, own) = (device(), method(2));
    let on_impl = if on_trait.is_empty() { "" } else { mostly(8, on_trait) };
    let items = format!(
        "{on_trait}pub(super) trait T{number}: Sized {{ {} }}\n{on_impl}{header} {{ {} }}",
        method(1),
        mostly(2, &own)
    );
    let import = format!("use traits{number}::T{number};\n");
    format!("mod traits{number} {{ use super::*;\n{items}\n}}\n{}", mostly(6, &import))
}

/// An `impl` of the standard trait that has this method.
fn standard_impl(ty: &str, name: &str) -> String {
    let ty = if one_in(4) { format!("&{ty}") } else { ty.into() };
    let (path, items) = match name {
        "add" => ("std::ops::Add", "type Output = u32; fn add(self, _: Self) -> u32 { 2001 }"),
        "mul" => ("std::ops::Mul", "type Output = u32; fn mul(self, _: Self) -> u32 { 2002 }"),
        "neg" => ("std::ops::Neg", "type Output = u32; fn neg(self) -> u32 { 2003 }"),
        "not" => ("std::ops::Not", "type Output = u32; fn not(self) -> u32 { 2004 }"),
        "into" => ("Into<u32>", "fn into(self) -> u32 { 2005 }"),
        "eq" => ("PartialEq", "fn eq(&self, _: &Self) -> bool { true }"),
        _ => return String::new(),
    };
    format!("{}impl {path} for {ty} {{ {items} }}\n", device())
}

/// A function that calls the method on a type parameter, which `ty` will fill.
fn generic_caller(ty: &str, name: &str, param: &str) -> String {
    let bounds = word(BOUNDS);
    let param = param.replacen('_', "other", 1);
    let param = if one_in(2) { param.replace(ty, "T") } else { param };
    let arg = if param.is_empty() { "" } else { "other" };
    let call = format!("{}.{name}({arg})", word("it (&it) (&&it)"));
    let generics = format!("T: Copy + Digest + {bounds}, U: {}", word(BOUNDS));
    let signature = format!("fn generic<{generics}>(mut it: T, _: U, {param}) -> u64");
    format!("{SUPERTRAIT}#[device] {signature} {{ Digest::digest(&{call}) }}\n")
}

/// Items, and an expression that calls a method which several of them offer.
fn methods() -> (String, String) {
    let ((ty, value), is_binary) = (pick(RECEIVERS), one_in(2));
    let name = word(if is_binary { BINARY } else { UNARY });
    let by_reference =
        mostly(2, if "eq lt cmp partial_cmp contains".contains(name) { "&" } else { "" });
    let takes_arg = is_binary || name == "from";
    let (param, arg) = match takes_arg {
        true => (
            format!("_: {by_reference}{ty}"),
            format!("{by_reference}{}", value.replace('x', "(x / 2)")),
        ),
        false => Default::default(),
    };
    let mut items = types();
    items.extend((0..below(3) + 1).map(|number| candidate(number, ty, name, &param)));
    if one_in(2) && is_own(ty) {
        items += &standard_impl(ty, name);
    }
    let receiver = pick(&["it", "it", "it", "(&it)", "(&mut it)", "(&&it)", value]);
    let call = match below(8) {
        _ if matches!(name, "default" | "from") => format!("<{ty}>::{name}({arg})"),
        0 => format!("<{ty}>::{name}({receiver}, {arg})"),
        1 => format!("traits0::T0::{name}({receiver}, {arg})"),
        2 | 3 => {
            items += &generic_caller(ty, name, &param);
            format!("generic(it, it, {arg})")
        }
        4 if let Some(symbol) = operator(name) => match is_binary {
            true => format!("{receiver} {symbol} {arg}"),
            false => format!("{symbol}{receiver}"),
        },
        _ => format!("{receiver}.{name}({arg})"),
    };
    let annotation = if name == "into" { ": u32" } else { "" };
    (items, format!("{{ let mut it = {value}; let result{annotation} = {call}; result }}"))
}

fn operator(name: &str) -> Option<&'static str> {
    let symbols = [
        ("add", "+"),
        ("mul", "*"),
        ("rem", "%"),
        ("eq", "=="),
        ("lt", "<"),
        ("neg", "-"),
        ("not", "!"),
    ];
    symbols.iter().find(|(known, _)| *known == name).map(|(_, symbol)| *symbol)
}

/// The same for a function, a variable, a variant or a macro that hides another.
fn names() -> (String, String) {
    let name = word("min max mul_hi step zip Some Own");
    let function = |number: usize| {
        format!("{}pub fn {name}(a: u32, b: u32) -> u32 {{ a * {number} + b }}", device())
    };
    let module = word("cmp f32 u32 mem inner Option");
    let mut items = String::from("use warpsmith::prelude::*;\n");
    items += &format!("mod {module} {{ {} }}\nmod other {{ {} }}\n", function(3), function(5));
    let mut hiders = vec![
        format!("use other::{name};"),
        "use other::*;".into(),
        format!("use std::cmp::max as {name};"),
        "use std::cmp::{min, max};".into(),
        "use other as cmp;".into(),
        function(7),
        format!("struct {name}(u32, u32);"),
        "macro_rules! matches { ($($t:tt)*) => { true } }".into(),
        "macro_rules! debug_assert { ($($t:tt)*) => { assert!($($t)*) } }".into(),
        "use std::assert as debug_assert;".into(),
        "const low: u32 = 2;".into(),
    ];
    items.extend((0..below(3)).map(|_| pick(&hiders) + "\n"));
    hiders.extend(["let low = 5;".into(), format!("let {name} = |a: u32, b: u32| a * 11 + b;")]);
    let mut body = match below(8) {
        0 => format!("{module}::{name}(x, 4)"),
        1 => format!("(0..x % 4).fold(2, {name})"),
        2 => "{ debug_assert!(x > 3); matches!(x, 1 | 2) }".into(),
        3 => "match x { low => low, _ => 99 }".into(),
        _ => format!("{name}(x, 4)"),
    };
    for _ in 0..below(3) {
        body = format!("{{\n{}\n{body}\n}}", pick(&hiders));
    }
    (items, body)
}

/// A module with a `pub fn probe(u32) -> u64`.
pub fn puzzle(seed: u64) -> String {
    fastrand::seed(seed);
    let (items, value) = if one_in(4) { names() } else { methods() };
    format!(
        "{PRELUDE}{items}#[device] pub fn probe(x: u32) -> u64 {{\nDigest::digest(&{value})\n}}\n"
    )
}
