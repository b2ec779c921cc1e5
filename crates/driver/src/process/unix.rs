//! What the command needs of Unix: signals, and the modes of files.

use std::ffi::CString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// The latest of a list of half-written files, or null. None is ever freed.
static DRAFTS: AtomicPtr<Draft> = AtomicPtr::new(std::ptr::null_mut());
/// The signal that came while it had to wait, or one of these.
static HELD: AtomicI32 = AtomicI32::new(NOT_HOLDING);
const NOT_HOLDING: libc::c_int = -1;
const HOLDING: libc::c_int = 0;

struct Draft {
    path: CString,
    earlier: *const Draft,
}

/// From now on, a stray access or an abort ends the process with this message and status.
pub fn exit_on_crash(message: &'static str, status: u8) {
    static FAREWELL: OnceLock<(&str, u8)> = OnceLock::new();
    FAREWELL.get_or_init(|| (message, status));

    extern "C" fn leave(_signal: libc::c_int) {
        let &(message, status) = FAREWELL.get().unwrap_or(&("", 1));
        // SAFETY: a signal handler may call both, and the message is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(status.into());
        }
    }

    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: all zeros is a valid action, and the handler has the type that its flags imply.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = leave as extern "C" fn(libc::c_int) as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Removes the half-written files now. A signal handler may call this.
pub fn remove_drafts() {
    let mut next = DRAFTS.load(Ordering::Acquire).cast_const();
    // SAFETY: each link is null, or leads to a draft that is never changed or freed.
    while let Some(draft) = unsafe { next.as_ref() } {
        // SAFETY: it is a C string.
        unsafe { libc::unlink(draft.path.as_ptr()) };
        next = draft.earlier;
    }
}

extern "C" fn remove_and_end(signal: libc::c_int) {
    let hold = |held| (held != NOT_HOLDING).then_some(signal);
    if HELD.fetch_update(Ordering::SeqCst, Ordering::SeqCst, hold).is_ok() {
        return;
    }
    remove_drafts();
    // SAFETY: a signal handler may call both.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Has the signals that would remove drafts wait until `work` is done, on whichever thread they come.
pub fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    HELD.store(HOLDING, Ordering::SeqCst);
    let result = work();
    let held = HELD.swap(NOT_HOLDING, Ordering::SeqCst);
    if held != HOLDING {
        remove_and_end(held);
    }
    result
}

/// Removes a half-written file if Ctrl-C or the like ends the process. One thread makes all drafts.
pub fn remove_if_interrupted(path: &Path) {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return };
    let draft = Draft { path, earlier: DRAFTS.load(Ordering::Acquire) };
    DRAFTS.store(Box::into_raw(Box::new(draft)), Ordering::Release);
    // SAFETY: the handler has the right type. Under `nohup`, a signal stays ignored.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGXCPU] {
            let handler = remove_and_end as extern "C" fn(libc::c_int) as libc::sighandler_t;
            if libc::signal(signal, handler) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        // A write past `ulimit -f` then fails as any other does.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Private data stays private from the first moment. The owner may differ, so no set-ID bit is kept.
pub fn create_like(path: &Path, model: Option<&Metadata>) -> io::Result<File> {
    let Some(mode) = model.map(|model| model.mode() & 0o777) else { return File::create_new(path) };
    let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    // This undoes the umask. Some file systems have no permissions.
    let _ = file.set_permissions(PermissionsExt::from_mode(mode));
    Ok(file)
}

pub fn is_disk(file: &Metadata) -> bool {
    file.file_type().is_block_device()
}

/// Whether a file is there that this user may not write, or that nobody but the superuser could.
pub fn is_write_protected(path: &Path) -> bool {
    let Ok(name) = CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: it is a C string.
    let is_denied = unsafe { libc::access(name.as_ptr(), libc::W_OK) } != 0;
    path.metadata().is_ok_and(|file| is_denied || file.permissions().readonly())
}

/// Whether what is written to this path joins what is written to standard output.
pub fn is_stdout(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| joins_stdout(&file))
}

pub fn stderr_is_stdout() -> bool {
    behind(io::stderr()).is_ok_and(|file| joins_stdout(&file))
}

/// A device such as `/dev/null` keeps nothing, so nothing joins there.
fn joins_stdout(file: &Metadata) -> bool {
    let is_same = |out: Metadata| (out.dev(), out.ino()) == (file.dev(), file.ino());
    !file.file_type().is_char_device() && behind(io::stdout()).is_ok_and(is_same)
}

fn behind(stream: impl AsFd) -> io::Result<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned()?).metadata()
}
