//! Values that are known while compiling.

use super::Parser;
use crate::error::{Result, invalid};
use crate::limits::MAX_VALUE_LEAVES;
use crate::tree::{Address, Expr, ExprKind, Image, Known, Place, PlaceKind};
use crate::types::{Basic, Type};
use smallvec::smallvec;
use warpsmith_ir::{self as ir, Alu, float};

/// What `lower` makes of an opcode: a negative float wraps as an unsigned number.
pub(super) fn fold(alu: Alu, from: ir::Type, to: ir::Type, operands: [u64; 3]) -> u64 {
    let wraps = alu == Alu::FloatToUnsigned && float::decode(from, operands[0]) < 0.0;
    if wraps { Alu::FloatToSigned } else { alu }.evaluate(from, to, operands)
}

impl Known {
    fn number(bits: u64) -> Self {
        Self { bits: smallvec![bits], address: None }
    }

    fn in_instance(&self, instance: usize) -> u64 {
        self.bits[instance % self.bits.len()]
    }

    /// The bits, if it is one plain number for all program instances.
    pub fn plain(&self) -> Option<u64> {
        (self.address.is_none() && self.bits.iter().all(|&bits| bits == self.bits[0]))
            .then(|| self.bits[0])
    }

    fn plus(mut self, offset: u64) -> Self {
        self.bits.iter_mut().for_each(|bits| *bits = bits.wrapping_add(offset));
        self
    }
}

impl Parser<'_, '_> {
    pub(super) fn constant_integer(&mut self, parse: fn(&mut Self) -> Result<Expr>) -> Result<i64> {
        let (span, value) = (self.peek().span, parse(self)?);
        if value.ty.is_scalar() && value.ty.number().is_some_and(|basic| !basic.is_float()) {
            let wide = Type::basic(Basic::I64, value.ty.rate);
            let value = self.convert(value, wide)?;
            if let Some(bits) = self.evaluate(&value).and_then(|leaves| leaves[0].plain()) {
                return Ok(bits as i64);
            }
        }
        invalid(span, "this must be an integer that is known while compiling")
    }

    /// A constant between `<` and `>`.
    pub(super) fn angled_constant(&mut self) -> Result<i64> {
        self.constant_integer(Self::sum)
    }

    /// The leaves of a value, if it is a constant.
    pub(super) fn evaluate(&self, expr: &Expr) -> Option<Vec<Known>> {
        let types = &self.unit.types;
        let count =
            Some(types.layout(expr.ty).leaves).filter(|&count| count <= MAX_VALUE_LEAVES)? as usize;
        let all = |operands: &[Expr]| {
            operands.iter().map(|operand| self.evaluate(operand)).collect::<Option<Vec<_>>>()
        };
        Some(match &expr.kind {
            ExprKind::Constant(bits) => vec![Known::number(*bits); count],
            ExprKind::ProgramIndex => {
                vec![Known { bits: (0..types.gang.into()).collect(), address: None }]
            }
            ExprKind::Function(id) => {
                vec![Known { address: Some(Address::Function(*id)), ..Known::number(0) }]
            }
            ExprKind::Read(place) => self.contents(place)?,
            ExprKind::AddressOf(place) if count == 1 => vec![self.address(place)?],
            ExprKind::Retype(operand) if count == 1 || !expr.ty.is_pointer() => {
                self.evaluate(operand)?.into_iter().cycle().take(count).collect()
            }
            ExprKind::Offset { pointer, count: steps, subtracts } if count == 1 => {
                let (basic, size) =
                    (steps.ty.number()?, types.layout(types.target(pointer.ty)?).size);
                let steps = self.evaluate(steps)?[0].plain()?;
                let steps = if basic.is_signed() { basic.ir().signed(steps) as u64 } else { steps };
                let offset =
                    steps.wrapping_mul(if *subtracts { size.wrapping_neg() } else { size });
                vec![self.evaluate(pointer)?.pop()?.plus(offset)]
            }
            ExprKind::List(parts) => {
                let mut leaves = all(parts)?.concat();
                leaves.resize(count, Known::number(0));
                leaves
            }
            ExprKind::PerInstance(each) if count == 1 => {
                let bits =
                    all(each)?.iter().map(|leaves| leaves[0].plain()).collect::<Option<_>>()?;
                vec![Known { bits, address: None }]
            }
            ExprKind::Conditional(operands) => {
                let [condition, then, otherwise] = &**operands;
                let condition = self.evaluate(condition)?;
                match condition.last()?.plain() {
                    Some(holds) => self.evaluate(if holds != 0 { then } else { otherwise })?,
                    None => {
                        let operands = [condition, self.evaluate(then)?, self.evaluate(otherwise)?];
                        by_leaf(&operands, count, |[c, a, b]| if c != 0 { a } else { b })?
                    }
                }
            }
            ExprKind::Alu(alu, operands) => {
                let (from, to) = (operands[0].ty.number()?.ir(), expr.ty.number()?.ir());
                by_leaf(&all(operands)?, count, |bits| fold(*alu, from, to, bits))?
            }
            _ => return None,
        })
    }

