//! Blocks, against `lz4_flex`, liblz4 and a plain decoder.

use super::samples::{corpus, damage, mixture, noise};
use super::{filter, reference, rounds};
use crate::devices;
use fastrand::Rng;
use warpsmith::{Device, DeviceKind, ErrorKind, Result};
use warpsmith_kernels::lz4::{BlockError, Chunks, Codec, MAX_CHUNK_BYTES, Method};

const METHODS: [Method; 2] = [Method::Warp, Method::Thread];
/// Fills the bytes around a batch's buffers, which nothing may touch.
const GUARD: u8 = 0xa5;

struct Subject {
    device: Device,
    codec: Codec,
}

fn on_each_subject(test: impl Fn(&mut Subject) -> Result<()>) {
    for device in devices() {
        for method in METHODS {
            // The harness shows this only if the test fails.
            println!("{method:?} on {device}");
            test(&mut Subject::new(&device, method)).unwrap();
        }
    }
}

impl Subject {
    fn new(device: &Device, method: Method) -> Self {
        Self { device: device.clone(), codec: Codec::with_method(device, method).unwrap() }
    }

    fn compress(&mut self, inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let device = &self.device;
        let chunks = Chunks::ragged(device, inputs.iter().map(Vec::len))?;
        let mut blocks = device.upload(&vec![GUARD; chunks.compressed_bound()])?;
        let mut offsets = device.upload(&vec![u64::MAX; inputs.len() + 1])?;
        self.codec.compress(
            &device.upload(&inputs.concat())?,
            &chunks,
            &mut blocks,
            &mut offsets,
        )?;
        let (blocks, offsets) = (blocks.to_vec()?, offsets.to_vec()?);
        assert_eq!(offsets[0], 0);
        assert!(blocks[offsets[inputs.len()] as usize..].iter().all(|&byte| byte == GUARD));
        Ok(offsets
            .windows(2)
            .map(|ends| blocks[ends[0] as usize..ends[1] as usize].into())
            .collect())
    }

    /// Takes each block with its room.
    fn decompress(&self, blocks: &[(Vec<u8>, usize)]) -> Result<Vec<Result<Vec<u8>, BlockError>>> {
        let device = &self.device;
        let chunks = Chunks::ragged(device, blocks.iter().map(|block| block.1))?;
        let (mut packed, mut offsets) = (Vec::<u8>::new(), vec![0]);
        for (block, _) in blocks {
            packed.extend(block);
            offsets.push(packed.len() as u64);
        }
        let (packed, offsets) = (device.upload(&packed)?, device.upload(&offsets)?);
        let mut output = device.upload(&vec![GUARD; chunks.bytes() + 2])?;
        let mut outcomes = device.zeros(blocks.len())?;
        let mut inner = output.slice_mut(1..=chunks.bytes())?;
        self.codec.decompress(&packed, &offsets, &mut inner, &chunks, &mut outcomes)?;

        let output = output.to_vec()?;
        assert_eq!([output[0], output[output.len() - 1]], [GUARD; 2]);
        let mut rest = &output[1..];
        let results = outcomes.to_vec()?.into_iter().zip(blocks).map(|(outcome, block)| {
            let chunk = rest.split_off(..block.1).unwrap();
            outcome.result().map(|len| chunk[..len].to_vec())
        });
        Ok(results.collect())
    }

    #[track_caller]
    fn check_decoding(&self, blocks: &[(Vec<u8>, usize)]) -> Result<()> {
        for (index, (found, (block, room))) in
            self.decompress(blocks)?.iter().zip(blocks).enumerate()
        {
            let expected = reference::decode(block, *room).map(|decoded| decoded.bytes);
            assert_eq!(
                found.as_ref().map(Vec::len),
                expected.as_ref().map(Vec::len),
                "block {index}"
            );
            assert!(*found == expected, "block {index}");
        }
        Ok(())
    }

    /// Others read what we write, and we read what they and we write.
    #[track_caller]
    fn check_round_trips(&mut self, inputs: &[Vec<u8>]) -> Result<()> {
        let ours = self.compress(inputs)?;
        for (block, input) in ours.iter().zip(inputs) {
            let len = input.len();
            assert!(lz4_flex::decompress(block, len).unwrap() == *input, "{len} bytes");
            assert!(reference::decode(block, len).unwrap().follows_the_end_rules(), "{len} bytes");
        }
        let theirs = inputs.iter().map(|input| lz4_flex::compress(input));
        let blocks = ours.into_iter().chain(theirs).zip(inputs.iter().map(Vec::len).cycle());
        self.check_decoding(&blocks.collect::<Vec<_>>())
    }
}

