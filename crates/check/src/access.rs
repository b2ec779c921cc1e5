//! Loads, stores, atomics and copies, a lane at a time. Up to 16 bytes travel as one `u128`.

use crate::address::{Object, to_generic};
use crate::launch::Machine;
use crate::program::{Pc, Step};
use crate::race::Use;
use crate::register::{Mask, lanes};
use crate::traffic::Touch;
use crate::unwritten::{Origin, Sink, Unwritten, propagate};
use crate::warp::Warp;
use warpsmith_ir::{Access, AtomicOp, Space, Type};

/// What all the lanes of one access have in common.
pub(crate) struct Request {
    pub access: Access,
    pub bytes: usize,
    /// The size of the elements by which a report counts.
    pub element: u32,
    pub writes: bool,
    /// The object that the last lane used, as the next most likely will.
    pub object: Option<Object>,
}

/// Bytes that lie within their object.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub object: Object,
    pub offset: usize,
    pub bytes: usize,
    pub element: u32,
}

/// The contents of a place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Data {
    pub bits: u128,
    pub unwritten: u128,
}

impl Request {
    pub fn new(access: Access, element: u32, count: usize, writes: bool) -> Self {
        Self { access, bytes: element as usize * count, element, writes, object: None }
    }
}

impl Place {
    #[inline]
    pub fn address(&self) -> u64 {
        self.object.start + self.offset as u64
    }

    pub fn touch(&self, lane: usize) -> Touch {
        Touch { lane, address: self.address(), bytes: self.bytes as u64 }
    }

    /// The unwritten bits of the element with this index, in data read from here.
    #[inline]
    pub fn unwritten(&self, site: Pc, data: Data, index: usize) -> Unwritten {
        let (element, offset) = (self.element, index as u32 * self.element);
        let mask = u64::MAX >> (64 - 8 * element);
        let bits = (data.unwritten >> (8 * offset)) as u64 & mask;
        let origin = Origin::Load { site, address: self.address() + u64::from(offset), element };
        Unwritten { bits, origin, beside_data: bits != mask }
    }
}

#[inline]
pub(crate) fn read_bits(bytes: &[u8]) -> u128 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
    }
}

