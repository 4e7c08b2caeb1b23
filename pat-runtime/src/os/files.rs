//! File operations on ready-made C strings, since `std` allocates for a long path.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

pub(crate) fn create(path: &CStr) -> io::Result<File> {
    open(path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)
}

/// Creates the file if need be.
pub(crate) fn open_to_update(path: &CStr) -> io::Result<File> {
    open(path, libc::O_RDWR | libc::O_CREAT)
}

pub(crate) fn open_to_append(path: &CStr) -> io::Result<File> {
    open(path, libc::O_WRONLY | libc::O_APPEND)
}

fn open(path: &CStr, flags: libc::c_int) -> io::Result<File> {
    let flags = flags | libc::O_CLOEXEC | libc::O_NOFOLLOW;
    // SAFETY: `path` is a C string.
    match unsafe { libc::open(path.as_ptr(), flags, 0o666 as libc::c_uint) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

pub(crate) fn make_directory(path: &CStr) -> io::Result<()> {
    // SAFETY: `path` is a C string.
    match unsafe { libc::mkdir(path.as_ptr(), 0o777) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub(crate) fn rename(from: &CStr, to: &CStr) -> io::Result<()> {
    // SAFETY: both are C strings.
    match unsafe { libc::rename(from.as_ptr(), to.as_ptr()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Removes a file or an empty directory, if it can.
pub(crate) fn remove(path: &CStr) {
    // SAFETY: `path` is a C string.
    unsafe { libc::remove(path.as_ptr()) };
}

/// One write, past the program's own buffers and locks.
pub(crate) fn write_to_standard_error(bytes: &[u8]) {
    // SAFETY: the pointer and length are those of `bytes`.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
}

/// Writes out what the C library holds for standard output.
pub(crate) fn flush_standard_output() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream valid to flush, even once it is closed.
    unsafe { libc::fflush(stdout) };
}
