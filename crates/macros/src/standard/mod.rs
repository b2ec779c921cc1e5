//! What the tracer knows of the standard library, for the macros and, as types, for rustc.

pub mod methods;
pub mod routes;
pub mod traits;

use crate::names::is_listed;
use proc_macro2::TokenStream;

/// The functions of the standard library's modules.
pub fn is_function(name: &str) -> bool {
    is_listed("swap replace take drop size_of align_of min max from_fn zip black_box", name)
}

/// How many parameters the closure has that the method or the function takes last.
pub fn closure_arity(name: &str) -> Option<usize> {
    let unary = "map map_or map_or_else and_then filter filter_map take_while for_each any all find
        position partition_point is_some_and is_ok_and is_none_or from_fn";
    let lists = ["then then_with unwrap_or_else or_else", unary, "fold reduce"];
    lists.iter().position(|list| is_listed(list, name))
}

/// The tables, as the `impl`s that `probe::method` declares the traits of.
pub fn impls() -> TokenStream {
    TokenStream::from_iter([methods::impls(), routes::impls()])
}
