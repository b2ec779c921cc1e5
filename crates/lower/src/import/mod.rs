//! What the importers of PTX and of LLVM IR share, besides the structurizer.

mod guesses;
mod lines;
mod names;
mod printf;
mod rounding;

pub use guesses::Guesses;
pub use lines::{Frames, Lines};
pub use names::{declared_name, demangle};
pub use printf::{Printer, parse_format, string_in};
pub use rounding::{
    Rounding, rounded_float, rounded_fma, rounded_integer, rounded_product, rounded_quotient,
    rounded_root, rounded_sum,
};

use rustc_hash::FxHashMap;
use warpsmith_ir::{Kernel, Message, MessageData, Order, Ordering, Scope};

/// What a volatile access is taken to be.
pub const VOLATILE: Ordering = Ordering { order: Order::Relaxed, scope: Scope::Volatile };

/// Gives each of a kernel's messages one number, however often it is used.
#[derive(Default)]
pub struct Messages(FxHashMap<MessageData, Message>);

impl Messages {
    pub fn intern(&mut self, kernel: &mut Kernel, data: MessageData) -> Message {
        *self.0.entry(data).or_insert_with_key(|data| kernel.messages.push(data.clone()))
    }
}