#[test]
fn every_length_near_a_limit_makes_the_round_trip() {
    let mut random = Rng::with_seed(1);
    let mut kinds = |len| {
        let pattern = b"abc".iter().copied().cycle().take(len).collect();
        [vec![0; len], pattern, noise(&mut random, len), mixture(&mut random, len)]
    };
    let pages = Vec::from_iter((0..70).chain(265..285).chain(4094..=4096).flat_map(&mut kinds));
    let long = Vec::from_iter([4097, 65_535, MAX_CHUNK_BYTES].into_iter().flat_map(kinds));
    on_each_subject(|subject| {
        subject.check_round_trips(&[])?;
        subject.check_round_trips(&pages)?;
        subject.check_round_trips(&long)
    });
}

#[test]
fn runs_of_literals_and_matches_of_every_awkward_length_make_the_round_trip() {
    let mut random = Rng::with_seed(2);
    let lengths = || (3..22).chain(138..142).chain(268..276);
    let mut inputs = Vec::new();
    for (literals, matched) in lengths().zip(lengths().rev()).chain(lengths().zip(lengths())) {
        let (repeated, between) = (noise(&mut random, matched), noise(&mut random, literals));
        let ending = noise(&mut random, literals % 14);
        inputs
            .push([&repeated[..], &between, &repeated, &between[1..], &repeated, &ending].concat());
    }
    on_each_subject(|subject| subject.check_round_trips(&inputs));
}

#[test]
fn a_page_of_zeros_is_tiny_and_one_other_byte_is_noticed() {
    let spoilt = [0, 31, 32, 45, 2048, 4060, 4063, 4064, 4095].map(|at| {
        let mut page = vec![0; 4096];
        page[at] = 1;
        page
    });
    on_each_subject(|subject| {
        assert_eq!(subject.compress(&[vec![0; 4096]])?[0].len(), 26);
        subject.check_round_trips(&[&spoilt[..], &[vec![0; 7]], &spoilt].concat())
    });
}

#[test]
fn many_small_chunks_are_packed_in_order() {
    let mut random = Rng::with_seed(3);
    let inputs = Vec::from_iter((0..2100).map(|index| noise(&mut random, index % 7)));
    on_each_subject(|subject| subject.check_round_trips(&inputs));
}

#[test]
fn any_valid_block_is_read() {
    let mut random = Rng::with_seed(4);
    let blocks = (0..40).chain([2500]).map(|sequences| {
        let (block, len) = reference::odd_block(&mut random, sequences);
        assert_eq!(lz4_flex::decompress(&block, len).unwrap().len(), len);
        (block, len + [0, 0, 1, 100][sequences % 4])
    });
    let blocks = Vec::from_iter(blocks);
    on_each_subject(|subject| subject.check_decoding(&blocks));
}

#[test]
fn a_damaged_block_gets_its_error_and_harms_no_other() {
    let mut random = Rng::with_seed(5);
    let mut blocks = vec![(vec![], 10), (vec![0xff; 3000], 10), (vec![0x10, 7, 0, 0, 0], 10)];
    for case in 0..600 {
        let (mut block, mut room) = reference::odd_block(&mut random, case % 23);
        let at = random.usize(..block.len());
        match case % 6 {
            0 => {}
            1 => block.truncate(at),
            2 => room = random.usize(..room),
            3 => block[at..].iter_mut().take(3).for_each(|byte| *byte = [0, 255][case / 6 % 2]),
            4 => _ = block.remove(at / 4),
            _ => block[at / 4] = random.u8(..),
        }
        blocks.push((block, room));
    }
    for error in [BlockError::Truncated, BlockError::BadOffset, BlockError::TooLong] {
        let has_it =
            |(block, room): &&(Vec<u8>, _)| reference::decode(block, *room).err() == Some(error);
        assert!(blocks.iter().filter(has_it).count() > 30, "{error:?}");
    }
    on_each_subject(|subject| subject.check_decoding(&blocks));
}

#[test]
fn random_chunks_make_the_round_trip_and_their_damaged_blocks_agree_with_the_reference() {
    on_each_subject(|subject| {
        rounds(1).try_for_each(|mut random| {
            let longest = [300, 4096, 20_000][random.usize(..3)];
            let lengths = [(); 4].map(|()| random.usize(..=longest));
            let inputs = lengths.map(|len| mixture(&mut random, len));
            subject.check_round_trips(&inputs)?;
            let blocks = subject.compress(&inputs)?.into_iter().zip(lengths);
            let mut blocks = Vec::from_iter(blocks.cycle().take(16));
            blocks.iter_mut().for_each(|(block, _)| damage(&mut random, block));
            subject.check_decoding(&blocks)
        })
    });
}

#[test]
fn a_length_that_would_wrap_is_an_error() {
    // The match's length comes to 2³² and a few.
    let block = [&[0x1f, 7, 1, 0][..], &vec![255; 16_843_009], &[0, 0]].concat();
    for method in METHODS {
        let subject = Subject::new(&Device::open("cpu").unwrap(), method);
        assert_eq!(subject.decompress(&[(block.clone(), 100)]), Ok(vec![Err(BlockError::TooLong)]));
    }
}

