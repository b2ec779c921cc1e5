use std::collections::BTreeSet;
use warpsmith::{Device, Function, Grid, Module, Pod, RawArg, Result};
use warpsmith_front_llvm::Constants;
use warpsmith_ir::{Diagnostic, Kernel, Span};
pub use warpsmith_testing::devices;

/// Runs a kernel whose arguments are all buffers, and gives what it printed.
pub fn launch<T: Pod>(
    device: &Device,
    function: &Function,
    grid: Grid,
    buffers: &mut [Vec<T>],
) -> Result<String> {
    let mut uploaded = buffers.iter().map(|it| device.upload(it)).collect::<Result<Vec<_>>>()?;
    let args: Vec<RawArg> = uploaded.iter_mut().map(Into::into).collect();
    // SAFETY: the tests run each kernel on the checker too, which finds any stray access.
    let printed = device.capture_prints(|| unsafe { function.launch(device, grid, &args) })?;
    for (host, buffer) in buffers.iter_mut().zip(uploaded) {
        *host = buffer.to_vec()?;
    }
    Ok(printed)
}

/// Has every device run one block, and leave `expected` in the last buffer.
#[track_caller]
pub fn assert_gives<T: Pod + PartialEq + std::fmt::Debug>(
    function: &Function,
    threads: u32,
    inputs: &[&[T]],
    expected: &[T],
) {
    for device in &devices() {
        let mut buffers: Vec<_> = inputs.iter().map(|it| it.to_vec()).collect();
        buffers.push(vec![T::zeroed(); expected.len()]);
        let grid = Grid::new([1, 1, 1], [threads, 1, 1]).shared_bytes(1024);
        let place = format!("{} on {}", function.signature().name(), device.name());
        launch(device, function, grid, &mut buffers).unwrap_or_else(|it| panic!("{place}: {it}"));
        let mut pairs = buffers[inputs.len()].iter().zip(expected).enumerate();
        if let Some((at, (got, want))) = pairs.find(|(_, (got, want))| got != want) {
            panic!("{place}: element {at} is {got:x?}, not {want:x?}");
        }
    }
}

/// Loads bytes from a file of their own, with this extension.
pub fn load(extension: &str, bytes: impl AsRef<[u8]>) -> Result<Module> {
    let file = tempfile::Builder::new().suffix(extension).tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Module::load(&file)
}

/// The unoptimised IR of each kernel, as text.
pub fn imported(source: &[u8]) -> Result<Vec<String>, Diagnostic> {
    let module = warpsmith_front_llvm::Module::parse("file", source)?;
    let kernel = |index| module.kernel(index, &Constants::new()).map(without_places);
    (0..module.names().count()).map(kernel).collect()
}

/// A kernel's text, without what depends on the form of its file.
fn without_places(mut kernel: Kernel) -> String {
    kernel.files.clear();
    kernel.inlinings.clear();
    for function in kernel.functions_mut() {
        function.insts.values_mut().for_each(|inst| inst.span = Span::NONE);
    }
    for symbol in kernel.symbols.values_mut() {
        while symbol.init.pop_if(|byte| *byte == 0).is_some() {}
    }
    format!("{kernel:#}")
}

/// Compares printed kernels.
#[track_caller]
pub fn assert_same(kernels: &[String], others: &[String]) {
    let [lines, others] =
        [kernels, others].map(|all| Vec::from_iter(all.iter().flat_map(|it| it.lines())));
    assert_eq!(lines.iter().zip(&others).find(|(line, other)| line != other), None);
    assert_eq!(lines.len(), others.len());
}

/// Declares each built-in that the text calls. A call gives its own types.
pub fn with_declarations(text: String) -> String {
    let calls = text.split('@').filter_map(|rest| Some(rest.split_once('(')?.0));
    let names: BTreeSet<_> = calls
        .filter(|name| {
            ["llvm.", "air.", "_"].iter().any(|it| name.starts_with(it)) && !name.contains(' ')
        })
        .collect();
    let declarations: String =
        names.iter().map(|name| format!("declare void @{name}(...)\n")).collect();
    text + &declarations
}

/// A module of CUDA with one kernel, which has `%in`, `%out` and its thread's number `%t`.
pub fn cuda(items: &str, body: &str) -> String {
    with_declarations(format!(
        "define ptx_kernel void @test(ptr %in, ptr %out) {{
        entry:
          %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          {body}
          ret void
        }}
        target triple = \"nvptx64-nvidia-cuda\"
        {items}\n"
    ))
}

pub fn function(text: &str) -> Function {
    let module = load(".ll", text).and_then(|module| module.function("test"));
    module.unwrap_or_else(|error| panic!("{error}"))
}
