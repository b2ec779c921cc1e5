//! Values that were slow to compute, kept on disk between runs.
//!
//! A file starts with a hash of its key and its value together, so one that is stale, damaged or half
//! written is a miss. Keys share a fixed number of files, which bounds the cache. They hold machine
//! code, so none is read that another user could have written.

use crate::warnings::to_stderr;
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt::Debug;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};
use warpsmith_driver::private::{self, is_private};
use warpsmith_ir::Diagnostic;

const FILES: u64 = 4096;
/// Code that takes less than this to compile is not written to the disk.
const WORTH_KEEPING: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheKey {
    folder: &'static str,
    id: u64,
}

impl CacheKey {
    /// `inputs` holds all that the value depends on, besides the compiler.
    pub fn new(folder: &'static str, inputs: impl Hash) -> Self {
        Self { folder, id: hash((env!("WARPSMITH_FINGERPRINT"), inputs)) }
    }

    pub fn load<T: BorshDeserialize>(self) -> Option<T> {
        let mut file = File::open(self.path()?).ok()?;
        // The folder may have been swapped since it was looked at, but this is the file that is read.
        file.metadata().ok().filter(is_private)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (seal, value) = bytes.split_first_chunk()?;
        borsh::from_slice(value).ok().filter(|_| *seal == self.seal::<T>(value))
    }

    /// A cache that cannot be written only means the same work in the next run.
    pub fn store<T: BorshSerialize>(self, value: &T) -> Option<()> {
        let (path, value) = (self.path()?, borsh::to_vec(value).ok()?);
        private::create_folder(path.parent()?).ok()?;
        _ = fs::remove_file(&path);
        let sealed = [&self.seal::<T>(&value)[..], &value].concat();
        private::create_file(&path).ok()?.write_all(&sealed).ok()
    }

    fn seal<T>(self, value: &[u8]) -> [u8; 8] {
        hash((self.id, std::any::type_name::<T>(), value)).to_le_bytes()
    }

    fn path(self) -> Option<PathBuf> {
        let root = root()?;
        let folder = root.join(self.folder);
        if is_open_to_others(&root) || is_open_to_others(&folder) {
            return None;
        }
        Some(folder.join(format!("{:03x}", self.id % FILES)))
    }
}

/// What `compile` gives, from the disk if an earlier run found it slow.
pub fn cached<K: Hash, T: BorshSerialize + BorshDeserialize>(
    kernel: K,
    options: &impl Debug,
    compile: impl FnOnce(K) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    if crate::passes::are_watched() {
        return compile(kernel);
    }
    let key = CacheKey::new("code", (&kernel, format!("{options:?}")));
    if let Some(code) = key.load() {
        return Ok(code);
    }
    let start = Instant::now();
    let code = compile(kernel)?;
    if start.elapsed() > WORTH_KEEPING {
        key.store(&code);
    }
    Ok(code)
}

fn root() -> Option<PathBuf> {
    let chosen = std::env::var_os("WARPSMITH_CACHE").unwrap_or_default();
    match &*chosen.to_string_lossy().trim().to_lowercase() {
        "off" | "0" | "no" | "false" | "none" => None,
        "" | "on" | "1" | "yes" | "true" => Some(std::env::home_dir()?.join(".cache/warpsmith")),
        _ => Some(chosen.into()),
    }
}

/// It says so the first time, since the only other sign would be a slow start.
fn is_open_to_others(folder: &Path) -> bool {
    static WARNED: Once = Once::new();
    let is_open = folder.metadata().is_ok_and(|it| it.is_dir() && !is_private(&it));
    if is_open {
        let folder = folder.display();
        let warning =
            format!("warning: others can write to {folder}, so it is not used as a cache");
        WARNED.call_once(|| to_stderr(warning));
    }
    is_open
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
