//! Finds the places that a warp's addresses name, and reports the accesses that have none.

use crate::access::{Places, Request};
use crate::address::{Object, space_of, split_rank};
use crate::machine::Machine;
use crate::memory;
use crate::register::{first, lanes, lanes_where};
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic, Space};

impl Machine<'_> {
    /// Where the next lanes of a request go, which all use one object. An access that has nowhere to go is
    /// reported, and does not happen.
    #[inline(always)]
    pub fn find(&mut self, warp: &Warp, request: &mut Request) -> Option<Places> {
        let object = loop {
            let lane = lanes(request.left).next()?;
            let address = request.addresses[lane];
            let object = self.object_for(warp, address, request);
            match object.filter(|it| it.offset_of(address, request.bytes).is_some()) {
                Some(object) if !(request.writes && object.is_read_only) => break object,
                _ => self.report_stray(warp, lane, object, request),
            }
            request.left &= !(1 << lane);
        };
        let mut places = Places::new(object, request.bytes, request.element);
        places.offsets = request.addresses.map(|address| address.wrapping_sub(object.start));
        let last = object.size - request.bytes as u64;
        places.lanes = request.left & lanes_where(|lane| places.offsets[lane] <= last);
        request.left &= !places.lanes;

        let low_bits = u64::from(request.access.align - 1);
        if request.addresses.iter().fold(0, |all, address| all | address) & low_bits != 0 {
            for lane in
                lanes(places.lanes & lanes_where(|lane| request.addresses[lane] & low_bits != 0))
            {
                self.report_misaligned(warp, lane, &object, request);
            }
        }
        places.is_tracked = match object.space {
            Space::Private => false,
            Space::Shared => true,
            _ => {
                !object.is_read_only
                    && self.uses.note(&object, !request.writes && request.access.atomic.is_none())
            }
        };
        if self.setting.launch.count_accesses || self.probe.is_some() {
            self.touches.extend(lanes(places.lanes).map(|lane| places.touch(warp, lane)));
        }
        Some(places)
    }

    /// The object that an address is meant for. An address that comes from one view is held to that.
    #[inline]
    fn object_for(&self, warp: &Warp, address: u64, request: &Request) -> Option<Object> {
        let is_global = matches!(request.access.space, Space::Global | Space::Constant);
        let object = self
            .object_near(warp, address)
            .filter(|object| !is_global || object.space == Space::Global)?;
        if request.views.is_power_of_two() && object.space == Space::Global {
            let (param, size) = self.setting.views[first(request.views)];
            let start = self.setting.params[param];
            if memory::nearest(start) == object.index && start >= object.start {
                return Some(Object {
                    start,
                    size: size.min(object.end().saturating_sub(start)),
                    ..object
                });
            }
        }
        Some(object)
    }

    #[cold]
    fn report_stray(
        &mut self,
        warp: &Warp,
        lane: usize,
        object: Option<Object>,
        request: &Request,
    ) {
        let address = request.addresses[lane];
        self.blocks[warp.slot].strays += 1;
        self.report("stray", [warp.site(); 2], |machine| {
            let message = match (object, space_of(address), request.access.space) {
                (Some(object), ..) => machine.describe_stray(warp, &object, address, request),
                (None, Space::Global, _) if machine.global.was_freed(memory::nearest(address)) => {
                    format!("address {address:#x} is in a buffer that has been freed")
                }
                (None, Space::Global, _) => format!("address {address:#x} is in no buffer"),
                (None, _, Space::Global | Space::Constant) => {
                    "a global access is given the address of shared or private memory".into()
                }
                (None, Space::Shared, _) => machine.describe_absent_block(warp, address),
                (None, ..) => format!("private address {:#x} is in no variable", address as u32),
            };
            let mut stray = Diagnostic::error(Class::Bounds, message);
            if object.is_some_and(|object| machine.blocks[warp.slot].shared.is_sized_by_launch(&object)) {
                stray = stray.help(
                    "the launch sets this memory's size: see `--shared-bytes` or `Grid::shared_bytes`",
                );
            }
            machine.blame(stray, warp, lane, request)
        });
    }

    fn describe_absent_block(&self, warp: &Warp, address: u64) -> String {
        match split_rank(address).0.and_then(|rank| self.peer(warp.slot, rank)) {
            Some(slot) => format!(
                "{} has ended, and its shared memory with it",
                self.block_name(self.blocks[slot].number)
            ),
            None => format!("shared address {:#x} is in no block of the cluster", address as u32),
        }
    }

    fn describe_stray(
        &self,
        warp: &Warp,
        object: &Object,
        address: u64,
        request: &Request,
    ) -> String {
        let (name, start) = self.name_of(warp, object, address);
        let element = self.element_name(warp, object, address, request.element);
        let (size, bytes) = (object.end().saturating_sub(start), request.bytes);
        let extent = match size.is_multiple_of(request.element.into()) {
            true => format!("the length of `{name}` is {}", size / u64::from(request.element)),
            false => format!("`{name}` has {size} bytes"),
        };
        if object.offset_of(address, bytes).is_some() {
            format!("{element} is written, but `{name}` is read-only")
        } else if object.offset_of(address, 1).is_some() {
            format!("the {bytes} bytes at {element} run out of bounds: {extent}")
        } else {
            format!("{element} is out of bounds: {extent}")
        }
    }

    #[cold]
    fn report_misaligned(&mut self, warp: &Warp, lane: usize, object: &Object, request: &Request) {
        let (Request { access, bytes, .. }, address) = (request, request.addresses[lane]);
        self.report("misaligned", [warp.site(); 2], |machine| {
            let (name, start) = machine.name_of(warp, object, address);
            let (offset, align) = (address.wrapping_sub(start) as i64, access.align);
            let message = format!(
                "an access of {bytes} bytes at byte {offset} of `{name}` is not aligned to {align}"
            );
            let misaligned = Diagnostic::error(Class::Align, message)
                .help("align the address, or move the bytes in smaller pieces");
            machine.blame(misaligned, warp, lane, request)
        });
    }

    fn blame(&self, fault: Diagnostic, warp: &Warp, lane: usize, request: &Request) -> Diagnostic {
        let verb = if request.writes { "written" } else { "read" };
        let note = format!("{verb} by {}", self.lane_name(warp, lane));
        fault.note(self.program.locate(warp.site()), note)
    }
}
