//! CUDA's synchronisation among threads that the program names. It is kept whole, so that PTX output
//! can use a card's own instructions. Other devices emulate it.

use crate::{Alu, Shuffle, Type};

/// An operation among the *members*: the lanes in the first operand, an `i32` mask that must name the
/// lane itself. Each waits for the members that have not ended, wherever in the program they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemberOp {
    /// `(members, value, selector: i32, limits: i32) -> value, is in range: bool?`, with the limits
    /// packed as `shfl.sync` takes them.
    Shuffle(Shuffle),
    /// `(members, bool) -> i32`, with a bit set for each member that passed true.
    Ballot,
    /// `(members, bool) -> bool`, as are `All` and `Unanimous`.
    Any,
    All,
    Unanimous,
    /// `(members, i32) -> i32`: the members' values, combined by an associative opcode.
    Reduce(Alu),
    /// `(members, integer) -> i32`: the members that passed the same value.
    MatchAny,
    /// `(members, integer) -> i32, bool`: the members and true if all passed one value, or else zeros.
    MatchAll,
    /// `(members) -> i32, bool`: the lane of one member, and whether that is this lane.
    Elect,
    /// `(members)`: shows each member the others' writes.
    Barrier,
}

/// One of a block's 16 barriers, by its number. It opens for a count of threads, which is a multiple
/// of the warp width, or with no such operand for the whole block. `Op::Barrier` is that of number 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierOp {
    /// `(number: i32, threads: i32?)`
    Wait,
    /// `(number: i32, threads: i32)`: counts the warp, which goes on at once.
    Arrive,
    /// `(vote: bool, number: i32, threads: i32?) -> i32`: waits, and gives how many passed true.
    Count,
}

impl Shuffle {
    /// The limits of a [`MemberOp::Shuffle`] that spans the whole warp.
    pub const fn whole_warp_limits(self) -> u32 {
        if let Self::Up = self { 0 } else { 31 }
    }
}

impl MemberOp {
    pub(crate) fn accepts(self, args: &[Type], results: &[Type]) -> bool {
        let [Type::I32, operands @ ..] = args else { return false };
        match (self, operands, results) {
            (Self::Shuffle(_), [from, Type::I32, Type::I32], [to] | [to, Type::BOOL]) => from == to,
            (Self::Reduce(alu), [Type::I32], [Type::I32]) => {
                alu.is_associative() && alu != Alu::Mul
            }
            (Self::Ballot, [Type::BOOL], [Type::I32])
            | (Self::Any | Self::All | Self::Unanimous, [Type::BOOL], [Type::BOOL])
            | (Self::MatchAny, [Type::I32 | Type::I64], [Type::I32])
            | (Self::MatchAll, [Type::I32 | Type::I64], [Type::I32, Type::BOOL])
            | (Self::Elect, [], [Type::I32, Type::BOOL])
            | (Self::Barrier, [], []) => true,
            _ => false,
        }
    }
}

impl BarrierOp {
    pub(crate) fn accepts(self, args: &[Type], results: &[Type]) -> bool {
        use Type as T;
        matches!(
            (self, args, results),
            (Self::Wait | Self::Arrive, [T::I32, T::I32], [])
                | (Self::Wait, [T::I32], [])
                | (Self::Count, [T::BOOL, T::I32] | [T::BOOL, T::I32, T::I32], [T::I32])
        )
    }
}
