//! The standard methods that the tracer knows: who has each, and how it takes its receiver.

use crate::names::{self, is_listed};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;

const SIGNED: &str = "i8 i16 i32 i64 isize";
const UNSIGNED: &str = "u8 u16 u32 u64 usize";
const INTEGERS: &str = "i8 i16 i32 i64 isize u8 u16 u32 u64 usize";
const HALVES: &str = "f16 bf16";

/// Inherent methods of primitive types: the types, the receiver, and the names.
const OF_PRIMITIVES: &[(&str, &str, &str)] = &[
    (
        INTEGERS,
        "X",
        "to_le_bytes to_be_bytes to_ne_bytes to_le to_be swap_bytes reverse_bits
        count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones rotate_left
        rotate_right unbounded_shl unbounded_shr abs_diff midpoint pow div_euclid rem_euclid isqrt
        ilog ilog2 ilog10
        wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_div_euclid
        wrapping_rem_euclid wrapping_neg wrapping_shl wrapping_shr wrapping_pow
        overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem
        overflowing_div_euclid overflowing_rem_euclid overflowing_neg overflowing_shl
        overflowing_shr overflowing_pow
        checked_add checked_sub checked_mul checked_div checked_rem checked_div_euclid
        checked_rem_euclid checked_neg checked_shl checked_shr checked_pow checked_ilog
        checked_ilog2 checked_ilog10
        strict_add strict_sub strict_mul strict_div strict_rem strict_div_euclid strict_rem_euclid
        strict_neg strict_shl strict_shr strict_pow
        saturating_add saturating_sub saturating_mul saturating_div saturating_pow
        unchecked_add unchecked_sub unchecked_mul unchecked_shl unchecked_shr",
    ),
    (
        SIGNED,
        "X",
        "abs unsigned_abs signum is_positive is_negative cast_unsigned checked_isqrt
        wrapping_abs overflowing_abs checked_abs strict_abs saturating_abs saturating_neg
        unchecked_neg wrapping_add_unsigned wrapping_sub_unsigned overflowing_add_unsigned
        overflowing_sub_unsigned checked_add_unsigned checked_sub_unsigned strict_add_unsigned
        strict_sub_unsigned saturating_add_unsigned saturating_sub_unsigned",
    ),
    (
        UNSIGNED,
        "X",
        "cast_signed div_ceil next_multiple_of is_multiple_of is_power_of_two
        next_power_of_two checked_next_power_of_two checked_next_multiple_of checked_signed_diff
        carrying_add borrowing_sub carrying_mul carrying_mul_add wrapping_add_signed
        wrapping_sub_signed overflowing_add_signed overflowing_sub_signed checked_add_signed
        checked_sub_signed strict_add_signed strict_sub_signed saturating_add_signed
        saturating_sub_signed",
    ),
    (
        "u8 char",
        "&'a X",
        "is_ascii is_ascii_alphabetic is_ascii_alphanumeric is_ascii_control
        is_ascii_digit is_ascii_graphic is_ascii_hexdigit is_ascii_lowercase is_ascii_punctuation
        is_ascii_uppercase is_ascii_whitespace to_ascii_lowercase to_ascii_uppercase
        eq_ignore_ascii_case",
    ),
    (
        "f32 f64",
        "X",
        "abs exp exp2 exp_m1 ln log log2 log10 ln_1p sin cos tan sin_cos asin acos atan
        atan2 sinh cosh tanh asinh acosh atanh sqrt cbrt hypot powf powi recip mul_add floor ceil
        trunc round round_ties_even fract to_degrees to_radians div_euclid rem_euclid midpoint
        is_subnormal next_up next_down",
    ),
    (
        "f32 f64 f16 bf16",
        "X",
        "min max clamp signum copysign is_nan is_infinite is_finite is_normal
        is_sign_negative is_sign_positive to_bits to_le_bytes to_be_bytes to_ne_bytes",
    ),
    ("f32 f64 f16 bf16", "&'a X", "total_cmp"),
    (HALVES, "X", "to_f32 to_f64"),
];

/// Their functions that take no receiver.
const CONSTRUCTORS: &[(&str, &str)] = &[
    (INTEGERS, "from_le from_be max_value min_value from_le_bytes from_be_bytes from_ne_bytes"),
    ("f32 f64 f16 bf16", "from_bits from_le_bytes from_be_bytes from_ne_bytes"),
    (HALVES, "from_f32 from_f64"),
    (names::PRIMITIVES, "from try_from default"),
];

