//! Finds the place that an address names, and reports the accesses that have none.

use crate::access::{Place, Request};
use crate::address::{Object, space_of, to_generic};
use crate::launch::Machine;
use crate::memory;
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic, Space};

impl Machine<'_> {
    /// Where one lane's access goes. One that has nowhere to go is reported, and does not happen.
    #[inline(always)]
    pub fn find(
        &mut self,
        warp: &Warp,
        lane: usize,
        address: u64,
        request: &mut Request,
    ) -> Option<Place> {
        let Request { access, bytes, element, writes, .. } = *request;
        let address = to_generic(access.space, address);
        let place_in = |object: Object| {
            Some(Place { object, offset: object.offset_of(address, bytes)?, bytes, element })
        };
        let place = request.object.and_then(place_in).or_else(|| {
            let is_global = matches!(access.space, Space::Global | Space::Constant);
            let reachable = |object: &Object| !is_global || object.space == Space::Global;
            request.object = self.object_near(warp, address).filter(reachable);
            request.object.and_then(place_in)
        });
        let Some(place) = place.filter(|place| !(writes && place.object.is_read_only)) else {
            self.report_stray(warp, lane, address, request);
            return None;
        };
        if address & u64::from(access.align - 1) != 0 {
            self.report_misaligned(warp, lane, address, request);
        }
        if self.launch.count_accesses || self.probe.is_some() {
            self.touches.push(place.touch(lane));
        }
        Some(place)
    }

    #[cold]
    fn report_stray(&mut self, warp: &Warp, lane: usize, address: u64, request: &Request) {
        self.block.strays += 1;
        self.report("stray", [warp.site(); 2], |machine| {
            let message = match (request.object, space_of(address), request.access.space) {
                (Some(object), ..) => machine.describe_stray(warp, &object, address, request),
                (None, Space::Global, _) if machine.memory.was_freed(memory::nearest(address)) => {
                    format!("address {address:#x} is in a buffer that has been freed")
                }
                (None, Space::Global, _) => format!("address {address:#x} is in no buffer"),
                (None, _, Space::Global | Space::Constant) => {
                    "a global access is given the address of shared or private memory".into()
                }
                (None, ..) => format!("private address {:#x} is in no variable", address as u32),
            };
            let mut stray = Diagnostic::error(Class::Bounds, message);
            if request.object.is_some_and(|object| machine.block.shared.is_sized_by_launch(&object)) {
                stray = stray.help(
                    "the launch sets this memory's size: see `--shared-bytes` or `Grid::shared_bytes`",
                );
            }
            machine.blame(stray, warp, lane, request)
        });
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
    fn report_misaligned(&mut self, warp: &Warp, lane: usize, address: u64, request: &Request) {
        let Request { object: Some(object), access, bytes, .. } = request else { return };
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
