//! The file that a subcommand reads, and the options that say how.

use crate::number::Number;
use crate::options::indexed;
use crate::usage;
use clap::Args;
use std::path::PathBuf;
use warpsmith::ispc::Compiler;
use warpsmith::{Module, Result};

#[derive(Args)]
pub struct SourceFile {
    /// A .ptx, .ll, .bc, .air, .metallib or .ispc file
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// Define a macro, in ISPC
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Look for included files here, in ISPC
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Source {
    #[command(flatten)]
    pub file: SourceFile,
    /// The kernel's name in the file, or its C++ name [default: the only one; for build, all]
    #[arg(long, value_name = "K")]
    pub kernel: Option<String>,
    /// Set one of Metal's function constants; a vector's elements have commas between them
    #[arg(long, value_name = "INDEX=VALUE", value_parser = indexed::<String>)]
    constant: Vec<(usize, String)>,
}

impl SourceFile {
    pub fn is_ispc(&self) -> bool {
        self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ispc"))
    }

    fn compiler(&self) -> Compiler {
        let compiler = self.define.iter().fold(Compiler::new(), Compiler::define);
        self.include.iter().fold(compiler, Compiler::include)
    }

    pub fn load(&self) -> Result<Module> {
        match (&*self.define, &*self.include) {
            _ if self.is_ispc() => self.compiler().load(&self.path),
            ([], []) => Module::load(&self.path),
            _ => Err(usage("-D and -I are for .ispc files")),
        }
    }

    /// The file and those that it includes. [`load`](Self::load) is what reports errors in them.
    pub fn inputs(&self) -> Vec<PathBuf> {
        match self.is_ispc().then(|| self.compiler().compile(&self.path)) {
            Some(Ok(program)) => program.files().map(PathBuf::from).collect(),
            _ => vec![self.path.clone()],
        }
    }
}

impl Source {
    pub fn load(&self) -> Result<Module> {
        let mut module = self.file.load()?;
        for (index, value) in &self.constant {
            let numbers = value.split(',').map(|element| Number::parse(element.trim(), None));
            let (Ok(index), Some(numbers)) =
                (u32::try_from(*index), numbers.collect::<Option<Vec<_>>>())
            else {
                return Err(usage(format!(
                    "--constant {index}={value}: write a number, or several with commas between them"
                )));
            };
            module.set_constant(index, &Vec::from_iter(numbers.iter().map(Number::as_arg)))?;
        }
        Ok(module)
    }
}
