//! The macros of warpsmith. This crate is internal: use them through `warpsmith`.
//!
//! A macro leaves the user's function as it is, for rustc to check, and adds a twin that describes
//! it: a syntax tree, and the types and constants that rustc infers in a copy of the body.

mod attributes;
mod body;
mod bounds;
mod derive;
mod device;
mod kernel;
mod names;
mod standard;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a function a kernel: one thread's part of a launch.
///
/// The function becomes its own launcher. It takes a `&Device` and a `Grid` first, `&View<T>` for
/// each `&[T]`, `&mut View<T>` for each `&mut [T]`, and gives a `Result<()>`. `name::kernel()`
/// gives the `Kernel`, for a listing.
///
/// `#[kernel(fast_math)]` allows fused multiply-adds and the hardware's approximate functions.
/// `#[kernel(max_threads = 256)]` bounds the size of a block, which gives each thread more
/// registers. `#[kernel(min_blocks = 2)]` asks CUDA to leave registers for that many blocks on each
/// multiprocessor.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn double(values: &mut [u32]) {
///     if let Some(value) = values.get_mut(global_index()) {
///         *value *= 2;
///     }
/// }
///
/// let device = Device::best()?;
/// let mut values = device.upload(&[1, 2, 3])?;
/// double(&device, Grid::over(3), &mut values)?;
/// assert_eq!(values.to_vec()?, [2, 4, 6]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut parsed = kernel::Options::default();
    let parser = syn::meta::parser(|option| parsed.parse(&option));
    parse_macro_input!(options with parser);
    kernel::expand(&parsed, parse_macro_input!(item)).into()
}

/// Lets kernels call a function, or the methods of an `impl` or a trait. They still work on the
/// host. It goes on a trait of your own and on each of its `impl`s, and on `impl`s of the operators,
/// `Index`, `From`, `PartialEq`, `PartialOrd`, `Clone` and `Default`.
///
/// A function's name is taken as a type's name too, so no module or type beside it may share it.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[device]
/// fn square(x: u32) -> u32 {
///     x * x
/// }
///
/// #[kernel]
/// fn check(expected: u32) {
///     assert_eq!(square(7), expected);
/// }
///
/// let device = Device::best()?;
/// check(&device, Grid::over(1), square(7))?;
/// device.wait()?;
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    let tokens = item.clone().into();
    device::expand(tokens, &parse_macro_input!(item)).into()
}

/// Lets kernels hold a struct or an enum whose fields are all `Data`.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[derive(Clone, Copy, Data)]
/// enum Edge {
///     Wrap,
///     Fill(f32),
/// }
///
/// #[kernel]
/// fn check(edge: Edge) {
///     assert!(matches!(edge, Edge::Fill(1.0)));
/// }
///
/// let device = Device::best()?;
/// check(&device, Grid::over(1), Edge::Fill(1.0))?;
/// device.wait()?;
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[proc_macro_derive(Data)]
pub fn derive_data(item: TokenStream) -> TokenStream {
    derive::data(parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets buffers hold a struct: one that is `#[repr(C)]`, with `Pod` fields and no padding.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[derive(Clone, Copy, Data, Pod)]
/// #[repr(C)]
/// struct Pair(u32, f32);
///
/// assert_eq!(Device::best()?.upload(&[Pair(1, 2.0)])?.to_vec()?[0].1, 2.0);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[proc_macro_derive(Pod)]
pub fn derive_pod(item: TokenStream) -> TokenStream {
    derive::pod(&parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What a `#[device]` trait's companion macro expands to.
#[doc(hidden)]
#[proc_macro]
pub fn has_inherent(input: TokenStream) -> TokenStream {
    parse_macro_input!(input with device::traits::has_inherent).into()
}

/// Stands in for that macro where a trait has none.
#[doc(hidden)]
#[proc_macro]
pub fn lacks_the_device_attribute(_: TokenStream) -> TokenStream {
    let message = "the trait of this `impl` lacks `#[device]`; put it on the trait too";
    quote::quote!(::core::compile_error!(#message)).into()
}

/// The table of standard methods, as `impl`s for the runtime.
#[doc(hidden)]
#[proc_macro]
pub fn standard_methods(_: TokenStream) -> TokenStream {
    standard::impls().into()
}
