//! Decompression with one thread to each block, which is what suits a CPU core.
//!
//! Away from the ends of the block and the chunk, copies move whole words and may overshoot. What
//! they spoil has not been written yet.

use super::block::*;
use super::chunks::span;
use super::thread_compress::copy;
use super::{BlockError, Outcome};
use warpsmith::prelude::*;

/// The most that a sequence with no further bytes of length can read or write, overshoot included.
const SHORT_REACH: usize = 48;

/// Blocks have one thread.
#[kernel]
pub fn decompress(
    blocks: &[u8],
    offsets: &[u64],
    output: &mut [u8],
    chunks: &[u64],
    outcomes: &mut [Outcome],
) {
    let index = block_idx().x as usize;
    let result = decode(&blocks[span(offsets, index)], &mut output[span(chunks, index)], 0);
    outcomes[index] = Outcome::new(result);
}

/// Decodes a block that follows `written` bytes of `chunk`, and gives the new number of them.
#[device]
pub fn decode(block: &[u8], chunk: &mut [u8], mut written: u32) -> Result<u32, BlockError> {
    let mut read = 0;
    loop {
        (read, written) = decode_short(block, read, chunk, written);
        let Sequence { literals_at, literals, distance, matched, next } =
            Sequence::read(block, read, written, chunk.len() as u32)?;
        copy_literals(&block[literals_at as usize..], &mut chunk[written as usize..], literals);
        written += literals;
        if matched == 0 {
            return Ok(written);
        }
        repeat(chunk, written as usize, distance as usize, matched as usize);
        (read, written) = (next, written + matched);
    }
}

/// Decodes sequences for as long as they are short and plain, and gives where it stopped.
#[device]
fn decode_short(block: &[u8], mut next: u32, chunk: &mut [u8], mut end: u32) -> (u32, u32) {
    loop {
        let (read, written) = (next as usize, end as usize);
        if read + SHORT_REACH > block.len() || written + SHORT_REACH > chunk.len() {
            break;
        }
        let sequence = &block[read..read + SHORT_REACH];
        let (literals, matched) = (usize::from(sequence[0] >> 4), usize::from(sequence[0] & 15));
        let distance = usize::from(read_unaligned::<u16>(sequence, 1 + literals));
        let start = written + literals;
        if literals == 15 || matched == 15 || distance < 8 || distance > start {
            break;
        }
        write_unaligned(chunk, written, read_unaligned::<[u64; 2]>(sequence, 1));
        copy_back::<u64>(chunk, start, distance);
        copy_back::<u64>(chunk, start + 8, distance);
        copy_back::<u16>(chunk, start + 16, distance);
        next = (read + 3 + literals) as u32;
        end = (start + matched) as u32 + MIN_MATCH;
    }
    (next, end)
}

#[device]
fn copy_literals(from: &[u8], to: &mut [u8], count: u32) {
    let (count, mut at) = (count as usize, 0);
    if count + 16 > min(from.len(), to.len()) {
        return copy(to, &from[..count]);
    }
    loop {
        write_unaligned(to, at, read_unaligned::<[u64; 2]>(from, at));
        at += 16;
        if at >= count {
            break;
        }
    }
}

#[device]
fn copy_back<T: Data + Pod>(chunk: &mut [u8], at: usize, distance: usize) {
    write_unaligned(chunk, at, read_unaligned::<T>(chunk, at - distance));
}

/// Copies a match of any length.
#[device]
fn repeat(chunk: &mut [u8], mut at: usize, distance: usize, length: usize) {
    let end = at + length;
    let words_end = min(end, chunk.len().saturating_sub(32));
    if distance >= 8 {
        while at < words_end {
            for word in 0..4 {
                copy_back::<u64>(chunk, at + 8 * word, distance);
            }
            at += 32;
        }
    } else if at < words_end {
        for byte in 0..8 {
            copy_back::<u8>(chunk, at + byte, distance);
        }
        // The most whole periods that a word holds.
        let step = [0, 8, 8, 6, 8, 5, 6, 7u8][distance] as usize;
        let pattern: u64 = read_unaligned(chunk, at);
        while at < words_end {
            write_unaligned(chunk, at, pattern);
            at += step;
        }
    }
    for at in at..end {
        copy_back::<u8>(chunk, at, distance);
    }
}
