//! Several streams over one memory.

use crate::contexts;
use std::sync::Arc;
use warpsmith_runtime::module::{Function, Module, RawArg};
use warpsmith_runtime::{Allocation, Context, ErrorKind, Grid, Padding, Result, Stream};

const WORDS: usize = 64;

/// `add` sets each word of `to` to the word of `from` plus `step`.
const PTX: &str = "
    .version 7.0
    .target sm_80
    .address_size 64
    .const .u32 step = 1;
    .entry add(.param .u64 from, .param .u64 to) {
        .reg .u64 %offset, %place;
        .reg .u32 %thread, %word, %step;
        mov.u32 %thread, %tid.x;
        mul.wide.u32 %offset, %thread, 4;
        ld.param.u64 %place, [from];
        add.u64 %place, %place, %offset;
        ld.global.u32 %word, [%place];
        ld.const.u32 %step, [step];
        add.u32 %word, %word, %step;
        ld.param.u64 %place, [to];
        add.u64 %place, %place, %offset;
        st.global.u32 [%place], %word;
    }
    .entry fail() { trap; }";

fn module() -> Result<Module> {
    Module::from_bytes("streams.ptx", PTX.as_bytes())
}

fn function(module: &Module, name: &str) -> Result<Arc<dyn Function>> {
    module.function(module.find(name)?)
}

fn two_streams(context: &Context) -> Result<[Stream; 2]> {
    Ok([context.new_stream()?, context.new_stream()?])
}

fn filled(stream: &Stream, word: u32) -> Result<Allocation> {
    stream.upload(bytemuck::cast_slice(&[word; WORDS]))
}

fn add(module: &Module, stream: &Stream, from: &Allocation, to: &Allocation) -> Result<()> {
    let addresses = [from, to].map(|it| it.address().to_le_bytes());
    let args = addresses.each_ref().map(|address| RawArg::bytes(address));
    let grid = Grid::new([1; 3], [WORDS as u32, 1, 1]);
    // SAFETY: both allocations have a word for each thread, and each test orders its streams.
    unsafe { function(module, "add")?.launch(stream, grid, &args, Padding::Present) }
}

fn read(stream: &Stream, allocation: &Allocation) -> Result<[u32; WORDS]> {
    let mut words = [0; WORDS];
    // SAFETY: the allocation is this long, and each test orders its streams.
    unsafe { stream.read(allocation.address(), bytemuck::cast_slice_mut(&mut words)) }?;
    Ok(words)
}

#[test]
fn an_event_orders_one_stream_after_another() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let words = filled(&first, 10)?;
        for (stream, other) in [(&first, &second), (&second, &first)].repeat(5) {
            add(&module, stream, &words, &words)?;
            other.wait_for(&stream.record()?)?;
        }
        assert_eq!(read(&first, &words)?, [20; WORDS], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn the_host_can_wait_for_an_event() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let words = filled(&first, 10)?;
        add(&module, &first, &words, &words)?;
        first.record()?.wait()?;
        assert_eq!(read(&second, &words)?, [11; WORDS], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn events_and_memory_outlive_their_stream() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let words = filled(&first, 10)?;
        add(&module, &first, &words, &words)?;
        let start = first.record()?;
        drop(first);
        second.wait_for(&start)?;
        add(&module, &second, &words, &words)?;
        second.record()?.since(&start)?;
        assert_eq!(read(&second, &words)?, [12; WORDS], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn freeing_waits_for_every_stream() -> Result<()> {
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let (from, to) = (filled(&first, 10)?, filled(&first, 0)?);
        second.wait_for(&first.record()?)?;
        let module = module()?;
        add(&module, &second, &from, &to)?;
        drop(from);
        add(&module, &second, &to, &to)?;
        drop(module);
        assert_eq!(read(&second, &to)?, [12; WORDS], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn a_fault_stays_with_its_stream() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let words = filled(&second, 10)?;
        let fail = function(&module, "fail")?;
        // SAFETY: the kernel touches no memory.
        let launched = unsafe { fail.launch(&first, Grid::over(1), &[], Padding::Present) };
        second.wait_for(&first.record()?)?;
        add(&module, &second, &words, &words)?;
        assert_eq!(read(&second, &words)?, [11; WORDS], "{}", context.hardware().name);
        drop(words);
        assert_eq!(launched.and_then(|()| first.wait()).unwrap_err().kind(), ErrorKind::Assert);
    }
    Ok(())
}

#[test]
fn the_streams_of_a_context_share_a_variable() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let [first, second] = two_streams(&context)?;
        let words = filled(&second, 10)?;
        add(&module, &second, &words, &words)?;
        first.wait_for(&second.record()?)?;
        let step = module.variable(&first, "step")?;
        // SAFETY: the variable is a word, and the event comes after the launch that read it.
        unsafe { first.write(step.address(), &100u32.to_le_bytes()) }?;
        second.wait_for(&first.record()?)?;
        add(&module, &second, &words, &words)?;
        assert_eq!(read(&second, &words)?, [111; WORDS], "{}", context.hardware().name);
    }
    Ok(())
}

#[test]
fn threads_make_use_and_drop_streams_at_once() -> Result<()> {
    let module = module()?;
    for context in contexts() {
        let work = |start: u32| -> Result<()> {
            for round in 0..5 {
                let stream = context.new_stream()?;
                let words = filled(&stream, start + round)?;
                add(&module, &stream, &words, &words)?;
                assert_eq!(read(&stream, &words)?, [start + round + 1; WORDS]);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = [100, 200, 300].map(|start| scope.spawn(move || work(start)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
    }
    Ok(())
}

#[test]
fn an_event_of_another_context_is_refused() -> Result<()> {
    for (ours, theirs) in contexts().into_iter().zip(contexts()) {
        let (stream, event) = (ours.new_stream()?, theirs.new_stream()?.record()?);
        assert_eq!(stream.wait_for(&event).unwrap_err().kind(), ErrorKind::Argument);
        assert_eq!(stream.record()?.since(&event).unwrap_err().kind(), ErrorKind::Argument);
    }
    Ok(())
}
