//! Data to compress.

use super::filter;
use fastrand::Rng;
use std::path::PathBuf;

pub fn noise(random: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    bytes
}

/// Noise, runs, and repeats from near and far.
pub fn mixture(random: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = noise(random, 1);
    while bytes.len() < len {
        let most = [4, 4, 16, 40, 600][random.usize(..5)];
        let count = random.usize(1..=most);
        match [0, 3, 30, 65_600][random.usize(..4)] {
            0 => bytes.extend(noise(random, count)),
            farthest => {
                let distance = random.usize(1..=farthest.min(bytes.len()));
                (0..count).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
            }
        }
    }
    bytes.truncate(len);
    bytes
}

/// Changes, removes, repeats or cuts off a few bytes.
pub fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let Some(at) = random.choice(0..bytes.len()) else { return };
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            2 => bytes.insert(at, bytes[at]),
            3 => bytes[at] = [0, 15, 240, 255][random.usize(..4)],
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
    }
}

/// The name and the data of each `.xz` file in the folder that `WARPSMITH_CORPUS` names.
pub fn corpus() -> Vec<(String, Vec<u8>)> {
    let Some(folder) = std::env::var_os("WARPSMITH_CORPUS") else {
        warpsmith_testing::skip("a folder of `.xz` files in WARPSMITH_CORPUS");
        return Vec::new();
    };
    let files = std::fs::read_dir(folder).expect("WARPSMITH_CORPUS names a folder");
    let unpack = |path: PathBuf| {
        let bytes = filter("xz", &["-dc"], &std::fs::read(&path).unwrap())?;
        Some((path.file_stem()?.display().to_string(), bytes))
    };
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension() == Some("xz".as_ref())).filter_map(unpack).collect()
}
