//! Follows bits that nothing has written through values, and reports them once they matter.

use crate::address::{Object, space_of};
use crate::findings::UNWRITTEN;
use crate::machine::Machine;
use crate::program::{Pc, Reg, Step};
use crate::register::{Mask, lanes};
use crate::warp::Warp;
use warpsmith_ir::{Alu, Class, Diagnostic, Severity, Space, Type};

/// The unwritten bits of one lane's value.
#[derive(Clone, Copy)]
pub(crate) struct Unwritten {
    pub bits: u64,
    pub origin: Origin,
    /// The bits have only been moved, along with written data, as a struct's padding is.
    pub beside_data: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Unset,
    Load {
        site: Pc,
        address: u64,
        element: u32,
    },
    Shuffle {
        site: Pc,
        source: u32,
    },
    /// A division by zero.
    Division {
        site: Pc,
    },
    /// A warpgroup's product, in a group that the thread has not waited for.
    Product {
        site: Pc,
        group: u32,
    },
    /// It was computed with before that wait.
    EarlyUse {
        product: Pc,
        site: Pc,
    },
}

/// Where an unwritten bit does harm.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sink {
    Branch,
    Address,
    Global,
    Print,
}

impl Unwritten {
    pub const NOTHING: Self = Self::new(0, Origin::Unset);
    pub const UNSET: Self = Self::new(u64::MAX, Origin::Unset);

    pub const fn new(bits: u64, origin: Origin) -> Self {
        Self { bits, origin, beside_data: false }
    }

    /// What comes of computing with this value, if that leaves these bits unknown.
    pub fn spread(self, bits: u64) -> Self {
        Self::new(if self.bits == 0 { 0 } else { bits }, self.origin)
    }

    /// This, or else `other` if this is wholly written.
    pub fn or(self, other: Self) -> Self {
        if self.bits == 0 { other } else { self }
    }

    pub fn is_in_flight(self) -> bool {
        matches!(self.origin, Origin::Product { .. })
    }

    /// A later wait does nothing for what is computed from a product now.
    #[inline]
    pub fn used_at(self, site: Pc) -> Self {
        match self.origin {
            Origin::Product { site: product, .. } => {
                Self { origin: Origin::EarlyUse { product, site }, ..self }
            }
            _ => self,
        }
    }

    fn is_from_common_memory(self) -> bool {
        matches!(self.origin, Origin::Load { address, .. } if space_of(address) != Space::Private)
    }
}

/// The unwritten bits of an opcode's result: those that some filling of the operands' could change.
pub(crate) fn propagate(
    alu: Alu,
    [from, to]: [Type; 2],
    values: [u64; 3],
    operands: [Unwritten; 3],
) -> Unwritten {
    use Alu::*;
    if alu == Select && operands[0].bits == 0 {
        return operands[if values[0] != 0 { 1 } else { 2 }];
    }
    let ([a, b, c], [x, y, z]) = (values, operands.map(|operand| operand.bits & from.mask()));
    let (lowest, highest) = ([a & !x, b & !y], [a | x, b | y]);
    let upwards = |bits: u64| bits | bits.wrapping_neg();
    let moved = match alu {
        And => Some((x | y) & highest[0] & highest[1]),
        Or => Some((x | y) & !lowest[0] & !lowest[1]),
        Shl | ShrS | ShrU if y == 0 => Some(alu.evaluate(from, to, [x, b, 0])),
        FunnelLeft | FunnelRight if z == 0 => Some(alu.evaluate(from, to, [x, y, c])),
        ZeroExtend | SignExtend | Truncate | Bitcast | ReverseBits | SwapBytes | FAbs
        | CopySign => Some(alu.evaluate(from, to, [x, y, 0])),
        _ => None,
    };
    let bits = to.mask()
        & moved.unwrap_or_else(|| match alu {
            Xor | FNeg => x | y,
            Add => x | y | lowest[0].wrapping_add(lowest[1]) ^ highest[0].wrapping_add(highest[1]),
            Sub => x | y | lowest[0].wrapping_sub(highest[1]) ^ highest[0].wrapping_sub(lowest[1]),
            Mul => {
                let scaled = |bits: u64, by: u64| upwards(bits).unbounded_shl(by.trailing_zeros());
                scaled(x, highest[1]) | scaled(y, highest[0])
            }
            Eq | Ne => u64::from((a ^ b) & !(x | y) == 0),
            LtU | LeU | LtS | LeS => {
                // An unknown sign bit is set in the least signed value, and clear in the greatest.
                let sign = if matches!(alu, LtS | LeS) { from.sign_bit() } else { 0 };
                let flips = [x & sign, y & sign];
                let compare = |left: u64, right: u64| {
                    alu.evaluate(from, to, [left ^ flips[0], right ^ flips[1], 0])
                };
                compare(lowest[0], highest[1]) ^ compare(highest[0], lowest[1])
            }
            Select => b ^ c | operands[1].bits | operands[2].bits,
            _ => u64::MAX,
        });
    let source = operands[0].or(operands[1]).or(operands[2]);
    let packs = alu == Or && (x == 0 || y == 0);
    let beside_data = moved.is_some() && (source.beside_data || packs) && bits != to.mask();
    Unwritten { bits, origin: source.origin, beside_data }
}

