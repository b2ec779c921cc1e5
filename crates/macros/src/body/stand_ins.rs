//! The traits that a witness declares for itself, because their methods have the names, the
//! generics and the arity of the calls in it.

use super::Body;
use crate::names::private;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{AngleBracketedGenericArguments, Expr, GenericArgument};

/// Whose twin may be missing. The stand-in is found only where there is no real one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// A method, looked for behind all references. It comes last, at `&mut self`.
    Receiver,
    /// A capitalised function, which may be a constructor.
    Constructor,
    /// A standard trait's function by its path. Where `Self` shows in it tells that type's generics.
    SelfAsResult,
    SelfAsArgument,
    SelfBorrowed,
    /// Any other function by its path.
    BuiltInType,
    NoNamesake,
}

#[derive(PartialEq)]
pub(super) struct StandIn {
    pub owner: Owner,
    pub twin: Ident,
    /// Whether each generic argument is a constant.
    pub generics: Vec<bool>,
    /// `None` if the function is not called but used as a value.
    pub arity: Option<usize>,
}

/// A name could be either kind, and is taken for a type.
pub(super) fn kinds(generics: Option<&AngleBracketedGenericArguments>) -> Vec<bool> {
    let arguments = generics.iter().flat_map(|generics| &generics.args);
    let kinds = arguments.filter_map(|argument| match argument {
        GenericArgument::Lifetime(_) => None,
        GenericArgument::Const(Expr::Lit(_) | Expr::Block(_)) => Some(true),
        _ => Some(false),
    });
    kinds.collect()
}

impl StandIn {
    fn items(&self, name: &Ident) -> TokenStream {
        let support = private(Span::call_site());
        let generics = self.generics.iter().enumerate().map(|(index, is_constant)| {
            let param = format_ident!("G{index}");
            if *is_constant { quote!(const #param: usize) } else { quote!(#param) }
        });
        let params = (0..self.arity.unwrap_or(0)).map(|index| match (index, self.owner) {
            (0, Owner::SelfAsArgument) => quote!(_: impl #support::Is<Self>),
            (0, Owner::SelfBorrowed) => quote!(_: &Self),
            _ => quote!(_: impl Sized),
        });
        let (receiver, ty, bound) = match self.owner {
            Owner::Receiver | Owner::Constructor => (quote!(&mut self,), quote!(T), quote!()),
            Owner::SelfAsResult | Owner::SelfAsArgument | Owner::SelfBorrowed => {
                (quote!(), quote!(T), quote!())
            }
            Owner::BuiltInType => (quote!(), quote!(T), quote!(+ #support::BuiltIn)),
            Owner::NoNamesake => (quote!(), quote!(#support::NoNamesake), quote!()),
        };
        let param = (self.owner != Owner::NoNamesake).then(|| quote!(T: ?Sized #bound,));
        let (result, output) = match self.arity {
            Some(_) => (quote!(R), quote!(#support::Call<R, #support::NoTwin>)),
            None => (quote!(), quote!(#support::Unpaired)),
        };
        let demand = match (self.owner, self.arity) {
            (Owner::Constructor, _) => quote!(where Self: #support::Callable<R>),
            (Owner::SelfAsResult, Some(_)) => quote!(where R: #support::Is<Self>),
            _ => quote!(),
        };
        let twin = &self.twin;
        quote! {
            pub trait #name<#result> {
                fn #twin<#(#generics),*>(#receiver #(#params),*) -> #output #demand { loop {} }
            }

            impl<#param #result> #name<#result> for #ty {}
        }
    }
}

impl Body {
    /// The `use` that brings the stand-in into scope.
    pub(super) fn stand_in(&mut self, stand_in: StandIn) -> TokenStream {
        let known = self.stand_ins.iter().position(|known| *known == stand_in);
        let name = format_ident!("StandIn{}", known.unwrap_or(self.stand_ins.len()));
        if known.is_none() {
            self.stand_ins.push(stand_in);
        }
        quote!(use __stand_ins::#name as _;)
    }

    /// The `use` that gives every type a method of this name, which any other then collides with.
    pub(super) fn rival(&mut self, method: &Ident) -> TokenStream {
        if !self.rivals.iter().any(|known| crate::names::text(known) == crate::names::text(method))
        {
            self.rivals.push(method.clone());
        }
        quote!(
            use __stand_ins::KernelsCallOnlyMethodsWithTheDeviceAttribute as _;
        )
    }

    pub(super) fn stand_in_module(&self) -> TokenStream {
        if self.stand_ins.is_empty() && self.rivals.is_empty() {
            return quote!();
        }
        let numbered = self.stand_ins.iter().enumerate();
        let items = numbered.map(|(index, it)| it.items(&format_ident!("StandIn{index}")));
        let (support, rivals) = (private(Span::call_site()), &self.rivals);
        quote! {
            mod __stand_ins {
                #(#items)*

                pub trait KernelsCallOnlyMethodsWithTheDeviceAttribute: Sized {
                    #(fn #rivals(self) -> #support::NoOtherMethod { loop {} })*
                }

                impl<T> KernelsCallOnlyMethodsWithTheDeviceAttribute for T {}
            }
        }
    }
}
