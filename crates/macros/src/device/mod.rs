//! `#[device]`: the twins of a function, of an `impl` or of a trait.
//!
//! A twin has the signature of its original, so that a call of it infers the same generics. Its
//! result's type carries the description of the body.

pub mod inherent;
mod overloads;
pub mod traits;

use crate::attributes;
use crate::body::{self, Description, Home, Role};
use crate::bounds::{bounded, bounded_type};
use crate::names::{self, is_listed, mentions, private};
use crate::standard;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Block, Error, FnArg, Generics, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl,
    ReturnType, Signature, Type, Visibility,
};

/// The item and its twins. The item's own tokens go back untouched: taken apart, they would lose
/// the grouping of a macro's `$value`.
pub fn expand(tokens: TokenStream, item: &Item) -> TokenStream {
    let beside = |twins| quote!(#tokens #twins);
    let expanded = match item {
        Item::Fn(function) => function_twin(function).map(beside),
        Item::Trait(declared) => traits::declaration(&tokens, declared),
        Item::Impl(block @ ItemImpl { trait_: Some((_, path, _)), .. }) => {
            match standard::traits::find(&names::last_name(path)) {
                Some(known) => overloads::mirror(block, path, known).map(beside),
                None if block.items.is_empty() && is_listed("Eq Copy", &names::last_name(path)) => {
                    Ok(tokens.clone())
                }
                None => traits::implementation(&tokens, block, path),
            }
        }
        Item::Impl(block) => method_twins(block).map(beside),
        _ => Err(Error::new(
            Span::call_site(),
            "`#[device]` goes on a function, a trait or an `impl`; a struct or an enum needs \
             `#[derive(Data)]`",
        )),
    };
    expanded.unwrap_or_else(|error| beside(error.into_compile_error()))
}

/// Keeps lints to the user's own copy of the code.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, overflowing_literals, arithmetic_overflow, unconditional_panic)]
        #[allow(unsafe_op_in_unsafe_fn, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// The type that shares a function's name, so that `use` carries both.
pub fn namesake(visibility: &Visibility, name: &Ident) -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name {}
    }
}

fn function_twin(ItemFn { attrs, vis, sig, block }: &ItemFn) -> syn::Result<TokenStream> {
    attributes::check_item(attrs)?;
    let (name, quiet) = (&sig.ident, quiet());
    let home = Home::new(Role::Function, &Generics::default(), quote!());
    let (twin, errors) = twin(sig, block, &home);
    let namesake = namesake(vis, name);
    Ok(quote!(#namesake #quiet impl #name { #[doc(hidden)] #vis #twin } #errors))
}

fn method_twins(block: &ItemImpl) -> syn::Result<TokenStream> {
    attributes::check_item(&block.attrs)?;
    let home = Home::of_impl(Role::Inherent, block, quote!(<Self>::));
    let (mut twins, mut all_errors) = (quote!(), quote!());
    for ImplItemFn { attrs, vis, sig, block, .. } in methods(block) {
        attributes::check_item(attrs)?;
        let (conditions, (twin, errors)) = (conditions(attrs), twin(sig, block, &home));
        twins.extend(quote!(#conditions #[doc(hidden)] #vis #twin));
        all_errors.extend(errors);
    }
    let (generics, ty, quiet) = (bounded(&block.generics).1, &block.self_ty, quiet());
    let where_clause = &generics.where_clause;
    Ok(quote!(#quiet impl #generics #ty #where_clause { #twins } #all_errors))
}

fn methods(block: &ItemImpl) -> impl Iterator<Item = &ImplItemFn> {
    block
        .items
        .iter()
        .filter_map(|item| if let ImplItem::Fn(method) = item { Some(method) } else { None })
}

/// An `impl` of a trait must show every method, or a default would be taken for one that it has.
fn check_trait_impl(block: &ItemImpl) -> syn::Result<()> {
    attributes::check_item(&block.attrs)?;
    block.items.iter().try_for_each(|item| match item {
        ImplItem::Fn(method) => attributes::check_item(&method.attrs),
        ImplItem::Const(constant) => attributes::check_item(&constant.attrs),
        ImplItem::Type(ty) => attributes::check_item(&ty.attrs),
        _ => Err(Error::new_spanned(
            item,
            "`#[device]` cannot see the methods that a macro writes; let the macro write the whole `impl`",
        )),
    })
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attributes::is_condition(attribute));
    conditions.map(ToTokens::to_token_stream).collect()
}

/// The twin, and the errors in the body.
fn twin(original: &Signature, block: &Block, home: &Home) -> (TokenStream, TokenStream) {
    let Description { prologue, function, errors } = body::describe(original, block, home);
    let (signature, support) = (twin_signature(original, home), private(Span::call_site()));
    (quote!(#signature { #prologue #support::twin(move || #function) }), errors)
}

fn twin_signature(original: &Signature, home: &Home) -> TokenStream {
    let support = private(Span::call_site());
    let result = match &original.output {
        ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => quote!(#support::Never),
        ReturnType::Type(_, ty) if !mentions(ty, &|word| word == "impl") => quote!(#ty),
        _ => quote!(()),
    };
    let step = original.receiver().map(|syn::Receiver { ty, .. }| quote!(#support::At<#ty>));
    let inputs = original.inputs.iter().enumerate().map(|(index, input)| match input {
        // A standard method's name has a stand-in that takes `&mut self`, and a twin must come first.
        FnArg::Receiver(receiver) => match &*receiver.ty {
            Type::Reference(syn::TypeReference { lifetime, elem, .. })
                if standard::methods::is_method(&names::text(&original.ident)) =>
            {
                quote!(self: &#lifetime #elem)
            }
            _ => quote!(#receiver),
        },
        FnArg::Typed(syn::PatType { ty, .. }) => {
            let (argument, ty) = (body::argument(index), bounded_type(ty));
            quote!(#argument: #ty)
        }
    });
    let (name, namesake) = match home.role {
        // A call of such a name may be a constructor's, so it looks for the twin as a method.
        Role::Function if names::is_capitalised(&names::text(&original.ident)) => {
            (format_ident!("__twin"), quote!(self,))
        }
        Role::Function => (format_ident!("__twin"), quote!()),
        _ => (names::method_twin(&original.ident), quote!()),
    };
    let mut generics = bounded(&original.generics).1;
    generics.make_where_clause().predicates.extend(home.predicates.iter().cloned());
    let (unsafety, where_clause) = (original.unsafety, &generics.where_clause);
    quote! {
        #unsafety fn #name #generics(#namesake #(#inputs),*)
            -> #support::Call<#result, impl Fn() -> #support::Function + Copy, #step> #where_clause
    }
}
