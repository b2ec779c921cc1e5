//! Files and folders that no other user can change. Only Unix has modes that tell.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Whether only this user and the superuser can write to it.
#[cfg(unix)]
pub fn is_private(file: &Metadata) -> bool {
    // SAFETY: the call takes nothing, and cannot fail.
    let user = unsafe { libc::geteuid() };
    [user, 0].contains(&file.uid()) && file.mode() & 0o022 == 0
}

#[cfg(not(unix))]
pub fn is_private(_file: &Metadata) -> bool {
    true
}

/// Makes a folder, and those above it that are missing, whatever the umask would allow.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Makes a file where there is none, and so follows no link.
pub fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}