fn split(bytes: &[u8], chunk_bytes: usize) -> Vec<Vec<u8>> {
    bytes.chunks(chunk_bytes).map(Vec::from).collect()
}

#[test]
fn the_corpus_makes_the_round_trip() {
    let corpus = corpus();
    on_each_subject(|subject| {
        let is_slow = subject.device.kind() == DeviceKind::Check;
        for (_, file) in &corpus {
            for (chunk_bytes, few) in [(4096, 4), (MAX_CHUNK_BYTES, 1)] {
                let chunks = split(file, chunk_bytes);
                subject.check_round_trips(if is_slow { &chunks[..few] } else { &chunks })?;
            }
        }
        Ok(())
    });
}

#[test]
fn the_corpus_comes_out_about_as_small_as_with_liblz4() -> Result<()> {
    let (corpus, device) = (corpus(), Device::best()?);
    let device = if device.kind() == DeviceKind::Check { Device::open("cpu")? } else { device };
    for (chunk_bytes, method) in [4096, MAX_CHUNK_BYTES].map(|it| METHODS.map(|m| (it, m))).concat()
    {
        let (mut subject, mut all_ours, mut all_theirs) = (Subject::new(&device, method), 0, 0);
        for (name, file) in &corpus {
            let options = ["-c", "--no-frame-crc", &format!("-B{chunk_bytes}")];
            let Some(frame) = filter("lz4", &options, file) else { return Ok(()) };
            let blocks = subject.compress(&split(file, chunk_bytes))?;
            let ours: usize = blocks.iter().map(Vec::len).sum();
            let theirs = frame.len() - 11 - 4 * blocks.len();
            println!("{name} {chunk_bytes} {method:?}: {:.3}", ours as f64 / theirs as f64);
            assert!(100 * ours <= 105 * theirs);
            (all_ours, all_theirs) = (all_ours + ours, all_theirs + theirs);
        }
        assert!(100 * all_ours <= 103 * all_theirs);
    }
    Ok(())
}

#[test]
fn arguments_that_do_not_fit_are_refused() -> Result<()> {
    let device = Device::best()?;
    let (mut codec, input) = (Codec::new(&device)?, device.zeros(70_000)?);
    let mut compress = |chunks: Chunks, blocks, offsets| {
        let (mut blocks, mut offsets) = (device.zeros(blocks)?, device.zeros(offsets)?);
        codec.compress(&input, &chunks, &mut blocks, &mut offsets)
    };
    let kind = |result: Result<()>| result.unwrap_err().kind();
    let even = |bytes, chunk_bytes| Chunks::even(&device, bytes, chunk_bytes);
    assert_eq!(kind(compress(even(70_000, 70_000)?, 80_000, 2)), ErrorKind::Limit);
    assert_eq!(kind(compress(even(70_000, 35_000)?, 70_000, 3)), ErrorKind::Argument);
    assert_eq!(kind(compress(even(70_000, 35_000)?, 80_000, 2)), ErrorKind::Argument);
    assert_eq!(kind(compress(even(70_002, 35_001)?, 80_000, 3)), ErrorKind::Argument);
    assert_eq!(kind(even(1, 0).map(drop)), ErrorKind::Argument);
    assert_eq!(kind(even(usize::MAX, 1).map(drop)), ErrorKind::Limit);
    assert_eq!(kind(even(usize::MAX, usize::MAX).map(drop)), ErrorKind::Limit);
    Ok(())
}

/// Lanes that a fault ended would leave the others of their warp to shuffle nonsense, unchecked.
#[test]
fn bad_offsets_are_a_fault_that_leads_no_other_block_astray() {
    let (block, len) = reference::odd_block(&mut Rng::with_seed(6), 2500);
    let size = block.len() as u64;
    on_each_subject(|Subject { device, codec }| {
        let (blocks, chunks) = (device.upload(&block)?, Chunks::even(device, 3 * len, len)?);
        for offsets in [[0, size, 0, size], [u64::MAX, 0, size, size + 1]] {
            let (offsets, mut outcomes) = (device.upload(&offsets)?, device.zeros(3)?);
            let mut output = device.upload(&vec![GUARD; 5 * len])?;
            let mut inner = output.slice_mut(len..4 * len)?;
            let queued = codec.decompress(&blocks, &offsets, &mut inner, &chunks, &mut outcomes);
            assert_eq!(queued.and_then(|()| device.wait()).unwrap_err().kind(), ErrorKind::Bounds);
            let output = output.to_vec()?;
            assert!(output[..len].iter().chain(&output[4 * len..]).all(|&byte| byte == GUARD));
        }
        Ok(())
    });
}
