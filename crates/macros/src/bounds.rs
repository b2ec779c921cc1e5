//! The bounds that a twin needs beyond its original's, so that `T: Copy + Add` is enough to write.

use crate::names::{self, is_listed, mentions, private};
use crate::standard::traits;
use proc_macro2::{Ident, Span};
use quote::{ToTokens, format_ident};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, PathArguments, PredicateType, Token, Type, TypeParamBound,
    WherePredicate, parse_quote,
};

pub type Bounds = Punctuated<TypeParamBound, Token![+]>;

/// Whether they are those of a closure or an iterator, which exist only while a kernel is traced.
pub fn are_of_closure(bounds: &dyn ToTokens) -> bool {
    mentions(bounds, &|word| {
        let list = "Fn FnMut FnOnce Iterator IntoIterator DoubleEndedIterator ExactSizeIterator";
        is_listed(list, &word.to_string())
    })
}

/// The `Overload` through which a twin reaches the `impl` that this bound promises.
fn mirror(bound: &TypeParamBound) -> Option<TypeParamBound> {
    let TypeParamBound::Trait(syn::TraitBound { lifetimes, path, .. }) = bound else { return None };
    let name = names::last_name(path);
    traits::find(&name).filter(|known| known.mirrors_bounds)?;
    let op = format_ident!("{}", name.trim_end_matches("Mut"));
    let operand = type_argument(path).into_iter();
    let support = private(Span::call_site());
    Some(parse_quote!(#lifetimes #support::Overload<#support::ops::#op #(, #operand)*>))
}

/// The `T` of `Add<T>`.
pub fn type_argument(path: &syn::Path) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &path.segments.last()?.arguments else {
        return None;
    };
    if let GenericArgument::Type(ty) = arguments.args.first()? { Some(ty) } else { None }
}

pub fn add_mirrors(bounds: &mut Bounds) {
    let mirrors: Vec<_> = bounds.iter().filter_map(mirror).collect();
    bounds.extend(mirrors);
}

/// `T: Into<U>` for each `U: From<T>`. As a bound, it collides with another bound's `into`, which
/// would otherwise hide it.
fn reversed_conversions(predicate: &PredicateType) -> Vec<WherePredicate> {
    let PredicateType { lifetimes, bounded_ty: target, bounds, .. } = predicate;
    let reversed = |bound: &TypeParamBound| {
        let TypeParamBound::Trait(syn::TraitBound { lifetimes: None, path, .. }) = bound else {
            return None;
        };
        let source = type_argument(path).filter(|_| names::last_name(path) == "From")?;
        Some(parse_quote!(#lifetimes #source: ::core::convert::Into<#target>))
    };
    bounds.iter().filter_map(reversed).collect()
}

fn is_own_trait(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(syn::TraitBound { path, .. }) = bound else { return false };
    let name = names::last_name(path);
    traits::find(&name).is_none() && !is_listed("Sized Data Send Sync Debug", &name)
}

/// The type parameters that are closures, and the generics with the others bounded by `Data`.
pub fn bounded(generics: &Generics) -> (Vec<Ident>, Generics) {
    let (mut closures, mut bounded) = (Vec::new(), generics.clone());
    for param in bounded.type_params_mut() {
        add_mirrors(&mut param.bounds);
    }
    let mut conversions = Vec::new();
    for predicate in &mut bounded.make_where_clause().predicates {
        if let WherePredicate::Type(typed) = predicate {
            conversions.extend(reversed_conversions(typed));
            add_mirrors(&mut typed.bounds);
        }
    }
    bounded.make_where_clause().predicates.extend(conversions);
    for syn::TypeParam { ident, bounds, .. } in generics.type_params() {
        let mut predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let makes_closure = |predicate: &WherePredicate| {
            matches!(predicate, WherePredicate::Type(typed)
                if *ident == typed.bounded_ty.to_token_stream().to_string() && are_of_closure(&typed.bounds))
        };
        if are_of_closure(bounds) || predicates.any(makes_closure) {
            closures.push(ident.clone());
        } else {
            bounded.make_where_clause().predicates.push(parse_quote!(#ident: ::warpsmith::Data));
            // A trait's twins are there only for sized types.
            if bounds.iter().any(is_own_trait) {
                bounded
                    .make_where_clause()
                    .predicates
                    .push(parse_quote!(#ident: ::core::marker::Sized));
            }
        }
    }
    (closures, bounded)
}

/// A parameter's type, with the same done to each `impl Trait` in it.
pub fn bounded_type(ty: &Type) -> Type {
    struct Anonymous;

    impl VisitMut for Anonymous {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            if let Type::ImplTrait(anonymous) = ty
                && !are_of_closure(&anonymous.bounds)
            {
                add_mirrors(&mut anonymous.bounds);
                *ty = parse_quote!((#anonymous + ::warpsmith::Data));
            }
        }
    }

    let mut ty = ty.clone();
    Anonymous.visit_type_mut(&mut ty);
    ty
}
