//! The attributes that are known to leave a function's meaning alone.
//!
//! Any other could remove code, or be a macro that rewrites it after its twin has been made.

use crate::names::{self, is_listed};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Meta, Token};

const HARMLESS: &str = "allow expect warn deny forbid doc inline cold must_use deprecated
    track_caller target_feature no_mangle export_name unsafe";

fn is_harmless(meta: &Meta) -> bool {
    let segments = &meta.path().segments;
    let first = segments.first().map_or_else(String::new, |segment| names::text(&segment.ident));
    match (meta, segments.len()) {
        (Meta::List(list), 1) if first == "cfg_attr" => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|parts| parts.iter().skip(1).all(is_harmless)),
        (_, 1) => is_listed(HARMLESS, &first),
        _ => is_listed("rustfmt clippy diagnostic", &first),
    }
}

pub fn is_condition(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
}

/// For an attribute inside a function.
pub fn check(attribute: &Attribute) -> syn::Result<()> {
    let name = names::last_name(attribute.path());
    let message = match &*name {
        _ if is_harmless(&attribute.meta) => return Ok(()),
        "cfg" | "cfg_attr" => format!("kernels cannot hold this `#[{name}]`; write `if cfg!(..)`"),
        _ => {
            format!("kernels cannot follow `#[{name}]`; put it above `#[device]`, or leave it out")
        }
    };
    Err(Error::new(attribute.span(), message))
}

/// For those on a function or an `impl`, whose twins take over their `cfg`s.
pub fn check_item(attributes: &[Attribute]) -> syn::Result<()> {
    attributes.iter().filter(|attribute| !is_condition(attribute)).try_for_each(check)
}
