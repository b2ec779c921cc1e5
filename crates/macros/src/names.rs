//! Names, and the hints that their spelling gives.
//!
//! A hint only chooses which question to put to rustc. A wrong one leads to a refusal, and never to
//! a wrong answer.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;

pub const PRIMITIVES: &str = "bool char u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64";

pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

pub fn is_primitive(name: &str) -> bool {
    is_listed(PRIMITIVES, name)
}

/// A primitive type by a path that needs no import.
pub fn primitive(name: &str) -> TokenStream {
    let (name, span) = (format_ident!("{name}"), Span::call_site());
    match name == "f16" || name == "bf16" {
        true => quote_spanned!(span=> ::warpsmith::#name),
        false => quote_spanned!(span=> ::core::primitive::#name),
    }
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

pub fn text(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().map_or_else(String::new, |segment| text(&segment.ident))
}

/// Where rustc finds no such method, its error then names the cause.
pub fn method_twin(name: &Ident) -> Ident {
    format_ident!("__{}_with_the_device_attribute", name.unraw(), span = name.span())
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

/// The tokens, with each word replaced for which `replacement` has something.
pub fn substituted(
    tokens: &dyn ToTokens,
    replacement: &dyn Fn(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let substitute = |token: TokenTree| match &token {
        TokenTree::Ident(ident) => replacement(ident).unwrap_or_else(|| token.into()),
        TokenTree::Group(group) => {
            let inner = substituted(&group.stream(), replacement);
            proc_macro2::Group::new(group.delimiter(), inner).into_token_stream()
        }
        _ => token.into(),
    };
    tokens.to_token_stream().into_iter().map(substitute).collect()
}

pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}
