//! Emulates CUDA's member masks and named barriers, with operations on the active lanes and with
//! shared memory.

mod barriers;
mod members;
mod pairing;
mod parting;
mod products;
mod scratch;

use warpsmith_ir::{Diagnostic, Kernel, MemberOp};

/// What a device has instructions for.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    pub named_barriers: bool,
    /// All the operations among members, but for the two below.
    pub members: bool,
    pub reductions: bool,
    pub elections: bool,
    pub mbarriers: bool,
    /// Bulk and tensor copies, with their maps and fences.
    pub bulk_copies: bool,
    pub warpgroups: bool,
    /// The registers that give a cluster's shape.
    pub clusters: bool,
    /// It reads claims, and so knows when a product that is made at once would have been over.
    pub claims: bool,
    /// It can afford a second copy of a kernel, for lanes that wait for each other in different places.
    pub parting: bool,
}

impl Native {
    pub const NONE: Self = Self {
        named_barriers: false,
        members: false,
        reductions: false,
        elections: false,
        mbarriers: false,
        bulk_copies: false,
        warpgroups: false,
        clusters: false,
        claims: false,
        parting: false,
    };

    pub const CPU: Self = Self { parting: true, ..Self::NONE };

    fn has(self, op: MemberOp) -> bool {
        match op {
            MemberOp::Reduce(_) => self.reductions,
            MemberOp::Elect => self.elections,
            _ => self.members,
        }
    }
}

/// It works on calls and locals, and may add checks.
pub fn lower_synchronisation(kernel: &mut Kernel, native: Native) -> Result<(), Diagnostic> {
    crate::warpgroups::lower_warpgroups(kernel, native.warpgroups);
    if !native.claims {
        products::wait_for_warpgroups(kernel);
    }
    crate::bulk::align_for_swizzles(kernel);
    if !native.bulk_copies {
        crate::bulk::lower_bulk_copies(kernel);
    }
    if !native.mbarriers {
        crate::lower_mbarriers(kernel);
    }
    if !native.named_barriers {
        barriers::lower_named_barriers(kernel)?;
    }
    // Either way, later passes find a kernel whose lanes stay together.
    let can_meet = native.parting
        && std::mem::take(&mut kernel.lanes_may_part)
        && parting::part_lanes(kernel)?;
    if members::lower_members(kernel, native) && !can_meet {
        pairing::forbid_pairing(kernel);
    }
    Ok(())
}
