//! What a derive can learn of a type's `Clone` and comparisons, whose code it never sees.

use super::{Impl, Overload, Samples, ops, variant_count};
use crate::data::Data;
use std::cmp::Ordering;
use std::marker::PhantomData;

/// What is known of a type's standard traits.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub is_copy: bool,
    pub clones_by_copy: fn() -> bool,
    /// Whether these do what derived ones would.
    pub equality: bool,
    pub order: bool,
    /// The user's `#[device]` ones, for generic code.
    pub own_equality: fn() -> Option<Impl>,
    pub own_order: fn() -> Option<Impl>,
    /// Whether the type may have an inherent method that is named like one of a derived trait.
    pub has_inherent: fn(&str) -> bool,
}

impl Traits {
    /// Those of the standard library's types, as far as their parts allow.
    pub(crate) const STANDARD: Self = Self {
        is_copy: true,
        clones_by_copy: || true,
        equality: true,
        order: true,
        own_equality: || None,
        own_order: || None,
        has_inherent: |_| true,
    };
}

/// Puts questions to `T`. Where `T` lacks the trait, rustc falls back on the answer in [`Lacking`].
///
/// An enum with no fields has few values, so its comparisons are tried on every pair of them.
pub struct Survey<T>(pub PhantomData<T>);

/// Makes the variant at a position, and gives its tag.
pub type Variants<'a, T> = &'a [(fn() -> T, i128)];

pub trait Lacking<T> {
    fn is_copy(&self) -> bool {
        false
    }

    fn clones_by_copy(&self) -> bool {
        false
    }

    fn equates_tags(&self, _: Variants<'_, T>) -> bool {
        false
    }

    fn orders_tags(&self, _: Variants<'_, T>) -> bool {
        false
    }

    fn has_other_total_order(&self, _: Variants<'_, T>) -> bool {
        false
    }

    fn own_equality(&self) -> Option<Impl> {
        None
    }

    fn own_order(&self) -> Option<Impl> {
        None
    }
}

impl<T> Lacking<T> for Survey<T> {}

fn all_pairs<T>(variants: Variants<'_, T>, agrees: impl Fn(T, T, Ordering) -> bool) -> bool {
    variants.iter().all(|(a, i)| variants.iter().all(|(b, j)| agrees(a(), b(), i.cmp(j))))
}

impl<T: Copy + Data> Survey<T> {
    pub fn is_copy(&self) -> bool {
        true
    }

    /// Rust requires that the `clone` of a `Copy` type be a copy, but does not enforce it.
    #[allow(clippy::clone_on_copy)]
    pub fn clones_by_copy(&self) -> bool {
        let copies = |sample: Box<T>| T::clone(&sample).device_value() == sample.device_value();
        let mut variants = 0..variant_count::<T>().max(1);
        variants.all(|index| {
            Samples::with(|samples| {
                (0..4).all(|_| T::device_sample(samples, index).is_none_or(copies))
            })
        })
    }
}

impl<T: PartialEq> Survey<T> {
    pub fn equates_tags(&self, variants: Variants<'_, T>) -> bool {
        all_pairs(variants, |a, b, tags| [a == b, a != b] == [tags.is_eq(), tags.is_ne()])
    }
}

impl<T: PartialOrd> Survey<T> {
    pub fn orders_tags(&self, variants: Variants<'_, T>) -> bool {
        all_pairs(variants, |a, b, tags| {
            let expected = [tags.is_lt(), tags.is_le(), tags.is_gt(), tags.is_ge()];
            a.partial_cmp(&b) == Some(tags) && [a < b, a <= b, a > b, a >= b] == expected
        })
    }
}

impl<T: Ord> Survey<T> {
    pub fn has_other_total_order(&self, variants: Variants<'_, T>) -> bool {
        let agrees = |&(a, i): &(fn() -> T, i128), &(b, j): &(fn() -> T, i128)| {
            let (least, greatest) = if i < j { (a(), b()) } else { (b(), a()) };
            a().cmp(&b()) == i.cmp(&j) && a().min(b()) == least && a().max(b()) == greatest
        };
        !variants.iter().all(|a| variants.iter().all(|b| agrees(a, b)))
    }
}

impl<T: Overload<ops::PartialEq>> Survey<T> {
    pub fn own_equality(&self) -> Option<Impl> {
        T::__overload()
    }
}

impl<T: Overload<ops::PartialOrd>> Survey<T> {
    pub fn own_order(&self) -> Option<Impl> {
        T::__overload()
    }
}
