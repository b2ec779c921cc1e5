//! Answers that were slow to find, kept on disk between runs.
//!
//! A file starts with a hash of its question and its answer together, so one that is stale, damaged
//! or half written is a miss. Questions share a fixed number of files, which bounds the cache. They
//! hold machine code, so none is read that another user could have written.

use crate::stream::to_stderr;
use borsh::{BorshDeserialize, BorshSerialize};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use warpsmith_driver::private::{self, is_private};

const FILES: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Question {
    folder: &'static str,
    id: u64,
}

impl Question {
    /// `key` holds all that the answer depends on, besides the compiler.
    pub fn new(folder: &'static str, key: impl Hash) -> Self {
        Self { folder, id: hash((env!("WARPSMITH_FINGERPRINT"), key)) }
    }

    pub fn recall<T: BorshDeserialize>(self) -> Option<T> {
        let mut file = File::open(self.path()?).ok()?;
        // The folder may have been swapped since it was looked at, but this is the file that is read.
        file.metadata().ok().filter(is_private)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (seal, answer) = bytes.split_first_chunk()?;
        borsh::from_slice(answer).ok().filter(|_| *seal == self.seal::<T>(answer))
    }

    /// A cache that cannot be written only means the same work in the next run.
    pub fn remember<T: BorshSerialize>(self, answer: &T) -> Option<()> {
        let (path, answer) = (self.path()?, borsh::to_vec(answer).ok()?);
        private::create_folder(path.parent()?).ok()?;
        _ = fs::remove_file(&path);
        let sealed = [&self.seal::<T>(&answer)[..], &answer].concat();
        private::create_file(&path).ok()?.write_all(&sealed).ok()
    }

    fn seal<T>(self, answer: &[u8]) -> [u8; 8] {
        hash((self.id, std::any::type_name::<T>(), answer)).to_le_bytes()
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
