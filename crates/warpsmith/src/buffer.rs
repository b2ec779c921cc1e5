//! Typed memory on a device, and views of it.

use crate::{Device, Error, ErrorKind, Result};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};
use warpsmith_ir::limits::MAX_BUFFER_BYTES;
use warpsmith_runtime::{Allocation, Slice, Stream};

/// An array in one device's memory. It derefs to a [`View`], as a `Vec` does to a slice.
///
/// [`Device::upload`] and [`Device::zeros`] make one. Dropping it waits for launches in flight.
///
/// ```
/// # use warpsmith::prelude::*;
/// let device = Device::best()?;
/// let buffer: Buffer<f32> = device.upload(&[1.0, 2.0])?;
/// assert_eq!(buffer.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Buffer<T> {
    /// It is only held, to be freed with the buffer.
    _allocation: Allocation,
    extent: Extent<[(); 0]>,
    element: PhantomData<T>,
}

/// Elements in a device's memory: all of a [`Buffer`], or a part. Kernels take `&View<T>` for a
/// `&[T]` parameter and `&mut View<T>` for a `&mut [T]`.
///
/// ```
/// # use warpsmith::prelude::*;
/// let device = Device::best()?;
/// let buffer = device.zeros::<u32>(4)?;
/// let view: &View<u32> = &buffer;
/// assert_eq!((view.len(), view.is_empty(), view.device()), (4, false, &device));
/// assert_eq!(view.slice(1..)?.address(), view.address() + 4);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[repr(transparent)]
pub struct View<T> {
    element: PhantomData<T>,
    extent: Extent,
}

/// A part of a [`View`], to read. See [`View::slice`].
pub struct SubView<'a, T> {
    extent: Extent<[(); 0]>,
    whole: PhantomData<&'a View<T>>,
}

/// A part of a [`View`], to read and write. See [`View::slice_mut`].
pub struct SubViewMut<'a, T> {
    extent: Extent<[(); 0]>,
    whole: PhantomData<&'a mut View<T>>,
}

/// Where some elements are. It does not own them: they last as long as it is borrowed.
///
/// The tail holds nothing. It leaves `View` unsized, so that `mem::swap` cannot move a view out
/// from under its owner.
struct Extent<Tail: ?Sized = [()]> {
    device: Device,
    address: u64,
    len: usize,
    _tail: Tail,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeroed(device: &Device, len: usize) -> Result<Self> {
        Self::allocated(device, len, Stream::zeros)
    }

    pub(crate) fn allocated(
        device: &Device,
        len: usize,
        allocate: impl FnOnce(&Stream, usize) -> Result<Allocation>,
    ) -> Result<Self> {
        let bytes = bytes_within_limit::<T>(len)?;
        let allocation = allocate(device.stream(), bytes)?;
        let address = allocation.address();
        let extent = Extent { device: device.clone(), address, len, _tail: [] };
        Ok(Self { _allocation: allocation, extent, element: PhantomData })
    }
}

/// Elements of no size still count, since the optimiser relies on a bound for lengths too.
fn bytes_within_limit<T>(len: usize) -> Result<usize> {
    let size = size_of::<T>();
    if len as u128 * size.max(1) as u128 > MAX_BUFFER_BYTES.min(isize::MAX as u64).into() {
        let message = format!("out of memory: cannot allocate {len} × {size} bytes");
        return Err(Error::new(ErrorKind::Memory, message));
    }
    Ok(len * size)
}

impl<T: Pod> SubView<'_, T> {
    /// A view of `len` elements at `address`, with no copy: on CUDA, any library's memory on that
    /// GPU. It is an error if the address is not aligned for `T`.
    ///
    /// # Safety
    ///
    /// The elements must stay allocated until all that is queued with the view has ended, and work
    /// elsewhere that writes them must be ordered with that, as it is on the same stream. On a
    /// device other than CUDA, they must lie in one of its own buffers.
    ///
    /// ```
    /// # use warpsmith::{Device, SubView};
    /// let device = Device::best()?;
    /// let owner = device.upload(&[1u32, 2, 3])?;
    /// // SAFETY: `owner` outlives the copy, and nothing writes it.
    /// let view = unsafe { SubView::<u32>::from_raw_parts(&device, owner.address() + 4, 2)? };
    /// assert_eq!(view.to_vec()?, [2, 3]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub unsafe fn from_raw_parts(device: &Device, address: u64, len: usize) -> Result<Self> {
        bytes_within_limit::<T>(len)?;
        if !address.is_multiple_of(align_of::<T>() as u64) {
            let name = std::any::type_name::<T>();
            return Err(Error::argument(format!("{address:#x} is not aligned for `{name}`")));
        }
        let extent = Extent { device: device.clone(), address, len, _tail: [] };
        Ok(Self { extent, whole: PhantomData })
    }
}

