//! Made-up values, on which the host tries what rustc has compiled.
//!
//! An imported variant may go by any name, so the tracer learns which one a path means by matching
//! a sample of each against it.

use crate::data::Data;
use std::any::TypeId;

trait Kept {}

/// Makes samples, and owns what their references lead to.
pub struct Samples {
    kept: Vec<Box<dyn Kept>>,
    open: Vec<TypeId>,
    count: u8,
}

impl Samples {
    /// The samples cannot outlive `work`, and so neither can their references.
    pub(crate) fn with(work: impl FnOnce(&mut Self) -> bool) -> bool {
        work(&mut Self { kept: Vec::new(), open: Vec::new(), count: 0 })
    }

    /// Small, so that arithmetic on it does not overflow, and unlike its neighbours.
    pub(crate) fn number(&mut self) -> u8 {
        self.count = self.count % 11 + 1;
        self.count
    }

    /// Any value of the type, if it has one that does not hold itself.
    pub fn any<T: Data + ?Sized>(&mut self) -> Option<Box<T>> {
        let identity = typeid::of::<T>();
        if self.open.contains(&identity) {
            return None;
        }
        self.open.push(identity);
        let first = T::device_sample(self, 0);
        let others = || (1..variant_count::<T>()).find_map(|index| T::device_sample(self, index));
        let sample = first.or_else(others);
        self.open.pop();
        sample
    }

    pub(crate) fn reference<'a, T: Data + ?Sized>(&mut self) -> Option<&'a mut T> {
        let target = Box::into_raw(self.any::<T>()?);
        let owner: Box<dyn Kept + '_> = Box::new(Owner(target));
        // SAFETY: only the bound on lifetimes changes. `Data` has no `Drop`, so freeing the value
        // reads nothing that it refers to.
        self.kept.push(unsafe { std::mem::transmute::<Box<dyn Kept + '_>, Box<dyn Kept>>(owner) });
        // SAFETY: nothing else uses the allocation until `self` is dropped, and no sample outlives
        // the closure that `with` runs.
        Some(unsafe { &mut *target })
    }
}

/// A box that makes no claim to be the only way to its contents.
struct Owner<T: ?Sized>(*mut T);

impl<T: ?Sized> Kept for Owner<T> {}

impl<T: ?Sized> Drop for Owner<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::into_raw`, and this is its only owner.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

pub(crate) fn variant_count<T: Data + ?Sized>() -> usize {
    T::device_type().record().map_or(0, |record| record.variants.len())
}

/// The position of the variant that passes the test.
pub(crate) fn variant_that<T: Data>(test: &dyn Fn(&T) -> bool) -> Option<usize> {
    let mut unsampled = Vec::new();
    for index in 0..variant_count::<T>() {
        let passes = Samples::with(|samples| match T::device_sample(samples, index) {
            Some(sample) => test(&sample),
            None => {
                unsampled.push(index);
                false
            }
        });
        if passes {
            return Some(index);
        }
    }
    if let [only] = unsampled[..] { Some(only) } else { None }
}