#[inline]
fn write_bits(bytes: &mut [u8], bits: u128) {
    let source = bits.to_le_bytes();
    match bytes.len() {
        1 => bytes[0] = source[0],
        4 => bytes.copy_from_slice(&source[..4]),
        8 => bytes.copy_from_slice(&source[..8]),
        count => bytes.copy_from_slice(&source[..count]),
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub fn load(&mut self, warp: &mut Warp, step: &Step, access: Access) {
        let (width, results) = (step.ty.bits() as usize, &step.results[..]);
        let mut request = Request::new(access, step.ty.bytes(), results.len(), false);
        results.iter().for_each(|&result| warp[result].fill(0));
        for lane in lanes(self.enabled(warp, step)) {
            let address = warp[step.args[0]].bits[lane];
            let Some(place) = self.find(warp, lane, address, &mut request) else { continue };
            match access.atomic {
                Some(ordering) => self.track_atomic(warp, lane, &place, Use::AtomicRead, ordering),
                None => self.track(warp, lane, &place, Use::Read),
            }
            let data = self.read(warp, lane, &place);
            for (index, &result) in results.iter().enumerate() {
                warp[result].bits[lane] = (data.bits >> (index * width)) as u64 & step.ty.mask();
                if data.unwritten != 0 {
                    let unwritten = place.unwritten(warp.site(), data, index);
                    warp[result].set_unwritten(lane, unwritten);
                }
            }
        }
    }

    #[inline(never)]
    pub fn store(&mut self, warp: &mut Warp, step: &Step, access: Access) {
        let (width, values) = (step.ty.bits() as usize, &step.args[2..]);
        let mut request = Request::new(access, step.ty.bytes(), values.len(), true);
        for lane in lanes(self.enabled(warp, step)) {
            let address = warp[step.args[0]].bits[lane];
            let Some(place) = self.find(warp, lane, address, &mut request) else { continue };
            let data = values.iter().rev().fold(Data::default(), |data, &value| Data {
                bits: data.bits << width | u128::from(warp[value].bits[lane]),
                unwritten: data.unwritten << width
                    | u128::from(warp[value].unwritten(lane).bits & step.ty.mask()),
            });
            if data.unwritten != 0 && place.object.space == Space::Global {
                self.require_stored(warp, lane, values);
            }
            let is_same = self.write(warp, lane, &place, data);
            match access.atomic {
                Some(ordering) => self.track_atomic(warp, lane, &place, Use::AtomicWrite, ordering),
                None => self.track(warp, lane, &place, Use::Write { is_same }),
            }
        }
    }

    #[inline(never)]
    pub fn atomic(&mut self, warp: &mut Warp, step: &Step, op: AtomicOp, access: Access) {
        let (ty, result, operands) = (step.ty, step.results[0], &step.args[2..]);
        let mut request = Request::new(access, ty.bytes(), 1, true);
        warp[result].fill(0);
        for lane in lanes(self.enabled(warp, step)) {
            let address = warp[step.args[0]].bits[lane];
            if let (Type::I32, &[expected, new]) = (ty, operands) {
                let changed = warp[expected].bits[lane] ^ warp[new].bits[lane];
                request.bytes =
                    self.swapped_bytes(warp, to_generic(access.space, address), changed);
                request.element = if request.bytes == 3 { 1 } else { request.bytes as u32 };
            }
            let Some(place) = self.find(warp, lane, address, &mut request) else { continue };
            if place.object.space == Space::Global {
                for &operand in operands {
                    self.require_written(warp, operand, 1 << lane, Sink::Global);
                }
            }
            let data = self.read(warp, lane, &place);
            let old = (data.bits as u64, place.unwritten(warp.site(), data, 0));
            let operand =
                |at: usize| (warp[operands[at]].bits[lane], warp[operands[at]].unwritten(lane));
            let new = match (op, operand(0)) {
                (AtomicOp::Update(alu), (bits, unwritten)) => {
                    let (values, doubts) =
                        ([old.0, bits, 0], [old.1, unwritten, Unwritten::NOTHING]);
                    let unwritten = match old.1.or(unwritten).bits {
                        0 => Unwritten::NOTHING,
                        _ => propagate(alu, [ty; 2], values, doubts),
                    };
                    Some((alu.evaluate(ty, ty, values), unwritten))
                }
                (AtomicOp::Exchange, new) => Some(new),
                (AtomicOp::CompareExchange, (expected, unwritten)) => {
                    (old.0 == expected).then(|| {
                        let new = operand(1);
                        (new.0, old.1.or(unwritten).spread(ty.mask()).or(new.1))
                    })
                }
            };
            let mut what = Use::AtomicRead;
            if let Some((bits, unwritten)) = new {
                self.write(
                    warp,
                    lane,
                    &place,
                    Data { bits: bits.into(), unwritten: unwritten.bits.into() },
                );
                what = Use::Update { observes: step.is_used };
            }
            if let Some(ordering) = access.atomic {
                self.track_atomic(warp, lane, &place, what, ordering);
            }
            warp[result].bits[lane] = old.0;
            warp[result].set_unwritten(lane, old.1);
        }
    }

    /// A narrow atomic is a swap of its whole word. That word may run past the end of its object,
    /// if the swap changes no bit out there.
    fn swapped_bytes(&self, warp: &Warp, address: u64, changed: u64) -> usize {
        match self.object_near(warp, address).map(|object| object.end().wrapping_sub(address)) {
            Some(room @ 1..4) if changed >> (8 * room) == 0 => room as usize,
            _ => 4,
        }
    }

    /// The bytes move at once. Whatever could tell that from their moving later is a race.
    pub fn start_copy(&mut self, warp: &mut Warp, step: &Step, bytes: u8) {
        let side =
            |space, writes| Request::new(Access::new(space, bytes.into()), bytes.into(), 1, writes);
        let (mut source, mut target) = (side(Space::Global, false), side(Space::Shared, true));
        for lane in lanes(warp.control.active) {
            let [to, from, count] = [0, 1, 2].map(|index| warp[step.args[index]].bits[lane]);
            self.require_written(warp, step.args[0], 1 << lane, Sink::Address);
            self.require_written(warp, step.args[2], 1 << lane, Sink::Address);
            let mut data = Data::default();
            source.bytes = count.min(bytes.into()) as usize;
            if source.bytes != 0 {
                self.require_written(warp, step.args[1], 1 << lane, Sink::Address);
                if let Some(place) = self.find(warp, lane, from, &mut source) {
                    self.track(warp, lane, &place, Use::Read);
                    data = self.read(warp, lane, &place);
                }
            }
            if let Some(place) = self.find(warp, lane, to, &mut target) {
                let is_same = self.write(warp, lane, &place, data);
                self.track_copy(warp, lane, place, Use::Write { is_same });
            }
        }
    }

    /// The lanes that make an access.
    fn enabled(&mut self, warp: &Warp, step: &Step) -> Mask {
        let enabled = warp.control.active & warp[step.args[1]].truth();
        self.require_written(warp, step.args[1], warp.control.active, Sink::Branch);
        self.require_written(warp, step.args[0], enabled, Sink::Address);
        enabled
    }

    /// The bytes of a place, and their unwritten bits unless it is global.
    #[inline(always)]
    fn storage<'a>(
        &'a mut self,
        warp: &'a mut Warp,
        lane: usize,
        place: &Place,
    ) -> (&'a mut [u8], Option<&'a mut [u8]>) {
        let Place { object, offset, bytes, .. } = *place;
        let (scratch, copy) = match object.space {
            Space::Shared => (&mut self.block.shared.scratch, 0),
            Space::Private => (&mut warp.stack.scratch, lane),
            _ => return (&mut self.memory.contents(object.index)[offset..][..bytes], None),
        };
        let start = object.stored_at + copy * object.size as usize + offset;
        (&mut scratch.bytes[start..][..bytes], Some(&mut scratch.unwritten[start..][..bytes]))
    }

    #[inline(always)]
    pub fn read(&mut self, warp: &mut Warp, lane: usize, place: &Place) -> Data {
        let (bytes, unwritten) = self.storage(warp, lane, place);
        Data { bits: read_bits(bytes), unwritten: unwritten.map_or(0, |bits| read_bits(bits)) }
    }

    /// Says whether the place held these bits already.
    #[inline(always)]
    fn write(&mut self, warp: &mut Warp, lane: usize, place: &Place, data: Data) -> bool {
        let (bytes, unwritten) = self.storage(warp, lane, place);
        let old = read_bits(bytes);
        write_bits(bytes, data.bits);
        if let Some(unwritten) = unwritten {
            write_bits(unwritten, data.unwritten);
        }
        if let Some(probe) = &mut self.probe {
            probe.write(warp.first_thread, place.touch(lane), old, data.bits);
        }
        old == data.bits
    }
}
