//! What the macros can tell from spelling alone.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;

/// The methods of the standard library that the tracer knows, less the families in `is_std_method`.
const STD_METHODS: &str = "
    clone into try_into cast eq ne lt le gt ge cmp partial_cmp min max clamp add sub mul div rem neg not
    then then_some then_with reverse is_eq is_ne is_lt is_le is_gt is_ge
    to_le_bytes to_be_bytes to_ne_bytes to_le to_be swap_bytes reverse_bits cast_signed cast_unsigned
    count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones rotate_left
    rotate_right unbounded_shl unbounded_shr abs unsigned_abs abs_diff signum is_positive is_negative
    midpoint pow div_euclid rem_euclid div_ceil next_multiple_of is_multiple_of is_power_of_two
    next_power_of_two isqrt ilog ilog2 ilog10 carrying_add borrowing_sub carrying_mul carrying_mul_add
    to_ascii_lowercase to_ascii_uppercase eq_ignore_ascii_case
    exp exp2 exp_m1 ln log log2 log10 ln_1p sin cos tan sin_cos asin acos atan atan2 sinh cosh tanh
    asinh acosh atanh sqrt rsqrt cbrt hypot powf powi recip mul_add copysign floor ceil trunc round
    round_ties_even fract to_degrees to_radians is_nan is_infinite is_finite is_normal is_subnormal
    is_sign_negative is_sign_positive total_cmp next_up next_down to_bits to_f32 to_f64
    is_some is_none is_ok is_err is_some_and is_ok_and is_none_or unwrap expect unwrap_unchecked
    unwrap_or unwrap_or_else unwrap_or_default map map_or map_or_else and and_then or or_else xor zip
    filter flatten copied cloned ok err ok_or as_ref as_mut take replace insert get_or_insert
    len is_empty as_slice as_mut_slice as_bytes get get_mut get_unchecked get_unchecked_mut first
    first_mut last last_mut split_first split_first_mut split_last split_last_mut split_at
    split_at_mut split_at_checked split_at_mut_checked iter iter_mut into_iter chunks chunks_mut
    chunks_exact chunks_exact_mut windows swap fill copy_from_slice clone_from_slice copy_within
    contains starts_with ends_with partition_point start end
    rev step_by skip enumerate take_while filter_map count sum product fold for_each reduce any all
    find position";

const FAMILIES: [&str; 7] =
    ["wrapping_", "overflowing_", "checked_", "saturating_", "strict_", "unchecked_", "is_ascii"];

const PRIMITIVES: &str = "bool char u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64";

pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

pub fn is_std_method(name: &str) -> bool {
    is_listed(STD_METHODS, name) || FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Whether only rustc can know the type of the method's result. That of `len` tells a slice's from
/// a vector's.
pub fn has_inferred_result(name: &str) -> bool {
    is_listed("into try_into cast sum product len", name)
        || name.contains("from") && !name.ends_with("slice")
}

/// Whether the method may give a `None` or an `Err` without the tracer seeing what `Some` would hold.
pub fn may_lack_payload(name: &str, arity: usize) -> bool {
    is_listed("then map and_then and copied cloned reduce find position last", name)
        || is_listed("min max", name) && arity == 0
}

/// How many parameters the closure has that the method takes last.
pub fn closure_arity(name: &str) -> Option<usize> {
    let unary = "map map_or map_or_else and_then filter filter_map take_while for_each any all find
        position partition_point is_some_and is_ok_and is_none_or from_fn";
    let lists = ["then then_with unwrap_or_else or_else", unary, "fold reduce"];
    lists.iter().position(|list| is_listed(list, name))
}

pub fn is_primitive(name: &str) -> bool {
    is_listed(PRIMITIVES, name)
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

pub fn text(ident: &Ident) -> String {
    ident.unraw().to_string()
}

/// Stands for a method's name in a trait's arguments. It is FNV-1a.
pub fn hash(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

pub fn method_twin(name: &Ident) -> Ident {
    format_ident!("__device_{}", name.unraw(), span = name.span())
}

/// Errors point at the user's code, but lints know that it is ours.
pub fn generated_at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The path of the runtime's support for the macros.
pub fn private(span: Span) -> TokenStream {
    quote_spanned!(generated_at(span)=> ::warpsmith::__private)
}

/// Whether any word of `tokens` passes the test.
pub fn mentions(tokens: &dyn ToTokens, test: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => test(&ident),
        TokenTree::Group(group) => mentions(&group.stream(), test),
        _ => false,
    })
}
