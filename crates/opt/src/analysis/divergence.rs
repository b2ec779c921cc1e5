//! How values differ among the active lanes of a warp, and where lanes arrive at different times.
//!
//! A value is visible only inside the construct that defines it, so lanes that left a loop in
//! different turns can differ only in the loop's results. That keeps the analysis local.

use super::likely::Guesser;
use super::{Incoming, Partings, Ranges, Signatures, Step, Target, Worklist};
use rustc_hash::FxHashSet;
use warpsmith_ir::{
    Alu, Axis, Callee, Def, Function, Inst, InstData, Kernel, MemberOp, Op, Region, Shuffle,
    SideTable, Space, Special, Type, Value, WarpOp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every active lane.
    Uniform,
    /// `base + lane * stride`, wrapping, where `base` is a multiple of two to the power `zeros`.
    Affine {
        stride: i64,
        zeros: u32,
    },
    /// Affine, or with no stride uniform, in most warps. It is not where a narrower value that it was
    /// extended from wraps between two lanes, or where one of the guesses of `likely` fails.
    LikelyAffine {
        stride: i64,
    },
    Varying,
}

impl Shape {
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Affine { stride, .. } | Self::LikelyAffine { stride } => Some(stride),
            Self::Varying => None,
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, Self::Uniform) => self,
            (Self::Affine { stride, zeros }, Self::Affine { stride: other, zeros: others })
                if stride == other =>
            {
                Self::Affine { stride, zeros: zeros.min(others) }
            }
            _ => match self.stride() {
                Some(stride) if other.stride() == Some(stride) => Self::LikelyAffine { stride },
                _ => Self::Varying,
            },
        }
    }
}

pub struct Divergence {
    /// `None` until a value is reached, and for constants.
    shapes: SideTable<Value, Option<Shape>>,
    partings: Partings,
    mixing: FxHashSet<Target>,
    ranges: Ranges,
}

impl Divergence {
    /// For a kernel's body. What calls give is taken to vary.
    pub fn of(kernel: &Kernel) -> Self {
        Self::with_signatures(&kernel.body, kernel, None, &Signatures::all(kernel, true))
    }

    /// For the body, or for the function that is this `callee`.
    pub fn with_signatures(
        function: &Function,
        kernel: &Kernel,
        callee: Option<Callee>,
        signatures: &Signatures,
    ) -> Self {
        let mut solver = Solver {
            kernel,
            function,
            signatures,
            incoming: Incoming::of(function),
            found: Self {
                shapes: SideTable::beside(&function.values),
                partings: Partings::default(),
                mixing: FxHashSet::default(),
                ranges: Ranges::of(function, kernel),
            },
            work: Worklist::of(function),
        };
        if let Some(callee) = callee {
            solver.set_varying(function.params(), &signatures.get(callee).params);
        }
        while let Some(step) = solver.work.take() {
            match step {
                Step::Inst { inst, region } => solver.instruction(inst, region),
                Step::Pass { from, to } => solver.pass(from, to),
            }
        }
        solver.found
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value].unwrap_or(Shape::Uniform)
    }

    /// The ranges that the analysis rests on.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::Uniform
    }

    /// Whether some lanes may jump here while others still have work to do on their way here or
    /// further out. Otherwise every lane inside the construct takes such a jump at once.
    pub fn is_divergent(&self, target: Target) -> bool {
        self.partings.is_divergent(Some(target))
    }

    /// Whether the lanes that meet here may have come by different jumps, or in different turns.
    pub fn is_mixing(&self, target: Target) -> bool {
        self.mixing.contains(&target)
    }
}

struct Solver<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    signatures: &'a Signatures,
    incoming: Incoming,
    found: Divergence,
    work: Worklist,
}

