//! Where shared and private memory lie, and which object a generic address points into.

use crate::launch::Machine;
use crate::memory;
use crate::register::LANES;
use crate::warp::Warp;
use warpsmith_ir::{Entity, Function, InstData, Kernel, Op, Slot, Space, Symbol};

/// The generic addresses of offset 0 in these spaces. Offsets are signed, so that an address just
/// before an object stays near it.
const SHARED_WINDOW: u64 = 0x7000_0000_0000_0000;
const PRIVATE_WINDOW: u64 = 0x7800_0000_0000_0000;

/// The room left after each object, in which a stray access is caught.
const SHARED_GAP: u64 = 64 << 10;
const PRIVATE_GAP: u64 = 4 << 10;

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
#[derive(Default)]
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
        self.objects.push(Object { space, index, start, size, stored_at, is_read_only: false });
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
    pub fn new(kernel: &Kernel, dynamic_bytes: u32) -> Self {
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

        // A kernel that never asks where its variables are must be counting on their being packed.
        let mut asks =
            |data: &InstData| matches!(data.op, Op::SymbolAddress(symbol) if is_shared(symbol));
        let has_gaps = kernel.functions().any(|function| function.any(function.body, &mut asks));
        let gap = if has_gaps { SHARED_GAP.min((1 << 30) / fixed.len() as u64) } else { 0 };

        let mut scratch = Scratch::default();
        let mut next = SHARED_WINDOW;
        for symbol in &fixed {
            let data = symbol.map(|symbol| &kernel.symbols[symbol]);
            let size = data.and_then(|data| data.size).unwrap_or(dynamic_bytes).into();
            let align = data.map_or(16, |data| data.align.max(if has_gaps { 1024 } else { 1 }));
            let start = next.next_multiple_of(align.into());
            scratch.push(Space::Shared, start, size, 1);
            next = start + size + gap;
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
#[derive(Default)]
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
            Space::Shared => self.block.shared.scratch.nearest(address),
            Space::Private => warp.stack.scratch.nearest(address),
            space => {
                let index = memory::nearest(address);
                let size = self.memory.allocation(index)?.len() as u64;
                let (start, is_read_only) =
                    (memory::start_of(index), self.read_only.contains(&index));
                Some(Object { space, index, start, size, stored_at: 0, is_read_only })
            }
        }
    }

    /// What the source calls an object, and the address from which it counts elements.
    pub fn name_of(&self, warp: &Warp, object: &Object, address: u64) -> (String, u64) {
        let kernel = &self.program.kernel;
        let (name, start, unnamed) = match object.space {
            Space::Shared => {
                let symbol = self.block.shared.symbols[object.index];
                (symbol.map(|symbol| &*kernel.symbols[symbol].name), object.start, "shared")
            }
            Space::Private => (warp.stack.name(kernel, object.index), object.start, "private"),
            _ => {
                let params = kernel.params.iter().map(|param| &*param.name).zip(&self.params);
                let symbols = kernel.symbols.values().map(|data| &*data.name).zip(&self.symbols);
                let pointers = params.chain(symbols);
                let into_it =
                    pointers.filter(|(_, start)| memory::nearest(**start) == object.index);
                match into_it.min_by_key(|(_, start)| address.wrapping_sub(**start)) {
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
