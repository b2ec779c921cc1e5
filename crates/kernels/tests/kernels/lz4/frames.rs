//! Streams, against `lz4_flex` and the `lz4` tool.

use super::samples::{damage, mixture, noise};
use super::{filter, rounds};
use crate::devices;
use fastrand::Rng;
use lz4_flex::frame::{BlockMode, FrameDecoder, FrameEncoder, FrameInfo};
use std::io::{self, ErrorKind, Read, Write};
use warpsmith::Device;
use warpsmith_kernels::lz4::{Reader, Writer};

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

fn compress(device: &Device, bytes: &[u8]) -> Vec<u8> {
    let mut writer = Writer::new(device, Vec::new());
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap()
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

fn decompress(frames: &[u8]) -> io::Result<Vec<u8>> {
    read_all(Reader::new(&cpu(), frames))
}

fn their_frame(info: FrameInfo, parts: &[&[u8]]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    for part in parts {
        encoder.write_all(part).and_then(|()| encoder.flush()).unwrap();
    }
    encoder.finish().unwrap()
}

/// Blocks that are stored among others that are compressed, and that refer to the stored ones.
fn sample(len: usize) -> Vec<u8> {
    let mut random = Rng::with_seed(1);
    let stored = noise(&mut random, len / 3);
    [
        &mixture(&mut random, len / 3),
        &stored,
        &stored[stored.len() * 9 / 10..],
        &mixture(&mut random, len / 3),
    ]
    .concat()
}

#[test]
fn our_frames_are_read_by_others() {
    for device in devices() {
        for bytes in [vec![], vec![7], sample(140_000)] {
            let frame = compress(&device, &bytes);
            assert!(read_all(FrameDecoder::new(&frame[..])).unwrap() == bytes, "{device}");
            assert!(filter("lz4", &["-dc"], &frame).is_none_or(|read| read == bytes), "{device}");
            assert!(read_all(Reader::new(&device, &frame[..])).unwrap() == bytes, "{device}");
        }
    }
}

#[test]
fn noise_grows_only_by_the_framing() {
    let bytes = noise(&mut Rng::with_seed(2), 3 << 16);
    assert_eq!(compress(&cpu(), &bytes).len(), 7 + bytes.len() + 3 * 4 + 8);
}

#[test]
fn every_kind_of_frame_that_the_tool_writes_is_read() {
    let bytes = sample(500_000).repeat(10);
    let (mut joined, mut expected) = (Vec::new(), Vec::<u8>::new());
    for options in
        ["-B7", "-B4 -BD", "-l", "-B5 -BX --no-frame-crc", "-l", "-9 -B6 -BD -BX", "-B100 -BD"]
    {
        let bytes = if options.contains("-B100") { &bytes[..50_000] } else { &bytes };
        let options = Vec::from_iter(options.split(' ').chain(["-c"]));
        let Some(frame) = filter("lz4", &options, bytes) else { return };
        joined.extend(frame);
        joined.extend([0x5a, 0x2a, 0x4d, 0x18, 3, 0, 0, 0, 1, 2, 3]);
        expected.extend(bytes);
    }
    assert!(read_all(Reader::new(&Device::best().unwrap(), &joined[..])).unwrap() == expected);
}

#[test]
fn streams_of_many_batches_keep_their_order() {
    let bytes = Vec::from_iter((0..1100u32).map(|part| part.to_le_bytes().repeat(16_001))).concat();
    let frame = compress(&cpu(), &bytes);
    assert!(decompress(&frame).unwrap() == bytes);
    assert!(filter("lz4", &["-dc"], &frame).is_none_or(|read| read == bytes));
}

#[test]
fn a_flush_makes_all_that_came_before_readable() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::new(&cpu(), &file);
    writer.write_all(b"the first part").and_then(|()| writer.flush()).unwrap();
    let mut read = Vec::new();
    let error = Reader::new(&cpu(), file.reopen().unwrap()).read_to_end(&mut read).unwrap_err();
    assert_eq!((&read[..], error.kind()), (&b"the first part"[..], ErrorKind::UnexpectedEof));

    writer.write_all(b", and the rest").and_then(|()| writer.finish()).unwrap();
    assert_eq!(
        read_all(FrameDecoder::new(file.reopen().unwrap())).unwrap(),
        b"the first part, and the rest"
    );
}

