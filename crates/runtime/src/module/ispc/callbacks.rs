//! The border between compiled ISPC and Rust: the functions that it may call, and calling it.

use super::call::Call;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU32;
use warpsmith_front_ispc::Service;

thread_local! {
    static CURRENT: Cell<*const Call<'static>> = const { Cell::new(ptr::null()) };
}

/// Has `call` answer what compiled code asks for on this thread, while `work` runs.
pub(super) fn serve(call: &Call<'_>, work: impl FnOnce()) {
    let outer = CURRENT.replace(ptr::from_ref(call).cast());
    work();
    CURRENT.set(outer);
}

fn with_call<T>(answer: impl FnOnce(&Call<'_>) -> T) -> T {
    // SAFETY: compiled code runs only inside `serve`, which borrows the call.
    answer(unsafe { &*CURRENT.get() })
}

macro_rules! with_convention {
    ($convention:literal) => {
        /// A task or an export, by its address.
        #[derive(Clone, Copy)]
        pub(super) struct Task(unsafe extern $convention fn(u64, u32, u32, u32, u32, u32, u32, u32, u32, u32, u32));

        extern $convention fn new_block(handle: &mut u64, size: usize, align: u32) -> u64 {
            with_call(|call| call.new_block(handle, size, align as usize))
        }

        unsafe extern $convention fn launch(handle: &u64, task: u64, block: u64, x: i32, y: i32, z: i32) {
            let counts = [x, y, z].map(|count| count.max(0) as u32);
            // SAFETY: the compiler passes a task with its block, and the program is vouched for.
            with_call(|call| unsafe { call.launch(*handle, task, block, counts) });
        }

        extern $convention fn sync(handle: u64) {
            with_call(|call| call.sync(handle));
        }

        unsafe extern $convention fn report(number: u32, fields: *const u64) {
            // SAFETY: the compiler passes a word for each field.
            with_call(|call| call.report(number, unsafe { std::slice::from_raw_parts(fields, call.field_count(number)) }));
        }

        extern $convention fn reach(address: u64, bytes: u32, writes: u32, report: u32) -> *const [u64; 2] {
            with_call(|call| call.reach(address, bytes.into(), writes != 0, report)).unwrap_or(ptr::null())
        }

        extern $convention fn allocate(align: usize, size: usize) -> u64 {
            with_call(|call| call.allocate(size, align))
        }

        extern $convention fn free(address: u64) {
            with_call(|call| call.free(address));
        }

        unsafe extern $convention fn copy(to: *mut u8, from: *const u8, bytes: usize) {
            // SAFETY: the program is vouched for.
            unsafe { ptr::copy(from, to, bytes) }
        }

        unsafe extern $convention fn fill(to: *mut u8, value: u32, bytes: usize) {
            // SAFETY: the program is vouched for.
            unsafe { to.write_bytes(value as u8, bytes) }
        }

        extern $convention fn cores() -> u32 {
            warpsmith_driver::cpu::available_threads() as u32
        }
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");

pub(super) fn service(service: Service, failed: &AtomicU32) -> u64 {
    let address = match service {
        Service::Report => report as *const (),
        Service::Reach => reach as *const (),
        Service::Failed => failed.as_ptr().cast_const().cast(),
    };
    address.expose_provenance() as u64
}

/// The address of a function of ISPC's task system or of the C library.
pub(super) fn library(symbol: &str) -> Option<u64> {
    let function = match symbol {
        "ISPCAlloc" => new_block as *const (),
        "ISPCLaunch" => launch as *const (),
        "ISPCSync" => sync as *const (),
        "aligned_alloc" => allocate as *const (),
        "free" => free as *const (),
        "memmove" => copy as *const (),
        "memset" => fill as *const (),
        "get_nprocs" => cores as *const (),
        _ => return None,
    };
    Some(function.expose_provenance() as u64)
}

impl Task {
    /// # Safety
    ///
    /// The code of a task or an export must be there, for as long as this is used.
    pub unsafe fn at(address: u64) -> Self {
        // SAFETY: the caller's promise. An export ignores the arguments after its first.
        unsafe {
            std::mem::transmute::<*const (), Self>(ptr::with_exposed_provenance(address as usize))
        }
    }

    /// # Safety
    ///
    /// The code must be sound to run on this block, and this must be inside [`serve`].
    pub unsafe fn run(self, block: u64, [a, b, c, d, e, f, g, h, i, j]: [u32; 10]) {
        // SAFETY: the caller's promise.
        unsafe { self.0(block, a, b, c, d, e, f, g, h, i, j) }
    }
}