impl<T: Pod> SubViewMut<'_, T> {
    /// Like [`SubView::from_raw_parts`], for writing.
    ///
    /// # Safety
    ///
    /// As there. Work elsewhere that reads the elements must be ordered too, and no launch or copy
    /// may take another view of them beside this one.
    pub unsafe fn from_raw_parts(device: &Device, address: u64, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        let view = unsafe { SubView::<T>::from_raw_parts(device, address, len) }?;
        Ok(Self { extent: view.extent, whole: PhantomData })
    }
}

impl<T> View<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.extent.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the elements.
    pub fn device(&self) -> &Device {
        &self.extent.device
    }

    /// Where the first element is, in the device's memory. A buffer starts at a multiple of 16.
    pub fn address(&self) -> u64 {
        self.extent.address
    }

    /// The elements in `range`, with no copy. It is an error if they are not all in this view.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// assert_eq!(device.upload(&[1, 2, 3])?.slice(1..)?.to_vec()?, [2, 3]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<SubView<'_, T>> {
        Ok(SubView { extent: self.part(self.resolve(range)?), whole: PhantomData })
    }

    /// Like [`slice`](Self::slice), for writing.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SubViewMut<'_, T>> {
        Ok(SubViewMut { extent: self.part(self.resolve(range)?), whole: PhantomData })
    }

    /// The elements before `middle`, and the rest, so that one launch can write both.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// let mut buffer = device.upload(&[1, 2, 3, 4])?;
    /// let (mut low, high) = buffer.split_at_mut(2)?;
    /// low.copy_from(&high)?;
    /// assert_eq!(buffer.to_vec()?, [3, 4, 3, 4]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn split_at_mut(
        &mut self,
        middle: usize,
    ) -> Result<(SubViewMut<'_, T>, SubViewMut<'_, T>)> {
        let part = |range| SubViewMut { extent: self.part(range), whole: PhantomData };
        Ok((part(self.resolve(..middle)?), part(middle..self.len())))
    }

    /// The elements as an argument. Whoever says that they are writable has borrowed them exclusively.
    pub(crate) fn lend(&self, is_writable: bool) -> Slice<'_> {
        let Extent { ref device, address, len, .. } = self.extent;
        Slice { context: device.context(), address, len, bytes: len * size_of::<T>(), is_writable }
    }

    fn resolve(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match range.start_bound() {
            Bound::Included(&first) => first as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len() as u128,
        };
        if start > end || end > self.len() as u128 {
            let len = self.len();
            return Err(Error::argument(format!("{start}..{end} is not a part of {len} elements")));
        }
        Ok(start as usize..end as usize)
    }

    fn part(&self, range: Range<usize>) -> Extent<[(); 0]> {
        let address = self.extent.address + (range.start * size_of::<T>()) as u64;
        Extent { device: self.device().clone(), address, len: range.len(), _tail: [] }
    }

    fn check_len(&self, other: usize) -> Result<()> {
        if other != self.len() {
            let message = format!("the lengths of a copy differ: {} and {other}", self.len());
            return Err(Error::argument(message).help("copy a part, with `slice` or `slice_mut`"));
        }
        Ok(())
    }
}

