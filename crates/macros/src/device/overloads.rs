//! An `impl` of a standard trait, whose twins go in an `Overload` for the same types.

use super::{check_trait_impl, conditions, inherent, methods, quiet};
use crate::body::{self, Description, Home, Role};
use crate::bounds::{bounded, type_argument};
use crate::names::{self, private};
use crate::standard::traits::Trait;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{ItemImpl, Path};

pub fn mirror(block: &ItemImpl, path: &Path, known: &Trait) -> syn::Result<TokenStream> {
    check_trait_impl(block)?;
    let (support, quiet) = (private(Span::call_site()), quiet());
    let (module, name) = (format_ident!("{}", known.module), format_ident!("{}", known.name));
    let operand = type_argument(path).map_or(quote!(Self), |operand| quote!(#operand));
    let (param, parameters, arguments) = match (known.is_generic, known.module, known.name) {
        (false, ..) => (quote!(), quote!(), quote!()),
        (_, "cmp", _) => {
            (quote!(<__Rhs: ?::core::marker::Sized>), quote!(<__Rhs>), quote!(<#operand>))
        }
        _ => (quote!(<__Rhs>), quote!(<__Rhs>), quote!(<#operand>)),
    };

    let home = Home::of_impl(Role::OfTrait, block, quote!(<Self as #path>::));
    let (mut arms, mut all_errors) = (quote!(), quote!());
    for method in methods(block) {
        let Description { function, errors, .. } =
            body::describe(&method.sig, &method.block, &home);
        let (conditions, ident) = (conditions(&method.attrs), &method.sig.ident);
        let text = names::text(ident);
        let is_standard = quote_spanned! {names::generated_at(ident.span())=>
            #support::noted(&<Self as ::core::#module::#name #arguments>::#ident, <Self as #path>::#ident);
        };
        arms.extend(quote!(#conditions #text => { #is_standard #function }));
        all_errors.extend(errors);
    }
    let written = operation("IndexMut", &quote!(Self), &operand);
    let otherwise = match known.name {
        // Indexing asks for one overload, before it knows whether the place is written.
        "Index" => quote! {
            use #support::answers::*;
            let mut __written = #written;
            let __any_twin = #support::Probe::<fn() -> #support::Function>::NEW;
            let #support::Fact::Overload(__find) = __written.overload(__any_twin) else {
                return ::core::option::Option::None;
            };
            return (__find()?.method)(__name);
        },
        _ => quote!(return ::core::option::Option::None),
    };

    let (generics, ty) = (bounded(&block.generics).1, &block.self_ty);
    let where_clause = &generics.where_clause;
    let has_inherent = inherent_test(block, path, known);
    let operand = if known.name == "Clone" { quote!(()) } else { operand };
    Ok(quote! {
        #quiet
        const _: () = {
            // An `impl` brings its own trait into scope.
            use ::core::#module::#name as _;

            // Under this trait, `Self::Output` means what it does in the original.
            trait __Twins #param: ::core::#module::#name #parameters {
                fn __twin(name: &::core::primitive::str) -> ::core::option::Option<#support::Function>;
            }

            impl #generics __Twins #arguments for #ty #where_clause {
                fn __twin(__name: &::core::primitive::str) -> ::core::option::Option<#support::Function> {
                    ::core::option::Option::Some(match __name { #arms _ => { #otherwise } })
                }
            }

            impl #generics #support::Overload<#support::ops::#name, #operand> for #ty #where_clause {
                fn __overload() -> ::core::option::Option<#support::Impl> {
                    let method = <Self as __Twins #arguments>::__twin;
                    ::core::option::Option::Some(#support::Impl { method, has_inherent: #has_inherent })
                }
            }
        };

        #all_errors
    })
}

/// A probe for the standard trait `name` on these operands.
fn operation(name: &str, left: &TokenStream, right: &dyn ToTokens) -> TokenStream {
    let (support, name) = (private(Span::call_site()), format_ident!("{name}"));
    quote!(#support::Probe::<#support::Operation<#support::ops::#name, #left, #right>>::NEW)
}

fn inherent_test(block: &ItemImpl, path: &Path, known: &Trait) -> TokenStream {
    if let ("From", Some(source)) = (known.name, type_argument(path)) {
        let qualifier = quote!(<#source as ::core::convert::Into<Self>>::);
        return inherent::test(
            &block.generics,
            source,
            &qualifier,
            &[(format_ident!("into"), true)],
        );
    }
    if let ("Index", Some(index)) = (known.name, type_argument(path)) {
        let support = private(Span::call_site());
        let references = [quote!(&Self), quote!(&mut Self)];
        let probes = references.map(|reference| operation("Index", &reference, index));
        return quote!(|_| { use #support::answers::*; #(#probes.is_implemented())||* });
    }
    // On a generic type, an inherent `mul` of another signature would keep the test from compiling.
    let can_be_named = matches!(known.name, "Into" | "Clone");
    let names = known.methods.split_ascii_whitespace();
    let methods: Vec<_> = names.map(|name| (format_ident!("{name}"), can_be_named)).collect();
    inherent::test(&block.generics, &block.self_ty, &quote!(<Self as #path>::), &methods)
}
