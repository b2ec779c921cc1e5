//! The arithmetic lowerings and the maths library, run on operands and held to references.

mod harness;
mod lowerings;
mod maths;
