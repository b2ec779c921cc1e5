//! Compression with one thread to each chunk, which is what suits a CPU core.

use super::block::*;
use super::chunks::{slot, span};
use warpsmith::prelude::*;

/// The search takes longer steps, by one byte for this many that have found no match.
const PATIENCE: usize = 64;
const SHORTEST: usize = MIN_MATCH as usize;
/// A token, 16 bytes of which some are literals, and a distance.
const SHORT_SEQUENCE: usize = 19;

/// Blocks have one thread, and a hash table of `SLOTS` entries. A slot gets all of its block but the
/// last literals, which `tails` counts: a chunk that does not compress is then copied only once.
#[kernel]
pub fn compress<const SLOTS: usize>(
    input: &[u8],
    chunks: &[u64],
    slots: &mut [u8],
    sizes: &mut [u64],
    tails: &mut [u32],
) {
    let index = block_idx().x as usize;
    let chunk = &input[span(chunks, index)];
    let block = &mut slots[slot(span(chunks, index), index)];
    let mut table = shared::<u16, SLOTS>();
    cast_slice_mut(&mut table).fill([0u64; 4]);
    let (read, written) = put_sequences(chunk, block, &mut table);
    let literals = chunk.len() as u32 - read;
    put_head(block, written, literals, MIN_MATCH);
    sizes[index] = (written + head_bytes(literals) + literals).into();
    tails[index] = literals;
}

/// Puts each block together from its slot and the end of its chunk. Blocks have one thread.
#[kernel]
pub fn pack(
    input: &[u8],
    chunks: &[u64],
    slots: &[u8],
    tails: &[u32],
    offsets: &[u64],
    blocks: &mut [u8],
) {
    let index = block_idx().x as usize;
    let (chunk, block) = (&input[span(chunks, index)], &mut blocks[span(offsets, index)]);
    let tail = tails[index] as usize;
    let head = block.len() - tail;
    copy(block, &slots[slot(span(chunks, index), index)][..head]);
    copy(&mut block[head..], &chunk[chunk.len() - tail..]);
}

/// Writes every sequence that has a match, and gives how much it has read and written.
#[device]
fn put_sequences(chunk: &[u8], block: &mut [u8], table: &mut [u16]) -> (u32, u32) {
    let (mut read, mut written) = (0, 0);
    while let Some((mut start, mut source)) = find_match(chunk, table, read as usize) {
        let distance = (start - source) as u32;
        let end = match_end(chunk, start, source);
        while start > read as usize && source > 0 {
            if chunk[start - 1] != chunk[source - 1] {
                break;
            }
            start -= 1;
            source -= 1;
        }
        let (literals, matched) = (start as u32 - read, end - start as u32);
        written =
            put_sequence(&chunk[read as usize..], block, written, literals, distance, matched);
        read = end;
        if can_start_match(chunk, end as usize) {
            remember(chunk, table, end as usize - 2);
        }
    }
    (read, written)
}

/// `rest` starts with the literals. Gives where the next sequence goes.
#[device]
fn put_sequence(
    rest: &[u8],
    block: &mut [u8],
    at: u32,
    literals: u32,
    distance: u32,
    matched: u32,
) -> u32 {
    if literals < LONG && matched - MIN_MATCH < LONG && rest.len() >= 16 {
        let room = &mut block[at as usize..][..SHORT_SEQUENCE];
        room[0] = (literals << 4 | (matched - MIN_MATCH)) as u8;
        write_unaligned(room, 1, read_unaligned::<[u64; 2]>(rest, 0));
        write_unaligned(room, 1 + literals as usize, distance as u16);
        return at + 3 + literals;
    }
    put_head(block, at, literals, matched);
    let at = at + head_bytes(literals);
    // A match follows in the chunk, and the slot has room to spare, so whole words will do.
    let mut copied = 0;
    loop {
        write_unaligned(block, (at + copied) as usize, word(rest, copied as usize));
        copied += 8;
        if copied >= literals {
            break;
        }
    }
    put_tail(block, at + literals, distance, matched);
    at + literals + tail_bytes(matched)
}

#[device]
fn word(bytes: &[u8], at: usize) -> u64 {
    read_unaligned(bytes, at)
}

#[device]
fn can_start_match(chunk: &[u8], position: usize) -> bool {
    position + LAST_MATCH_MARGIN as usize <= chunk.len()
}

/// Enters a position in the table, and gives the one that it displaces. It hashes five bytes, as
/// [`hash`] does, in the one multiply that a CPU needs.
#[device]
fn remember(chunk: &[u8], table: &mut [u16], position: usize) -> usize {
    let mixed = word(chunk, position).wrapping_mul(0xcf1b_bcdc_bb00_0000);
    let entry = &mut table[(mixed >> (64 - table.len().ilog2())) as usize];
    std::mem::replace(entry, position as u16).into()
}

/// Where the next match starts, and where the bytes that it repeats do.
#[device]
fn find_match(chunk: &[u8], table: &mut [u16], read: usize) -> Option<(usize, usize)> {
    let (mut here, mut tries) = (max(read, 1) as u32, PATIENCE);
    while can_start_match(chunk, here as usize) {
        let bytes = word(chunk, here as usize) as u32;
        let there = remember(chunk, table, here as usize);
        if read_unaligned::<u32>(chunk, there) == bytes {
            return Some((here as usize, there));
        }
        let step = (tries / PATIENCE) as u32;
        here += step;
        tries += step as usize;
    }
    None
}

#[device]
fn match_end(chunk: &[u8], start: usize, source: usize) -> u32 {
    let limit = chunk.len() as u32 - LAST_LITERALS;
    let (mut end, mut earlier) = ((start + SHORTEST) as u32, (source + SHORTEST) as u32);
    while end as usize + 8 <= chunk.len() {
        let differs = word(chunk, end as usize) ^ word(chunk, earlier as usize);
        if differs != 0 {
            return min(end + differs.trailing_zeros() / 8, limit);
        }
        end += 8;
        earlier += 8;
    }
    min(end, limit)
}

/// Copies all of `from` to the start of `to`.
#[device]
pub fn copy(to: &mut [u8], from: &[u8]) {
    let to = &mut to[..from.len()];
    let whole = from.len() & !31;
    for at in (0..whole).step_by(32) {
        write_unaligned(to, at, read_unaligned::<[u64; 4]>(from, at));
    }
    to[whole..].copy_from_slice(&from[whole..]);
}
