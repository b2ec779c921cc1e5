//! The standard library's macros, and their format strings.

use super::{Body, Parenthesise, Tree, optional, unit};
use crate::names::{generated_at, is_listed, last_name, private};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprLit, Lit, LitStr, Macro, Token, parse_quote};

/// A message under construction.
#[derive(Default)]
struct Format {
    args: Vec<Tree>,
    pieces: Vec<Tree>,
    witnesses: Vec<Expr>,
}

impl Format {
    fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.pieces.push(quote!(Piece::Text(#text)));
        }
    }

    /// The tree, and statements for the witness.
    fn finish(self) -> (Tree, TokenStream) {
        let Self { args, pieces, witnesses } = self;
        (
            quote!(&Format { args: &[#(#args),*], pieces: &[#(#pieces),*] }),
            quote!(#(let _ = &(#witnesses);)*),
        )
    }
}

impl Body {
    /// The tree of a macro call, and its witness.
    pub(super) fn macro_call(&mut self, call: &Macro) -> (Tree, TokenStream) {
        // rustc expands these itself, so it does not matter whose they are.
        if is_listed("cfg line column include_bytes offset_of", &last_name(&call.path)) {
            let (witness, tree) = self.named(call, None);
            return (tree, witness);
        }
        match self.try_macro_call(call) {
            Ok((tree, witness)) => {
                let voucher = is_standard(call);
                (tree, quote!({ #voucher #witness }))
            }
            Err(error) => {
                self.errors.push(error);
                (unit(), quote!(()))
            }
        }
    }

    /// Does to a macro's argument what was done to the rest of the body before the walk.
    fn admit(&mut self, arg: &mut Expr) {
        self.visit_expr(arg);
        Parenthesise.visit_expr_mut(arg);
    }

    fn macro_args(&mut self, call: &Macro) -> syn::Result<Vec<Expr>> {
        let parsed = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let mut args = Vec::from_iter(parsed);
        args.iter_mut().for_each(|arg| self.admit(arg));
        Ok(args)
    }

    fn try_macro_call(&mut self, call: &Macro) -> syn::Result<(Tree, TokenStream)> {
        let (name, at) = (last_name(&call.path), self.at(call.path.span()));
        let mut format = Format::default();
        match &*name {
            "print" | "println" => {
                let mut args = self.macro_args(call)?;
                self.format(&mut format, &mut args)?;
                format.text(if name == "println" { "\n" } else { "" });
                let (format, witness) = format.finish();
                Ok((quote!(E::Print(#at, #format)), quote!({ #witness })))
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let mut args = self.macro_args(call)?;
                format.text(match &*name {
                    "panic" if args.is_empty() => "explicit panic",
                    "panic" => "",
                    "unreachable" => "entered unreachable code",
                    _ => "not implemented",
                });
                format.text(if name == "panic" || args.is_empty() { "" } else { ": " });
                self.format(&mut format, &mut args)?;
                let (format, witness) = format.finish();
                Ok((quote!(E::Assert(#at, &E::Bool(false), #format)), quote!({ #witness loop {} })))
            }
            _ if is_listed("assert assert_eq assert_ne", name.trim_start_matches("debug_")) => {
                let mut args = self.macro_args(call)?;
                let (tree, witness) = self.assertion(&name, &at, &mut args, call)?;
                // A kernel means what a release build does, but the operands still steer inference.
                Ok((if name.starts_with("debug_") { unit() } else { tree }, witness))
            }
            "matches" => {
                let (value, arm) = call.parse_body_with(|input: ParseStream<'_>| {
                    let (value, _) = (input.parse::<Expr>()?, input.parse::<Token![,]>()?);
                    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
                    let guard = input
                        .parse::<Option<Token![if]>>()?
                        .map(|_| input.parse::<Expr>())
                        .transpose()?;
                    let guard = guard.into_iter();
                    input
                        .parse::<Option<Token![,]>>()
                        .map(|_| (value, quote!(#pattern #(if #guard)*)))
                })?;
                let mut choice = parse_quote!(match (#value) { #arm => true, _ => false });
                self.admit(&mut choice);
                Ok((self.expr(&mut choice), quote!(#choice)))
            }
            _ => {
                let instead = match &*name {
                    "vec" => "write an array, such as `[0; 16]`",
                    "format" | "eprint" | "eprintln" | "dbg" | "write" | "writeln" => {
                        "use `println!`"
                    }
                    _ => "write a `#[device]` function, or make the whole kernel with the macro",
                };
                Err(syn::Error::new(
                    call.path.span(),
                    format!("kernels cannot use `{name}!`; {instead}"),
                ))
            }
        }
    }

    fn assertion(
        &mut self,
        name: &str,
        at: &Tree,
        args: &mut [Expr],
        call: &Macro,
    ) -> syn::Result<(Tree, TokenStream)> {
        let count = if name.ends_with("assert") { 1 } else { 2 };
        let Some((operands, message)) = args.split_at_mut_checked(count) else {
            return Err(syn::Error::new(
                call.path.span(),
                format!("`{name}!` needs more arguments"),
            ));
        };
        let mut format = Format::default();
        let (operator, symbol) =
            if name.ends_with("eq") { (quote!(Eq), "==") } else { (quote!(Ne), "!=") };
        let written: Vec<_> = operands.iter().map(|operand| quote!(#operand).to_string()).collect();
        format.text("assertion failed: ");
        if message.is_empty() {
            format.text(&written.join(&format!(" {symbol} ")));
        }
        self.format(&mut format, message)?;
        let trees: Vec<_> = operands.iter_mut().map(|operand| self.expr(operand)).collect();
        let [left, right] = operands else {
            let (format, witness) = format.finish();
            return Ok((
                quote!(E::Assert(#at, &#(#trees)*, #format)),
                quote!({ #(if (#operands) {})* #witness }),
            ));
        };
        let variables = [self.new_variable(), self.new_variable()];
        for (variable, before) in variables.iter().zip([", with left = ", " and right = "]) {
            let index = format.args.len();
            format.args.push(quote!(E::Variable(#variable)));
            format.pieces.push(quote!(Piece::IfScalar(#before, #index)));
        }
        let (format, witness) = format.finish();
        let (probe, overload) = self.operation(call.path.span(), "PartialEq", None);
        Self::note_operands(&probe, left, right);
        let tree = quote!(E::Block(&[
            #(E::Let(#at, &P::Bind(#variables, Binding::Plain, None), &E::Borrow(&#trees, false), None),)*
            E::Assert(#at, &E::Binary(#at, Operator::#operator, #(&E::Variable(#variables),)* #overload),
                #format),
        ]));
        Ok((tree, quote!({ let _ = (#left) == (#right); #witness })))
    }

    /// Appends a format string and its arguments, if there are any.
    fn format(&mut self, format: &mut Format, args: &mut [Expr]) -> syn::Result<()> {
        let [template, args @ ..] = args else { return Ok(()) };
        while let Expr::Group(group) = template {
            *template = (*group.expr).clone();
        }
        let Expr::Lit(ExprLit { lit: Lit::Str(template), .. }) = template else {
            return Err(syn::Error::new(template.span(), "write the format as one string literal"));
        };
        let mut names = Vec::new();
        for arg in args {
            let (name, value) = match arg {
                Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                    (quote!(#left).to_string(), &mut **right)
                }
                _ => (String::new(), arg),
            };
            names.push(name);
            self.format_arg(format, value.clone());
        }
        let (text, mut next) = (template.value(), 0..);
        let mut rest = &*text;
        while let Some(brace) = rest.find(['{', '}']) {
            format.text(&rest[..brace]);
            rest = &rest[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                format.text(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let (field, after) = rest[1..].split_once('}').ok_or_else(|| bad_format(template))?;
            let (name, spec) = field.trim_end().split_once(':').unwrap_or((field.trim_end(), ""));
            let position = if name.is_empty() { next.next() } else { name.parse().ok() };
            let index = match position.or_else(|| names.iter().position(|known| known == name)) {
                Some(index) => index,
                None => {
                    if name != "self" {
                        syn::parse_str::<Ident>(name).map_err(|_| bad_format(template))?;
                    }
                    let captured = Ident::new(name, template.span());
                    names.push(name.into());
                    self.format_arg(format, parse_quote!(#captured));
                    names.len() - 1
                }
            };
            let spec = parse_spec(spec).ok_or_else(|| bad_format(template))?;
            format.pieces.push(quote!(Piece::Arg(#index, #spec)));
            rest = after;
        }
        format.text(rest);
        Ok(())
    }

    fn format_arg(&mut self, format: &mut Format, mut value: Expr) {
        format.args.push(self.expr(&mut value));
        format.witnesses.push(value);
    }
}

/// A statement that compiles only if the macro's path means the standard one. rustc calls a name
/// ambiguous if a glob brings one macro and an outer scope has another.
fn is_standard(call: &Macro) -> TokenStream {
    let Macro { path, .. } = call;
    let (span, support) = (generated_at(path.span()), private(path.span()));
    let name = path.segments.last().map(|segment| &segment.ident);
    let args = match last_name(path).trim_start_matches("debug_") {
        "assert" => quote!(true),
        "assert_eq" | "assert_ne" | "matches" => quote!((), ()),
        "print" => quote!(""),
        _ => quote!(),
    };
    let import = path.get_ident().is_none().then(|| quote_spanned!(span=> use #path;));
    quote_spanned! {span=>
        if false {
            #import
            { use #support::the_only_macros_that_kernels_know::*; #name!(#args); }
        }
    }
}

fn bad_format(template: &LitStr) -> syn::Error {
    let message = "kernels cannot use this format; write widths and precisions as plain numbers";
    syn::Error::new(template.span(), message)
}

/// Reads `[[fill]align][+][#][0][width][.precision][type]`.
fn parse_spec(spec: &str) -> Option<Tree> {
    let is_align = |letter: &char| "<^>".contains(*letter);
    let (fill, align, mut rest) = match spec.chars().collect::<Vec<_>>()[..] {
        [fill, align, ..] if is_align(&align) => {
            (Some(fill), Some(align), &spec[fill.len_utf8() + 1..])
        }
        [align, ..] if is_align(&align) => (None, Some(align), &spec[1..]),
        _ => (None, None, spec),
    };
    let [plus, alternate, zero_pad] =
        ['+', '#', '0'].map(|flag| rest.strip_prefix(flag).map(|after| rest = after).is_some());
    let (numbers, notation) = rest.split_at(
        rest.find(|letter: char| letter != '.' && !letter.is_ascii_digit()).unwrap_or(rest.len()),
    );
    let (width, precision) = numbers
        .split_once('.')
        .map_or((numbers, None), |(width, precision)| (width, Some(precision)));
    let width: u16 = if width.is_empty() { 0 } else { width.parse().ok()? };
    let precision = optional(precision.map(str::parse::<u16>).transpose().ok()?);
    if !notation.is_empty() && !is_listed("? x X o b e E x? X?", notation) {
        return None;
    }
    let [fill, align, notation] = [fill, align, notation.chars().next()].map(optional);
    Some(quote!(Spec {
        fill: #fill, align: #align, plus: #plus, alternate: #alternate, zero_pad: #zero_pad,
        width: #width, precision: #precision, notation: #notation,
    }))
}
