//! Lets `compare_cpu.py` call warpsmith's public interface, on one CPU thread. A failure aborts with
//! its message.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the script passes valid pointers and sizes")]

use std::ffi::{CStr, c_char};
use warpsmith::{Buffer, Device, Function, Grid, Module, RawArg};
use warpsmith_kernels::lz4::{Chunks, Codec, Outcome};
use warpsmith_kernels::primitives::{Operation, Primitives};

type Bytes = Buffer<u8>;

pub struct Host {
    device: Device,
    primitives: Primitives,
    codec: Codec,
}

pub struct Batch {
    chunks: Chunks,
    blocks: Bytes,
    offsets: Buffer<u64>,
    outcomes: Buffer<Outcome>,
}

#[unsafe(no_mangle)]
extern "C" fn open_host() -> Box<Host> {
    let device = Device::cpu_with_threads(1).unwrap();
    Box::new(Host {
        primitives: Primitives::new(&device).unwrap(),
        codec: Codec::new(&device).unwrap(),
        device,
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn upload(host: &Host, data: *const u8, len: usize) -> Box<Bytes> {
    Box::new(host.device.upload(unsafe { std::slice::from_raw_parts(data, len) }).unwrap())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn download(buffer: &Bytes, data: *mut u8) {
    buffer.copy_to_slice(unsafe { std::slice::from_raw_parts_mut(data, buffer.len()) }).unwrap()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn load(path: *const c_char, name: *const c_char) -> Box<Function> {
    let [path, name] = [path, name].map(|text| unsafe { CStr::from_ptr(text) }.to_str().unwrap());
    Box::new(Module::load(path).unwrap().function(name).unwrap())
}

/// The kernel takes its buffers first, and then one `int`.
#[unsafe(no_mangle)]
unsafe extern "C" fn launch(
    host: &Host,
    function: &Function,
    shape: &[[u32; 3]; 2],
    buffers: *const *mut Bytes,
    count: usize,
    n: i32,
) {
    let mut args: Vec<RawArg> =
        (0..count).map(|i| unsafe { &mut **buffers.add(i) }.into()).collect();
    args.push(n.into());
    unsafe { function.launch(&host.device, Grid::new(shape[0], shape[1]), &args) }.unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn matmul(m: usize, n: usize, k: usize, a: &Bytes, b: &Bytes, c: &mut Bytes) {
    warpsmith_kernels::matmul::matmul::<f32>(
        [m, n, k],
        &a.cast().unwrap(),
        &b.cast().unwrap(),
        &mut c.cast_mut().unwrap(),
    )
    .unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn sort(host: &mut Host, keys: &Bytes, sorted: &mut Bytes) {
    host.primitives.sort::<u32>(&keys.cast().unwrap(), &mut sorted.cast_mut().unwrap()).unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn maximum(host: &mut Host, values: &Bytes, result: &mut Bytes) {
    host.primitives
        .reduce::<f32, f32>(
            Operation::Max,
            &values.cast().unwrap(),
            &mut result.cast_mut().unwrap(),
        )
        .unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn batch(host: &Host, len: usize, chunk: usize) -> Box<Batch> {
    let (device, chunks) = (&host.device, Chunks::even(&host.device, len, chunk).unwrap());
    Box::new(Batch {
        blocks: device.zeros(chunks.compressed_bound()).unwrap(),
        offsets: device.zeros(chunks.count() + 1).unwrap(),
        outcomes: device.zeros(chunks.count()).unwrap(),
        chunks,
    })
}

#[unsafe(no_mangle)]
extern "C" fn compress(host: &mut Host, batch: &mut Batch, input: &Bytes) {
    host.codec.compress(input, &batch.chunks, &mut batch.blocks, &mut batch.offsets).unwrap()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn download_blocks(batch: &Batch, blocks: *mut u8, offsets: *mut u64) {
    unsafe { download(&batch.blocks, blocks) };
    batch
        .offsets
        .copy_to_slice(unsafe { std::slice::from_raw_parts_mut(offsets, batch.offsets.len()) })
        .unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn decompress(host: &Host, batch: &mut Batch, output: &mut Bytes) {
    host.codec
        .decompress(&batch.blocks, &batch.offsets, output, &batch.chunks, &mut batch.outcomes)
        .unwrap()
}
