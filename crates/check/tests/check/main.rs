//! The checker on kernels written in the IR.

mod barriers;
mod bounds;
mod hosts;
mod kernel;
mod orders;
mod progress;
mod races;
mod running;
mod signals;
mod traffic;
mod unwritten;
