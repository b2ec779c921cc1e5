//! What is remembered of an access. One record serves many threads if they follow a pattern.

use super::kind::Kind;
use crate::program::Pc;
use crate::register::{Mask, first};
use crate::thread::ThreadId;

pub(crate) const LINE_BYTES: usize = 128;

/// A set of the bytes of one line.
pub(crate) type Bytes = u128;

/// `count` bytes from `offset`, or as many as the line has.
#[inline]
pub(crate) fn bytes_at(offset: usize, count: usize) -> Bytes {
    !Bytes::MAX.unbounded_shl(count as u32) << offset
}

#[inline]
pub(crate) fn first_byte(bytes: Bytes) -> usize {
    bytes.trailing_zeros() as usize
}

#[inline]
fn last_byte(bytes: Bytes) -> usize {
    bytes.ilog2() as usize
}

/// Accesses to one line, by one step at one time.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub bytes: Bytes,
    /// With `lanes`, lane 0 of their warp. Without, the thread of the first element.
    origin: u64,
    /// How far the thread moves on from each element to the next.
    step: i32,
    /// Lanes that each touched all the bytes, or none if each element has its own thread.
    lanes: Mask,
    /// Byte `b` is in element `(b + bias) / stride`.
    stride: u8,
    bias: u8,
    pub kind: Kind,
    pub standing: Standing,
    pub time: u32,
    pub site: Pc,
    /// The user's call that led there, or `site` again.
    pub caller: Pc,
}

/// What a record says of others like it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Alone,
    /// Another warp touched these bytes since the block's last barrier.
    SecondWarp,
    /// Another cluster has touched them.
    SecondCluster,
    /// It is in the background, and ends before its thread's later work there.
    Queued,
    /// It is in the background, and may end at any time.
    Loose,
}

/// Who touched which bytes, for comparing records.
pub(crate) type Pattern = (u64, i32, Mask, u8, u8);

impl Record {
    /// A record of no bytes, to make others from.
    pub fn blank(kind: Kind, standing: Standing, time: u32, [site, caller]: [Pc; 2]) -> Self {
        Self {
            bytes: 0,
            origin: 0,
            step: 0,
            lanes: 0,
            stride: 0,
            bias: 0,
            kind,
            standing,
            time,
            site,
            caller,
        }
    }

    /// These lanes of a warp all touch these bytes.
    #[inline]
    pub fn by_lanes(self, warp: ThreadId, lanes: Mask, bytes: Bytes) -> Self {
        Self { bytes, origin: warp.0, lanes, ..self }
    }

    /// `thread` touches the element at `offset`, and each later element is `stride` bytes and `step` threads on.
    #[inline]
    pub fn by_run(
        self,
        thread: ThreadId,
        step: i32,
        offset: usize,
        stride: usize,
        bytes: Bytes,
    ) -> Self {
        let index = offset.div_ceil(stride);
        let origin = thread.0.wrapping_sub((i64::from(step) * index as i64) as u64);
        let bias = (index * stride - offset) as u8;
        Self { bytes, origin, step, lanes: 0, stride: stride as u8, bias, ..self }
    }

    #[inline]
    pub fn pattern(&self) -> Pattern {
        (self.origin, self.step, self.lanes, self.stride, self.bias)
    }

    #[inline]
    pub fn is_in_background(&self) -> bool {
        matches!(self.standing, Standing::Queued | Standing::Loose)
    }

    #[inline]
    fn element(&self, byte: usize) -> usize {
        let (biased, stride) = (byte as u32 + u32::from(self.bias), u32::from(self.stride));
        (if stride.is_power_of_two() { biased >> stride.trailing_zeros() } else { biased / stride })
            as usize
    }

    /// One of the threads that touched a byte. The others are in its warp.
    #[inline]
    fn thread_at(&self, byte: usize) -> ThreadId {
        if self.lanes != 0 {
            return ThreadId(self.origin).with_lane(first(self.lanes));
        }
        ThreadId(
            self.origin.wrapping_add((i64::from(self.step) * self.element(byte) as i64) as u64),
        )
    }

    /// The warp and the lanes that touched a byte, and the bytes from there on that the same did.
    #[inline]
    pub fn threads_at(&self, byte: usize) -> (ThreadId, Mask, Bytes) {
        if self.lanes != 0 {
            return (ThreadId(self.origin), self.lanes, Bytes::MAX);
        }
        let end = (self.element(byte) + 1) * usize::from(self.stride) - usize::from(self.bias);
        let thread = self.thread_at(byte);
        (thread.with_lane(0), 1 << thread.lane(), bytes_at(0, end))
    }

    /// The warps of those who touched some of its bytes lie between those of these two threads.
    #[inline]
    pub fn ends(&self, bytes: Bytes) -> [ThreadId; 2] {
        let (one, other) = (self.thread_at(first_byte(bytes)), self.thread_at(last_byte(bytes)));
        [one.min(other), one.max(other)]
    }

    /// Drops the threads that have touched the same bytes in `other`, as far as the pattern allows.
    pub fn drop_threads_of(&mut self, other: &Self) {
        let mut left = self.bytes & other.bytes;
        while left != 0 {
            let (warp, ours, element) = self.threads_at(first_byte(left));
            let (other_warp, theirs, other_element) = other.threads_at(first_byte(left));
            let bytes = left & element & other_element;
            left &= !bytes;
            if warp == other_warp && ours & !theirs == 0 {
                self.bytes &= !bytes;
            } else if warp == other_warp && self.lanes != 0 && self.bytes == bytes {
                self.lanes &= !theirs;
            }
        }
    }

    /// Makes it stand for `other` too, if one pattern fits both.
    #[inline]
    pub fn absorb(&mut self, other: &Self) -> bool {
        let label = |it: &Self| (it.site, it.time, it.kind, it.standing, it.caller);
        if label(self) != label(other) {
            return false;
        }
        if self.pattern() == other.pattern() || self.predicts(other) {
            self.bytes |= other.bytes;
        } else if self.lanes != 0
            && other.lanes != 0
            && (self.origin, self.bytes) == (other.origin, other.bytes)
        {
            self.lanes |= other.lanes;
        } else {
            let Some(run) = self.run_through(other) else { return false };
            *self = run;
        }
        true
    }

    /// Whether more than one thread touched each byte.
    #[inline]
    pub fn is_by_several_lanes(&self) -> bool {
        self.lanes & self.lanes.wrapping_sub(1) != 0
    }

    fn is_by_one_thread(&self) -> bool {
        self.lanes.is_power_of_two()
    }

    /// Whether `other` is one thread, whose bytes lie where this run would put them.
    fn predicts(&self, other: &Self) -> bool {
        self.lanes == 0
            && other.is_by_one_thread()
            && self.ends(other.bytes) == other.ends(other.bytes)
    }

    /// A run of which two single threads have neighbouring elements.
    fn run_through(&self, other: &Self) -> Option<Self> {
        if !self.is_by_one_thread() || !other.is_by_one_thread() {
            return None;
        }
        let (low, high) = if self.bytes < other.bytes { (self, other) } else { (other, self) };
        let offset = first_byte(low.bytes);
        let stride = first_byte(high.bytes).checked_sub(offset).filter(|&stride| stride != 0)?;
        let thread = low.thread_at(0);
        let step = i32::try_from(high.thread_at(0).0.wrapping_sub(thread.0) as i64).ok()?;
        let run = self.by_run(thread, step, offset, stride, low.bytes | high.bytes);
        (run.predicts(low) && run.predicts(high)).then_some(run)
    }
}
