//! Describes a function's body: it builds the syntax tree, and in the same walk turns a copy of the
//! body into the *witness*, the code that never runs and in which rustc infers the probes' types.

mod call;
mod coercion;
mod control;
mod expression;
mod macros;
mod method;
mod operator;
mod path;
mod pattern;
mod stand_ins;
mod variables;

use crate::attributes;
use crate::bounds::bounded;
use crate::names::{self, generated_at, mentions, private};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Block, Expr, FnArg, GenericParam, Generics, ItemImpl, ReturnType, Signature, Type,
    WherePredicate, parse_quote,
};

/// An expression of the runtime's syntax types.
type Tree = TokenStream;

#[derive(Default)]
struct Body {
    /// The function's name, which stands in for any place in another file.
    name: Option<Ident>,
    home: Home,
    /// The `let` of each probe.
    probes: Vec<TokenStream>,
    /// The probes that no closure has a copy of yet.
    open_probes: Vec<Ident>,
    facts: Vec<TokenStream>,
    /// The variables in scope, innermost last.
    scope: Vec<(Ident, usize)>,
    variable_count: usize,
    /// Every use of a variable so far.
    uses: Vec<usize>,
    exits: Vec<control::Exit>,
    target_count: usize,
    /// For the next expression, which ends in a bare number: the fact of the type that it is cast
    /// to. A probe on the way would hide that type from the number.
    cast: Option<usize>,
    stand_ins: Vec<stand_ins::StandIn>,
    rivals: Vec<Ident>,
    /// Statements that compile only if the variables' names were read rightly.
    vouchers: TokenStream,
    /// The functions whose calls explain a missing `#[device]` already.
    explained: BTreeSet<String>,
    errors: Vec<syn::Error>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Kernel,
    Function,
    Inherent,
    OfTrait,
}

/// Where a function stands.
#[derive(Clone, Default)]
pub struct Home {
    pub role: Role,
    /// Those of its `impl` or its trait, and the ones among them that are closures.
    pub generics: Generics,
    pub closures: Vec<Ident>,
    pub self_type: Option<Type>,
    /// What goes before its name to make a path to it.
    pub qualifier: TokenStream,
    /// What its twin demands beyond its own bounds.
    pub predicates: Vec<WherePredicate>,
    /// An expression for whether an inherent method may hide it.
    pub may_be_hidden: TokenStream,
}

impl Home {
    pub fn new(role: Role, generics: &Generics, qualifier: TokenStream) -> Self {
        let (closures, generics) = bounded(generics);
        Self {
            role,
            generics,
            closures,
            qualifier,
            may_be_hidden: quote!(false),
            ..Self::default()
        }
    }

    pub fn of_impl(role: Role, block: &ItemImpl, qualifier: TokenStream) -> Self {
        let self_type = Some(names::ungrouped(&block.self_ty).clone());
        Self { self_type, ..Self::new(role, &block.generics, qualifier) }
    }
}

/// The function's generics, as arguments for a call of it.
pub fn turbofish(generics: &Generics) -> TokenStream {
    let params = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#params),*>)
}

/// What a function's twin needs.
pub struct Description {
    /// Statements that see the twin's parameters, which are named by [`argument`].
    pub prologue: TokenStream,
    /// An expression of type `Function`.
    pub function: TokenStream,
    pub errors: TokenStream,
}

pub fn argument(index: usize) -> Ident {
    format_ident!("__argument{index}")
}

