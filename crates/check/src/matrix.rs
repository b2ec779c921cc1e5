//! Matrices spread over a warp's lanes, as PTX's `ldmatrix` and `mma.sync` lay them out.
//!
//! Every layout is made of tiles of 8 rows by 16 bytes. One register holds a tile: lane `l` has
//! word `l % 4` of row `l / 4`.

use crate::access::{Data, Request};
use crate::machine::Machine;
use crate::program::Step;
use crate::race::{Deed, Kind};
use crate::register::{LANES, Mask, lanes};
use crate::unwritten::{Origin, Sink, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{Access, Space};

impl Machine<'_> {
    pub fn load_matrix(&mut self, warp: &mut Warp, step: &Step, transposed: bool) {
        let givers = warp.control.active & Mask::MAX >> (LANES - 8 * step.results.len());
        self.require_written(warp, step.args[0], givers, Sink::Address);
        let mut request =
            Request::new(warp, step.args[0], givers, Access::new(Space::Shared, 16), 2, 8);
        let mut rows = [Data::default(); LANES];
        while let Some(places) = self.find(warp, &mut request) {
            self.track(warp, &places, Deed::new(Kind::Read, places.lanes));
            lanes(places.lanes).for_each(|lane| rows[lane] = self.read(warp, lane, &places, None));
        }
        let site = warp.site();
        for (tile, &result) in step.results.iter().enumerate() {
            let out = &mut warp[result];
            out.fill(0);
            for (lane, half) in (0..LANES).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                let (row, column) = (lane / 4, lane % 4 * 2 + half);
                let (row, column) = if transposed { (column, row) } else { (row, column) };
                let Data { bits, unwritten } = rows[8 * tile + row];
                let [bits, unwritten] =
                    [bits, unwritten].map(|all| u64::from((all >> (16 * column)) as u16));
                out.bits[lane] |= bits << (16 * half);
                if unwritten != 0 {
                    let address = request.addresses[8 * tile + row] + 2 * column as u64;
                    let all = out.unwritten(lane).bits | unwritten << (16 * half);
                    out.set_unwritten(
                        lane,
                        Unwritten::new(all, Origin::Load { site, address, element: 2 }),
                    );
                }
            }
        }
    }
}
