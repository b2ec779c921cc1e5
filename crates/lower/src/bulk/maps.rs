//! The layout of a tensor map wherever copies are emulated. NVIDIA's is opaque, so this one is our own.
//!
//! | bytes | field |
//! | --- | --- |
//! | 0..8 | the tensor's address |
//! | 8..12 | its rank, less one |
//! | 12, 13, 14, 15 | its element, interleave, swizzle and fill, numbered as `tensormap.replace` does |
//! | 16..48 | four strides |
//! | 48..68, 68..88, 88..108 | five sizes of the tensor, five of the box, and five steps |
//!
//! There is no mark of a finished map, since kernels build theirs a field at a time from zeros.

use super::chunks::CHUNK;
use warpsmith_ir::{
    Access, Alu, Builder, BulkOp, Class, Diagnostic, Element, MapField, Space, Type, Value,
};

pub const ALIGNMENT: u32 = 64;
pub const MAX_BOX: u32 = 256;
pub const MAX_STEP: u32 = 8;
pub const MAX_STRIDE: u64 = (1 << 40) - CHUNK as u64;

/// A field's offset, and the type that it is kept as.
fn home(field: MapField) -> (usize, Type) {
    let nth =
        |first: usize, axis: u8, ty: Type| (first + usize::from(axis) * ty.bytes() as usize, ty);
    match field {
        MapField::Address => (0, Type::I64),
        MapField::Rank => (8, Type::I32),
        MapField::Element => (12, Type::I8),
        MapField::Interleave => (13, Type::I8),
        MapField::Swizzle => (14, Type::I8),
        MapField::Fill => (15, Type::I8),
        MapField::Stride(axis) => nth(16, axis, Type::I64),
        MapField::Size(axis) => nth(48, axis, Type::I32),
        MapField::Box(axis) => nth(68, axis, Type::I32),
        MapField::Step(axis) => nth(88, axis, Type::I32),
    }
}

pub fn read(b: &mut Builder, map: Value, field: MapField) -> Value {
    let (offset, ty) = home(field);
    let address = b.alu_with(Alu::Add, map, offset as u64);
    let value = b.load(ty, Access::new(Space::Global, ty.bytes()), address);
    b.resize(value, field.ty(), false)
}

pub fn replace(b: &mut Builder, field: MapField, space: Space, map: Value, value: Value) {
    let (offset, ty) = home(field);
    let address = b.alu_with(Alu::Add, map, offset as u64);
    let value = b.resize(value, ty, false);
    b.store(Access::new(space, ty.bytes()), address, value);
}

/// How a copy permutes the chunks of 16 bytes in each row of so many bytes of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swizzle {
    None,
    Bytes32,
    Bytes64,
    Bytes128,
}

/// What `cuTensorMapEncodeTiled` takes, for a tensor that is not interleaved. Dimensions count from
/// the innermost.
///
/// ```
/// use warpsmith_lower::{Swizzle, TensorMap};
///
/// let tiles_of_a_matrix = TensorMap {
///     address: 0x1_0000,
///     element: warpsmith_ir::Element::F16,
///     sizes: &[1000, 300],
///     strides: &[2000],
///     box_sizes: &[64, 16],
///     steps: &[1, 1],
///     swizzle: Swizzle::Bytes128,
///     fills_with_nan: false,
/// };
/// assert!(tiles_of_a_matrix.encode().is_ok());
/// assert!(TensorMap { strides: &[2002], ..tiles_of_a_matrix }.encode().is_err());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TensorMap<'a> {
    pub address: u64,
    pub element: Element,
    /// In elements, as are `box_sizes`.
    pub sizes: &'a [u64],
    /// In bytes, for each dimension but the first.
    pub strides: &'a [u64],
    pub box_sizes: &'a [u32],
    /// A copy takes one element in so many. The first is ignored.
    pub steps: &'a [u32],
    pub swizzle: Swizzle,
    /// What a load gives outside the tensor, in place of zeros.
    pub fills_with_nan: bool,
}

impl TensorMap<'_> {
    /// The bytes of the map, which a kernel must find at a multiple of 64.
    pub fn encode(&self) -> Result<[u8; BulkOp::MAP_BYTES as usize], Diagnostic> {
        self.validate().map_err(|rule| Diagnostic::error(Class::Invalid, rule))?;
        let mut bytes = [0; _];
        let mut put = |field, value: u64| {
            let (offset, ty) = home(field);
            let size = ty.bytes() as usize;
            bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        };
        put(MapField::Address, self.address);
        put(MapField::Rank, self.strides.len() as u64);
        put(MapField::Element, self.element as u64);
        put(MapField::Swizzle, self.swizzle as u64);
        put(MapField::Fill, self.fills_with_nan.into());
        for (axis, &stride) in (0..).zip(self.strides) {
            put(MapField::Stride(axis), stride);
        }
        for (axis, at) in (0..).zip(0..self.sizes.len()) {
            // No coordinate reaches the last of 2³² elements.
            put(MapField::Size(axis), self.sizes[at].min(u32::MAX.into()));
            put(MapField::Box(axis), self.box_sizes[at].into());
            put(MapField::Step(axis), if at == 0 { 1 } else { self.steps[at].into() });
        }
        Ok(bytes)
    }

    /// Gives the first rule that it breaks.
    fn validate(&self) -> Result<(), &'static str> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let rank = self.sizes.len();
        require((1..=BulkOp::MAX_RANK.into()).contains(&rank), "a tensor has 1 to 5 dimensions")?;
        require(
            [self.strides.len() + 1, self.box_sizes.len(), self.steps.len()] == [rank; 3],
            "a tensor map has a size of box and a step for each dimension, and one stride fewer",
        )?;
        require(self.address.is_multiple_of(CHUNK.into()), "a tensor is aligned to 16 bytes")?;
        let has_sizes = self.sizes.iter().all(|size| (1..=1 << 32).contains(size));
        require(has_sizes, "a tensor has 1 to 2^32 elements along each dimension")?;
        let is_stride = |&stride: &u64| stride & !MAX_STRIDE == 0;
        require(self.strides.iter().all(is_stride), "a stride is a multiple of 16 below 2^40")?;
        let has_box = self.box_sizes.iter().all(|size| (1..=MAX_BOX).contains(size));
        require(has_box, "a box has 1 to 256 elements along each dimension")?;
        require(self.steps.iter().all(|step| (1..=MAX_STEP).contains(step)), "a step is 1 to 8")?;
        let row = self.box_sizes[0] * self.element.ty().bytes();
        require(row.is_multiple_of(CHUNK), "a box's rows are a multiple of 16 bytes")?;
        let is_swizzled = self.swizzle != Swizzle::None;
        require(
            !is_swizzled || row <= CHUNK << self.swizzle as u32,
            "a box's rows fit its swizzle",
        )?;
        require(!self.fills_with_nan || self.element.ty().is_float(), "only floats have a NaN")
    }
}
