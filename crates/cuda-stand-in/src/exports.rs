//! The library's functions. Each is as safe to call as NVIDIA's of the same name.

#![allow(non_snake_case)]

use crate::gpu::{Event, Gpu, Handle, MEMORY_BYTES, Work, new_handle};
use crate::kernel::{self, Queued};
use crate::{Failure, Result};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};

const CONTEXTS: [Handle; 2] = [0xc0, 0xc1];
/// An H100's.
const MAX_SHARED_BYTES: c_int = 227 << 10;
const EVENT_DISABLE_TIMING: c_uint = 2;

static GPUS: LazyLock<[Mutex<Gpu>; 2]> = LazyLock::new(Default::default);
static IS_INITIALISED: AtomicBool = AtomicBool::new(false);
static RETAINS: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

thread_local! {
    /// The GPUs whose contexts are on this thread's stack.
    static STACK: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

enum Needs {
    Nothing,
    Init,
    Context,
}

fn current() -> Option<usize> {
    STACK.with_borrow(|stack| stack.last().copied())
}

fn push(context: Handle) -> Result {
    let ordinal = CONTEXTS.iter().position(|&it| it == context).expect("the context exists");
    assert!(RETAINS[ordinal].load(SeqCst) > 0, "the context is not retained");
    STACK.with_borrow_mut(|stack| stack.push(ordinal));
    Ok(())
}

fn serve(needs: Needs, call: impl FnOnce(&mut Gpu) -> Result) -> c_int {
    let gpu = &mut GPUS[current().unwrap_or(0)].lock().unwrap();
    assert!(IS_INITIALISED.load(SeqCst) || matches!(needs, Needs::Nothing), "cuInit comes first");
    if let Needs::Context = needs {
        assert!(current().is_some(), "no context is current on this thread");
        if let Some(failure) = gpu.lost {
            return failure as c_int;
        }
    }
    call(gpu).map_or_else(|failure| failure as c_int, |()| 0)
}

/// A place for a result, which C passes as a pointer.
type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

fn give<T>(place: Out<T>, value: T) -> Result {
    place.write(value);
    Ok(())
}

/// Copies as much of `text` as fits, with a zero after it.
unsafe fn give_text(place: *mut c_char, room: usize, text: &str) -> Result {
    let text = [&text.as_bytes()[..text.len().min(room - 1)], &[0]].concat();
    // SAFETY: the caller has this much room.
    unsafe { place.copy_from(text.as_ptr().cast(), text.len()) };
    Ok(())
}

fn the_device(device: c_int) -> Result {
    if (0..CONTEXTS.len() as c_int).contains(&device) {
        Ok(())
    } else {
        Err(Failure::InvalidDevice)
    }
}

macro_rules! exports {
    ($gpu:ident; $($needs:ident fn $name:ident($($param:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($param: $ty),*) -> c_int {
            serve(Needs::$needs, |#[allow(unused_variables)] $gpu| $body)
        }
    )*};
}

exports! { gpu;
    Nothing fn cuInit(flags: c_uint) {
        assert_eq!(flags, 0);
        IS_INITIALISED.store(true, SeqCst);
        Ok(())
    }
    Nothing fn cuDriverGetVersion(version: Out<c_int>) { give(version, 13_000) }
    Nothing fn cuGetErrorName(status: c_int, name: Out<*const c_char>) {
        give(name, CString::new(format!("CUDA_ERROR_{status}")).unwrap().into_raw())
    }
    Nothing fn cuGetErrorString(_status: c_int, text: Out<*const c_char>) {
        give(text, c"the stand-in failed".as_ptr())
    }
    // Not NVIDIA's: it lets tests look for leaks.
    Nothing fn standInLiveObjects(count: Out<usize>) { give(count, gpu.live_objects()) }

    Init fn cuDeviceGetCount(count: Out<c_int>) { give(count, CONTEXTS.len() as c_int) }
    Init fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) {
        the_device(ordinal).and_then(|()| give(device, ordinal))
    }
    Init fn cuDeviceGetName(name: *mut c_char, len: c_int, device: c_int) {
        // SAFETY: the caller has this much room.
        the_device(device).and_then(|()| unsafe { give_text(name, len as usize, "Stand-in") })
    }
    Init fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int, device: c_int) {
        the_device(device)?;
        give(value, match attribute {
            75 => 9,
            76 => 0,
            97 => MAX_SHARED_BYTES,
            // There are no memory pools.
            115 => 0,
            _ => panic!("the stand-in has no attribute {attribute}"),
        })
    }
    Init fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) {
        the_device(device).and_then(|()| give(bytes, MEMORY_BYTES))
    }
    Init fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) {
        the_device(device)?;
        RETAINS[device as usize].fetch_add(1, SeqCst);
        give(context, CONTEXTS[device as usize])
    }
    Init fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        assert!(RETAINS[device as usize].fetch_sub(1, SeqCst) > 0, "the context is not retained");
        Ok(())
    }
    Init fn cuCtxPushCurrent_v2(context: Handle) { push(context) }
    Init fn cuCtxPopCurrent_v2(context: Out<Handle>) {
        give(context, CONTEXTS[STACK.with_borrow_mut(Vec::pop).expect("a context is current")])
    }
    Init fn cuCtxSetCurrent(context: Handle) {
        STACK.with_borrow_mut(Vec::pop);
        push(context)
    }
    Init fn cuCtxGetCurrent(context: Out<Handle>) {
        give(context, current().map_or(0, |ordinal| CONTEXTS[ordinal]))
    }
    Context fn cuCtxSynchronize() {
        Vec::from_iter(gpu.streams.keys().copied()).into_iter().try_for_each(|it| gpu.synchronise(it))
    }

    Context fn cuStreamCreate(stream: Out<Handle>, flags: c_uint) {
        assert!(flags <= 1);
        let handle = new_handle();
        gpu.streams.insert(handle, Vec::new());
        give(stream, handle)
    }
    Context fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) {
        let is_here = stream <= 2 || gpu.streams.contains_key(&stream);
        give(context, CONTEXTS[current().unwrap() ^ usize::from(!is_here)])
    }
    Context fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) {
        match gpu.events[&event] {
            Event::Queued { stream: other } if other != stream => gpu.synchronise(other),
            _ => Ok(()),
        }
    }
    Context fn cuStreamSynchronize(stream: Handle) { gpu.synchronise(stream) }
    Context fn cuStreamDestroy_v2(stream: Handle) {
        let _ = gpu.synchronise(stream);
        gpu.streams.remove(&stream);
        Ok(())
    }

    Context fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) { give(address, gpu.allocate(bytes)?) }
    Context fn cuMemFree_v2(address: u64) {
        gpu.free(address);
        Ok(())
    }
    Context fn cuMemcpyHtoDAsync_v2(to: u64, host: usize, bytes: usize, stream: Handle) {
        gpu.queue(stream, Work::Upload { to, host, bytes })
    }
    Context fn cuMemcpyDtoHAsync_v2(host: usize, from: u64, bytes: usize, stream: Handle) {
        gpu.queue(stream, Work::Download { host, from, bytes })
    }
    Context fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) {
        gpu.queue(stream, Work::Copy { to, from, bytes })
    }
    Context fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Handle) {
        gpu.queue(stream, Work::Fill { to, value, bytes })
    }

    Context fn cuModuleLoadDataEx(
        module: Out<Handle>, image: *const c_char,
        count: c_uint, options: *const c_int, values: *const *mut c_void
    ) {
        // SAFETY: the image is text that ends in a zero.
        let kernels = kernel::compile(unsafe { CStr::from_ptr(image) }.to_bytes());
        let kernels = kernels.map_err(|refusal| {
            // SAFETY: there are `count` options and values, and the log is as long as one says.
            unsafe {
                let value = |key| (0..count as usize).find(|&it| *options.add(it) == key).map(|it| *values.add(it));
                if let (Some(log), Some(room)) = (value(5), value(6)) {
                    let _ = give_text(log.cast(), room.addr(), &format!("ptxas: {refusal}"));
                }
            }
            Failure::InvalidPtx
        })?;
        give(module, gpu.load(kernels))
    }
    Context fn cuModuleLoadData(module: Out<Handle>, image: *const c_char) {
        // SAFETY: the image is text that ends in a zero.
        let kernels = kernel::compile(unsafe { CStr::from_ptr(image) }.to_bytes());
        give(module, gpu.load(kernels.map_err(|_| Failure::InvalidPtx)?))
    }
    Context fn cuModuleUnload(module: Handle) {
        gpu.unload(module);
        Ok(())
    }
    Context fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: *const c_char) {
        // SAFETY: the name ends in a zero.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let is_named = |handle: &&Handle| gpu.functions[handle].program.kernel().name == name;
        give(function, *gpu.modules[&module].iter().find(is_named).ok_or(Failure::NotFound)?)
    }
    Context fn cuFuncGetAttribute(value: Out<c_int>, attribute: c_int, function: Handle) {
        assert_eq!(attribute, 1, "the stand-in knows only the size of shared memory");
        give(value, gpu.functions[&function].fixed_shared_bytes as c_int)
    }
    Context fn cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int) {
        assert_eq!(attribute, 8, "the stand-in sets only the most dynamic shared memory");
        let kernel = gpu.functions.get_mut(&function).expect("the function is loaded");
        if !(0..=MAX_SHARED_BYTES - kernel.fixed_shared_bytes as c_int).contains(&value) {
            return Err(Failure::InvalidValue);
        }
        kernel.max_dynamic_shared_bytes = value as u32;
        Ok(())
    }
    Context fn cuLaunchKernel(
        function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        shared_bytes: c_uint, stream: Handle, params: *const *const u8, extra: *const c_void
    ) {
        assert!(extra.is_null(), "the stand-in takes only `kernelParams`");
        let launch = Queued::new([gx, gy, gz], [bx, by, bz], shared_bytes);
        // SAFETY: the caller's promise.
        unsafe { queue_launch(gpu, function, stream, launch, params) }
    }
    Context fn cuLaunchCooperativeKernel(
        function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        shared_bytes: c_uint, stream: Handle, params: *const *const u8
    ) {
        let launch = Queued::new([gx, gy, gz], [bx, by, bz], shared_bytes);
        // SAFETY: the caller's promise.
        unsafe { queue_launch(gpu, function, stream, Queued { is_cooperative: true, ..launch }, params) }
    }

    Context fn cuEventCreate(event: Out<Handle>, flags: c_uint) {
        assert_eq!(flags & !EVENT_DISABLE_TIMING, 0);
        let handle = new_handle();
        gpu.events.insert(handle, Event::New);
        gpu.untimed.extend((flags == EVENT_DISABLE_TIMING).then_some(handle));
        give(event, handle)
    }
    Context fn cuEventRecord(event: Handle, stream: Handle) {
        *gpu.events.get_mut(&event).expect("the event exists") = Event::Queued { stream };
        gpu.queue(stream, Work::Record(event))
    }
    Context fn cuEventSynchronize(event: Handle) {
        match gpu.events[&event] {
            Event::Queued { stream } => gpu.synchronise(stream),
            Event::New | Event::Done(_) => Ok(()),
        }
    }
    Context fn cuEventDestroy_v2(event: Handle) {
        gpu.events.remove(&event).expect("the event exists");
        Ok(())
    }
    Context fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        assert!(!gpu.untimed.contains(&start) && !gpu.untimed.contains(&end), "timing is off");
        match [&gpu.events[&start], &gpu.events[&end]] {
            [Event::Done(start), Event::Done(end)] => {
                give(milliseconds, (*end - *start).as_secs_f32() * 1e3)
            }
            [Event::New, _] | [_, Event::New] => panic!("an event was never recorded"),
            _ => Err(Failure::NotReady),
        }
    }
}

/// # Safety
///
/// `params` has a pointer for each of the function's parameters, to a value of its size.
unsafe fn queue_launch(
    gpu: &mut Gpu,
    function: Handle,
    stream: Handle,
    mut launch: Queued,
    params: *const *const u8,
) -> Result {
    let kernel = &gpu.functions[&function];
    for (index, (offset, size)) in kernel.params().into_iter().enumerate() {
        launch.args.resize(offset, 0);
        // SAFETY: the caller's promise.
        launch.args.extend(unsafe { std::slice::from_raw_parts(*params.add(index), size) });
    }
    if !kernel.accepts(&launch) {
        return Err(Failure::InvalidValue);
    }
    gpu.queue(stream, Work::Launch { function, launch })
}