pub fn describe(signature: &Signature, block: &Block, home: &Home) -> Description {
    let mut body =
        Body { name: Some(signature.ident.clone()), home: home.clone(), ..Body::default() };
    body.home.generics.params.extend(signature.generics.params.iter().cloned());
    let closures = [home.closures.clone(), bounded(&signature.generics).0].concat();
    body.visit_signature(signature);
    body.visit_block(block);
    if let Some(token) = signature.asyncness {
        body.refuse(token.span, "kernels cannot be `async`; a launch is asynchronous already");
    }
    let holds_closure = |ty: &Type| mentions(ty, &|word| word == "impl" || closures.contains(word));
    let support = private(Span::call_site());

    let (mut prologue, mut lets, mut params) = (quote!(), quote!(), Vec::new());
    let mut arguments = Vec::new();
    for (index, input) in signature.inputs.iter().enumerate() {
        let (mut pattern, ty) = match input {
            FnArg::Typed(typed) => ((*typed.pat).clone(), &*typed.ty),
            FnArg::Receiver(this) => {
                let mutable = this.mutability.filter(|_| this.reference.is_none());
                (parse_quote!(#mutable __self), &*this.ty)
            }
        };
        let (tree, binding) = body.rebound(&mut pattern, index);
        if holds_closure(ty) {
            let (argument, probe) = (argument(index), format_ident!("__like{index}"));
            prologue.extend(quote!(let #probe = #support::Probe::like(&#argument);));
            lets.extend(quote!(let #pattern = #probe.any(); #binding));
            arguments.push(quote!(#probe.any()));
            params.push(quote!((#tree, None)));
        } else {
            let fact = body.known_type(ty);
            lets.extend(quote!(let #pattern: #ty = #support::any(); #binding));
            arguments.push(quote!(#support::any()));
            params.push(quote!((#tree, Some(#fact))));
        }
    }

    let mut block = block.clone();
    Parenthesise.visit_block_mut(&mut block);
    let mut tree = body.returning(home.role != Role::Kernel, |body| body.block(&mut block));
    let mut result = None;
    match &signature.output {
        ReturnType::Type(_, ty) if holds_closure(ty) => {
            body.refuse(
                ty.span(),
                "a `#[device]` function cannot return a closure or an iterator; return the values",
            );
        }
        ReturnType::Type(_, ty)
            if !matches!(names::ungrouped(ty), Type::Never(_) | Type::Infer(_)) =>
        {
            let fact = *result.insert(body.known_type(ty));
            if may_coerce(ty) {
                let at = body.at(ty.span());
                tree = quote!(E::Cast(#at, &#tree, #fact));
            }
        }
        _ => {}
    }

    if !body.errors.is_empty() {
        let errors = body.errors.iter().map(syn::Error::to_compile_error).collect();
        return Description { prologue: quote!(), function: quote!(#support::any()), errors };
    }
    let result = optional(result);
    let fields = quote!(params: &[#(#params),*], result: #result, body: #tree);
    let function = body.assemble(signature, &arguments, quote!(#lets #block), &fields);
    Description { prologue, function, errors: quote!() }
}

/// Whether a value of another type could be coerced to this one.
fn may_coerce(ty: &Type) -> bool {
    match ty {
        Type::Path(path) => {
            !path.path.get_ident().is_some_and(|name| names::is_primitive(&name.to_string()))
        }
        Type::Group(group) => may_coerce(&group.elem),
        _ => true,
    }
}

fn replace(expr: &mut Expr, witness: TokenStream) {
    *expr = Expr::Verbatim(witness);
}

fn unit() -> Tree {
    quote!(E::Tuple(&[]))
}

fn optional(tree: Option<impl ToTokens>) -> Tree {
    tree.map_or(quote!(None), |tree| quote!(Some(#tree)))
}

impl Body {
    /// An expression of type `Function`. `arguments` are ones that the original could be called with,
    /// and `fields` are those of its `Source` that describe the code.
    fn assemble(
        &self,
        signature: &Signature,
        arguments: &[TokenStream],
        witness: TokenStream,
        fields: &TokenStream,
    ) -> TokenStream {
        let Signature { ident, generics, output, .. } = signature;
        let Self {
            probes, facts, vouchers, home: Home { role, qualifier, may_be_hidden, .. }, ..
        } = self;
        let (name, file, at) =
            (names::text(ident), ident.span().unwrap().file(), self.at(ident.span()));
        let (support, turbofish, stand_ins) =
            (private(Span::call_site()), turbofish(generics), self.stand_in_module());
        let original = match role {
            Role::Kernel => quote!(__original.value(());),
            _ => quote!(__original.value(#qualifier #ident #turbofish)(#(#arguments),*);),
        };
        quote! {{
            use #support::answers::*;
            let __original = #support::Probe::NEW;
            #(#probes)*
            let __witness = || #output {
                use #support::untyped_rivals::*;
                #stand_ins
                loop {}
                if false { #original #vouchers }
                #witness
            };
            let __instance = #support::identity_of(&__witness);
            let __facts: &[#support::Fact] = &[#(#facts),*];
            let __source = {
                use #support::syntax::{*, Expr as E, Pattern as P};
                use ::core::option::Option::{None, Some};
                static SOURCE: Source = Source {
                    name: #name, file: #file, at: #at,
                    #fields
                };
                &SOURCE
            };
            #support::Function::Written(#support::Written {
                source: __source,
                facts: __facts.to_vec(),
                instance: __instance,
                original: __original.type_id(),
                may_be_hidden: #may_be_hidden,
            })
        }}
    }

    fn refuse(&mut self, span: Span, message: impl std::fmt::Display) -> Tree {
        self.errors.push(syn::Error::new(span, message));
        unit()
    }

    fn at(&self, span: Span) -> Tree {
        let (mut span, function) = (span.unwrap(), self.name.span().unwrap());
        if span.file() != function.file() {
            span = function;
        }
        let (line, column) = (span.line() as u32, span.column() as u32);
        quote!((#line, #column))
    }

    /// A new probe, whose type has this form.
    fn probe_of(&mut self, span: Span, form: TokenStream) -> Ident {
        let probe = format_ident!("__probe{}", self.probes.len(), span = generated_at(span));
        let support = private(span);
        self.probes
            .push(quote_spanned!(probe.span()=> let mut #probe = #support::Probe::<#form>::NEW;));
        self.open_probes.push(probe.clone());
        probe
    }

    /// Statements that give a closure its own probes, with the types of those from `first` on.
    ///
    /// If it captured them, its type would hold theirs, which hold those of the closures inside it. So
    /// types would grow exponentially with nesting. A struct update that takes no field captures nothing.
    fn copy_probes(&mut self, first: usize) -> TokenStream {
        let copy = |probe: Ident| {
            let support = private(probe.span());
            quote_spanned!(probe.span()=> let mut #probe = #support::Probe { 0: #support::any(), ..#probe };)
        };
        self.open_probes.drain(first..).map(copy).collect()
    }

    /// The number of the fact that `question` asks of a probe.
    fn ask(&mut self, probe: &Ident, question: TokenStream) -> usize {
        let question = question.into_iter().map(|mut token| {
            token.set_span(probe.span());
            token
        });
        self.facts.push(quote_spanned!(probe.span()=> #probe.#(#question)*));
        self.facts.len() - 1
    }

    fn probe(&mut self, span: Span, question: TokenStream) -> (Ident, usize) {
        let probe = self.probe_of(span, quote!(_));
        let fact = self.ask(&probe, question);
        (probe, fact)
    }

    /// The fact of a type that can be named outside the body.
    fn known_type(&mut self, ty: &Type) -> usize {
        let support = private(ty.span());
        self.facts.push(quote_spanned!(generated_at(ty.span())=> #support::Probe::<#ty>::NEW.ty()));
        self.facts.len() - 1
    }

    /// Wraps an expression in a probe, and gives the fact of its type.
    fn type_of(&mut self, span: Span, expr: &mut Expr) -> usize {
        let (probe, fact) = self.probe(span, quote!(ty()));
        replace(expr, quote_spanned!(probe.span()=> #probe.value(#expr)));
        fact
    }
}

impl Visit<'_> for Body {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.errors.extend(attributes::check(attribute).err());
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

/// rustc ignores the invisible group around a `macro_rules!` argument once it has been through a
/// procedural macro, so `$value * 2` needs real parentheses.
pub struct Parenthesise;

impl VisitMut for Parenthesise {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && !matches!(*group.expr, Expr::Path(_) | Expr::Lit(_))
        {
            let paren_token = syn::token::Paren(generated_at(group.group_token.span));
            let inner = std::mem::replace(&mut group.expr, Box::new(Expr::PLACEHOLDER));
            *expr = Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr: inner });
        }
    }
}
