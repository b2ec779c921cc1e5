//! Shares a stream, memory and a kernel with `cudarc`, with no copy. It needs an NVIDIA GPU.

use cudarc::driver::{CudaContext, DevicePtrMut, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use warpsmith::prelude::*;
use warpsmith::{SubViewMut, Target};

#[kernel]
fn scale(factor: f32, values: &mut [f32]) {
    if let Some(value) = values.get_mut(global_index()) {
        *value *= factor;
    }
}

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cudarc` panics where there is no driver, so ask first.
    println!("{}", Device::open("cuda")?);
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    // SAFETY: `stream` is dropped after the device and its buffer.
    let device = unsafe { Device::from_cuda_stream(0, stream.cu_stream().cast())? };
    let host = [1f32, 2.0, 3.0];

    // Our launch, on their memory.
    let mut theirs = stream.clone_htod(&host)?;
    {
        let (address, _in_use) = theirs.device_ptr_mut(&stream);
        // SAFETY: `theirs` is used and freed only on this stream, so after the launch.
        let mut view = unsafe { SubViewMut::from_raw_parts(&device, address, host.len())? };
        scale(&device, Grid::over(host.len()), 10.0, &mut view)?;
    }
    let scaled = stream.clone_dtoh(&theirs)?;
    // Only our own wait reports a fault in our kernel.
    device.wait()?;
    assert_eq!(scaled, [10.0, 20.0, 30.0]);

    // Their launch of our kernel's PTX, on our memory. A slice is an address and a length.
    let ours = device.upload(&host)?;
    let ptx = Ptx::from_src(scale::kernel()?.listing(&Target::ptx_for(70))?);
    let function = context.load_module(ptx)?.load_function("scale")?;
    let (factor, address, len) = (0.5f32, ours.address(), ours.len() as u64);
    let mut launch = stream.launch_builder(&function);
    launch.arg(&factor).arg(&address).arg(&len);
    // SAFETY: these are the kernel's parameters, and `ours` waits for the stream when it is dropped.
    unsafe { launch.launch(LaunchConfig::for_num_elems(len as u32))? };
    assert_eq!(ours.to_vec()?, [0.5, 1.0, 1.5]);

    println!("each library ran a kernel on the other's memory");
    Ok(())
}
