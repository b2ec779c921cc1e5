//! The steps that rustc tries, in order, between a receiver and a method's `self`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// Each is a call in every witness of a method. This is enough for a slice's method on `&&&[T; N]`.
pub const MOST_STEPS: usize = 10;

const MOST_REFERENCES: u32 = 3;
const SHARED: &str = "&'a ";
const MUTABLE: &str = "&'a mut ";

/// Every way to put references before a type, outermost first.
fn prefixes() -> impl Iterator<Item = Vec<&'static str>> {
    let of_depth = |depth: u32| {
        let layer =
            |choice: u32, level: u32| if choice >> level & 1 == 0 { SHARED } else { MUTABLE };
        (0..1u32 << depth).map(move |choice| (0..depth).map(|level| layer(choice, level)).collect())
    };
    (0..=MOST_REFERENCES).flat_map(of_depth)
}

/// The `impl` for a method that takes `goal`, on `leaf` behind the references `prefix`.
fn route(generics: &str, prefix: &[&str], leaf: &str, goal: &str) -> Option<TokenStream> {
    let levels = (0..=prefix.len()).map(|level| prefix[level..].concat() + leaf);
    let all = levels.flat_map(|ty| ["", SHARED, MUTABLE].map(|borrow| format!("{borrow}{ty}")));
    let mut steps = Vec::new();
    for step in all.take_while(|step| step != goal) {
        // No method takes a slice or a `str` by value.
        if !steps.contains(&step) && step != "[T]" && step != "str" {
            steps.push(step);
        }
    }
    if steps.len() > MOST_STEPS {
        return None;
    }
    let list = steps.iter().rfold("End".to_owned(), |rest, step| format!("Then<{step}, {rest}>"));
    let receiver = prefix.concat() + leaf;
    let text = format!(
        "#[diagnostic::do_not_recommend]
        impl<'a, {generics}> Reach<'a, {receiver}> for At<{goal}> where {leaf}: 'a {{
            type Before = {list};
        }}"
    );
    Some(text.parse().expect("it is Rust"))
}

pub fn impls() -> TokenStream {
    let mut output = TokenStream::new();
    for prefix in prefixes() {
        output.extend(route("T", &prefix, "T", "T"));
        for borrow in [SHARED, MUTABLE] {
            // Otherwise the goal is one of the receiver's own layers, which the line above covers.
            if prefix.last() != Some(&borrow) {
                for (generics, leaf) in [("T", "T"), ("T", "[T]"), ("", "str")] {
                    output.extend(route(generics, &prefix, leaf, &format!("{borrow}{leaf}")));
                }
            }
            for leaf in ["[T; N]", "crate::Shared<T, N>"] {
                output.extend(route("T, const N: usize", &prefix, leaf, &format!("{borrow}[T]")));
            }
        }
    }
    for count in 0..=MOST_STEPS {
        let steps: Vec<_> = (0..count).map(|index| format_ident!("S{index}")).collect();
        let list = steps.iter().rfold(quote!(End), |rest, step| quote!(Then<#step, #rest>));
        let padding = (count..MOST_STEPS).map(|_| quote!(Padding));
        output.extend(quote! {
            impl<#(#steps),*> Padded for #list {
                type Tuple = (#(#steps,)* #(#padding,)*);
            }
        });
    }
    output
}
