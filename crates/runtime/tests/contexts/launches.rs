//! Launches as an interface with raw pointers makes them.

use crate::contexts;
use std::sync::mpsc;
use warpsmith_runtime::module::Module;
use warpsmith_runtime::{Argument, Context, ErrorKind, Grid, Padding, Program, Result, Stream};

const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";

/// A kernel from IR, which doubles the first `count` words at an address.
fn doubling() -> Program {
    let text = format!(
        "{HEADER}.entry double(.param .u64 .ptr .global .align 4 words, .param .u32 count) {{
            .reg .u64 %offset, %place;
            .reg .u32 %thread, %count, %word;
            .reg .pred %is_past;
            mov.u32 %thread, %tid.x;
            ld.param.u32 %count, [count];
            setp.ge.u32 %is_past, %thread, %count;
            @%is_past ret;
            mul.wide.u32 %offset, %thread, 4;
            ld.param.u64 %place, [words];
            add.u64 %place, %place, %offset;
            ld.global.u32 %word, [%place];
            add.u32 %word, %word, %word;
            st.global.u32 [%place], %word;
        }}"
    );
    let parsed = warpsmith_front_ptx::Module::parse("double.ptx", text.as_bytes()).unwrap();
    Program::new(parsed.kernel("double").unwrap())
}

/// # Safety
///
/// There must be so many words at the address, with this padding.
unsafe fn double(
    program: &Program,
    stream: &Stream,
    address: u64,
    count: u32,
    padding: Padding,
) -> Result<()> {
    let args = [Argument::Value(&address.to_le_bytes()), Argument::Value(&count.to_le_bytes())];
    // SAFETY: the caller's promise.
    unsafe { program.launch(stream, Grid::new([1; 3], [32, 1, 1]), &args, padding) }
}

#[test]
fn a_raw_address_may_point_into_an_allocation() -> Result<()> {
    let program = doubling();
    for context in contexts() {
        let stream = context.new_stream()?;
        let mut words = [1u32, 2, 3, 4];
        let memory = stream.upload(bytemuck::cast_slice(&words))?;
        // SAFETY: each range lies in the allocation.
        unsafe {
            double(&program, &stream, memory.address() + 4, 2, Padding::Present)?;
            stream.read(memory.address(), bytemuck::cast_slice_mut(&mut words))?;
        }
        assert_eq!(words, [1, 4, 6, 4], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn one_kernel_runs_on_memory_with_padding_and_without() -> Result<()> {
    let (program, stream) = (doubling(), Stream::open("cpu")?);
    let first = [1u32, 2, 3, 4];
    // Both are aligned alike, so that only the padding tells their code apart. A whole vector from
    // the start of the fenced one would run into the page that cannot be read.
    let padded = stream.zeros(size_of_val(&first))?;
    let fenced = stream.fenced_zeros(size_of_val(&first))?;
    for (memory, padding) in [(padded, Padding::Present), (fenced, Padding::Absent)] {
        let mut words = [0u32; 4];
        // SAFETY: each range is the whole allocation, which has this padding.
        unsafe {
            stream.write(memory.address(), bytemuck::cast_slice(&first))?;
            double(&program, &stream, memory.address(), 4, padding)?;
            stream.read(memory.address(), bytemuck::cast_slice_mut(&mut words))?;
        }
        assert_eq!(words, [2, 4, 6, 8]);
    }
    Ok(())
}

#[test]
fn a_warning_goes_to_the_sink_once() -> Result<()> {
    let text = format!("{HEADER}.global .u32 flag;\n.entry raise() {{ st.global.u32 [flag], 1; }}");
    let raise = Module::from_bytes("flag.ptx", text.as_bytes())?.function(0)?;
    let context = Context::open("check")?;
    let (sender, warnings) = mpsc::channel();
    context.redirect_warnings(move |finding| sender.send(finding).unwrap());
    for stream in [context.new_stream()?, context.new_stream()?] {
        // SAFETY: the checker needs no promise.
        unsafe { raise.launch(&stream, Grid::new([2, 1, 1], [1; 3]), &[], Padding::Absent) }?;
    }
    let warnings: Vec<_> = warnings.try_iter().collect();
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert_eq!((warning.kind, warning.places[0].line), (ErrorKind::Race, 5));
    assert!(warning.to_string().starts_with("warning[race]"), "{warning}");
    Ok(())
}

#[test]
fn variables_are_freed_with_their_module() -> Result<()> {
    let module = Module::from_bytes("word.ptx", format!("{HEADER}.global .u32 word;").as_bytes())?;
    let (program, stream) = (doubling(), Stream::open("check")?);
    let address = module.variable(&stream, "word")?.address();
    // SAFETY: the checker needs no promise.
    let touch = || unsafe { double(&program, &stream, address, 1, Padding::Absent) };
    touch()?;
    drop(module);
    assert!(touch().unwrap_err().to_string().contains("has been freed"));
    Ok(())
}
