//! The places that jumps go to.

use warpsmith_ir::{Function, Inst, Label, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The end of a construct.
    End(Label),
    /// The start of a loop's next turn.
    Head(Label),
}

impl Target {
    pub fn of(jump: Op) -> Option<Self> {
        match jump {
            Op::Break(label) => Some(Self::End(label)),
            Op::Continue(label) => Some(Self::Head(label)),
            _ => None,
        }
    }

    /// Where the operands of a jump, or of a loop, go.
    pub fn supplied_by(inst: Inst, op: Op) -> Option<Self> {
        if let Op::Loop(_) = op { Some(Self::Head(inst)) } else { Self::of(op) }
    }

    pub fn label(self) -> Label {
        let (Self::End(label) | Self::Head(label)) = self;
        label
    }

    /// The values that a jump here supplies.
    pub fn values(self, function: &Function) -> &[Value] {
        match self {
            Self::End(label) => &function[label].results,
            Self::Head(label) => &function[function[label].op.regions()[0]].params,
        }
    }
}
