//! A trait of the user's and its `impl`s, whose twins are hidden methods of the trait itself.

use super::{check_trait_impl, conditions, inherent, methods, quiet, twin, twin_signature};
use crate::attributes;
use crate::body::{Home, Role};
use crate::bounds::{add_mirrors, are_of_closure, bounded};
use crate::names::{self, mentions, private, ungrouped};
use crate::standard;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};
use syn::parse::ParseStream;
use syn::{
    Error, Ident, ItemImpl, ItemTrait, Path, Token, TraitItem, TraitItemFn, Type, Visibility,
    parse_quote,
};

/// The item's own braces and their contents, under a new header and with more items at the end.
fn extended(item: &TokenStream, emptied: &dyn ToTokens, more: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(emptied.to_token_stream());
    if let Some(TokenTree::Group(braces)) = item.clone().into_iter().last() {
        let mut body =
            Group::new(Delimiter::Brace, TokenStream::from_iter([braces.stream(), more]));
        body.set_span(braces.span());
        tokens.pop();
        tokens.push(body.into());
    }
    tokens.into_iter().collect()
}

fn may_be_hidden(qualified: &TokenStream, method: &Ident) -> TokenStream {
    let name = names::text(method);
    quote!(#qualified __has_inherent_method(#name))
}

pub fn declaration(tokens: &TokenStream, declared: &ItemTrait) -> syn::Result<TokenStream> {
    attributes::check_item(&declared.attrs)?;
    let (name, arguments) = (&declared.ident, declared.generics.split_for_impl().1);
    if standard::traits::find(&names::text(name)).is_some() {
        let message = "a `#[device]` trait cannot have a standard trait's name; rename it";
        return Err(Error::new(name.span(), message));
    }
    let mut home =
        Home::new(Role::OfTrait, &declared.generics, quote!(<Self as #name #arguments>::));
    // With `Sized`, the twins leave the trait fit for `dyn` on the host.
    home.predicates.push(parse_quote!(Self: ::core::marker::Sized + ::warpsmith::Data));
    for syn::TypeParam { ident, .. } in declared.generics.type_params() {
        if !home.closures.contains(ident) {
            home.predicates.push(parse_quote!(#ident: ::warpsmith::Data));
        }
    }

    let mut header = ItemTrait { items: Vec::new(), ..declared.clone() };
    add_mirrors(&mut header.supertraits);
    let (support, quiet) = (private(Span::call_site()), quiet());
    let (mut twins, mut all_errors, mut with_receiver) = (quote!(), quote!(), Vec::new());
    for item in &declared.items {
        match item {
            TraitItem::Fn(method @ TraitItemFn { attrs, sig, default, .. }) => {
                attributes::check_item(attrs)?;
                home.may_be_hidden = may_be_hidden(&home.qualifier, &sig.ident);
                let (twin, errors) = match default {
                    Some(block) => twin(sig, block, &home),
                    None => {
                        let (signature, asked) = (twin_signature(sig, &home), &home.may_be_hidden);
                        let missing = quote!(#support::twin(|| { #asked; #support::any() }));
                        (quote!(#signature { #missing }), quote!())
                    }
                };
                let conditions = conditions(attrs);
                twins.extend(quote!(#conditions #quiet #[doc(hidden)] #twin));
                all_errors.extend(errors);
                with_receiver.extend(sig.receiver().map(|_| method));
            }
            TraitItem::Type(syn::TraitItemType { attrs, ident, generics, bounds, .. })
                if generics.params.is_empty()
                    && conditions(attrs).is_empty()
                    && !are_of_closure(bounds) =>
            {
                let mut all = bounds.clone();
                add_mirrors(&mut all);
                let mirrors = all.iter().skip(bounds.len());
                let predicate = parse_quote!(Self::#ident: ::warpsmith::Data #(+ #mirrors)*);
                header.generics.make_where_clause().predicates.push(predicate);
            }
            _ => {}
        }
    }
    let lacking = format!("a kernel calls an `impl` of `{name}` that lacks `#[device]`");
    twins.extend(quote! {
        /// Only `#[device]` overrides this, and each twin calls it.
        #[doc(hidden)]
        fn __has_inherent_method(_: &::core::primitive::str) -> ::core::primitive::bool
        where
            Self: ::core::marker::Sized,
        {
            const { ::core::panic!(#lacking) }
        }
    });
    let (item, companion) = (extended(tokens, &header, twins), companion(declared, &with_receiver));
    Ok(quote!(#item #companion #all_errors))
}

/// A macro with the trait's name, which `use` carries with it. It tells an `impl` the names of the
/// methods, since those that keep their defaults do not show there.
fn companion(declared: &ItemTrait, methods: &[&TraitItemFn]) -> TokenStream {
    // An exported macro lands in the crate's root, so no two may share a name.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let ItemTrait { vis, ident, .. } = declared;
    let mut hasher = DefaultHasher::new();
    (ident.span().unwrap().file(), COUNT.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
    let unique = format_ident!("__device_{}_{:x}", names::text(ident), hasher.finish());
    let export = matches!(vis, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let methods = methods.iter().map(|TraitItemFn { attrs, sig, .. }| {
        let is_generic = sig.generics.params.len() > sig.generics.lifetimes().count()
            || mentions(&sig.inputs, &|word| word == "impl");
        let (name, can_be_named) = (&sig.ident, !is_generic && conditions(attrs).is_empty());
        quote!(#name #can_be_named)
    });
    quote! {
        #export
        #[doc(hidden)]
        #[allow(unused_macros, non_local_definitions)]
        macro_rules! #unique {
            ($($block:tt)*) => { ::warpsmith::__private::has_inherent!(#(#methods)*; $($block)*) };
        }

        #[doc(hidden)]
        #[allow(unused_imports)]
        #vis use #unique as #ident;
    }
}

/// What the companion expands to.
pub fn has_inherent(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let mut methods = Vec::new();
    while input.parse::<Option<Token![;]>>()?.is_none() {
        methods.push((input.parse()?, input.parse::<syn::LitBool>()?.value));
    }
    let ItemImpl { generics, trait_, self_ty, .. } = input.parse()?;
    let path = trait_.map(|(_, path, _)| path);
    Ok(inherent::test(&generics, &self_ty, &quote!(<Self as #path>::), &methods))
}

pub fn implementation(
    tokens: &TokenStream,
    block: &ItemImpl,
    path: &Path,
) -> syn::Result<TokenStream> {
    let name = names::last_name(path);
    if standard::traits::is_unsupported(&name) {
        let message = format!("kernels cannot call your `{name}`; write a method of your own");
        return Err(Error::new_spanned(path, message));
    }
    if let Type::Slice(slice) = ungrouped(&block.self_ty) {
        let message = "`#[device]` needs a type with a size; implement the trait for `&[T]`";
        return Err(Error::new_spanned(slice, message));
    }
    check_trait_impl(block)?;
    let mut home = Home::of_impl(Role::OfTrait, block, quote!(<Self as #path>::));
    let (quiet, mut twins, mut all_errors) = (quiet(), quote!(), quote!());
    for method in methods(block) {
        home.may_be_hidden = may_be_hidden(&home.qualifier, &method.sig.ident);
        let (twin, errors) = twin(&method.sig, &method.block, &home);
        let conditions = conditions(&method.attrs);
        twins.extend(quote!(#conditions #quiet #twin));
        all_errors.extend(errors);
    }

    let mut companion = path.clone();
    for segment in &mut companion.segments {
        segment.arguments = syn::PathArguments::None;
    }
    let (generics, ty, support) = (&block.generics, &block.self_ty, private(Span::call_site()));
    twins.extend(quote! {
        #quiet
        fn __has_inherent_method(name: &::core::primitive::str) -> ::core::primitive::bool {
            use #support::lacks_the_device_attribute as __Companion;
            {
                use #companion as __Companion;
                (__Companion!(impl #generics #path for #ty {}))(name)
            }
        }
    });
    // A method of an `impl` cannot ask more of the generics than the `impl` does.
    let header = ItemImpl { items: Vec::new(), generics: bounded(generics).1, ..block.clone() };
    let item = extended(tokens, &header, twins);
    Ok(quote!(#[allow(clippy::multiple_bound_locations)] #item #all_errors))
}
