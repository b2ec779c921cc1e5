//! Matrices spread over a warp's lanes, as PTX's `ldmatrix` and `mma.sync` lay them out.
//!
//! Every layout is made of tiles of 8 rows by 16 bytes. One register holds a tile: lane `l` has
//! word `l % 4` of row `l / 4`.

use crate::access::Request;
use crate::launch::Machine;
use crate::program::Step;
use crate::race::Use;
use crate::register::{LANES, Register, lanes};
use crate::unwritten::{Sink, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{Access, Space};

impl Machine<'_> {
    pub fn load_matrix(&mut self, warp: &mut Warp, step: &Step, transposed: bool) {
        let mut request = Request::new(Access::new(Space::Shared, 16), 2, 8, false);
        for (tile, &result) in step.results.iter().enumerate() {
            let (mut rows, givers) = ([None; 8], warp.control.active & 0xff << (8 * tile));
            self.require_written(warp, step.args[0], givers, Sink::Address);
            for lane in lanes(givers) {
                let address = warp[step.args[0]].bits[lane];
                if let Some(place) = self.find(warp, lane, address, &mut request) {
                    self.track(warp, lane, &place, Use::Read);
                    rows[lane % 8] = Some((place, self.read(warp, lane, &place)));
                }
            }
            let mut out = Register::default();
            for (lane, half) in (0..LANES).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                let (row, column) = (lane / 4, lane % 4 * 2 + half);
                let (row, column) = if transposed { (column, row) } else { (row, column) };
                if let Some((place, data)) = rows[row] {
                    let element = u64::from((data.bits >> (16 * column)) as u16);
                    insert(
                        &mut out,
                        lane,
                        16 * half,
                        element,
                        place.unwritten(warp.site(), data, column),
                    );
                }
            }
            warp[result] = out;
        }
    }
}

/// Puts an element in a part of one lane that is still zero.
fn insert(register: &mut Register, lane: usize, shift: usize, bits: u64, unwritten: Unwritten) {
    register.bits[lane] |= bits << shift;
    if unwritten.bits != 0 {
        let all = register.unwritten(lane).bits | unwritten.bits << shift;
        register.set_unwritten(lane, unwritten.spread(all));
    }
}
