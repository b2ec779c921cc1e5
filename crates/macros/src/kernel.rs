//! `#[kernel]`: the launcher, and the function that gives the traced kernel.

use crate::body::{self, Description, Home};
use crate::bounds::bounded;
use crate::device::{namesake, quiet};
use crate::names::{self, generated_at, mentions, private, ungrouped};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, FnArg, ItemFn, Pat, PatType, ReturnType, Type, parse_quote, parse_quote_spanned};

#[derive(Default)]
pub struct Options {
    fast_math: bool,
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
}

impl Options {
    pub fn parse(&mut self, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        if option.path.is_ident("fast_math") {
            self.fast_math = true;
        } else if option.path.is_ident("max_threads") {
            self.max_threads = Some(option.value()?.parse()?);
        } else if option.path.is_ident("min_blocks") {
            self.min_blocks = Some(option.value()?.parse()?);
        } else {
            let known = "`fast_math`, `max_threads = N` and `min_blocks = N`";
            return Err(option.error(format!("the options of a kernel are {known}")));
        }
        Ok(())
    }
}

/// One parameter, in each place that it appears.
struct Parameter {
    in_launcher: TokenStream,
    argument: TokenStream,
    description: TokenStream,
    bound: syn::WherePredicate,
}

fn parameter(
    index: usize,
    PatType { pat, ty, .. }: &PatType,
    generics: &syn::Generics,
) -> Parameter {
    let name = if let Pat::Ident(binding) = &**pat {
        binding.ident.clone()
    } else {
        format_ident!("argument{index}")
    };
    let (text, span, support) = (names::text(&name), generated_at(ty.span()), private(ty.span()));
    let Type::Reference(reference) = ungrouped(ty) else {
        return Parameter {
            in_launcher: quote!(#name: #ty),
            argument: quote_spanned!(span=> ::warpsmith::Arg::value(&#name)),
            description: quote_spanned!(span=> #support::Parameter::value::<#ty>(#text)),
            bound: parse_quote_spanned!(span=> #ty: 'static),
        };
    };
    let (element, single) = match ungrouped(&reference.elem) {
        Type::Slice(slice) => (&*slice.elem, false),
        target => (target, true),
    };
    // A known type gets the bound whose error says what to write.
    let bound = match generics.params.is_empty() {
        true => quote_spanned!(span=> #support::Element),
        false => quote_spanned!(span=> ::warpsmith::Data + ::warpsmith::Pod),
    };
    let mutable = reference.mutability;
    let (make, passing) = if mutable.is_some() {
        (quote!(slice_mut), quote!(Mutable))
    } else {
        (quote!(slice), quote!(Shared))
    };
    Parameter {
        in_launcher: quote!(#name: &#mutable ::warpsmith::View<#element>),
        argument: quote_spanned!(span=> ::warpsmith::Arg::#make(#name)),
        description: quote_spanned!(span=> #support::Parameter::buffer::<#element>(#text, #support::Passing::#passing, #single)),
        bound: parse_quote_spanned!(span=> #element: #bound),
    }
}

pub fn expand(options: &Options, function: ItemFn) -> TokenStream {
    let ItemFn { attrs, vis, sig, mut block } = function;
    let (vis, sig) = (&vis, &sig);
    body::Parenthesise.visit_block_mut(&mut block);
    let block = &block;
    let refuse = |span, message| syn::Error::new(span, message).into_compile_error();
    let (closures, mut generics) = bounded(&sig.generics);
    if let Some(receiver) = sig.receiver() {
        return refuse(
            receiver.span(),
            "a kernel is a free function; pass the struct as a parameter",
        );
    }
    if !closures.is_empty() || mentions(&sig.inputs, &|word| word == "impl") {
        return refuse(
            sig.inputs.span(),
            "a kernel cannot take a closure; pass a number, or use a const generic",
        );
    }
    let Description { function: description, mut errors, .. } = body::describe(
        sig,
        block,
        &Home::new(body::Role::Kernel, &syn::Generics::default(), quote!()),
    );
    if let ReturnType::Type(_, ty) = &sig.output
        && !matches!(&**ty, Type::Tuple(tuple) if tuple.elems.is_empty())
    {
        errors.extend(refuse(
            ty.span(),
            "a kernel returns nothing; write the result to a `&mut [T]`",
        ));
    }

    let typed = sig
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
    let parameters: Vec<_> =
        typed.enumerate().map(|(index, typed)| parameter(index, typed, &sig.generics)).collect();
    let bounds = sig
        .generics
        .type_params()
        .map(|syn::TypeParam { ident, .. }| parse_quote!(#ident: 'static));
    generics
        .make_where_clause()
        .predicates
        .extend(bounds.chain(parameters.iter().map(|parameter| parameter.bound.clone())));
    let where_clause = &generics.where_clause;
    let turbofish = body::turbofish(&generics);
    let each =
        |part: fn(&Parameter) -> &TokenStream| parameters.iter().map(part).collect::<Vec<_>>();
    let (inputs, arguments) = (each(|it| &it.in_launcher), each(|it| &it.argument));
    let descriptions = each(|it| &it.description);

    let (name, unsafety, fast_math) = (&sig.ident, sig.unsafety, options.fast_math);
    let [max_threads, min_blocks] =
        [&options.max_threads, &options.min_blocks].map(|bound| match bound {
            Some(bound) => quote!(::core::option::Option::Some((#bound) as u32)),
            None => quote!(::core::option::Option::None),
        });
    let (support, quiet, namesake) = (private(Span::call_site()), quiet(), namesake(vis, name));
    let [device, grid, kernel] =
        ["device", "grid", "kernel"].map(|name| Ident::new(name, Span::mixed_site()));
    let plain = syn::Signature { ident: format_ident!("__kernel"), ..sig.clone() };
    quote! {
        #(#attrs)*
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #vis #unsafety fn #name #generics(#device: &::warpsmith::Device, #grid: ::warpsmith::Grid,
            #(#inputs),*)
            -> ::warpsmith::Result<()> #where_clause
        {
            #[allow(dead_code)]
            #plain #block

            let #kernel = #unsafety { #name::kernel #turbofish() };
            #kernel?.launch(#device, #grid, &[#(#arguments),*])
        }

        #namesake

        #quiet
        impl #name {
            /// The kernel, which is traced once for each choice of its generics.
            #vis #unsafety fn kernel #generics()
                -> ::warpsmith::Result<&'static ::warpsmith::Kernel> #where_clause {
                static __INSTANCES: #support::Instances = #support::Instances::new();
                __INSTANCES.get(|| #support::Definition {
                    function: #description,
                    parameters: #support::vec![#(#descriptions),*],
                    fast_math: #fast_math,
                    max_threads: #max_threads,
                    min_blocks: #min_blocks,
                })
            }
        }

        #errors
    }
}