    /// The leaves of a place that is part of a constant.
    pub(super) fn contents(&self, place: &Place) -> Option<Vec<Known>> {
        let (types, mut first, mut part) = (&self.unit.types, 0, place);
        while let PlaceKind::Part(whole, index) = &part.kind {
            (first, part) = (first + types.position(whole.ty, *index).1, whole);
        }
        let leaves = match part.kind {
            PlaceKind::Variable(variable) => &self.context.current.variables[variable].constant,
            PlaceKind::Global(global) => &self.unit.globals[global].constant,
            _ => return None,
        };
        Some(leaves.as_ref()?.get(first..first + types.layout(place.ty).leaves as usize)?.to_vec())
    }

    fn address(&self, place: &Place) -> Option<Known> {
        match &place.kind {
            PlaceKind::Global(id) => {
                Some(Known { address: Some(Address::Global(*id)), ..Known::number(0) })
            }
            PlaceKind::Part(whole, index) => {
                Some(self.address(whole)?.plus(self.unit.types.position(whole.ty, *index).0))
            }
            PlaceKind::Pointee(pointer) => self.evaluate(pointer)?.pop(),
            _ => None,
        }
    }

    pub(super) fn image(&self, value: Option<&Expr>) -> Result<Image> {
        let mut image = Image::default();
        value.map_or(Ok(()), |value| self.paint(value, 0, &mut image)).map(|()| image)
    }

    fn paint(&self, value: &Expr, offset: u64, image: &mut Image) -> Result<()> {
        let types = &self.unit.types;
        if let ExprKind::List(parts) = &value.kind {
            let position = |index| offset + types.position(value.ty, index).0;
            return parts
                .iter()
                .zip(0..)
                .try_for_each(|(part, at)| self.paint(part, position(at), image));
        }
        let Some(known) = self.evaluate(value) else {
            return invalid(value.span, "a global or static variable must start as a constant");
        };
        for (leaf, known) in types.leaves(value.ty).into_iter().zip(known) {
            let size = leaf.ty.bytes() as usize;
            for instance in 0..types.width(leaf.rate) as usize {
                let at = (offset + leaf.offset) as usize + instance * size;
                image.bytes.resize(image.bytes.len().max(at + size), 0);
                image.bytes[at..at + size]
                    .copy_from_slice(&known.in_instance(instance).to_le_bytes()[..size]);
                image.addresses.extend(known.address.map(|address| (at as u32, address)));
            }
        }
        Ok(())
    }
}

fn by_leaf(
    operands: &[Vec<Known>],
    count: usize,
    work: impl Fn([u64; 3]) -> u64,
) -> Option<Vec<Known>> {
    if operands.iter().flatten().any(|leaf| leaf.address.is_some()) {
        return None;
    }
    let instances = operands.iter().flatten().map(|leaf| leaf.bits.len()).max()?;
    let one = |leaf: usize, instance| {
        let operand = |it: &Vec<Known>| it[leaf % it.len()].in_instance(instance);
        work([0, 1, 2].map(|index| operands.get(index).map_or(0, operand)))
    };
    let leaf = |leaf| Known {
        bits: (0..instances).map(|instance| one(leaf, instance)).collect(),
        address: None,
    };
    Some((0..count).map(leaf).collect())
}