const SLICES: &[&str] =
    &["T; [T]", "T, const N: usize; [T; N]", "T, const N: usize; crate::Shared<T, N>"];
const ARRAYS: &[&str] = &["T, const N: usize; [T; N]"];
const OPTIONS: &[&str] = &["T; Option<T>"];
const RESULTS: &[&str] = &["T, E; Result<T, E>"];
const BOTH: &[&str] = &["T; Option<T>", "T, E; Result<T, E>"];
const BOUNDED_RANGES: &[&str] = &["T; ops::Range<T>", "T; ops::RangeInclusive<T>"];
const OPEN_RANGES: &[&str] =
    &["T; ops::RangeFrom<T>", "T; ops::RangeTo<T>", "T; ops::RangeToInclusive<T>"];

/// Inherent methods of other types: their generics with each type, the receiver, and the names.
const OF_OTHERS: &[(&[&str], &str, &str)] = &[
    (&["; bool"], "X", "then then_some"),
    (&["; str"], "&'a X", "len as_bytes"),
    (&["; std::cmp::Ordering"], "X", "reverse then then_with is_eq is_ne is_lt is_le is_gt is_ge"),
    (
        SLICES,
        "&'a [T]",
        "len is_empty get get_unchecked first last split_first split_last split_at
        split_at_checked iter chunks chunks_exact windows contains starts_with ends_with
        partition_point",
    ),
    (
        SLICES,
        "&'a mut [T]",
        "get_mut get_unchecked_mut first_mut last_mut split_first_mut
        split_last_mut split_at_mut split_at_mut_checked iter_mut chunks_mut chunks_exact_mut swap
        reverse fill copy_from_slice clone_from_slice copy_within",
    ),
    (ARRAYS, "X", "map"),
    (ARRAYS, "&'a X", "as_slice"),
    (ARRAYS, "&'a mut X", "as_mut_slice"),
    (
        BOTH,
        "X",
        "unwrap expect unwrap_unchecked unwrap_or unwrap_or_else unwrap_or_default map map_or
        map_or_else and and_then or or_else",
    ),
    (OPTIONS, "X", "is_some_and is_none_or xor zip filter ok_or"),
    (OPTIONS, "&'a X", "is_some is_none as_ref"),
    (OPTIONS, "&'a mut X", "as_mut take replace insert get_or_insert"),
    (&["T; Option<Option<T>>"], "X", "flatten"),
    (&["T; Option<&'a T>", "T; Option<&'a mut T>"], "X", "copied cloned"),
    (&["T, E; Result<&'a T, E>", "T, E; Result<&'a mut T, E>"], "X", "copied cloned"),
    (RESULTS, "X", "is_ok_and ok err"),
    (RESULTS, "&'a X", "is_ok is_err"),
    (BOUNDED_RANGES, "&'a X", "contains is_empty"),
    (OPEN_RANGES, "&'a X", "contains"),
    (&["T; ops::RangeInclusive<T>"], "&'a X", "start end"),
];

/// The methods of a trait. `R` is the receiver, `X` what is behind its references, `Outer` its
/// outermost layer, and `Arg` the first argument.
struct Provided {
    bound: &'static str,
    receiver: &'static str,
    names: &'static str,
    /// The primitives that have them.
    primitives: &'static str,
    /// For a trait that must be imported, an expression that tells whether it is.
    scope: &'static str,
}

const fn prelude(bound: &'static str, receiver: &'static str, names: &'static str) -> Provided {
    Provided { bound, receiver, names, primitives: names::PRIMITIVES, scope: "" }
}

const fn operator(bound: &'static str, name: &'static str, scope: &'static str) -> Provided {
    Provided { scope, ..prelude(bound, "R", name) }
}

const fn iterator(bound: &'static str, receiver: &'static str, names: &'static str) -> Provided {
    Provided { primitives: "", ..prelude(bound, receiver, names) }
}