impl Machine<'_> {
    /// Reports those of these lanes in which the register has an unwritten bit.
    #[inline]
    pub fn require_written(&mut self, warp: &Warp, register: Reg, mask: Mask, sink: Sink) {
        for lane in lanes(warp[register].doubtful & mask) {
            self.report_unwritten(
                warp,
                lane,
                warp[register].unwritten(lane),
                sink,
                Severity::Error,
            );
        }
    }

    /// The unwritten bits that one lane's store leaves in an object.
    #[cold]
    pub fn judge_stored(&mut self, warp: &Warp, step: &Step, lane: usize, object: &Object) -> u128 {
        let values = &step.args[2..];
        if object.space == Space::Global && !object.is_heap {
            self.require_stored(warp, lane, values);
            return 0;
        }
        let mut all = 0;
        for mut unwritten in values.iter().rev().map(|&value| warp[value].unwritten(lane)) {
            // Memory keeps no origins. Unoptimised code spills what is in flight, and ptxas sees to that.
            if let Origin::Product { .. } | Origin::EarlyUse { .. } = unwritten.origin {
                if object.space != Space::Private {
                    self.report_unwritten(warp, lane, unwritten, Sink::Global, Severity::Error);
                }
                unwritten = Unwritten::NOTHING;
            }
            all = all << step.ty.bits() | u128::from(unwritten.bits & step.ty.mask());
        }
        all
    }

    /// Judges one lane's store to global memory. Unwritten bits that travel beside written ones may
    /// be padding: they pass if they come from the thread itself, and get a warning if they come
    /// from shared or global memory, where a thread that should have written them is the likelier cause.
    fn require_stored(&mut self, warp: &Warp, lane: usize, values: &[Reg]) {
        let has_data = values.iter().any(|&value| warp[value].doubtful >> lane & 1 == 0);
        for unwritten in values.iter().map(|&value| warp[value].unwritten(lane)) {
            let severity = match unwritten.origin {
                _ if unwritten.bits == 0 => continue,
                _ if unwritten.is_from_common_memory() && unwritten.beside_data => {
                    Severity::Warning
                }
                Origin::Shuffle { .. }
                | Origin::Division { .. }
                | Origin::Product { .. }
                | Origin::EarlyUse { .. } => Severity::Error,
                _ if unwritten.is_from_common_memory() => Severity::Error,
                _ if has_data || unwritten.beside_data => continue,
                _ => Severity::Error,
            };
            self.report_unwritten(warp, lane, unwritten, Sink::Global, severity);
        }
    }

    #[cold]
    fn report_unwritten(
        &mut self,
        warp: &Warp,
        lane: usize,
        unwritten: Unwritten,
        sink: Sink,
        severity: Severity,
    ) {
        let source = match unwritten.used_at(warp.site()).origin {
            Origin::EarlyUse { product, site } => {
                return self.report_early_use(warp, lane, product, site);
            }
            Origin::Load { site, .. }
            | Origin::Shuffle { site, .. }
            | Origin::Division { site } => site,
            _ => warp.site(),
        };
        let kind = if severity == Severity::Error { UNWRITTEN } else { "padding" };
        self.report(kind, [source; 2], |machine| {
            let (what, source_note, help) = match unwritten.origin {
                Origin::Division { .. } => (
                    "the result of a division by zero".into(),
                    Some("divided here".into()),
                    "devices differ in what it is, so test the divisor first",
                ),
                Origin::Load { address, element, .. } => {
                    let object = machine.object_near(warp, address);
                    let object = object.filter(|object| object.offset_of(address, 1).is_some());
                    let name =
                        object.map(|object| machine.element_name(warp, &object, address, element));
                    let name = name.unwrap_or_else(|| {
                        if space_of(address) == Space::Global {
                            "memory that has been freed since"
                        } else {
                            "a private variable"
                        }
                        .into()
                    });
                    let (what, help) = match severity {
                        Severity::Error => (name, "write it before it is read"),
                        Severity::Warning => {
                            (format!("part of {name}"), "write it first, unless it is padding")
                        }
                    };
                    (format!("{what} was never written, and"), Some("read here".into()), help)
                }
                Origin::Shuffle { source, .. } => (
                    "a value shuffled from a lane that is not active".into(),
                    Some(format!("lane {source} takes no part in this shuffle")),
                    "let every lane reach the shuffle, or ignore what comes from those that do not",
                ),
                _ => {
                    ("a variable that was never set".into(), None, "give it a value on every path")
                }
            };
            let (harm, deed) = match sink {
                Sink::Branch => ("decides a branch", "tested"),
                Sink::Address => ("is used in an address", "used"),
                Sink::Global => ("reaches global memory", "stored"),
                Sink::Print => ("is printed", "printed"),
            };
            let (program, thread) = (machine.program, machine.lane_name(warp, lane));
            let source = source_note.as_ref().and_then(|_| program.locate(source));
            Diagnostic { severity, ..Diagnostic::error(Class::Uninit, format!("{what} {harm}")) }
                .note(program.locate(warp.site()), format!("{deed} by {thread}"))
                .note(source, source_note.unwrap_or_default())
                .help(help)
        });
    }

    fn report_early_use(&mut self, warp: &Warp, lane: usize, product: Pc, site: Pc) {
        self.report("early use", [product, site], |machine| {
            Diagnostic::error(
                Class::Race,
                "the result of a `wgmma` is used while it is still in flight",
            )
            .note(
                machine.program.locate(site),
                format!("used by {}", machine.lane_name(warp, lane)),
            )
            .note(machine.program.locate(product), "started here")
            .help("commit the product and wait for it first")
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A bit that is claimed to be known must not change when the unwritten bits do.
    #[test]
    fn no_unwritten_bit_is_lost() {
        let mut random = fastrand::Rng::with_seed(2);
        let types = [Type::BOOL, Type::I8, Type::I16, Type::I64, Type::F16];
        let pairs = types.iter().flat_map(|&from| types.map(|to| [from, to]));
        for (&alu, [from, to]) in
            Alu::ALL.iter().flat_map(|alu| pairs.clone().map(move |pair| (alu, pair)))
        {
            let args = if alu == Alu::Select { [from, to, to] } else { [from; 3] };
            let arity = alu.signature().arity();
            if !alu.signature().accepts(&args[..arity], to) {
                continue;
            }
            for _ in 0..2000 {
                let mut sparse = |ty: Type| {
                    random.u64(..) & random.u64(..) & ty.mask() >> random.u32(..ty.bits())
                };
                let mut values = args.map(&mut sparse);
                let mut doubts = args.map(|ty| sparse(ty) & sparse(ty));
                doubts[0] |= u64::from(doubts == [0; 3]) << (from.bits() - 1);
                for index in arity..3 {
                    (values[index], doubts[index]) = (values[0], doubts[0]);
                }
                let operands = doubts.map(|bits| Unwritten::new(bits, Origin::Unset));
                let claimed = propagate(alu, [from, to], values, operands).bits;
                let others = std::array::from_fn(|at| values[at] ^ doubts[at] & random.u64(..));
                let changed = alu.evaluate(from, to, values) ^ alu.evaluate(from, to, others);
                assert_eq!(changed & !claimed, 0, "{alu:?} {from:?} {values:x?} {doubts:x?}");
            }
        }
    }
}
