//! The text of an ISPC file, which is parsed once for each size of gang.

use crate::module::language::read;
use crate::{Error, Result, Sources, lock};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use warpsmith_front_ispc::{MAX_SOURCE_BYTES, Options, Unit};
use warpsmith_ir::Diagnostic;

/// A file, and those that it includes as they were when they were first read.
pub struct Text {
    file: Arc<str>,
    text: Arc<str>,
    included: Mutex<FxHashMap<PathBuf, Option<Vec<u8>>>>,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(&path.to_string_lossy(), &read(path, MAX_SOURCE_BYTES)?))
    }

    pub(super) fn new(file: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into();
        Self { file: file.into(), text, included: Mutex::default() }
    }

    pub fn sources(&self) -> Sources {
        Sources::default().with(self.file.clone(), self.text.clone())
    }

    pub fn parse(&self, options: Options) -> Result<Unit> {
        self.unit(options).map_err(|refusal| Error::with_sources(&refusal, &self.sources()))
    }

    pub(super) fn unit(&self, options: Options) -> Result<Unit, Diagnostic> {
        let mut included = lock(&self.included);
        let from_disk =
            |path: &PathBuf| path.is_file().then(|| read(path, MAX_SOURCE_BYTES).ok()).flatten();
        let mut include =
            |path: &Path| included.entry(path.into()).or_insert_with_key(from_disk).clone();
        Unit::parse(&self.file, &self.text, options, &mut include)
    }
}
