//! The calls that we make into NVIDIA's driver, as `cuda.h` declares them.
//!
//! Where the header renames a function to its `_v2`, that is the symbol to load: the plain name is
//! an older function that may take 32-bit addresses.

#![allow(non_snake_case)]

use crate::{Error, Result, Stop};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    const ILLEGAL_ADDRESS: Self = Self(700);
    const LAUNCH_OUT_OF_RESOURCES: Self = Self(701);
    const LAUNCH_TIMEOUT: Self = Self(702);
    const ASSERT: Self = Self(710);
    const ILLEGAL_INSTRUCTION: Self = Self(715);
    const MISALIGNED_ADDRESS: Self = Self(716);
    const INVALID_ADDRESS_SPACE: Self = Self(717);
    const LAUNCH_FAILED: Self = Self(719);
}

/// A context, a stream, a module, a function or an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub *mut c_void);

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

// SAFETY: a handle is only a name, and the driver takes calls from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

pub(super) const DEVICE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(super) const DEVICE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(super) const DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub(super) const FUNC_SHARED_SIZE_BYTES: c_int = 1;
pub(super) const FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub(super) const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub(super) const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const STREAM_PER_THREAD: usize = 2;
pub(super) const EVENT_DEFAULT: c_uint = 0;
pub(super) const EVENT_WAIT_DEFAULT: c_uint = 0;

macro_rules! driver_api {
    ($(fn $name:ident($($param:ident: $ty:ty),*);)*) => {
        pub(super) struct Api {
            $(pub $name: unsafe extern "system" fn($($param: $ty),*) -> Status,)*
            _library: Library,
        }

        impl Api {
            fn bind(library: Library) -> std::result::Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: the type is the header's, and the library outlives the pointer.
                    $($name: *unsafe { library.get(stringify!($name)) }?,)*
                    _library: library,
                })
            }
        }
    };
}

driver_api! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorName(status: Status, name: *mut *const c_char);
    fn cuGetErrorString(status: Status, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: *mut Handle);

    fn cuStreamCreate(stream: *mut Handle, flags: c_uint);
    fn cuStreamGetCtx(stream: Handle, context: *mut Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamDestroy_v2(stream: Handle);

    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Handle);

    fn cuModuleLoadDataEx(
        module: *mut Handle, image: *const c_void,
        count: c_uint, options: *mut c_int, values: *mut *mut c_void
    );
    fn cuModuleUnload(module: Handle);
    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    fn cuLaunchKernel(
        function: Handle,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: Handle, params: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchCooperativeKernel(
        function: Handle,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: Handle, params: *mut *mut c_void
    );

    fn cuEventCreate(event: *mut Handle, flags: c_uint);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventSynchronize(event: Handle);
    fn cuEventDestroy_v2(event: Handle);
    // Its `_v2` needs CUDA 12.8, and differs only in when it reports errors of earlier work.
    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
}

/// Calls the driver, and turns a failure into an error that names the call.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($arg),*))
    };
}
pub(super) use call;

impl Api {
    /// The driver, loaded and initialised once for the process.
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        API.get_or_init(Self::load).as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self> {
        let unavailable = |why: String| Error::Unavailable(format!("no CUDA driver: {why}"));
        let cause = |error: libloading::Error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        };
        // SAFETY: NVIDIA's library is made to be loaded into any process.
        let library =
            unsafe { Library::new(LIBRARY) }.map_err(|error| unavailable(cause(error)))?;
        let api = Self::bind(library).map_err(|error| unavailable(cause(error)))?;
        // SAFETY: the flags must be zero.
        match unsafe { call!(api, cuInit(0)) } {
            Ok(()) => Ok(api),
            Err(error) => {
                // It may have started threads, so it must not be unloaded.
                std::mem::forget(api);
                Err(Error::Unavailable(format!("the CUDA driver cannot start: {error}")))
            }
        }
    }

    #[inline]
    pub fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &str, status: Status) -> Error {
        let stop = match status {
            Status::ILLEGAL_ADDRESS | Status::INVALID_ADDRESS_SPACE => Stop::IllegalAddress,
            Status::MISALIGNED_ADDRESS => Stop::MisalignedAddress,
            Status::ASSERT | Status::ILLEGAL_INSTRUCTION | Status::LAUNCH_FAILED => Stop::Trap,
            Status::LAUNCH_TIMEOUT => Stop::Timeout,
            Status::LAUNCH_OUT_OF_RESOURCES => return Error::OverLimit(self.describe(status)),
            _ => return Error::Failed(format!("{call}: {}", self.describe(status))),
        };
        let cause = self.describe(status);
        let text = format!("the GPU stopped a kernel: {cause}; this process cannot use it again");
        Error::Stopped(stop, text)
    }

    pub fn describe(&self, status: Status) -> String {
        let [text, name] = [self.cuGetErrorString, self.cuGetErrorName].map(|look_up| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver gives a static string that ends in a zero.
            unsafe {
                (look_up(status, &mut text) == Status::SUCCESS)
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        });
        match text.zip(name) {
            Some((text, name)) => format!("{text} ({name})"),
            None => format!("CUDA error {}", status.0),
        }
    }
}
