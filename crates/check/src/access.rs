//! Loads, stores and copies. Up to 16 bytes of a lane travel as one `u128`.

use crate::address::{Object, to_generic};
use crate::machine::Machine;
use crate::memory::Allocation;
use crate::program::{Pc, Reg, Step};
use crate::race::{Deed, Kind};
use crate::register::{LANES, Mask, lanes, lanes_where};
use crate::traffic::Touch;
use crate::unwritten::{Origin, Sink, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{Access, Space};

/// An access of some lanes, each of the same size.
pub(crate) struct Request {
    pub access: Access,
    pub bytes: usize,
    /// The size of the elements by which a report counts.
    pub element: u32,
    pub writes: bool,
    /// They are generic.
    pub addresses: [u64; LANES],
    /// The views that the addresses were computed from.
    pub views: u32,
    /// The lanes that have no place yet.
    pub left: Mask,
}

/// For each of some lanes, bytes that lie within one object.
pub(crate) struct Places {
    pub object: Object,
    pub lanes: Mask,
    pub offsets: [u64; LANES],
    pub bytes: usize,
    pub element: u32,
    /// Whether the access could be part of a race.
    pub is_tracked: bool,
}

/// The contents of a place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Data {
    pub bits: u128,
    pub unwritten: u128,
}

impl Request {
    /// A read of `count` elements, at the addresses in a register.
    #[inline]
    pub fn new(
        warp: &Warp,
        addresses: Reg,
        lanes: Mask,
        access: Access,
        element: u32,
        count: usize,
    ) -> Self {
        let register = &warp[addresses];
        let addresses = match access.space {
            Space::Shared | Space::Private => {
                register.bits.map(|address| to_generic(access.space, address))
            }
            _ => register.bits,
        };
        let bytes = element as usize * count;
        Self {
            access,
            bytes,
            element,
            writes: false,
            addresses,
            views: register.views,
            left: lanes,
        }
    }
}

impl Places {
    #[inline]
    pub fn new(object: Object, bytes: usize, element: u32) -> Self {
        Self { object, lanes: 0, offsets: [0; LANES], bytes, element, is_tracked: true }
    }

    #[inline]
    pub fn address(&self, lane: usize) -> u64 {
        self.object.start + self.offsets[lane]
    }

    /// Where a lane's bytes are in their [`Scratch`](crate::address::Scratch).
    #[inline]
    pub fn stored_at(&self, lane: usize) -> usize {
        let copy = if self.object.space == Space::Private { lane } else { 0 };
        self.object.stored_at + copy * self.object.size as usize + self.offsets[lane] as usize
    }

    pub fn touch(&self, warp: &Warp, lane: usize) -> Touch {
        let address = self.address(lane);
        let home = match self.object.space {
            Space::Shared => (self.stored_at(lane) as u64, self.object.owner as u64),
            Space::Private => (address, warp.id.with_lane(lane).0),
            _ => (address, 0),
        };
        Touch { lane, address, bytes: self.bytes as u64, home }
    }

    /// The unwritten bits of the element with this index, in data that a lane has read from here.
    #[inline]
    pub fn unwritten(&self, lane: usize, site: Pc, data: Data, index: usize) -> Unwritten {
        let (element, offset) = (self.element, index as u32 * self.element);
        let mask = u64::MAX >> (64 - 8 * element);
        let bits = (data.unwritten >> (8 * offset)) as u64 & mask;
        let origin =
            Origin::Load { site, address: self.address(lane) + u64::from(offset), element };
        Unwritten { bits, origin, beside_data: bits != mask }
    }
}

#[inline]
pub(crate) fn read_bits(bytes: &[u8]) -> u128 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        _ if let Ok(all) = bytes.try_into() => u128::from_le_bytes(all),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
    }
}

#[inline]
pub(crate) fn write_bits(bytes: &mut [u8], bits: u128) {
    let source = bits.to_le_bytes();
    match bytes.len() {
        1 => bytes[0] = source[0],
        2 => bytes.copy_from_slice(&source[..2]),
        16 => bytes.copy_from_slice(&source),
        4 => bytes.copy_from_slice(&source[..4]),
        8 => bytes.copy_from_slice(&source[..8]),
        count => bytes.copy_from_slice(&source[..count]),
    }
}

impl<'a> Machine<'a> {
    #[inline(never)]
    pub fn load(&mut self, warp: &mut Warp, step: &Step, access: Access) {
        let (width, results) = (step.ty.bits() as usize, &step.results[..]);
        let enabled = self.enabled(warp, step);
        let mut request =
            Request::new(warp, step.args[0], enabled, access, step.ty.bytes(), results.len());
        results.iter().for_each(|&result| warp[result].fill(0));
        let needed = step.needed_by.as_ref().map_or(Mask::MAX, |threads| threads[warp.id.warp()]);

        while let Some(places) = self.find(warp, &mut request) {
            match access.atomic {
                Some(ordering) => self.track_strong_load(warp, step, &places, ordering),
                None if access.space == Space::Constant => {
                    self.track(warp, &places, Deed::new(Kind::ConstantRead, places.lanes))
                }
                None => self.track(warp, &places, Deed::new(Kind::Read, places.lanes & needed)),
            }
            let original = self.original(&places);
            for lane in lanes(places.lanes) {
                let data = self.read(warp, lane, &places, original);
                for (index, &result) in results.iter().enumerate() {
                    warp[result].bits[lane] =
                        (data.bits >> (index * width)) as u64 & step.ty.mask();
                    if data.unwritten != 0 {
                        let unwritten = places.unwritten(lane, warp.site(), data, index);
                        warp[result].set_unwritten(lane, unwritten);
                    }
                }
            }
        }
    }

