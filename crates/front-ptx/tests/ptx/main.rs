mod answers;
mod compilers;
mod damage;
mod harness;
mod instructions;
mod reference;
mod text;
mod waits;
