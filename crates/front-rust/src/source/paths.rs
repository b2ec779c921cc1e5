//! Tells the standard library's functions from all others, by the path at which each is defined.
//!
//! The path comes from rustc, so no import, alias or lookalike changes it.

use half::{bf16, f16};
use std::any::{type_name, type_name_of_val};

/// The pieces of `text` between the separators that stand outside all angle brackets.
fn split_outside<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, letter) in text.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if !text[..at].ends_with('-') => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                pieces.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// The segments, with no generic arguments. `<T as Trait>::name` gives those of `Trait::name`, and
/// the `<impl T>` of a primitive gives an empty one.
pub(super) fn segments(path: &str) -> Vec<&str> {
    let mut pieces = split_outside(path, "::");
    if let Some(qualified) = pieces[0].strip_prefix('<').and_then(|it| it.strip_suffix('>'))
        && let [_, owner] = split_outside(qualified, " as ")[..]
    {
        pieces.splice(..1, split_outside(owner, "::"));
    }
    pieces.into_iter().filter_map(|piece| piece.split('<').next()).collect()
}

/// The function's own name, if it is one that the library may know.
pub(super) fn standard_name(path: &str) -> Option<&str> {
    let segments = segments(path);
    let (&name, owner) = segments.split_last()?;
    let free = [
        type_name_of_val(&std::mem::swap::<u8>),
        type_name_of_val(&std::mem::replace::<u8>),
        type_name_of_val(&std::mem::take::<u8>),
        type_name_of_val(&std::mem::drop::<u8>),
        type_name_of_val(&std::mem::size_of::<u8>),
        type_name_of_val(&std::mem::align_of::<u8>),
        type_name_of_val(&std::cmp::min::<u8>),
        type_name_of_val(&std::cmp::max::<u8>),
        type_name_of_val(&std::array::from_fn::<u8, 0, fn(usize) -> u8>),
        type_name_of_val(&std::iter::zip::<[u8; 0], [u8; 0]>),
        type_name_of_val(&std::hint::black_box::<u8>),
    ];
    let is_associated = !owner.last()?.starts_with(char::is_lowercase);
    let is_standard = match owner[0] {
        "core" | "std" => is_associated || free.iter().any(|it| self::segments(it) == segments),
        env!("CARGO_CRATE_NAME") => is_associated,
        _ => [type_name::<f16>(), type_name::<bf16>()].iter().any(|it| self::segments(it) == owner),
    };
    is_standard.then_some(name)
}

/// Whether it belongs to a type or a trait, and not to a module.
pub(super) fn is_method(path: &str) -> bool {
    let segments = segments(path);
    segments.iter().rev().nth(1).is_some_and(|owner| !owner.starts_with(char::is_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_of<F>(_: F) -> Option<&'static str> {
        standard_name(type_name::<F>())
    }

    #[test]
    fn standard_functions_go_by_their_own_names() {
        use std::iter::zip as paired;
        assert_eq!(name_of(paired::<[fn() -> u8; 1], [u8; 1]>), Some("zip"));
        assert_eq!(name_of(f32::sqrt), Some("sqrt"));
        assert_eq!(name_of(<u32 as Ord>::max), Some("max"));
        assert_eq!(name_of(<[u8]>::len), Some("len"));
        assert_eq!(name_of(f16::from_f32), Some("from_f32"));
        assert_eq!(name_of(<f16 as crate::Float>::sqrt), Some("sqrt"));
    }

    #[test]
    fn others_of_the_same_names_are_not_standard() {
        assert_eq!(
            standard_name("<core::option::Option<fn() -> u8> as user::Lookalike>::max"),
            None
        );
        assert_eq!(name_of(std::ptr::eq::<u8>), None);
        assert_eq!(name_of(std::iter::from_fn::<u8, fn() -> Option<u8>>), None);
    }
}
