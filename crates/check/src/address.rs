//! Where shared and private memory lie, and which object a generic address points into.

use crate::machine::Machine;
use crate::memory;
use crate::overlay::Extent;
use crate::program::Program;
use crate::race::LINE_BYTES;
use crate::register::{LANES, Mask, lanes};
use crate::warp::Warp;
use warpsmith_ir::{Entity, Function, Kernel, Slot, Space, Symbol};

/// The generic addresses of offset 0 in these spaces. Offsets are signed, so that an address just
/// before an object stays near it.
const SHARED_WINDOW: u64 = 0x7000_0000_0000_0000;
const PRIVATE_WINDOW: u64 = 0x7800_0000_0000_0000;

/// The room left after each object, in which a stray access is caught.
const SHARED_GAP: u64 = 64 << 10;
const PRIVATE_GAP: u64 = 4 << 10;
/// A shared address holds, from this bit up, zero for the block's own memory, or one more than a rank.
const RANK_SHIFT: u32 = 26;
/// The descriptors of `wgmma` have room for shared addresses below this.
const DESCRIBED_BYTES: u64 = 1 << 18;

/// The rank that a shared address names, unless it is the block's own, and the address within that block.
#[inline]
pub(crate) fn split_rank(address: u64) -> (Option<usize>, u64) {
    let tag = (address as i32).saturating_add(1 << (RANK_SHIFT - 1)).max(0) as u64 >> RANK_SHIFT;
    ((tag as usize).checked_sub(1), address - (tag << RANK_SHIFT))
}

/// The address by which other blocks reach a place in the block of this rank.
pub(crate) fn with_rank(address: u64, rank: u64) -> u64 {
    address.wrapping_add((rank.min(30) + 1) << RANK_SHIFT)
}

#[inline]
pub(crate) fn to_generic(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW.wrapping_add(address as i32 as u64),
        Space::Private => PRIVATE_WINDOW.wrapping_add(address as i32 as u64),
        _ => address,
    }
}

#[inline]
pub(crate) fn space_of(generic: u64) -> Space {
    let is_in = |window: u64| i32::try_from(generic.wrapping_sub(window) as i64).is_ok();
    if is_in(SHARED_WINDOW) {
        Space::Shared
    } else if is_in(PRIVATE_WINDOW) {
        Space::Private
    } else {
        Space::Global
    }
}

/// Something with bounds of its own: an allocation, a shared variable or a private slot.
#[derive(Clone, Copy)]
pub(crate) struct Object {
    /// Global, shared or private.
    pub space: Space,
    /// Its number among the allocations, the shared variables or the warp's slots.
    pub index: usize,
    /// Its generic address.
    pub start: u64,
    pub size: u64,
    /// Where its bytes start in a [`Scratch`]. A slot has a copy for each lane, one after another.
    pub stored_at: usize,
    pub is_read_only: bool,
    /// For shared memory, where its block is among the resident ones.
    pub owner: usize,
    pub is_heap: bool,
}

impl Object {
    /// How far into the object these bytes are, if it holds them all.
    #[inline]
    pub fn offset_of(&self, address: u64, bytes: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && bytes as u64 <= self.size - offset).then_some(offset as usize)
    }

    pub fn end(&self) -> u64 {
        self.start + self.size
    }
}

/// Memory that starts unwritten: a block's shared variables, or a warp's slots.
#[derive(Clone, Default)]
pub(crate) struct Scratch {
    /// In order of address.
    pub objects: Vec<Object>,
    pub bytes: Vec<u8>,
    /// For each byte, its bits that nothing has written.
    pub unwritten: Vec<u8>,
}

impl Scratch {
    fn push(&mut self, space: Space, start: u64, size: u64, copies: usize) {
        let (index, stored_at) = (self.objects.len(), self.bytes.len());
        self.objects.push(Object {
            space,
            index,
            start,
            size,
            stored_at,
            is_read_only: false,
            owner: 0,
            is_heap: false,
        });
        self.bytes.resize(stored_at + size as usize * copies, 0);
        self.unwritten.resize(self.bytes.len(), u8::MAX);
    }

    fn truncate(&mut self, objects: usize) {
        if let Some(object) = self.objects.get(objects) {
            self.bytes.truncate(object.stored_at);
            self.unwritten.truncate(object.stored_at);
        }
        self.objects.truncate(objects);
    }

    pub fn forget_contents(&mut self) {
        self.bytes.fill(0);
        self.unwritten.fill(u8::MAX);
    }

