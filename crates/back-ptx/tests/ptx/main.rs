//! Each test kernel runs on the checker as it is, and again after it has been compiled to PTX and
//! read back. ptxas must take that PTX too, and if there is a card, it runs there as well.

mod arithmetic;
mod card;
mod checks;
mod forms;
mod harness;
mod memory;
mod module;
mod short_warps;
mod warps;