#[test]
fn any_cut_or_changed_byte_is_found() {
    let (bytes, device) = (sample(600), cpu());
    let parts = Vec::from_iter(bytes.chunks(200));
    let checked = FrameInfo::new().content_checksum(true).content_size(Some(bytes.len() as u64));
    let linked = checked.clone().block_mode(BlockMode::Linked).block_checksums(true);
    for frame in [their_frame(checked, &parts), their_frame(linked, &parts)] {
        assert_eq!(decompress(&frame).unwrap(), bytes);
        for at in 0..frame.len() {
            let cut = read_all(Reader::new(&device, &frame[..at]));
            assert_eq!(cut.unwrap_err().kind(), ErrorKind::UnexpectedEof);
            let mut changed = frame.clone();
            changed[at] ^= 1 << (at % 8);
            // Another offset may happen to repeat the same bytes.
            let read = read_all(Reader::new(&device, &changed[..]));
            assert!(read.map_or(true, |read| read == bytes), "byte {at}");
        }
    }
}

#[test]
fn a_randomly_damaged_frame_is_refused_or_reads_as_it_does_for_others() {
    let device = cpu();
    for mut random in rounds(50) {
        let len = random.usize(1..3000);
        let bytes = mixture(&mut random, len);
        let info = FrameInfo::new()
            .block_mode([BlockMode::Linked, BlockMode::Independent][random.usize(..2)])
            .block_checksums(random.u8(..4) == 0)
            .content_size(random.bool().then_some(len as u64));
        let mut frame = their_frame(info, &Vec::from_iter(bytes.chunks(random.usize(100..2000))));
        assert_eq!(read_all(Reader::new(&device, &frame[..])).unwrap(), bytes);
        damage(&mut random, &mut frame);
        if let Ok(read) = read_all(Reader::new(&device, &frame[..])) {
            assert_eq!(read, read_all(FrameDecoder::new(&frame[..])).unwrap(), "{frame:?}");
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let frame = compress(&cpu(), &[0; 100]);
    let changed = |at: usize, byte| [&frame[..at], &[byte], &frame[at + 1..]].concat();
    let with_header = |descriptor: &[u8]| {
        let check = (twox_hash::XxHash32::oneshot(0, descriptor) >> 8) as u8;
        [&frame[..4], descriptor, &[check], &frame[7..]].concat()
    };
    for (frames, cause) in [
        (b"plain text".to_vec(), "not LZ4"),
        ([&frame[..], b"plain text"].concat(), "is not an LZ4 frame"),
        (changed(4, 0xa4), "version 2"),
        (changed(5, 0x50), "header is damaged"),
        (with_header(&[0x64, 0x30]), "reserves"),
        (with_header(&[0x65, 0x40, 1, 2, 3, 4]), "dictionary"),
        (with_header(&[0x6c, 0x40, 99, 0, 0, 0, 0, 0, 0, 0]), "holds 100 bytes, not 99"),
        (with_header(&[0x74, 0x40]), "block at byte 7 is damaged: its checksum"),
        (changed(9, 1), "larger than its frame allows"),
        (changed(13, 2), "block at byte 7 is damaged: a match points outside"),
        (changed(12, 1), "checksum of its content"),
    ] {
        let error = decompress(&frames).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_stream_that_failed_does_not_carry_on() {
    let (frame, device) = (compress(&cpu(), b"text"), cpu());
    let frames = [&frame[..frame.len() - 1], &[!frame[frame.len() - 1]], &frame].concat();
    let mut reader = Reader::new(&device, &frames[..]);
    assert!(read_all(&mut reader).is_err() && read_all(&mut reader).is_err());

    let mut room = [0; 20];
    let mut writer = Writer::new(&device, &mut room[..]);
    writer.write_all(b"more than there is room for").unwrap();
    assert_eq!(writer.flush().unwrap_err().kind(), ErrorKind::WriteZero);
    assert!(writer.write(b"more").is_err() && writer.finish().is_err());
}
