//! Launches the kernels on batches in device memory.

use super::chunks::slot_start;
use super::pack::pack;
use super::{Chunks, MAX_CHUNK_BYTES, Outcome};
use super::{thread_compress, thread_decompress, warp_compress, warp_decompress};
use crate::arguments::expect_len;
use crate::primitives::{Operation, Primitives};
use crate::scratch::Scratch;
use warpsmith::prelude::*;
use warpsmith::{DeviceKind, Error, ErrorKind, Result};

/// Chunks no longer than this get a smaller hash table, which is quicker to clear and lets a GPU
/// run more warps at once.
const PAGE_BYTES: usize = 4 << 10;

/// Compresses and decompresses batches of chunks on one device, in the standard block format.
///
/// Each call queues its work and leaves its results on the device.
///
/// ```
/// use warpsmith_kernels::lz4::{Chunks, Codec};
///
/// let device = warpsmith::Device::best()?;
/// let pages = device.upload(&b"to be or not to be, ".repeat(1000))?;
/// let chunks = Chunks::even(&device, pages.len(), 4096)?;
/// let mut codec = Codec::new(&device)?;
///
/// let mut blocks = device.zeros(chunks.compressed_bound())?;
/// let mut offsets = device.zeros(chunks.count() + 1)?;
/// codec.compress(&pages, &chunks, &mut blocks, &mut offsets)?;
/// assert!(offsets.to_vec()?[chunks.count()] < 1000);
///
/// let (mut output, mut outcomes) = (device.zeros(pages.len())?, device.zeros(chunks.count())?);
/// codec.decompress(&blocks, &offsets, &mut output, &chunks, &mut outcomes)?;
/// assert_eq!(outcomes.to_vec()?[0].result(), Ok(4096));
/// assert_eq!(output.to_vec()?, pages.to_vec()?);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Codec {
    device: Device,
    method: Method,
    slots: Scratch<u8>,
    sizes: Scratch<u64>,
    /// How many literals end each block, for [`Method::Thread`].
    tails: Scratch<u32>,
    primitives: Primitives,
}

/// What works on each chunk. Both run on every device, and each reads what the other wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Method {
    /// A warp, which suits a GPU.
    Warp,
    /// One thread, which suits a CPU.
    Thread,
}

impl Codec {
    /// A codec for buffers of this device.
    pub fn new(device: &Device) -> Result<Self> {
        let method = if device.kind() == DeviceKind::Cpu { Method::Thread } else { Method::Warp };
        Self::with_method(device, method)
    }

    /// For warpsmith's own tests, and not stable.
    #[doc(hidden)]
    pub fn with_method(device: &Device, method: Method) -> Result<Self> {
        let (slots, sizes) = (Scratch::new(device)?, Scratch::new(device)?);
        Ok(Self {
            device: device.clone(),
            method,
            slots,
            sizes,
            tails: Scratch::new(device)?,
            primitives: Primitives::new(device)?,
        })
    }

    /// Compresses each chunk of `input` to a block. None may be over [`MAX_CHUNK_BYTES`].
    ///
    /// Block `i` becomes `blocks[offsets[i]..offsets[i + 1]]`, with no gaps. So `offsets` has one
    /// element more than there are chunks, and `blocks` at least [`Chunks::compressed_bound`].
    /// The codec keeps about as much working memory as the longest `input` that it has had.
    pub fn compress(
        &mut self,
        input: &View<u8>,
        chunks: &Chunks,
        blocks: &mut View<u8>,
        offsets: &mut View<u64>,
    ) -> Result<()> {
        check_input(input, chunks)?;
        expect_len("offsets", offsets.len(), chunks.count() + 1)?;
        let bound = chunks.compressed_bound();
        expect_len("blocks", blocks.len().min(bound), bound)?;

        self.compress_to_slots(input, chunks)?;
        self.primitives.exclusive_scan(Operation::Sum, &*self.sizes.view()?, offsets)?;
        let (slots, starts) = (self.slots.view()?, chunks.offsets()?);
        if self.method == Method::Warp {
            return pack(&slots, &starts, offsets, blocks);
        }
        let (grid, tails) = (self.method.grid(chunks.count(), 1), self.tails.view()?);
        thread_compress::pack(&self.device, grid, input, &starts, &slots, &tails, offsets, blocks)
    }