const PROVIDED: &[Provided] = &[
    prelude("Outer: Layer<Cloned: Clone>", "&'a Outer::Cloned", "clone"),
    prelude("R: Sized", "R", "into try_into"),
    prelude("R: Slice", "&'a R", "into try_into into_iter"),
    prelude("R: Ord + Sized", "R", "min max clamp"),
    prelude("Outer: Layer<Compared: Ord>", "&'a Outer::Compared", "cmp"),
    prelude(
        "Arg: Reference, Outer: Layer<Compared: PartialEq<Arg::Target>>",
        "&'a Outer::Compared",
        "eq ne",
    ),
    prelude(
        "Arg: Reference, Outer: Layer<Compared: PartialOrd<Arg::Target>>",
        "&'a Outer::Compared",
        "partial_cmp lt le gt ge",
    ),
    iterator("R: IntoIterator + Sized", "R", "into_iter"),
    iterator(
        "R: Iterator + Sized",
        "R",
        "rev step_by skip take enumerate zip copied cloned map filter
        filter_map take_while count sum product fold for_each reduce last min max",
    ),
    iterator("X: Iterator", "&'a mut X", "any all find position"),
    iterator("X: ExactSizeIterator", "&'a X", "len"),
    operator("R: ops::Add<Arg> + Sized", "add", "Token.add(Token)"),
    operator("R: ops::Sub<Arg> + Sized", "sub", "Token.sub(Token)"),
    operator("R: ops::Mul<Arg> + Sized", "mul", "Token.mul(Token)"),
    operator("R: ops::Div<Arg> + Sized", "div", "Token.div(Token)"),
    operator("R: ops::Rem<Arg> + Sized", "rem", "Token.rem(Token)"),
    operator("R: ops::BitAnd<Arg> + Sized", "bitand", "Token.bitand(Token)"),
    operator("R: ops::BitOr<Arg> + Sized", "bitor", "Token.bitor(Token)"),
    operator("R: ops::BitXor<Arg> + Sized", "bitxor", "Token.bitxor(Token)"),
    operator("R: ops::Shl<Arg> + Sized", "shl", "Token.shl(Token)"),
    operator("R: ops::Shr<Arg> + Sized", "shr", "Token.shr(Token)"),
    operator("R: ops::Neg + Sized", "neg", "Token.neg()"),
    operator("R: ops::Not + Sized", "not", "Token.not()"),
    Provided { scope: "0u32.__number()", ..prelude("X: Number", "X", "cast") },
    // Only a type parameter comes to these two.
    Provided { primitives: "", ..prelude("X: Float", "X", "min max clamp") },
    Provided {
        bound: "X: Integer",
        receiver: "X",
        names: "count_ones leading_zeros trailing_zeros rotate_left rotate_right reverse_bits
            swap_bytes pow wrapping_add wrapping_sub wrapping_mul wrapping_neg saturating_add
            saturating_sub saturating_mul div_euclid rem_euclid",
        primitives: "",
        scope: "",
    },
    Provided {
        bound: "X: Float",
        receiver: "X",
        names: "abs sqrt cbrt recip signum floor ceil trunc fract round round_ties_even exp exp2
            exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
            atan2 hypot powf powi copysign is_nan is_finite is_infinite mul_add rsqrt",
        primitives: "f32 f64 f16 bf16",
        scope: "0f32.__float()",
    },
];

fn lists() -> impl Iterator<Item = &'static str> {
    let inherent = OF_PRIMITIVES.iter().map(|row| row.2).chain(OF_OTHERS.iter().map(|row| row.2));
    inherent.chain(PROVIDED.iter().map(|row| row.names))
}

pub fn is_method(name: &str) -> bool {
    lists().any(|list| is_listed(list, name))
}

/// Whether some type has a method or a function of this name.
pub fn is_associated(name: &str) -> bool {
    is_method(name) || CONSTRUCTORS.iter().any(|row| is_listed(row.1, name))
}

pub fn primitive_has(primitive: &str, name: &str) -> bool {
    let inherent = OF_PRIMITIVES.iter().map(|&(types, _, names)| (types, names));
    let provided = PROVIDED.iter().map(|row| (row.primitives, row.names));
    let mut rows = inherent.chain(provided).chain(CONSTRUCTORS.iter().copied());
    rows.any(|(types, names)| is_listed(types, primitive) && is_listed(names, name))
}

/// An expression that tells whether the trait with this method is in scope, unless it always is.
pub fn scope_test(name: &str) -> Option<TokenStream> {
    let row = PROVIDED.iter().find(|row| !row.scope.is_empty() && is_listed(row.names, name))?;
    Some(tokens(row.scope))
}

fn provides(bound: &str, name: &str) -> bool {
    PROVIDED.iter().any(|row| row.bound == bound && is_listed(row.names, name))
}

/// A number whose type is still open gets this method from `Integer` or `Float` if that is in scope,
/// and otherwise from a trait of the user's. For each of the two, the test of scope, and an inherent
/// method that such a number lacks.
pub fn open_number_tests(name: &str, span: Span) -> Vec<(TokenStream, Ident)> {
    let tests = [
        ("X: Integer", quote!(0u32.__integer()), "count_zeros"),
        ("X: Float", quote!(0f32.__float()), "to_degrees"),
    ];
    let applies = tests.into_iter().filter(|(bound, ..)| provides(bound, name));
    applies.map(|(_, scope, method)| (scope, Ident::new(method, span))).collect()
}

