//! `#[derive(Data)]` and `#[derive(Pod)]`.

use crate::device::{inherent, quiet};
use crate::names::{self, generated_at, mentions, private};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Type, parse_quote};

fn types(fields: &Fields) -> Vec<&Type> {
    fields.iter().map(|field| &field.ty).collect()
}

/// An expression for the fields' names and types.
fn describe(fields: &Fields) -> TokenStream {
    let fields = fields.iter().map(|syn::Field { ident, ty, .. }| {
        let name = ident.as_ref().map_or_else(String::new, names::text);
        quote_spanned!(generated_at(ty.span())=> (#name, <#ty as ::warpsmith::Data>::device_type()))
    });
    let support = private(Span::call_site());
    quote!(#support::vec![#(#fields),*])
}

/// A literal of the struct or the variant, with a sample in each field.
fn sample(path: TokenStream, fields: &Fields) -> TokenStream {
    let members = fields.members();
    quote!(#path { #(#members: *__samples.any()?),* })
}

/// The identity of the function that makes it, or of nothing.
fn constructor(path: TokenStream, fields: &Fields) -> TokenStream {
    let support = private(Span::call_site());
    let function = if let Fields::Unnamed(_) = fields { path } else { quote!(()) };
    quote!(#support::identity_of(&#function))
}

/// The bodies of `Data`'s three functions.
struct Bodies {
    ty: TokenStream,
    value: TokenStream,
    sample: TokenStream,
}

pub fn data(input: DeriveInput) -> syn::Result<TokenStream> {
    let DeriveInput { ident, generics: own_generics, .. } = &input;
    let Bodies { ty, value, sample } = match &input.data {
        Data::Struct(record) => structure(&input, &record.fields),
        Data::Enum(data) => enumeration(&names::text(ident), data),
        Data::Union(_) => {
            let message = "kernels cannot hold a union; use `to_bits` and `from_bits`";
            return Err(Error::new(ident.span(), message));
        }
    };
    let mut bounded = own_generics.clone();
    for param in bounded.type_params_mut() {
        param.bounds.push(parse_quote!(::warpsmith::Data));
    }
    let (generics, arguments, where_clause) = bounded.split_for_impl();
    let (support, quiet) = (private(Span::call_site()), quiet());
    let (traits, referent, overloads) = (traits(&input), referent(&input), overloads(&input));
    Ok(quote! {
        #quiet
        const _: () = {
            #[automatically_derived]
            impl #generics ::warpsmith::Data for #ident #arguments #where_clause {
                fn device_type() -> #support::Ty {
                    #ty.with_traits(#traits)
                }

                fn device_value(&self) -> #support::Constant {
                    #value
                }

                fn device_sample(__samples: &mut #support::Samples, __variant: ::core::primitive::usize)
                    -> ::core::option::Option<#support::Box<Self>>
                {
                    ::core::option::Option::Some(#support::Box::new(#sample))
                }
            }

            #referent
            #overloads
        };
    })
}

fn structure(DeriveInput { ident, attrs, .. }: &DeriveInput, fields: &Fields) -> Bodies {
    let (name, support) = (names::text(ident), private(Span::call_site()));
    let (members, described): (Vec<_>, _) = (fields.members().collect(), describe(fields));
    let is_packed = attrs.iter().any(|attribute| {
        attribute.path().is_ident("repr") && mentions(&attribute.meta, &|word| word == "packed")
    });
    let values = members
        .iter()
        .map(|member| if is_packed { quote!({ self.#member }) } else { quote!(self.#member) });
    let constructor = constructor(quote!(Self), fields);
    Bodies {
        ty: quote! {
            #support::Ty::of_struct::<Self>(#name, || #described, &[#(::core::mem::offset_of!(Self, #members)),*])
                .with_constructors(&[#constructor])
        },
        value: quote!(#support::Constant::Parts(#support::vec![#(::warpsmith::Data::device_value(&#values)),*])),
        sample: sample(quote!(Self), fields),
    }
}

fn enumeration(name: &str, data: &DataEnum) -> Bodies {
    let support = private(Span::call_site());
    let (mut variants, mut constructors) = (Vec::new(), Vec::new());
    let (mut values, mut samples) = (quote!(), quote!());
    for (position, (syn::Variant { ident, fields, .. }, tag)) in
        data.variants.iter().zip(tags(data)).enumerate()
    {
        let (described, members) = (describe(fields), fields.members());
        variants.push(quote!((#tag, #described)));
        constructors.push(constructor(quote!(Self::#ident), fields));
        let parts: Vec<_> =
            (0..fields.len()).map(|index| format_ident!("__field{index}")).collect();
        values.extend(quote! {
            Self::#ident { #(#members: ref #parts),* } => {
                #support::Constant::Variant(#position, #support::vec![#(::warpsmith::Data::device_value(#parts)),*])
            }
        });
        let sample = sample(quote!(Self::#ident), fields);
        samples.extend(quote!(#position => #sample,));
    }
    Bodies {
        ty: quote! {
            #support::Ty::of_enum::<Self>(#name, || #support::vec![#(#variants),*])
                .with_constructors(&[#(#constructors),*])
        },
        value: quote!(match *self { #values }),
        sample: quote!(match __variant { #samples _ => return ::core::option::Option::None }),
    }
}

/// The witness finds fields in a struct that has the same ones, as private as they are, and no
/// `Deref`. An enum has none.
fn referent(DeriveInput { ident, generics, data, .. }: &DeriveInput) -> TokenStream {
    let (support, (params, arguments, where_clause)) =
        (private(Span::call_site()), generics.split_for_impl());
    let (declaration, fields) = match data {
        Data::Struct(syn::DataStruct { fields, .. }) => {
            let each =
                fields.iter().map(|syn::Field { vis, ident: name, colon_token, ty, .. }| {
                    let ty = names::substituted(ty, &|word| {
                        (word == "Self").then(|| quote!(#ident #arguments))
                    });
                    quote!(#vis #name #colon_token #ty)
                });
            let body = match fields {
                Fields::Named(_) => quote!(#where_clause { #(#each),* }),
                _ => quote!((#(#each),*) #where_clause;),
            };
            (
                quote!(pub struct FieldsWithoutDeref #generics #body),
                quote!(FieldsWithoutDeref #arguments),
            )
        }
        _ => (quote!(), quote!(())),
    };
    quote! {
        #declaration

        impl #params #support::Referent for #ident #arguments #where_clause {
            type Target = Self;
            type Fields = #fields;
        }
    }
}

/// What the standard traits do with the type when it has no `#[device] impl` of them.
fn overloads(DeriveInput { ident, generics, data, .. }: &DeriveInput) -> TokenStream {
    let (support, (params, arguments, where_clause)) =
        (private(Span::call_site()), generics.split_for_impl());
    let this: Type = parse_quote!(#ident #arguments);
    let mut for_any_op = generics.clone();
    for_any_op.params.push(match plain_enum(data) {
        Some(_) => parse_quote!(__Op: #support::Underived),
        None => parse_quote!(__Op),
    });
    let for_any_op = for_any_op.split_for_impl().0;
    // The binder keeps rustc from refusing a bound that is false with no generics in it.
    let mut if_copy = generics.clone();
    if_copy
        .make_where_clause()
        .predicates
        .push(parse_quote!(for<'__any> Self: ::core::marker::Copy));
    let if_copy = &if_copy.where_clause;
    let clone = [(format_ident!("clone"), true)];
    let has_inherent =
        inherent::test(generics, &this, &quote!(<Self as ::core::clone::Clone>::), &clone);
    quote! {
        impl #for_any_op #support::NeedsImpl<__Op> for #this #where_clause {}

        impl #params #support::Overload<#support::ops::From> for #this #where_clause {}

        impl #params #support::ClonesByCopy for #this #if_copy {
            fn has_inherent(name: &::core::primitive::str) -> ::core::primitive::bool {
                (#has_inherent)(name)
            }
        }
    }
}

/// An expression of type `Traits`.
fn traits(DeriveInput { ident, generics, data, .. }: &DeriveInput) -> TokenStream {
    let (support, arguments) = (private(Span::call_site()), generics.split_for_impl().1);
    let survey = quote!(#support::Survey::<Self>(::core::marker::PhantomData));
    // A parameter with no bound is taken to be `Copy`, since the tracer asks the fields' types too.
    let unbounded = generics.type_params().filter(|param| {
        param.bounds.is_empty() && !mentions(&generics.where_clause, &|word| *word == param.ident)
    });
    let unbounded = unbounded.map(|param| &param.ident);
    let of_copy = quote! {{
        #(type #unbounded = ::core::primitive::u32;)*
        #support::Survey::<#ident #arguments>(::core::marker::PhantomData)
    }};
    let comparisons = plain_enum(data).map_or(quote!((false, false)), |data| {
        let (variants, tags) = (data.variants.iter().map(|variant| &variant.ident), tags(data));
        quote! {{
            static __KNOWN: #support::OnceLock<(bool, bool)> = #support::OnceLock::new();
            *__KNOWN.get_or_init(|| {
                let __all: #support::Variants<'_, Self> = &[#((|| Self::#variants {}, #tags)),*];
                let __order = #survey.orders_tags(__all) && !#survey.has_other_total_order(__all);
                (#survey.equates_tags(__all), __order)
            })
        }}
    });
    let has_inherent = plain_enum(data).map_or(quote!(|_| true), |_| {
        let names = "eq ne cmp partial_cmp lt le gt ge min max clamp".split(' ');
        let methods: Vec<_> = names.map(|name| (format_ident!("{name}"), false)).collect();
        inherent::test(generics, &parse_quote!(#ident #arguments), &quote!(), &methods)
    });
    quote! {{
        use #support::Lacking as _;
        let (__equality, __order) = #comparisons;
        #support::Traits {
            is_copy: (#of_copy).is_copy(),
            clones_by_copy: || (#of_copy).clones_by_copy(),
            equality: __equality,
            order: __order,
            own_equality: || #survey.own_equality(),
            own_order: || #survey.own_order(),
            has_inherent: #has_inherent,
        }
    }}
}

fn plain_enum(data: &Data) -> Option<&DataEnum> {
    let Data::Enum(data) = data else { return None };
    data.variants.iter().all(|variant| variant.fields.is_empty()).then_some(data)
}

/// Each variant's discriminant, or its position where Rust allows no `as` to tell the difference.
fn tags(data: &DataEnum) -> Vec<TokenStream> {
    let can_cast = data.variants.iter().all(|syn::Variant { fields, discriminant, .. }| {
        matches!(fields, Fields::Unit) || fields.is_empty() && discriminant.is_none()
    });
    let tags = data.variants.iter().enumerate().map(|(position, syn::Variant { ident, .. })| {
        let number = if can_cast { quote!((Self::#ident {})) } else { quote!(#position) };
        quote!(#number as ::core::primitive::i128)
    });
    tags.collect()
}

pub fn pod(input: &DeriveInput) -> syn::Result<TokenStream> {
    let DeriveInput { ident, attrs, generics, .. } = input;
    let Data::Struct(syn::DataStruct { fields, .. }) = &input.data else {
        return Err(Error::new(
            ident.span(),
            "only a struct can be `Pod`; keep an enum in a buffer as its number",
        ));
    };
    let mut representations = attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    if !representations
        .any(|attribute| mentions(&attribute.meta, &|word| word == "C" || word == "transparent"))
    {
        return Err(Error::new(ident.span(), "a struct in a buffer needs `#[repr(C)]`"));
    }
    if !generics.params.is_empty() {
        return Err(Error::new(
            generics.span(),
            "a generic struct might have padding; implement `Pod` by hand",
        ));
    }
    let types = types(fields);
    let padded = format!(
        "`{ident}` has padding, so it cannot be `Pod`; reorder its fields, or add one to fill the gap"
    );
    Ok(quote! {
        const _: () = ::core::assert!(::core::mem::size_of::<#ident>() == 0 #(+ ::core::mem::size_of::<#types>())*, #padded);

        // SAFETY: the struct is its fields' bytes and nothing else, and any bytes make those.
        unsafe impl ::warpsmith::Zeroable for #ident where #(#types: ::warpsmith::Pod),* {}
        unsafe impl ::warpsmith::Pod for #ident where #(#types: ::warpsmith::Pod),* {}
    })
}
