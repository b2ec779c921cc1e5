//! The intermediate representation that every front end writes and every back end reads.
//!
//! This crate is internal to warpsmith: its types and its printed form change without notice.
//!
//! A [`Kernel`] describes the work of one thread in typed SSA form. Control flow is a tree of
//! [`Region`]s, and a value is visible only after its definition, in its own region and those
//! nested there. [`Op`] and [`Alu`] say what each instruction means; [`verify`] lists the rules.

#![forbid(unsafe_code)]

mod alu;
mod builder;
mod bulk;
mod claim;
mod cluster;
mod definition;
mod diagnostic;
mod entity;
mod entry;
pub mod float;
mod fold;
mod function;
mod kernel;
pub mod limits;
mod matrix;
mod mbarrier;
mod message;
mod op;
mod operator;
mod phase;
mod printf;
mod role;
mod sync;
mod text;
mod tile;
mod types;
mod verify;

pub use alu::{Alu, Signature};
pub use builder::Builder;
pub use bulk::{BulkCopy, BulkOp, Combine, CopyOperands, Direction, Element, MapField, Reduction};
pub use claim::{Claim, Proxy, ProxyFence, Queue};
pub use cluster::ClusterOp;
pub use definition::Definition;
pub use diagnostic::{Class, Diagnostic, Inlined, Inlining, Location, Note, Severity, Span};
pub use entity::{Entity, SideTable, Table};
pub use entry::{Entry, Parameter, ParameterType};
pub use function::{
    Def, Function, Inst, InstData, Label, Local, Region, RegionData, Slot, SlotData, Value, Values,
};
pub use kernel::{
    Callee, Kernel, Param, ParamKind, ParamLayout, Relocation, Shares, Symbol, SymbolData,
};
pub use matrix::{Factor, MmaShape, WarpgroupOp, WarpgroupShape, sum_register};
pub use mbarrier::{Arrival, MbarrierOp};
pub use message::{Align, Field, Message, MessageData, Notation, Piece, Reading};
pub use op::{
    Access, AtomicOp, Axis, Clock, Effect, LaneOp, Math, Op, Order, Ordering, Scope, Shuffle,
    Space, Special, WarpOp,
};
pub use operator::Operator;
pub use phase::{Family, Phase};
pub use role::{Hidden, Purpose};
pub use sync::{BarrierOp, MemberOp};
pub use text::parse_constant;
pub use tile::{Tile, TileAccess, TileOp};
pub use types::{Scalar, Type};
pub use verify::verify;
