//! Expressions that neither call nor jump.

use super::{Body, Tree, optional, replace, unit};
use crate::names::{self, generated_at, private};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    BinOp, Expr, ExprBinary, ExprBlock, ExprPath, ExprUnsafe, Lit, Member, RangeLimits, Stmt, Type,
    UnOp, parse_quote,
};

/// Where an expression starts. `Spanned` would print all of it to find out.
pub(super) fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Field(field) => start(&field.base),
        Expr::Index(index) => start(&index.expr),
        Expr::MethodCall(call) => start(&call.receiver),
        Expr::Binary(binary) => start(&binary.left),
        Expr::Cast(cast) => start(&cast.expr),
        Expr::Paren(paren) => start(&paren.expr),
        _ => expr.span(),
    }
}

/// A borrow for the witness. A field is copied first, since it may be in a packed struct.
pub(super) fn borrowed(expr: &Expr, span: Span) -> TokenStream {
    let span = generated_at(span);
    if let Expr::Field(_) = expr {
        quote_spanned!(span=> &{ #expr })
    } else {
        quote_spanned!(span=> &(#expr))
    }
}

pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => names::text(name),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

pub(super) fn last_name(path: &syn::Path) -> String {
    path.segments.last().map_or_else(String::new, |segment| names::text(&segment.ident))
}

/// A number's tree, unless it is too large or no number.
pub(super) fn number(literal: &Lit) -> Option<Tree> {
    let digits = match literal {
        Lit::Int(int) if !int.suffix().starts_with('f') => {
            return int.base10_parse::<u64>().ok().map(|bits| quote!(Literal::Int(#bits)));
        }
        Lit::Int(int) => int.base10_digits(),
        Lit::Float(float) => float.base10_digits(),
        _ => return None,
    };
    Some(quote!(Literal::Float(#digits)))
}

/// The tree of a bare literal under a cast. A probe would hide from it the type that it is cast to.
fn cast_literal(expr: &Expr, fact: usize) -> Option<Tree> {
    match expr {
        Expr::Lit(literal) if literal.lit.suffix().is_empty() => {
            number(&literal.lit).map(|number| quote!(E::Literal(#number, #fact)))
        }
        Expr::Paren(paren) => cast_literal(&paren.expr, fact),
        Expr::Group(group) => cast_literal(&group.expr, fact),
        Expr::Block(block) if let [Stmt::Expr(tail, None)] = &block.block.stmts[..] => {
            cast_literal(tail, fact)
        }
        Expr::Unary(unary) => cast_literal(&unary.expr, fact).map(|operand| match unary.op {
            UnOp::Neg(_) => quote!(E::Neg(&#operand)),
            _ => quote!(E::Not(&#operand)),
        }),
        _ => None,
    }
}

/// A literal at the end of a block takes its type from a cast of the block, so it gets that cast too.
fn cast_inside_blocks(expr: &mut Expr, ty: &Type) {
    let block = match expr {
        Expr::Paren(paren) => return cast_inside_blocks(&mut paren.expr, ty),
        Expr::Block(ExprBlock { block, .. }) | Expr::Unsafe(ExprUnsafe { block, .. }) => block,
        _ => return,
    };
    match block.stmts.last_mut() {
        Some(Stmt::Expr(tail, None)) if cast_literal(tail, 0).is_some() => {
            *tail = parse_quote!(#tail as #ty);
        }
        Some(Stmt::Expr(tail, None)) => cast_inside_blocks(tail, ty),
        _ => {}
    }
}

impl Body {
    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Tree {
        let trees: Vec<_> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    pub(super) fn child(&mut self, expr: &mut Expr) -> Tree {
        let tree = self.expr(expr);
        quote!(&#tree)
    }

    pub(super) fn expr(&mut self, expr: &mut Expr) -> Tree {
        match expr {
            Expr::Paren(paren) => self.expr(&mut paren.expr),
            Expr::Group(group) => self.expr(&mut group.expr),
            Expr::Lit(_) => self.literal(expr),
            Expr::Path(path) => match self.variable(path) {
                Some(variable) => quote!(E::Variable(#variable)),
                None => self.constant(expr),
            },
            Expr::Const(_) => self.constant(expr),

            Expr::Tuple(tuple) => node("Tuple", [self.exprs(&mut tuple.elems)]),
            Expr::Array(array) => node("Array", [self.exprs(&mut array.elems)]),
            Expr::Repeat(repeat) => {
                let (span, element) =
                    (repeat.bracket_token.span.open(), self.child(&mut repeat.expr));
                node(
                    "Repeat",
                    [self.at(span), element, self.type_of(span, expr).into_token_stream()],
                )
            }
            Expr::Struct(record) => {
                let (span, name) = (record.path.span(), last_name(&record.path));
                let fields = record.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    let (name, value) = (member_name(&field.member), self.expr(&mut field.expr));
                    quote!((#name, #value))
                });
                let fields: Vec<_> = fields.collect();
                let rest = optional(record.rest.as_mut().map(|rest| self.child(rest)));
                let (at, ty) = (self.at(span), self.type_of(span, expr));
                quote!(E::Record(#at, #ty, #name, &[#(#fields),*], #rest))
            }
            Expr::Range(range) => {
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                let [start, end] = [&mut range.start, &mut range.end]
                    .map(|bound| optional(bound.as_mut().map(|bound| self.child(bound))));
                quote!(E::Range(#start, #end, #inclusive))
            }

            Expr::Field(field) => {
                let (at, name) = (self.at(start(&field.base)), member_name(&field.member));
                node("Field", [at, self.child(&mut field.base), quote!(#name)])
            }
            Expr::Index(index) => {
                let at = self.at(start(&index.expr));
                node("Index", [at, self.child(&mut index.expr), self.child(&mut index.index)])
            }
            Expr::Reference(borrow) => {
                let mutable = borrow.mutability.is_some();
                node("Borrow", [self.child(&mut borrow.expr), quote!(#mutable)])
            }
            Expr::Unary(unary) => match unary.op {
                UnOp::Deref(star) => {
                    node("Deref", [self.at(star.span), self.child(&mut unary.expr)])
                }
                UnOp::Neg(_) => node("Neg", [self.operand(&mut unary.expr)]),
                _ => node("Not", [self.operand(&mut unary.expr)]),
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => {
                let (span, at) = (cast.ty.span(), self.at(cast.as_token.span));
                let literal = cast_literal(&cast.expr, self.facts.len());
                let value = literal.unwrap_or_else(|| {
                    cast_inside_blocks(&mut cast.expr, &cast.ty);
                    self.expr(&mut cast.expr)
                });
                let ty = self.type_of(span, expr);
                quote!(E::Cast(#at, &#value, #ty))
            }
            Expr::Assign(assign) => {
                let (pattern, value) =
                    (self.assignee(&mut assign.left), self.expr(&mut assign.right));
                quote!(E::Assign(&#pattern, &#value))
            }

            Expr::Call(_) => self.call(expr),
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(call) => {
                let (tree, witness) = self.macro_call(&call.mac);
                replace(expr, quote!((#witness)));
                tree
            }
            Expr::RawAddr(raw) => {
                self.refuse(raw.span(), "kernels have no raw pointers; take a reference")
            }
            Expr::If(_) | Expr::Match(_) => self.branching(expr),
            _ => self.control(expr),
        }
    }

    /// The variable that a path names. The witness cannot bind `self`, so that gets another name.
    pub(super) fn variable(&mut self, path: &mut ExprPath) -> Option<usize> {
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        if name == "self" {
            path.path = Ident::new("__self", generated_at(name.span())).into();
        }
        let variable = self.lookup(path.path.get_ident()?)?;
        self.uses.push(variable);
        Some(variable)
    }

    fn literal(&mut self, expr: &mut Expr) -> Tree {
        let Expr::Lit(syn::ExprLit { lit, .. }) = &*expr else { return unit() };
        match (lit, number(lit)) {
            (_, Some(number)) => {
                let ty = self.type_of(lit.span(), expr);
                quote!(E::Literal(#number, #ty))
            }
            (Lit::Bool(value), _) => quote!(E::Bool(#value)),
            (Lit::Str(text), _) => quote!(E::Text(#text)),
            _ => self.constant(expr),
        }
    }

    /// An operand, with a witness that no operator of the user's applies to it.
    fn operand(&mut self, expr: &mut Expr) -> Tree {
        let is_checked = matches!(expr, Expr::Lit(_) | Expr::Cast(_) | Expr::Binary(_));
        let span = start(expr);
        let tree = self.child(expr);
        if !is_checked {
            let (support, borrowed) = (private(span), borrowed(expr, span));
            replace(expr, quote_spanned!(generated_at(span)=> (*#support::operand(#borrowed))));
        }
        tree
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Tree {
        let operators = [
            ("+", "Add"),
            ("-", "Sub"),
            ("*", "Mul"),
            ("/", "Div"),
            ("%", "Rem"),
            ("&", "BitAnd"),
            ("|", "BitOr"),
            ("^", "BitXor"),
            ("<<", "Shl"),
            (">>", "Shr"),
            ("==", "Eq"),
            ("!=", "Ne"),
            ("<", "Lt"),
            ("<=", "Le"),
            (">", "Gt"),
            (">=", "Ge"),
        ];
        let named =
            |symbol: &str| operators.iter().find(|known| known.0 == symbol).map(|known| known.1);
        let ExprBinary { left, op, right, .. } = binary;
        let symbol = op.to_token_stream().to_string();
        let (kind, operator) = match (&op, named(&symbol)) {
            (BinOp::And(_), _) => return node("And", [self.child(left), self.child(right)]),
            (BinOp::Or(_), _) => return node("Or", [self.child(left), self.child(right)]),
            (_, Some(operator)) => ("Binary", Some(operator)),
            _ => ("Update", symbol.strip_suffix('=').and_then(named)),
        };
        let Some(operator) = operator.map(|name| format_ident!("{name}")) else {
            return self.refuse(op.span(), "kernels do not have this operator");
        };
        let is_variable = matches!(**left, Expr::Path(_));
        let (at, operator) = (self.at(op.span()), quote!(Operator::#operator));
        let (first, second) = (self.operand(left), self.child(right));
        if kind == "Binary" {
            return node(kind, [at, operator, first, second]);
        }
        // Nothing that the right side does can change which place a plain variable is.
        let order = (!is_variable).then(|| self.order_of_update(op.span(), left, right));
        node(kind, [at, operator, first, second, optional(order)])
    }

    /// The fact of which side of a `+=` or its like is evaluated first.
    fn order_of_update(&mut self, span: Span, left: &mut Expr, right: &mut Expr) -> usize {
        let (probe, fact) = self.probe(span, quote!(order_of_update()));
        replace(left, quote_spanned!(probe.span()=> (*#probe.left(&#left))));
        replace(right, quote_spanned!(probe.span()=> #probe.right(#right)));
        fact
    }
}

pub(super) fn node<const N: usize>(kind: &str, fields: [TokenStream; N]) -> Tree {
    let kind = format_ident!("{kind}");
    quote!(E::#kind(#(#fields),*))
}
