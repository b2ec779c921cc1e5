//! LZ4 on one core, beside `lz4_flex`.

use crate::{Result, race};
use std::path::Path;
use warpsmith::Device;
use warpsmith_kernels::lz4::{Chunks, Codec};

pub fn measure(path: &Path) -> Result<()> {
    let (data, device) = (std::fs::read(path)?, Device::cpu_with_threads(1)?);
    let (input, mut codec, decoder) =
        (device.upload(&data)?, Codec::new(&device)?, Codec::new(&device)?);
    for chunk_bytes in [4 << 10, 64 << 10] {
        let chunks = Chunks::even(&device, data.len(), chunk_bytes)?;
        let mut blocks = device.zeros(chunks.compressed_bound())?;
        let mut offsets = device.zeros(chunks.count() + 1)?;
        let mut their_blocks =
            vec![0; chunks.count() * lz4_flex::block::get_maximum_output_size(chunk_bytes)];
        let mut their_offsets = vec![0; chunks.count() + 1];
        let there = race(&mut [
            Box::new(|| Ok(codec.compress(&input, &chunks, &mut blocks, &mut offsets)?)),
            Box::new(|| {
                for (i, chunk) in data.chunks(chunk_bytes).enumerate() {
                    let len =
                        lz4_flex::compress_into(chunk, &mut their_blocks[their_offsets[i]..])?;
                    their_offsets[i + 1] = their_offsets[i] + len;
                }
                Ok(())
            }),
        ])?;

        // Both decode the baseline's blocks.
        let blocks = device.upload(&their_blocks)?;
        let offsets = device.upload(&Vec::from_iter(their_offsets.iter().map(|&it| it as u64)))?;
        let (mut output, mut outcomes) = (device.zeros(data.len())?, device.zeros(chunks.count())?);
        let mut their_output = vec![0; data.len()];
        let back = race(&mut [
            Box::new(|| {
                Ok(decoder.decompress(&blocks, &offsets, &mut output, &chunks, &mut outcomes)?)
            }),
            Box::new(|| {
                for (chunk, ends) in
                    their_output.chunks_mut(chunk_bytes).zip(their_offsets.windows(2))
                {
                    lz4_flex::decompress_into(&their_blocks[ends[0]..ends[1]], chunk)?;
                }
                Ok(())
            }),
        ])?;
        if output.to_vec()? != data || their_output != data {
            return Err("a round trip changed the data".into());
        }

        let name = path.file_stem().unwrap_or_default().display();
        for (way, times) in [("compress", there), ("decompress", back)] {
            let name = format!("{way} {name}, {} KiB", chunk_bytes >> 10);
            crate::compare(&name, times[0], "lz4_flex", times[1]);
        }
    }
    Ok(())
}
