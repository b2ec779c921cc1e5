//! Asks rustc whether a type has an inherent method, which a call would find before a trait's.
//!
//! Only a path can tell, and a path must name the type. So the `impl` asks, and not the call.

use crate::names::{self, mentions, private, ungrouped};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Lifetime, Type, parse_quote};

/// A method's name, and whether a path can name it with no call to infer its generics from.
pub type Method = (Ident, bool);

/// A closure that takes a method's name, and gives `false` if `ty` is known to have no such
/// inherent method. `qualifier` leads to the trait's.
pub fn test(
    generics: &Generics,
    ty: &Type,
    qualifier: &TokenStream,
    methods: &[Method],
) -> TokenStream {
    let is_param = |word: &Ident| {
        let mut params = generics.type_params().map(|param| &param.ident);
        params.any(|param| param == word)
            || generics.const_params().any(|param| param.ident == *word)
    };
    let mut target = ungrouped(ty);
    while let Type::Reference(reference) = target {
        target = ungrouped(&reference.elem);
    }
    let answer = match target {
        Type::Tuple(_) => quote!(false),
        Type::Slice(_) => apart_from_traits(&quote!([::core::primitive::u8]), methods),
        Type::Array(_) => apart_from_traits(&quote!([::core::primitive::u8; 1]), methods),
        _ if !mentions(target, &is_param) => {
            apart_from_traits(&with_static_lifetimes(target), methods)
        }
        Type::Path(path) if path.path.get_ident().is_some() => of_any_primitive(target, methods),
        _ if !matches!(ungrouped(ty), Type::Reference(_)) => {
            let open = names::substituted(target, &|word| is_param(word).then(|| quote!(_)));
            beside_traits(&open, qualifier, methods)
        }
        _ => quote!(true),
    };
    let is_disguised = is_disguised(generics, target);
    quote!(|__name: &::core::primitive::str| -> ::core::primitive::bool { #is_disguised || (#answer) })
}

/// An expression for whether an alias makes the type another kind than its spelling suggests.
fn is_disguised(generics: &Generics, ty: &Type) -> TokenStream {
    let support = private(Span::call_site());
    let params = generics.type_params().map(|param| &param.ident);
    let others = params.filter(|&param| !matches!(ty, Type::Path(it) if it.path.is_ident(param)));
    quote!(#support::is_disguised::<#ty>(&[#(#support::Probe::<#others>::NEW.type_id()),*]))
}

/// Looks each name up in a module that has no trait in scope but a stand-in.
fn apart_from_traits(ty: &TokenStream, methods: &[Method]) -> TokenStream {
    let support = private(Span::call_site());
    let idents: Vec<_> = methods.iter().map(|(name, _)| name).collect();
    let texts = idents.iter().copied().map(names::text);
    quote! {{
        #[no_implicit_prelude]
        mod __apart {
            pub(super) trait Link {
                type Type: ?::core::marker::Sized;
            }

            trait StandIn {
                #(const #idents: #support::NotInherent = #support::NotInherent;)*
            }

            impl<T: ?::core::marker::Sized> StandIn for T {}

            pub(super) struct Asker;

            // The trait of an `impl` around this module stays in scope, but for an `impl` in it.
            impl Asker {
                pub(super) fn has(name: &::core::primitive::str) -> ::core::primitive::bool {
                    match name {
                        #(#texts => #support::is_inherent(&<<() as Link>::Type>::#idents),)*
                        _ => true,
                    }
                }
            }
        }

        impl __apart::Link for () {
            type Type = #ty;
        }

        __apart::Asker::has(__name)
    }}
}

/// A blanket `impl` cannot name the user's types, so it vouches only for the primitives.
fn of_any_primitive(param: &Type, methods: &[Method]) -> TokenStream {
    let support = private(Span::call_site());
    let cases = names::PRIMITIVES.split(' ').map(names::primitive).map(|primitive| {
        let answer = apart_from_traits(&primitive, methods);
        quote!(if __type == #support::Probe::<#primitive>::NEW.type_id() #answer else)
    });
    quote! {{
        let __type = #support::Probe::<#param>::NEW.type_id();
        #(#cases)* { true }
    }}
}

/// Compares what the path finds, for any choice of the type's generics, with the trait's method.
fn beside_traits(ty: &TokenStream, qualifier: &TokenStream, methods: &[Method]) -> TokenStream {
    let support = private(Span::call_site());
    let arms = methods.iter().filter(|(_, can_be_named)| *can_be_named).map(|(name, _)| {
        let text = names::text(name);
        quote! {
            #text => {
                let (__found, __own) = (<#ty>::#name, #qualifier #name);
                let _ = || [__found, __own];
                #support::identity_of(&__found) != #support::identity_of(&__own)
            }
        }
    });
    quote!(match __name { #(#arms)* _ => true })
}

fn with_static_lifetimes(ty: &Type) -> TokenStream {
    struct Static;

    impl VisitMut for Static {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = parse_quote!('static);
        }

        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            reference.lifetime = Some(parse_quote!('static));
            visit_mut::visit_type_reference_mut(self, reference);
        }
    }

    let mut ty = ty.clone();
    Static.visit_type_mut(&mut ty);
    ty.into_token_stream()
}
