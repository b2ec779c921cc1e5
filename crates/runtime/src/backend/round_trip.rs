//! A compiler for tests: it writes the PTX that a GPU would get, and reads that back for the checker.

use super::Compiled;
use super::compiler::interpreted;
use crate::{Error, Result, Sources};
use warpsmith_ir::Kernel;
use warpsmith_lower::report;

const FILE: &str = "<round trip>";

pub(super) fn compile(mut kernel: Kernel, sources: &Sources) -> Result<Compiled> {
    let refused = |refusal| Error::with_sources(&refusal, sources);
    let options = warpsmith_back_ptx::Options::default();
    let sites = report::attach(&mut kernel, options.native()).map_err(refused)?;
    let ptx = warpsmith_back_ptx::compile(kernel, &options).map_err(refused)?;
    let code = warpsmith_front_ptx::Module::parse(FILE, ptx.text.as_bytes())
        .and_then(|module| module.kernel(&ptx.entries[0]))
        .and_then(|kernel| interpreted(kernel, Some(sites), Vec::new()));
    let sources = sources.clone().with(FILE.into(), ptx.text.into());
    let code = code.map_err(|refusal| Error::with_sources(&refusal, &sources))?;
    Ok(Compiled { code, sources })
}