impl Solver<'_> {
    fn instruction(&mut self, inst: Inst, region: Region) {
        let data = &self.function[inst];
        if let Some(target) = Target::of(data.op) {
            self.jump(target, region);
        } else if !data.op.regions().is_empty() {
            let splits = matches!(data.op, Op::If(_)) && !self.found.is_uniform(data.args[0]);
            self.found.partings.construct(self.function, &mut self.work, inst, region, splits);
        } else if let Op::Call(callee) = data.op {
            self.set_varying(&data.results, &self.signatures.get(callee).results);
        } else if let Some(&first) = data.results.first() {
            self.set(&data.results, self.shape_of(data, first));
        }
    }

    fn jump(&mut self, target: Target, region: Region) {
        let Divergence { partings, mixing, .. } = &mut self.found;
        partings.jump(&mut self.work, Some(target), region);
        let jumps = || match target {
            Target::End(label) => self.incoming.breaks(label),
            Target::Head(label) => self.incoming.continues(self.function[label].op.regions()[0]),
        };
        if partings.leaves_others(Some(target), region)
            && (jumps().len() > 1 || partings.leaves_loop(Some(target), region))
            && mixing.insert(target)
        {
            self.set(target.values(self.function), Shape::Varying);
        }
    }

    fn pass(&mut self, from: Value, to: Value) {
        if self.function.def(from) != Def::Undef {
            let shape = self.found.shape(from);
            self.set(&[to], self.found.shapes[to].unwrap_or(shape).join(shape));
        }
    }

    fn set(&mut self, values: &[Value], shape: Shape) {
        for &value in values {
            self.work.update(&mut self.found.shapes, value, Some(shape));
        }
    }

    fn set_varying(&mut self, values: &[Value], vary: &[bool]) {
        for (&value, &varies) in values.iter().zip(vary) {
            self.set(&[value], if varies { Shape::Varying } else { Shape::Uniform });
        }
    }

    fn shape_of(&self, data: &InstData, result: Value) -> Shape {
        let uniform_if = |holds| if holds { Shape::Uniform } else { Shape::Varying };
        let all_uniform = data.args.iter().all(|&arg| self.found.is_uniform(arg));
        match data.op {
            Op::Special(special) => self.of_special(special),
            Op::Alu(alu) if !all_uniform => {
                let ty = self.function.ty(result);
                self.of_alu(alu, &data.args, ty)
                    .or_else(|| self.guess(alu, &data.args, ty))
                    .unwrap_or(Shape::Varying)
            }
            Op::Load(access) => {
                let own = matches!(access.space, Space::Private | Space::Generic);
                uniform_if(all_uniform && !own && access.atomic.is_none())
            }
            Op::Warp(WarpOp::Ballot | WarpOp::Any | WarpOp::All | WarpOp::Reduce(_)) => {
                Shape::Uniform
            }
            Op::Warp(WarpOp::Shuffle(mode)) => uniform_if(
                self.found.is_uniform(data.args[0])
                    || mode == Shuffle::Index && self.found.is_uniform(data.args[1]),
            ),
            Op::Warp(WarpOp::Members(op)) => uniform_if(self.is_same_for_members(op, data)),
            Op::Atomic(..) | Op::Warp(_) | Op::Get(_) => Shape::Varying,
            Op::Mbarrier(_) | Op::Allocate | Op::Clock(_) => Shape::Varying,
            Op::ToGeneric(Space::Private) => Shape::Varying,
            _ => uniform_if(all_uniform),
        }
    }

    /// Active lanes that name the same members are in one operation, whoever else is.
    fn is_same_for_members(&self, op: MemberOp, data: &InstData) -> bool {
        let args = &data.args;
        let has_one_answer = match op {
            MemberOp::Shuffle(mode @ Shuffle::Index) => {
                let spans_warp =
                    self.function.bits(args[3]) == Some(mode.whole_warp_limits().into());
                spans_warp && self.found.is_uniform(args[2])
            }
            MemberOp::Shuffle(_) | MemberOp::MatchAny | MemberOp::Elect => false,
            _ => true,
        };
        has_one_answer && self.found.is_uniform(args[0])
    }

    fn of_special(&self, special: Special) -> Shape {
        let width = self.kernel.warp_width;
        // Whether each warp lies within one row of the block, or one plane.
        let within = |axes: usize| {
            self.kernel.block.is_some_and(|block| {
                let (inner, outer) = block.split_at(axes);
                inner.iter().product::<u32>() % width == 0 || outer.iter().all(|&size| size == 1)
            })
        };
        match special {
            _ if width == 1 => Shape::Uniform,
            Special::LaneId => Shape::Affine { stride: 1, zeros: 64 },
            Special::ThreadIdx(Axis::X) if within(1) => {
                Shape::Affine { stride: 1, zeros: width.ilog2() }
            }
            Special::ThreadIdx(Axis::Y) if within(1) => Shape::Uniform,
            Special::ThreadIdx(Axis::Z) if within(1) || within(2) => Shape::Uniform,
            Special::ThreadIdx(_) => Shape::Varying,
            _ => Shape::Uniform,
        }
    }

    fn guess(&self, alu: Alu, args: &[Value], ty: Type) -> Option<Shape> {
        if !ty.is_int() || ty.bits() < 32 {
            return None;
        }
        let stride = &|value| self.found.shape(value).stride();
        let guesser = Guesser { function: self.function, lanes: self.kernel.warp_width, stride };
        guesser.guess(alu, args).map(|stride| Shape::LikelyAffine { stride })
    }

    /// The shape of arithmetic on operands that are not all uniform, if it follows from theirs.
    fn of_alu(&self, alu: Alu, args: &[Value], ty: Type) -> Option<Shape> {
        let (a, b) = (args[0], args[args.len() - 1]);
        let stride = self.found.shape(a).stride()?;
        let other = self.found.shape(b).stride()?;
        if self.function.ty(a).bits() < 32 {
            return None;
        }
        let likely =
            args.iter().any(|&arg| matches!(self.found.shape(arg), Shape::LikelyAffine { .. }));
        let affine = |stride: i64, zeros: u32| match (ty.signed(stride as u64), likely) {
            (0, false) => Shape::Uniform,
            (stride, true) => Shape::LikelyAffine { stride },
            (stride, false) => Shape::Affine { stride, zeros: zeros.min(64) },
        };
        let zeros = self.zeros(a).min(self.zeros(b));
        let low_bits = self.lane_bits(a);
        Some(match (alu, self.function.bits(b)) {
            (Alu::Add, _) => affine(stride.wrapping_add(other), zeros),
            (Alu::Sub, _) => affine(stride.wrapping_sub(other), zeros),
            (Alu::Xor, Some(ones)) if ones == ty.mask() => affine(stride.wrapping_neg(), 0),
            (Alu::Mul, Some(by)) => {
                affine(stride.wrapping_mul(by as i64), self.zeros(a) + self.zeros(b))
            }
            (Alu::Shl, Some(by)) if by < ty.bits().into() => {
                affine(stride << by, self.zeros(a) + by as u32)
            }
            (Alu::Truncate, _) if ty.bits() == 32 => affine(stride, zeros),
            (Alu::ZeroExtend | Alu::SignExtend, _) if stride.unsigned_abs() < 1 << 16 => {
                let from = self.function.ty(a);
                let reach = stride.unsigned_abs() * u64::from(self.kernel.warp_width);
                let range = self.found.ranges.get(self.function, a);
                let is_signed = alu == Alu::SignExtend || range.is_non_negative(from);
                let promised = is_signed && self.kernel.indexes_never_wrap;
                if promised || range.high + reach < from.sign_bit() || low_bits.is_some() {
                    affine(stride, zeros)
                } else {
                    Shape::LikelyAffine { stride }
                }
            }
            // The rest hold when the lanes differ only in low bits that are zero in the base.
            (Alu::And, Some(mask)) if low_bits.is_some_and(|low| mask & low == low) => {
                affine(stride, self.zeros(a))
            }
            (Alu::And, Some(mask)) if low_bits.is_some_and(|low| mask & low == 0) => Shape::Uniform,
            (Alu::Or | Alu::Xor, _) if other == 0 && self.fits_below(a, b) => affine(stride, zeros),
            (Alu::Or | Alu::Xor, _) if stride == 0 && self.fits_below(b, a) => affine(other, zeros),
            (Alu::ShrU | Alu::ShrS, Some(by))
                if by < ty.bits().into() && low_bits.is_some_and(|low| low >> by == 0) =>
            {
                Shape::Uniform
            }
            (Alu::LtU | Alu::LtS, _) if other == 0 && self.fits_below(a, b) => Shape::Uniform,
            (Alu::LeU | Alu::LeS, _) if stride == 0 && self.fits_below(b, a) => Shape::Uniform,
            _ => return None,
        })
    }

    /// The trailing zeros of a uniform value, or of an affine one's base.
    fn zeros(&self, value: Value) -> u32 {
        match self.found.shape(value) {
            Shape::Uniform => self.found.ranges.get(self.function, value).zeros,
            Shape::Affine { zeros, .. } => zeros,
            _ => 0,
        }
    }

    /// A mask of the low bits in which lanes differ, if nothing carries out of them or into the sign.
    fn lane_bits(&self, value: Value) -> Option<u64> {
        let Shape::Affine { stride, zeros } = self.found.shape(value) else { return None };
        let span =
            u64::try_from(stride).ok()?.checked_mul(u64::from(self.kernel.warp_width) - 1)?;
        let bits = 64 - span.leading_zeros();
        (bits <= zeros && bits < self.function.ty(value).bits()).then(|| (1 << bits) - 1)
    }

    fn fits_below(&self, affine: Value, uniform: Value) -> bool {
        self.lane_bits(affine).is_some_and(|low| low.count_ones() <= self.zeros(uniform))
    }
}
