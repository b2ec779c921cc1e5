mod air;
#[path = "../../../front-ptx/tests/ptx/answers.rs"]
mod answers;
mod compilers;
mod damage;
mod findings;
mod harness;
mod hopper;
mod instructions;
mod integers;
mod library;
mod refusals;