    #[inline(never)]
    pub fn store(&mut self, warp: &mut Warp, step: &Step, access: Access) {
        let (width, values) = (step.ty.bits() as usize, &step.args[2..]);
        let enabled = self.enabled(warp, step);
        let mut request =
            Request::new(warp, step.args[0], enabled, access, step.ty.bytes(), values.len());
        request.writes = true;
        let doubtful = values.iter().fold(0, |all, &value| all | warp[value].doubtful);
        while let Some(places) = self.find(warp, &mut request) {
            let (original, mut same) = (self.original(&places), 0);
            for lane in lanes(places.lanes) {
                let bits = values
                    .iter()
                    .rev()
                    .fold(0, |bits, &value| bits << width | u128::from(warp[value].bits[lane]));
                let unwritten = if doubtful >> lane & 1 == 0 {
                    0
                } else {
                    self.judge_stored(warp, step, lane, &places.object)
                };
                same |=
                    Mask::from(self.write(warp, lane, &places, original, Data { bits, unwritten }))
                        << lane;
            }
            match access.atomic {
                Some(ordering) => {
                    self.track_strong_store(warp, &places, ordering, same);
                    self.relay(warp, step, &places);
                }
                None => {
                    self.track(warp, &places, Deed { same, ..Deed::new(Kind::Write, places.lanes) })
                }
            }
        }
    }

    /// The bytes move at once. Whatever could tell that from their moving later is a race.
    pub fn start_copy(&mut self, warp: &mut Warp, step: &Step, bytes: u8) {
        let active = warp.control.active;
        let side = |warp: &Warp, arg, lanes, space| {
            Request::new(warp, arg, lanes, Access::new(space, bytes.into()), bytes.into(), 1)
        };
        self.require_written(warp, step.args[0], active, Sink::Address);
        self.require_written(warp, step.args[2], active, Sink::Address);
        let counts = warp[step.args[2]].bits.map(|count| count.min(bytes.into()) as usize);
        let mut contents = [Data::default(); LANES];
        let mut left = active & lanes_where(|lane| counts[lane] != 0);
        self.require_written(warp, step.args[1], left, Sink::Address);
        while let Some(count) = lanes(left).next().map(|lane| counts[lane]) {
            let alike = left & lanes_where(|lane| counts[lane] == count);
            let mut source =
                Request { bytes: count, ..side(warp, step.args[1], alike, Space::Global) };
            left &= !alike;
            while let Some(places) = self.find(warp, &mut source) {
                self.track(warp, &places, Deed::new(Kind::Read, places.lanes));
                let original = self.original(&places);
                lanes(places.lanes)
                    .for_each(|lane| contents[lane] = self.read(warp, lane, &places, original));
            }
        }
        let mut target =
            Request { writes: true, ..side(warp, step.args[0], active, Space::Shared) };
        while let Some(places) = self.find(warp, &mut target) {
            let mut same = 0;
            for lane in lanes(places.lanes) {
                same |= Mask::from(self.write(warp, lane, &places, None, contents[lane])) << lane;
            }
            self.track(warp, &places, Deed { same, ..Deed::new(Kind::Write, places.lanes) });
        }
    }

    /// The lanes that make an access.
    #[inline]
    pub fn enabled(&mut self, warp: &Warp, step: &Step) -> Mask {
        let enabled = warp.control.active & warp[step.args[1]].truth();
        self.require_written(warp, step.args[1], warp.control.active, Sink::Branch);
        self.require_written(warp, step.args[0], enabled, Sink::Address);
        enabled
    }

    /// What [`read`](Self::read) and [`write`](Self::write) need to know of global places.
    #[inline]
    pub fn original(&self, places: &Places) -> Option<&'a Allocation> {
        if places.object.space == Space::Global {
            self.global.original(places.object.index)
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        warp: &Warp,
        lane: usize,
        places: &Places,
        original: Option<&Allocation>,
    ) -> Data {
        let scratch = match places.object.space {
            Space::Shared => &self.blocks[places.object.owner].shared.scratch,
            Space::Private => &warp.stack.scratch,
            _ => return self.global.read(original, places.address(lane), places.bytes),
        };
        let start = places.stored_at(lane);
        let [bits, unwritten] = [&scratch.bytes, &scratch.unwritten]
            .map(|all| read_bits(&all[start..][..places.bytes]));
        Data { bits, unwritten }
    }

    /// Says whether the place held these bits already.
    #[inline(always)]
    pub fn write(
        &mut self,
        warp: &mut Warp,
        lane: usize,
        places: &Places,
        original: Option<&Allocation>,
        data: Data,
    ) -> bool {
        let space = places.object.space;
        let old = if space == Space::Global {
            self.global.write(original, places.address(lane), places.bytes, data)
        } else {
            let scratch = if space == Space::Shared {
                &mut self.blocks[places.object.owner].shared.scratch
            } else {
                &mut warp.stack.scratch
            };
            let start = places.stored_at(lane);
            let bytes = &mut scratch.bytes[start..][..places.bytes];
            let old = read_bits(bytes);
            write_bits(bytes, data.bits);
            write_bits(&mut scratch.unwritten[start..][..places.bytes], data.unwritten);
            old
        };
        if let Some(probe) = &mut self.probe {
            probe.write(places.touch(warp, lane), old, data.bits);
        }
        self.changes += u64::from(old != data.bits && space != Space::Private);
        old == data.bits
    }
}
