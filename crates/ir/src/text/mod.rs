//! The IR as text. `Display` writes all that a [`Kernel`](crate::Kernel) holds, and `FromStr` reads
//! it back. `docs/architecture.md` shows the form.
//!
//! Values and labels are printed under their handles, which is how the verifier names them. `{:#}`
//! numbers them in order instead, so that equal kernels give equal text.

mod lexer;
mod parse;
mod print;
mod words;

pub use parse::parse_constant;
