//! NVIDIA GPUs, through the driver's library. It is loaded at run time, so nothing links to it.

mod api;
mod function;
mod memory;
mod stream;

pub use function::Function;
pub use memory::Memory;
pub use stream::{Event, Stream};

use crate::{Error, Result};
use api::{Api, Handle, call};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};

/// How many GPUs the driver has. It is an error if there is no working driver.
pub fn gpu_count() -> Result<usize> {
    let api = Api::get()?;
    let mut count = 0;
    // SAFETY: the driver writes one integer.
    unsafe { call!(api, cuDeviceGetCount(&mut count)) }?;
    Ok(count as usize)
}

/// One card and its primary context, which the other CUDA libraries in the process share.
///
/// The context is kept until the process ends, because making one is slow.
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    /// Such as 90, for `sm_90`.
    pub arch: u32,
    /// The newest CUDA that the driver takes, as `[major, minor]`.
    pub driver_version: [u32; 2],
    pub memory_bytes: usize,
    /// The most shared memory that one block can have.
    pub max_shared_bytes: u32,
    api: &'static Api,
    context: Handle,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(gpu);
        }
        let count = gpu_count()?;
        if ordinal >= count {
            let message = format!("there is no GPU number {ordinal}: the CUDA driver has {count}");
            return Err(Error::Unavailable(message));
        }
        let gpu = Box::leak(Box::new(Self::query(ordinal)?));
        Ok(open.entry(ordinal).or_insert(gpu))
    }

    fn query(ordinal: usize) -> Result<Self> {
        let api = Api::get()?;
        let (mut device, mut version, mut memory_bytes) = (0, 0, 0);
        let mut name = [0u8; 256];
        // SAFETY: each call writes only to the local that it is given, within its size.
        unsafe {
            call!(api, cuDriverGetVersion(&mut version))?;
            call!(api, cuDeviceGet(&mut device, ordinal as c_int))?;
            call!(api, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            call!(api, cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { call!(api, cuDeviceGetAttribute(&mut value, attribute, device)) }?;
            Ok(value as u32)
        };
        let arch = 10 * attribute(api::DEVICE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(api::DEVICE_COMPUTE_CAPABILITY_MINOR)?;
        let max_shared_bytes = attribute(api::DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let mut context = Handle::NULL;
        // SAFETY: the driver writes one handle.
        unsafe { call!(api, cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        Ok(Self {
            ordinal,
            name: text_of(&name),
            arch,
            driver_version: [version as u32 / 1000, version as u32 % 1000 / 10],
            memory_bytes,
            max_shared_bytes,
            api,
            context,
        })
    }

    /// Runs `calls` with our context current on this thread, then puts back whatever was current.
    fn enter<T>(&self, calls: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained for ever.
        unsafe { call!(self.api, cuCtxPushCurrent_v2(self.context)) }?;
        let result = calls(self.api);
        let mut ours = Handle::NULL;
        // SAFETY: the driver writes one handle.
        let popped = unsafe { call!(self.api, cuCtxPopCurrent_v2(&mut ours)) };
        result.and_then(|value| popped.map(|()| value))
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ordinal.hash(state);
    }
}

fn text_of(buffer: &[u8]) -> String {
    let bytes = CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes);
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}
