//! Fingerprints the compiler, so that the disk cache never gives the code of another.
//!
//! A published version never changes. A checkout or a vendored copy does, and there the other crates
//! lie beside this one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const COMPILER: [&str; 7] =
    ["ir", "opt", "lower", "back-cpu", "back-ptx", "back-spirv", "back-x86"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    println!("cargo::rerun-if-changed=build.rs");
    for name in COMPILER.iter().flat_map(|name| [name.to_string(), format!("warpsmith-{name}")]) {
        let folder = Path::new("..").join(name).join("src");
        if folder.is_dir() {
            println!("cargo::rerun-if-changed={}", folder.display());
            add(&folder, &mut hasher)?;
        }
    }
    println!("cargo::rustc-env=WARPSMITH_FINGERPRINT={:x}", hasher.finish());
    Ok(())
}

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut paths: Vec<_> =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| add(path, hasher))
}