impl<T: Pod> View<T> {
    /// Waits for the device, and copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let bytes = self.bytes();
        let mut elements = bytemuck::try_zeroed_vec(self.len())
            .map_err(|()| Error::from_driver(warpsmith_driver::Error::OutOfMemory { bytes }))?;
        self.copy_to_slice(&mut elements)?;
        Ok(elements)
    }

    /// Waits for the device, and copies the elements into `host`, which has the same length.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// let mut host = [0; 2];
    /// device.upload(&[1, 2])?.copy_to_slice(&mut host)?;
    /// assert_eq!(host, [1, 2]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn copy_to_slice(&self, host: &mut [T]) -> Result<()> {
        self.check_len(host.len())?;
        // SAFETY: the view is this many bytes of this device, and it is borrowed.
        unsafe { self.device().stream().read(self.extent.address, bytemuck::cast_slice_mut(host)) }
    }

    /// Overwrites the elements with `host`, which has the same length, after earlier launches.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// let mut buffer = device.zeros(3)?;
    /// buffer.slice_mut(1..)?.copy_from_slice(&[1, 2])?;
    /// assert_eq!(buffer.to_vec()?, [0, 1, 2]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn copy_from_slice(&mut self, host: &[T]) -> Result<()> {
        self.check_len(host.len())?;
        let bytes = bytemuck::cast_slice(host);
        // SAFETY: the view is this many bytes of this device, and it is borrowed exclusively.
        unsafe { self.device().stream().write(self.extent.address, bytes) }
    }

    /// Overwrites the elements with those of `source`, which has the same length and device.
    pub fn copy_from(&mut self, source: &View<T>) -> Result<()> {
        self.check_len(source.len())?;
        self.device().context().check_owns(source.device().context(), "the source of the copy")?;
        let (to, from, bytes) = (self.extent.address, source.extent.address, self.bytes());
        // SAFETY: both views are this many bytes of this device, and their borrows keep them apart.
        unsafe { self.device().stream().copy(to, from, bytes) }
    }

    /// Sets every byte to zero, after earlier launches.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// let mut buffer = device.upload(&[1, 2])?;
    /// buffer.fill_zeros()?;
    /// assert_eq!(buffer.to_vec()?, [0, 0]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn fill_zeros(&mut self) -> Result<()> {
        // SAFETY: the view is this many bytes of this device, and it is borrowed exclusively.
        unsafe { self.device().stream().zero(self.extent.address, self.bytes()) }
    }

    /// The same bytes as elements of another type, with no copy. It is an error if they are not
    /// aligned for it, or if some are left over.
    ///
    /// ```
    /// let floats = warpsmith::Device::best()?.upload(&[1f32])?;
    /// assert_eq!(floats.cast::<u32>()?.to_vec()?, [0x3f80_0000]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn cast<U: Pod>(&self) -> Result<SubView<'_, U>> {
        Ok(SubView { extent: self.extent_as::<U>()?, whole: PhantomData })
    }

    /// Like [`cast`](Self::cast), for writing.
    ///
    /// ```
    /// let mut bytes = warpsmith::Device::best()?.zeros::<u8>(2)?;
    /// bytes.cast_mut::<u16>()?.copy_from_slice(&[0x0201])?;
    /// assert_eq!(bytes.to_vec()?, [1, 2]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn cast_mut<U: Pod>(&mut self) -> Result<SubViewMut<'_, U>> {
        Ok(SubViewMut { extent: self.extent_as::<U>()?, whole: PhantomData })
    }

    fn extent_as<U>(&self) -> Result<Extent<[(); 0]>> {
        let (bytes, name) = (self.bytes(), std::any::type_name::<U>());
        if !self.extent.address.is_multiple_of(align_of::<U>() as u64) {
            return Err(Error::argument(format!("the view is not aligned for `{name}`")));
        }
        if bytes.checked_rem(size_of::<U>()) != Some(0) {
            return Err(Error::argument(format!(
                "{bytes} bytes are not a whole number of `{name}`"
            )));
        }
        Ok(Extent { len: bytes / size_of::<U>(), ..self.part(0..0) })
    }

    fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }
}

impl<T> fmt::Debug for View<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {}", std::any::type_name::<T>(), self.len(), self.device().name())
    }
}

macro_rules! deref_to_view {
    ($($owner:ty),*) => {$(
        impl<T> Deref for $owner {
            type Target = View<T>;

            fn deref(&self) -> &View<T> {
                let extent: &Extent = &self.extent;
                // SAFETY: `View` is a transparent wrapper, and the borrow carries over.
                unsafe { &*(extent as *const Extent as *const View<T>) }
            }
        }

        impl<T> fmt::Debug for $owner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}

macro_rules! deref_mut_to_view {
    ($($owner:ty),*) => {$(
        impl<T> DerefMut for $owner {
            fn deref_mut(&mut self) -> &mut View<T> {
                let extent: &mut Extent = &mut self.extent;
                // SAFETY: `View` is a transparent wrapper, and the borrow carries over.
                unsafe { &mut *(extent as *mut Extent as *mut View<T>) }
            }
        }
    )*};
}

deref_to_view!(Buffer<T>, SubView<'_, T>, SubViewMut<'_, T>);
deref_mut_to_view!(Buffer<T>, SubViewMut<'_, T>);
