//! Where the outside tools are, and the variables by which steps find them.

use crate::Result;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// With these, the validation layer watches every process that uses Vulkan, and stops one at its
/// first report.
const VALIDATION: [(&str, &str); 4] = [
    ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"),
    ("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true"),
    ("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "error,warn"),
    ("VK_KHRONOS_VALIDATION_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK"),
];

pub struct Environment {
    /// The checkout, in which every command starts.
    pub root: PathBuf,
    /// What `setup` fills. It is a Python environment, with the other tools in folders inside it.
    pub tools: PathBuf,
    /// Suites and data that belong to other projects, and so are not in the repository.
    pub extras: Option<PathBuf>,
    /// A folder of `.xz` files, as data for LZ4.
    pub corpus: Option<PathBuf>,
    /// Where tests note what they leave out.
    pub skip_log: PathBuf,
}

impl Environment {
    pub fn new() -> Result<Self> {
        // Cargo gives this at run time too, which stays right if the checkout is moved.
        let manifest = path_in("CARGO_MANIFEST_DIR")?.ok_or("start it with `cargo xtask`")?;
        let root = manifest.parent().ok_or("xtask has no parent folder")?.to_owned();
        let tools = path_in("WARPSMITH_TOOLS")?.unwrap_or_else(|| root.join("target/tools"));
        let extras = path_in("WARPSMITH_SHARED")?.filter(|folder| folder.is_dir());
        let mut corpus = path_in("WARPSMITH_CORPUS")?;
        if corpus.is_none() {
            corpus = extras.as_ref().map(|it| it.join("corpus")).filter(|it| it.is_dir());
        }
        let skip_log = env::temp_dir().join(format!("warpsmith-skips-{}", std::process::id()));
        Ok(Self { root, tools, extras, corpus, skip_log })
    }

    pub fn vulkan(&self) -> PathBuf {
        self.tools.join("vulkan")
    }

    pub fn lavapipe_manifest(&self) -> PathBuf {
        self.vulkan().join("share/vulkan/icd.d/lvp_icd.x86_64.json")
    }

    pub fn vulkan_layers(&self) -> PathBuf {
        self.vulkan().join("share/vulkan/explicit_layer.d")
    }

    pub fn mlx_library(&self) -> PathBuf {
        self.tools.join("mlx/mlx/lib/mlx.metallib")
    }

    /// A Rust toolchain that has the standard libraries of other systems.
    pub fn cross_rustc(&self) -> PathBuf {
        self.tools.join("cross/bin/rustc")
    }

    /// The folders of `PATH`, with our tools.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.tools.join("bin")];
        for python in entries(&self.tools.join("lib")) {
            folders.push(python.join("site-packages/nvidia/cu13/bin"));
        }
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        // It comes last, since the drivers bring their own builds of common programs.
        folders.push(self.vulkan().join("bin"));
        folders
    }

    /// What each step gets. This is worked out anew for each, since `setup` adds to it.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![
            ("PATH", joined(self.search_path())),
            ("WARPSMITH_TOOLS", self.tools.clone().into()),
            ("WARPSMITH_SKIP_LOG", self.skip_log.clone().into()),
        ];
        if let Some(corpus) = &self.corpus {
            variables.push(("WARPSMITH_CORPUS", corpus.into()));
        }
        if self.mlx_library().is_file() {
            variables.push(("WARPSMITH_MLX", self.mlx_library().into()));
        }
        if self.lavapipe_manifest().is_file() {
            variables.push(("VK_ICD_FILENAMES", self.lavapipe_manifest().into()));
            variables.push(("VK_LAYER_PATH", self.vulkan_layers().into()));
            variables.extend(VALIDATION.map(|(name, value)| (name, value.into())));
        }
        variables
    }

    /// A program that starts in the checkout, with the steps' variables.
    pub fn command(&self, program: &Path) -> Command {
        // A relative path must not depend on the folder that the caller goes on to choose.
        let mut command = if program.components().count() > 1 {
            Command::new(self.root.join(program))
        } else {
            Command::new(program)
        };
        self.undo_cargo_run(&mut command);
        command.current_dir(&self.root).envs(self.variables());
        command
    }

    /// `cargo run` describes xtask's own build in variables, which other programs must not inherit.
    fn undo_cargo_run(&self, command: &mut Command) {
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
                command.env_remove(&*name);
            }
        }
        let Some(libraries) = env::var_os("LD_LIBRARY_PATH") else { return };
        let is_from_cargo = |folder: &PathBuf| {
            let is_in_toolchain = folder.iter().any(|part| part == "rustlib");
            is_in_toolchain || folder.join("rustlib").is_dir() || folder.starts_with(&self.root)
        };
        let kept: Vec<_> = env::split_paths(&libraries).filter(|it| !is_from_cargo(it)).collect();
        if kept.is_empty() {
            command.env_remove("LD_LIBRARY_PATH");
        } else {
            command.env("LD_LIBRARY_PATH", joined(kept));
        }
    }
}

/// In CI, the lack of anything that `setup` installs is a failure.
pub fn is_ci() -> bool {
    env::var_os("CI").is_some()
}

/// What a folder holds, in order. One that is not there holds nothing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = folder.read_dir() else { return Vec::new() };
    let mut paths: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn path_in(variable: &str) -> Result<Option<PathBuf>> {
    match env::var_os(variable) {
        Some(path) if !path.is_empty() => Ok(Some(std::path::absolute(path)?)),
        _ => Ok(None),
    }
}

fn joined(folders: Vec<PathBuf>) -> OsString {
    env::join_paths(folders).expect("no folder's name holds the path separator")
}
