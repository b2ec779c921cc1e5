//! A table over global memory, which has entries only for the pages that have been touched.

use rustc_hash::FxHashMap;

pub(crate) const PAGE_BYTES: usize = 1024;
const RECENT: usize = 64;
const ABSENT: u32 = u32::MAX;

pub(crate) struct Pages<T> {
    places: FxHashMap<u64, u32>,
    entries: Vec<Option<Box<T>>>,
    vacant: Vec<u32>,
    /// The last answers of `places`. No object lies in page 0.
    recent: [(u64, u32); RECENT],
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self {
            places: FxHashMap::default(),
            entries: Vec::new(),
            vacant: Vec::new(),
            recent: [(0, ABSENT); RECENT],
        }
    }
}

#[inline]
pub(crate) fn page_of(address: u64) -> u64 {
    address / PAGE_BYTES as u64
}

/// Pages at one offset in different allocations are often used together.
#[inline]
fn hint(page: u64) -> usize {
    page.wrapping_add((page >> 30) * 11) as usize % RECENT
}

impl<T> Pages<T> {
    #[inline]
    fn place(&mut self, page: u64) -> u32 {
        let recent = &mut self.recent[hint(page)];
        if recent.0 != page {
            *recent = (page, self.places.get(&page).copied().unwrap_or(ABSENT));
        }
        recent.1
    }

    #[inline]
    pub fn get(&mut self, page: u64) -> Option<&mut T> {
        let place = self.place(page);
        self.entries.get_mut(place as usize)?.as_deref_mut()
    }

    pub fn peek(&self, page: u64) -> Option<&T> {
        self.entries[*self.places.get(&page)? as usize].as_deref()
    }

    #[inline]
    pub fn get_or_insert(&mut self, page: u64, make: impl FnOnce() -> Box<T>) -> &mut T {
        let mut place = self.place(page);
        if place == ABSENT {
            place = self.add(page);
        }
        self.entries[place as usize].get_or_insert_with(make)
    }

    fn add(&mut self, page: u64) -> u32 {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.places.insert(page, place);
        self.recent[hint(page)] = (page, place);
        place
    }

    pub fn remove(&mut self, page: u64) {
        if let Some(place) = self.places.remove(&page) {
            self.entries[place as usize] = None;
            self.vacant.push(place);
            self.recent[hint(page)] = (page, ABSENT);
        }
    }

    /// About how much of the host's memory it takes.
    pub fn bytes(&self) -> usize {
        self.entries.len() * (size_of::<T>() + 48)
    }

    /// Each page's number and its entry, in no order.
    pub fn into_entries(mut self) -> impl Iterator<Item = (u64, Box<T>)> {
        let take = move |(page, place)| Some((page, self.entries[place as usize].take()?));
        self.places.into_iter().filter_map(take)
    }
}