    #[inline]
    fn nearest(&self, address: u64) -> Option<Object> {
        let (below, above) =
            self.objects.split_at(self.objects.partition_point(|object| object.start <= address));
        match (below.last(), above.first()) {
            (Some(below), Some(above))
                if above.start - address < address.saturating_sub(below.end()) =>
            {
                Some(*above)
            }
            (below, above) => below.or(above).copied(),
        }
    }
}

/// A block's shared memory.
pub(crate) struct Shared {
    pub scratch: Scratch,
    /// The symbol of each object. The last objects are the memory that the launch sizes: one, or
    /// one for each share.
    pub symbols: Vec<Option<Symbol>>,
    first_dynamic: usize,
}

impl Shared {
    pub fn new(program: &Program, dynamic_bytes: u32) -> Self {
        let kernel = &program.kernel;
        let is_shared = |symbol: Symbol| kernel.symbols[symbol].space == Space::Shared;
        let (mut fixed, dynamic): (Vec<_>, Vec<_>) = (kernel.symbols.keys())
            .filter(|&symbol| is_shared(symbol))
            .map(Some)
            .partition(|symbol| symbol.is_some_and(|symbol| kernel.symbols[symbol].size.is_some()));
        let (first_dynamic, shares) = (fixed.len(), &kernel.shares);
        let dynamic_bytes = if shares.symbols.len() > 1 {
            fixed.extend(shares.symbols.iter().copied().map(Some));
            shares.bytes(dynamic_bytes)
        } else {
            fixed.push(dynamic.first().copied().flatten());
            dynamic_bytes
        };

        let data_of = |symbol: &Option<Symbol>| symbol.map(|symbol| &kernel.symbols[symbol]);
        let size_of =
            |symbol| u64::from(data_of(symbol).and_then(|data| data.size).unwrap_or(dynamic_bytes));
        // A kernel that never asks where its variables are must be counting on their being packed.
        let room = match (program.traits.names_shared, program.traits.has_products) {
            (false, _) => 0,
            (true, true) => DESCRIBED_BYTES.saturating_sub(fixed.iter().map(size_of).sum()),
            (true, false) => 1 << (RANK_SHIFT - 2),
        };
        let share = room / fixed.len() as u64;
        let (least_align, gap) =
            if share >= 2048 { (1024, SHARED_GAP.min(share - 1024)) } else { (1, share / 2) };

        let mut scratch = Scratch::default();
        let mut next = SHARED_WINDOW;
        for symbol in &fixed {
            let align = data_of(symbol).map_or(16, |data| data.align.max(least_align));
            let start = next.next_multiple_of(align.into());
            // Neighbouring elements then share a line of the race detector's as they would in memory.
            scratch.bytes.resize(scratch.bytes.len().next_multiple_of(LINE_BYTES), 0);
            scratch.push(Space::Shared, start, size_of(symbol), 1);
            next = start + size_of(symbol) + gap;
        }
        Self { scratch, symbols: fixed, first_dynamic }
    }

    pub fn is_sized_by_launch(&self, object: &Object) -> bool {
        object.space == Space::Shared && object.index >= self.first_dynamic
    }

    pub fn address_of(&self, symbol: Symbol) -> u64 {
        let index = self.symbols.iter().position(|&known| known == Some(symbol));
        let object = self.scratch.objects[index.unwrap_or(self.first_dynamic)];
        // The kernel adds the bytes of the earlier shares, which here lie elsewhere.
        let earlier = object.index.saturating_sub(self.first_dynamic) as u64;
        object.start - SHARED_WINDOW - earlier * object.size
    }
}

/// The slots of the functions that a warp is in.
#[derive(Clone, Default)]
pub(crate) struct Stack {
    pub scratch: Scratch,
    /// For each function: its routine, and the first of its objects.
    frames: Vec<(usize, usize)>,
}

impl Stack {
    pub fn clear(&mut self) {
        self.frames.clear();
        self.scratch.truncate(0);
    }

    /// Makes room for a function's slots, or gives `None` if a thread may not have so much.
    pub fn push(&mut self, routine: usize, function: &Function) -> Option<()> {
        self.frames.push((routine, self.scratch.objects.len()));
        for slot in function.slots.values() {
            let end = self.scratch.objects.last().map_or(PRIVATE_WINDOW, Object::end);
            let start = (end + PRIVATE_GAP).next_multiple_of(slot.align.max(16).into());
            let bytes = self.scratch.bytes.len() / LANES + slot.size as usize;
            if space_of(start + u64::from(slot.size)) != Space::Private
                || bytes > warpsmith_ir::limits::MAX_PRIVATE_BYTES as usize
            {
                return None;
            }
            self.scratch.push(Space::Private, start, slot.size.into(), LANES);
        }
        Some(())
    }

