//! What a step needs of the machine.

use crate::command::cmd;
use crate::environment::Environment;
use std::fmt;
use std::path::PathBuf;

#[derive(Clone)]
pub enum Need {
    Program(&'static str),
    PythonModule(&'static str),
    DebianPackage(&'static str),
    /// What it is, and where `setup` puts it.
    File(&'static str, PathBuf),
    /// What only the user can supply, so that even CI may lack it. It is there if the flag says so.
    Supplied(&'static str, bool),
}

impl Need {
    pub const NUMPY: Self = Self::PythonModule("numpy");

    pub fn lavapipe(environment: &Environment) -> Self {
        Self::File("lavapipe", environment.lavapipe_manifest())
    }

    pub fn mlx(environment: &Environment) -> Self {
        Self::File("MLX's library", environment.mlx_library())
    }

    pub fn is_met(&self, environment: &Environment) -> bool {
        match self {
            Self::Program(name) => {
                let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
                environment.search_path().iter().any(|folder| folder.join(&file).is_file())
            }
            Self::PythonModule(name) => {
                cmd("python3 -c").arg(format!("import {name}")).succeeds(environment)
            }
            Self::DebianPackage(name) => cmd("dpkg -s").arg(name).succeeds(environment),
            Self::File(_, path) => path.is_file(),
            Self::Supplied(_, is_there) => *is_there,
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Supplied(..))
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(name) => write!(f, "`{name}`"),
            Self::PythonModule(name) => write!(f, "Python's {name}"),
            Self::DebianPackage(name) => write!(f, "Debian's {name}"),
            Self::File(what, _) | Self::Supplied(what, _) => f.write_str(what),
        }
    }
}
