//! What each place in memory passes from its release sequence to those that read it.

use super::knowledge::Known;
use crate::thread::ThreadId;
use rustc_hash::FxHashMap;

/// A level of scope, and the block or the cluster that it is for.
type Domain = (usize, u64);

#[derive(Default)]
pub(super) struct Released {
    pub known: Known,
    pub last_writer: ThreadId,
}

#[derive(Default)]
pub(super) struct Sequences {
    all: Vec<Released>,
    indexes: FxHashMap<(Domain, u64), usize>,
    /// The lanes of a warp mostly name one place.
    latest: [Option<((Domain, u64), usize)>; 3],
}

impl Sequences {
    pub fn clear(&mut self) {
        self.all.clear();
        self.indexes.clear();
        self.latest = Default::default();
    }

    pub fn bytes(&self) -> usize {
        self.all.capacity() * (size_of::<Released>() + size_of::<((Domain, u64), usize)>())
    }

    #[inline]
    fn index(&mut self, domain: Domain, place: u64) -> Option<usize> {
        let (key, latest) = ((domain, place), &mut self.latest[domain.0]);
        if latest.is_none_or(|(known, _)| known != key) {
            *latest = Some((key, *self.indexes.get(&key)?));
        }
        latest.map(|(_, index)| index)
    }

    #[inline]
    pub fn get(&mut self, domain: Domain, place: u64) -> Option<&Released> {
        self.index(domain, place).map(|index| &self.all[index])
    }

    #[inline]
    pub fn entry(&mut self, domain: Domain, place: u64) -> &mut Released {
        let index = self.index(domain, place).unwrap_or_else(|| {
            self.indexes.insert((domain, place), self.all.len());
            self.all.push(Released::default());
            self.all.len() - 1
        });
        &mut self.all[index]
    }
}