    /// The part of `compress` that nvCOMP has too: each block goes to a slot of its own, in working
    /// memory. A CPU leaves out the last literals. For warpsmith's own benchmark, and not stable.
    #[doc(hidden)]
    pub fn compress_to_slots(&mut self, input: &View<u8>, chunks: &Chunks) -> Result<()> {
        check_input(input, chunks)?;
        let (device, count, longest) = (&self.device, chunks.count(), chunks.longest());
        let (grid, starts) = (self.method.grid(count, warp_compress::WARPS), chunks.offsets()?);
        let mut slots = self.slots.resize(slot_start(chunks.bytes(), count))?;
        // The scan makes the last offset from the sizes before it, and ignores the one more.
        let mut sizes = self.sizes.resize(count + 1)?;
        let mut sizes = sizes.slice_mut(..count)?;
        // Tables are sized to stay within 4% of liblz4's output.
        let is_short = longest <= PAGE_BYTES;
        if self.method == Method::Warp {
            use warp_compress::compress;
            let launch = if is_short { compress::<2048, 1> } else { compress::<4096, 2> };
            return launch(device, grid, input, &starts, &mut slots, &mut sizes);
        }
        use thread_compress::compress;
        let launch = if is_short { compress::<4096> } else { compress::<8192> };
        launch(device, grid, input, &starts, &mut slots, &mut sizes, &mut self.tails.resize(count)?)
    }

    /// Decompresses `blocks[offsets[i]..offsets[i + 1]]` to the start of chunk `i` of `output`.
    ///
    /// The blocks may come from any encoder, or be damaged. `outcomes[i]` gets the length or the
    /// error of each, which leaves the other chunks alone. What a chunk holds past that length, or
    /// after an error, is unspecified. Offsets that go backwards or past the end of `blocks` are a
    /// [`Bounds`](ErrorKind::Bounds) fault of the whole call.
    pub fn decompress(
        &self,
        blocks: &View<u8>,
        offsets: &View<u64>,
        output: &mut View<u8>,
        chunks: &Chunks,
        outcomes: &mut View<Outcome>,
    ) -> Result<()> {
        expect_len("offsets", offsets.len(), chunks.count() + 1)?;
        expect_len("output", output.len(), chunks.bytes())?;
        expect_len("outcomes", outcomes.len(), chunks.count())?;
        let launch = match self.method {
            Method::Warp => warp_decompress::decompress,
            Method::Thread => thread_decompress::decompress,
        };
        let grid = self.method.grid(chunks.count(), warp_decompress::WARPS);
        launch(&self.device, grid, blocks, offsets, output, &chunks.offsets()?, outcomes)
    }
}

fn check_input(input: &View<u8>, chunks: &Chunks) -> Result<()> {
    let longest = chunks.longest();
    if longest > MAX_CHUNK_BYTES {
        let message = format!("a chunk to compress has at most 64 KiB, not {longest} bytes");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    expect_len("input", input.len(), chunks.bytes())
}

impl std::fmt::Debug for Codec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Codec").field(&self.device).field(&self.method).finish()
    }
}

impl Method {
    fn grid(self, chunks: usize, warps: u32) -> Grid {
        match self {
            Self::Warp => {
                Grid::new([(chunks as u32).div_ceil(warps), 1, 1], [warps * WARP_SIZE, 1, 1])
            }
            Self::Thread => Grid::new([chunks as u32, 1, 1], [1; 3]),
        }
    }
}