fn tokens(text: &str) -> TokenStream {
    text.parse().expect("the tables hold Rust")
}

fn idents(list: &str) -> Vec<Ident> {
    list.split_ascii_whitespace().map(|name| format_ident!("{name}")).collect()
}

pub fn impls() -> TokenStream {
    let all: BTreeSet<_> = lists().flat_map(idents).collect();
    let mut output = quote! {
        /// Stand for the methods of these names.
        #[allow(non_camel_case_types)]
        pub mod methods { #(pub struct #all;)* }
    };
    let mut rows = 0usize..;
    for (&(types, receiver, names), row) in OF_PRIMITIVES.iter().zip(&mut rows) {
        output.extend(of_primitives(row, &idents(types), &tokens(receiver), &idents(names)));
    }
    for (&(types, receiver, names), row) in OF_OTHERS.iter().zip(&mut rows) {
        for (generics, ty) in types.iter().filter_map(|text| text.split_once(';')) {
            let (generics, ty) = (tokens(generics), tokens(ty));
            let receiver =
                names::substituted(&tokens(receiver), &|it| (it == "X").then(|| ty.clone()));
            output.extend(idents(names).iter().map(|name| quote! {
                impl<'a, #generics> Inherent<'a, Row<#row>, #ty> for methods::#name where #ty: 'a {
                    type Step = #receiver;
                }
            }));
        }
    }
    for (Provided { bound, receiver, names, scope, .. }, row) in PROVIDED.iter().zip(&mut rows) {
        let (bound, receiver) = (tokens(bound), tokens(receiver));
        let (free, scope) = if scope.is_empty() {
            (quote!(Scope), quote!(Scope))
        } else {
            (quote!(), quote!(Present))
        };
        output.extend(idents(names).iter().map(|name| quote! {
            impl<'a, R: 'a + ?Sized, X: 'a + ?Sized, Outer: 'a, Arg, #free>
                Provided<'a, Row<#row>, R, X, Outer, Arg, #scope> for methods::#name where #bound
            {
                type Step = #receiver;
            }
        }));
    }
    output.extend(rivals_on_untyped_numbers());
    output
}

fn of_primitives(
    row: usize,
    types: &[Ident],
    receiver: &TokenStream,
    names: &[Ident],
) -> TokenStream {
    let (class, first) = (format_ident!("HasRow{row}"), &types[0]);
    let last = &types[types.len() - 1];
    quote! {
        pub trait #class {}

        #(impl #class for #types {})*
        #(impl<'a, X: #class + 'a> Inherent<'a, Row<#row>, X> for methods::#names {
            type Step = #receiver;
        })*

        // With no trait in scope, this compiles only if the row is true.
        const _: () = {
            #[no_implicit_prelude]
            #[allow(unused_imports)]
            mod inherent {
                use ::half::{bf16, f16};

                const _: () = { #(let _ = (<#first>::#names, <#last>::#names);)* };
            }
        };
    }
}

/// rustc looks for no inherent method on a literal whose type is still open, and so would take a
/// trait of the user's in its place. These traits then make the call ambiguous. They leave out the
/// names of `Integer` and `Float`, which have [`open_number_tests`].
fn rivals_on_untyped_numbers() -> TokenStream {
    let by_value =
        OF_PRIMITIVES.iter().filter(|&&(types, receiver, _)| receiver == "X" && types != HALVES);
    let traits = by_value.enumerate().map(|(index, &(types, _, names))| {
        let mut names = idents(names);
        let bound = if types.starts_with('f') { "X: Float" } else { "X: Integer" };
        names.retain(|name| !provides(bound, &name.to_string()));
        let (rival, types) = (format_ident!("NumberNeedsAType{index}"), idents(types));
        let items = quote! {
            pub trait #rival: Sized { #(fn #names(self) -> super::NoOtherMethod { super::any() })* }

            #(impl #rival for #types {})*
        };
        (items, rival)
    });
    let (items, rivals): (Vec<_>, Vec<_>) = traits.unzip();
    quote! {
        #[allow(clippy::wrong_self_convention)]
        mod untyped {
            use half::{bf16, f16};

            #(#items)*
        }

        pub mod untyped_rivals {
            #(pub use super::untyped::#rivals as _;)*
        }
    }
}
