//! Describes a function's body: it builds the syntax tree, and in the same walk turns a copy of the
//! body into the *witness*, the code that never runs and in which rustc infers the probes' types.

mod call;
mod coercion;
mod control;
mod expression;
mod items;
mod macros;
mod pattern;

use crate::names::{self, generated_at, mentions, private};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, Generics, ReturnType, Signature, Type, parse_quote};

/// An expression of the runtime's syntax types.
type Tree = TokenStream;

#[derive(Default)]
struct Body {
    /// The function's name, which stands in for any place in another file.
    name: Option<Ident>,
    role: Role,
    /// Whether the walk is in an `unsafe` block or function.
    is_unsafe: bool,
    type_params: Vec<Ident>,
    probes: Vec<Ident>,
    facts: Vec<TokenStream>,
    /// The variables in scope, innermost last.
    scope: Vec<(Ident, usize)>,
    variable_count: usize,
    /// Every use of a variable so far.
    uses: Vec<usize>,
    exits: Vec<control::Exit>,
    target_count: usize,
    /// The witnesses of the constants in a pattern, which has no room for them.
    pending: Vec<TokenStream>,
    errors: Vec<syn::Error>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Kernel,
    Function,
    Method,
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

/// `generics` holds those of the function's `impl` too. `closures` are the ones bounded by `Fn`.
pub fn describe(
    signature: &Signature,
    block: &Block,
    generics: &Generics,
    closures: &[Ident],
    role: Role,
) -> Description {
    let mut body = Body {
        name: Some(signature.ident.clone()),
        role,
        is_unsafe: signature.unsafety.is_some(),
        type_params: generics.type_params().map(|param| param.ident.clone()).collect(),
        ..Body::default()
    };
    body.visit_block(block);
    if let Some(token) = signature.asyncness {
        body.refuse(token.span, "kernels cannot be `async`; a launch is asynchronous already");
    }
    let holds_closure = |ty: &Type| mentions(ty, &|word| word == "impl" || closures.contains(word));
    let support = private(Span::call_site());

    let (mut prologue, mut lets, mut params) = (quote!(), quote!(), Vec::new());
    let mut receiver = quote!(Value);
    for (index, input) in signature.inputs.iter().enumerate() {
        let (mut pattern, ty) = match input {
            FnArg::Typed(typed) => ((*typed.pat).clone(), &*typed.ty),
            FnArg::Receiver(this) => {
                if let Type::Reference(reference) = &*this.ty {
                    receiver = if reference.mutability.is_some() {
                        quote!(Mutable)
                    } else {
                        quote!(Shared)
                    };
                }
                let mutable = this.mutability.filter(|_| this.reference.is_none());
                (parse_quote!(#mutable __self), &*this.ty)
            }
        };
        let tree = body.pattern(&mut pattern, false);
        if holds_closure(ty) {
            let (argument, probe) = (argument(index), format_ident!("__like{index}"));
            prologue.extend(quote!(let #probe = #support::Probe::like(&#argument);));
            lets.extend(quote!(let #pattern = #probe.any();));
            params.push(quote!((#tree, None)));
        } else {
            let fact = body.known_type(ty);
            lets.extend(quote!(let #pattern: #ty = #support::any();));
            params.push(quote!((#tree, Some(#fact))));
        }
    }

    let mut block = block.clone();
    Parenthesise.visit_block_mut(&mut block);
    let mut tree = body.returning(role != Role::Kernel, |body| body.block(&mut block));
    let output = &signature.output;
    match output {
        ReturnType::Type(_, ty) if holds_closure(ty) => {
            body.refuse(
                ty.span(),
                "a `#[device]` function cannot return a closure or an iterator; return the values",
            );
        }
        ReturnType::Type(_, ty) if may_coerce(ty) => {
            let (at, fact) = (body.at(ty.span()), body.known_type(ty));
            tree = quote!(E::Cast(#at, &#tree, #fact));
        }
        _ => {}
    }

    if !body.errors.is_empty() {
        let errors = body.errors.iter().map(syn::Error::to_compile_error).collect();
        return Description { prologue: quote!(), function: quote!(#support::any()), errors };
    }
    let (name, span) = (names::text(&signature.ident), signature.ident.span());
    let (file, at) = (span.unwrap().file(), body.at(span));
    let Body { probes, facts, .. } = &body;
    let function = quote! {{
        #(let #probes = #support::Probe::NEW;)*
        let _ = || #output {
            loop {}
            #lets
            #block
        };
        let __facts: &[#support::Fact] = {
            #[allow(unused_imports)]
            use #support::Otherwise as _;
            &[#(#facts),*]
        };
        {
            use #support::syntax::{*, Expr as E, Pattern as P};
            use ::core::option::Option::{None, Some};
            static SOURCE: Source = Source {
                name: #name,
                file: #file,
                at: #at,
                receiver: Receiver::#receiver,
                params: &[#(#params),*],
                body: #tree,
            };
            #support::Function::Written(&SOURCE, __facts.to_vec())
        }
    }};
    Description { prologue, function, errors: quote!() }
}

/// Whether a value of another type could be coerced to this one.
fn may_coerce(ty: &Type) -> bool {
    match ty {
        Type::Path(path) => {
            !path.path.get_ident().is_some_and(|name| names::is_primitive(&name.to_string()))
        }
        Type::Group(group) => may_coerce(&group.elem),
        Type::Never(_) | Type::Infer(_) => false,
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

/// A span's hygiene, which has no accessor. `macro_rules!` can put two variables of one name in
/// scope.
fn hygiene(ident: &Ident) -> Option<String> {
    format!("{:?}", ident.span()).split(' ').next().map(String::from)
}

impl Body {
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

    /// A new probe, and the number of the fact that `question` asks of it.
    fn probe(&mut self, span: Span, question: TokenStream) -> (Ident, usize) {
        let span = generated_at(span);
        let probe = format_ident!("__probe{}", self.probes.len(), span = span);
        let question = question.into_iter().map(|mut token| {
            token.set_span(span);
            token
        });
        self.facts.push(quote_spanned!(span=> #probe.#(#question)*));
        self.probes.push(probe.clone());
        (probe, self.facts.len() - 1)
    }

    /// The fact of a type that can be named outside the body.
    fn known_type(&mut self, ty: &Type) -> usize {
        let support = private(ty.span());
        self.facts.push(quote_spanned!(generated_at(ty.span())=> #support::Probe::<#ty>::NEW.ty()));
        self.facts.len() - 1
    }

    /// Wraps an expression in a probe, and gives the fact of its type.
    fn type_of(&mut self, span: Span, expr: &mut Expr) -> usize {
        self.ask_of(span, quote!(ty()), expr)
    }

    /// Wraps an expression in a probe, and gives the fact that `question` asks of its type.
    fn ask_of(&mut self, span: Span, question: TokenStream, expr: &mut Expr) -> usize {
        let (probe, fact) = self.probe(span, question);
        replace(expr, quote_spanned!(probe.span()=> #probe.value(#expr)));
        fact
    }

    /// The witness and the fact of an expression that the host evaluates.
    fn on_host(&mut self, expr: &dyn ToTokens) -> (TokenStream, usize) {
        let (probe, fact) = self.probe(expr.span(), quote!(constant()));
        (quote_spanned!(probe.span()=> #probe.host(|| #expr)), fact)
    }

    fn constant(&mut self, expr: &mut Expr) -> Tree {
        let (witness, fact) = self.on_host(expr);
        replace(expr, witness);
        quote!(E::Constant(#fact))
    }

    fn scoped<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        let result = walk(self);
        self.scope.truncate(depth);
        result
    }

    fn new_variable(&mut self) -> usize {
        self.variable_count += 1;
        self.variable_count - 1
    }

    fn lookup(&self, name: &Ident) -> Option<usize> {
        let text = names::text(name);
        let mut named = self.scope.iter().rev().filter(|(known, _)| names::text(known) == text);
        let exact = named.clone().find(|(known, _)| hygiene(known) == hygiene(name));
        exact.or_else(|| named.next()).map(|&(_, variable)| variable)
    }
}

impl Visit<'_> for Body {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        if attribute.path().is_ident("cfg") {
            self.refuse(attribute.span(), "kernels cannot hold `#[cfg]`; write `if cfg!(..)`");
        }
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
