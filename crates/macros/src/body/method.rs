//! Method calls. `probe::method` in the runtime explains how their witness tells what rustc finds.

use super::call::{alike, call_tree};
use super::stand_ins::{Owner, StandIn, kinds};
use super::{Body, Tree, replace, unit};
use crate::names::{self, generated_at, private};
use crate::standard::methods;
use crate::standard::routes::MOST_STEPS;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprMethodCall, Index};

impl Body {
    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Tree {
        let Expr::MethodCall(call) = expr else { return unit() };
        let (name, span) = (names::text(&call.method), call.method.span());
        let mut operands = vec![self.expr(&mut call.receiver)];
        operands.extend(self.arguments(&name, &mut call.args));
        let probe = self.probe_of(span, quote!(_));
        let callee = self.ask_for_method(&probe, &name);
        let (mut result, mut inner) = (None, None);
        let search = if methods::is_method(&name) {
            result = Some(self.ask(&probe, quote!(result().ty_of_data())));
            self.standard_or_twin(call, &probe, &mut inner)
        } else {
            self.twin_alone(call, &probe)
        };

        let ExprMethodCall { receiver, method, .. } = &*call;
        let (rival, support) = (self.rival(method), private(span));
        let steps =
            (0..MOST_STEPS).map(|index| Index { index: index as u32, span: generated_at(span) });
        let witness = quote_spanned! {generated_at(span)=> ({
            let __receiver = &(#receiver);
            let __peeled = #support::layers(__receiver).peeled();
            #search
            {
                #rival
                #(__steps.#steps.#method().kernels_need_the_device_attribute_on_this_method;)*
            }
            __result
        })};
        replace(expr, witness);
        let (at, call) = (self.at(span), call_tree(callee, &operands, result, inner));
        quote!(E::Method(#at, #name, #call))
    }

    fn ask_for_method(&mut self, probe: &Ident, name: &str) -> usize {
        let support = private(probe.span());
        // Every type has these two with no bound. It has the others only by one.
        let conversion = match name {
            "into" => Some(quote!(#probe.conversion::<#support::ops::Into>())),
            "try_into" => Some(quote!(#probe.conversion::<#support::ops::TryInto>())),
            _ => None,
        };
        let is_of_bound =
            conversion.map_or(quote!(true), |it| quote!(#it.is_implemented() && !#it.is_blanket()));
        self.ask(probe, quote!(facts(#is_of_bound).method()))
    }

    /// Statements that declare `__result` and `__steps`, for a name that only the user's code has.
    fn twin_alone(&mut self, call: &ExprMethodCall, probe: &Ident) -> TokenStream {
        let ExprMethodCall { method, turbofish, args, .. } = call;
        let (twin, span, support) =
            (names::method_twin(method), probe.span(), private(probe.span()));
        // Once for each name is enough.
        let explanation = self.explained.insert(twin.to_string()).then(|| {
            quote_spanned! {span=>
                let __lookup = #support::lookup();
                __twin.found(&__lookup);
                __lookup.report_method(__receiver);
            }
        });
        quote_spanned! {span=>
            let __twin = (*__receiver).#twin #turbofish(#args);
            #explanation
            let (__result, __steps) = #support::resolve(#probe, &__peeled, __twin, &#support::no_standard());
        }
    }

    /// The same for a name that the standard library has too. The real call then types the
    /// arguments, and the twin is called alike.
    fn standard_or_twin(
        &mut self,
        call: &ExprMethodCall,
        probe: &Ident,
        inner: &mut Option<usize>,
    ) -> TokenStream {
        let ExprMethodCall { method, turbofish, args, .. } = call;
        let (name, span, support) = (names::text(method), probe.span(), private(probe.span()));
        let (twin, generics) = (names::method_twin(method), kinds(turbofish.as_ref()));
        let arity = Some(args.len());
        let import =
            self.stand_in(StandIn { owner: Owner::Receiver, twin: twin.clone(), generics, arity });
        let alike = alike(args.len(), span);
        let args = args.iter().zip(&alike).map(|(arg, alike)| match is_closure(arg) {
            // As an argument of `noted`, it would not learn the signature that is expected of it.
            true => {
                quote_spanned!(span=> '__closure: { if false { break '__closure #alike; } #arg })
            }
            false => quote_spanned!(span=> #support::noted(&#alike, #arg)),
        });
        let first = alike.first().map_or(quote!(()), |first| quote!(#first));
        let scope = match methods::scope_test(&name) {
            Some(test) => quote!(__peeled.scope({ use #support::{OutOfScope as _, Token}; #test })),
            None => quote!(#support::Present),
        };
        let (scopes, inherents): (Vec<_>, Vec<_>) =
            methods::open_number_tests(&name, span).into_iter().unzip();
        let ties;
        (*inner, ties) = if name == "unwrap_or_default" {
            (Some(self.ask(probe, quote!(result().default_value()))), quote!())
        } else {
            let rest = alike.iter().map(|arg| quote!(&#arg));
            let operands: Vec<_> =
                [quote!(__standard.receiver())].into_iter().chain(rest).collect();
            self.overloaded_call(&name, probe, &operands)
        };
        quote_spanned! {span=>
            #({
                use #support::{KernelsNeedASuffixOnThisNumber as _, OutOfScope as _};
                (*#scopes.unless_present(__peeled.leaf())).#inherents();
            })*
            #(let #alike;)*
            let __result = (*__receiver).#method #turbofish(#(#args),*);
            let __standard = __peeled.site(#support::methods::#method, &#first, #scope).standard();
            let __twin = { #import (*__peeled.leaf()).#twin #turbofish(#(#alike),*) };
            let (__out, __steps) = #support::resolve(#probe, &__peeled, __twin, &__standard);
            #support::noted(&__out, __result);
            #ties
        }
    }
}

pub(super) fn is_closure(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(paren) => is_closure(&paren.expr),
        Expr::Group(group) => is_closure(&group.expr),
        Expr::Reference(borrow) => is_closure(&borrow.expr),
        _ => matches!(expr, Expr::Closure(_)),
    }
}