    pub fn pop(&mut self) {
        if let Some((_, first)) = self.frames.pop() {
            self.scratch.truncate(first);
        }
    }

    /// Takes these lanes' memory from a stack that is in the same calls.
    pub fn copy_lanes(&mut self, from: &Self, mask: Mask) {
        let Scratch { objects, bytes, unwritten } = &mut self.scratch;
        for (object, lane) in
            objects.iter().flat_map(|object| lanes(mask).map(move |lane| (object, lane)))
        {
            let start = object.stored_at + lane * object.size as usize;
            let range = start..start + object.size as usize;
            bytes[range.clone()].copy_from_slice(&from.scratch.bytes[range.clone()]);
            unwritten[range.clone()].copy_from_slice(&from.scratch.unwritten[range]);
        }
    }

    pub fn address_of(&self, slot: Slot) -> u64 {
        let first = self.frames.last().map_or(0, |&(_, first)| first);
        self.scratch.objects[first + slot.index()].start - PRIVATE_WINDOW
    }

    fn name<'a>(&self, kernel: &'a Kernel, object: usize) -> Option<&'a str> {
        let &(routine, first) = self.frames.iter().rfind(|&&(_, first)| first <= object)?;
        Some(&kernel.functions().nth(routine)?.slots[Slot::new(object - first)].name)
    }
}

impl Machine<'_> {
    /// The object that holds a generic address, or else the one that it was most likely meant for.
    #[inline]
    pub fn object_near(&self, warp: &Warp, address: u64) -> Option<Object> {
        match space_of(address) {
            Space::Shared => {
                let (rank, own) = split_rank(address);
                let owner = rank.map_or(Some(warp.slot), |rank| self.peer(warp.slot, rank))?;
                let block = Some(&self.blocks[owner]).filter(|block| !block.has_ended)?;
                let object = block.shared.scratch.nearest(own)?;
                Some(Object { start: object.start + (address - own), owner, ..object })
            }
            Space::Private => warp.stack.scratch.nearest(address),
            space => {
                let index = memory::nearest(address);
                let Extent { size, is_heap } = self.global.extent(index)?;
                let (start, is_read_only) =
                    (memory::start_of(index), self.setting.read_only.contains(&index));
                Some(Object {
                    space,
                    index,
                    start,
                    size,
                    stored_at: 0,
                    is_read_only,
                    owner: 0,
                    is_heap,
                })
            }
        }
    }

    /// What the source calls an object, and the address from which it counts elements.
    pub fn name_of(&self, warp: &Warp, object: &Object, address: u64) -> (String, u64) {
        let kernel = &self.program.kernel;
        let (name, start, unnamed) = match object.space {
            Space::Shared => {
                let symbol = self.blocks[warp.slot].shared.symbols[object.index];
                (symbol.map(|symbol| &*kernel.symbols[symbol].name), object.start, "shared")
            }
            Space::Private => (warp.stack.name(kernel, object.index), object.start, "private"),
            _ if object.is_heap => (None, object.start, "heap"),
            _ => {
                let params =
                    kernel.params.iter().map(|param| &*param.name).zip(&self.setting.params);
                let symbols =
                    kernel.symbols.values().map(|data| &*data.name).zip(&self.setting.symbols);
                let pointers = params.chain(symbols);
                let into_it =
                    pointers.filter(|(_, start)| memory::nearest(**start) == object.index);
                // An object that starts inside its allocation is a view, which one parameter names.
                let anchor = if object.start == memory::start_of(object.index) {
                    address
                } else {
                    object.start
                };
                match into_it.min_by_key(|(_, start)| anchor.wrapping_sub(**start)) {
                    Some((name, &start)) => (Some(name), start, "global"),
                    None => (None, object.start, "global"),
                }
            }
        };
        let name = name.filter(|name| !name.is_empty());
        (name.map_or_else(|| format!("<{unnamed} memory>"), str::to_owned), start)
    }

    /// Such as "`tile[3]`", for an access to elements of this size.
    pub fn element_name(&self, warp: &Warp, object: &Object, address: u64, size: u32) -> String {
        let (name, start) = self.name_of(warp, object, address);
        let (offset, size) = (address.wrapping_sub(start) as i64, i64::from(size));
        match offset % size {
            0 => format!("`{name}[{}]`", offset / size),
            _ => format!("byte {offset} of `{name}`"),
        }
    }
}
