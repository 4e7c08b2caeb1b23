//! Reads the arguments and the result of a call of the C library, as its [`IoFunction`] describes
//! them. The program's pointers are followed only here, and only while they are valid.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::function::{Action, Bytes, IoFunction, Target};
use crate::loader::Symbol;
use crate::os::KeepErrno;

/// Each is an integer or a pointer. Those past the function's last mean nothing.
pub(super) type Arguments = [usize; 5];

/// A call that has not yet reached the C library.
pub(super) struct IoCall {
    function: &'static IoFunction,
    /// A copy of the function's, which the compiler can see to be constant.
    action: Action,
    arguments: Arguments,
}

impl IoCall {
    /// # Safety
    /// The action and the arguments must be right for the real function, and those must stay valid
    /// while the result is used.
    #[inline(always)]
    pub(super) unsafe fn new(
        function: &'static IoFunction,
        action: Action,
        arguments: Arguments,
    ) -> Self {
        Self {
            function,
            action,
            arguments,
        }
    }

    #[inline]
    pub(super) fn function(&self) -> &'static IoFunction {
        self.function
    }

    #[inline(always)]
    pub(super) fn action(&self) -> Action {
        self.action
    }

    #[inline(always)]
    pub(super) fn pass_on(self) -> ReturnedCall {
        type Signature = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize) -> usize;
        let real = self.function.real.get_or_exit();
        let [a, b, c, d, e] = self.arguments;
        // SAFETY: each argument and the result fill one register, and spare ones are ignored.
        let result = unsafe { std::mem::transmute::<Symbol, Signature>(real)(a, b, c, d, e) };
        ReturnedCall { call: self, result }
    }

    #[inline(always)]
    fn target(&self) -> Option<Target> {
        match self.action {
            Action::Reads(target, _)
            | Action::Writes(target, _)
            | Action::Flushes(target)
            | Action::Closes(target)
            | Action::Uses(target)
            | Action::ClosesUnrecorded(target) => Some(target),
            Action::Opens(_) | Action::OpensStream | Action::ClosesManyUnrecorded => None,
        }
    }

    /// The stream that the call works on, if any.
    #[inline(always)]
    pub(super) fn stream(&self) -> Option<Stream<'_>> {
        unsafe extern "C" {
            static mut stdin: usize;
            static mut stdout: usize;
        }
        // SAFETY: the real function reads the same variable or argument, and uses it as a stream.
        unsafe {
            match self.target()? {
                Target::Descriptor(_) => None,
                Target::Stream(index) => Stream::new(self.arguments[index]),
                Target::Stdin => Stream::new(stdin),
                Target::Stdout => Stream::new(stdout),
            }
        }
    }

    /// The descriptor that the call works on; negative if there is none.
    pub(super) fn descriptor(&self) -> c_int {
        match self.target() {
            Some(Target::Descriptor(index)) => self.arguments[index] as c_int,
            _ => self.stream().map_or(-1, Stream::descriptor),
        }
    }

    /// Whether it moves a line or formatted text through a stream, in a length that only its result
    /// tells.
    pub(super) fn is_text(&self) -> bool {
        let (Action::Reads(target, bytes) | Action::Writes(target, bytes)) = self.action else {
            return false;
        };
        !matches!(target, Target::Descriptor(_))
            && !matches!(
                bytes,
                Bytes::Items(_) | Bytes::GivenString(_) | Bytes::Character
            )
    }

    /// How many bytes the call will move if it succeeds; `None` if its arguments do not tell.
    pub(super) fn bytes_asked_for(&self) -> Option<u64> {
        let (Action::Reads(_, bytes) | Action::Writes(_, bytes)) = self.action else {
            return None;
        };
        let bytes = match bytes {
            // The number of items follows their size.
            Bytes::Items(size) => self.arguments[size].saturating_mul(self.arguments[size + 1]),
            // SAFETY: the real function is about to read this string.
            Bytes::GivenString(more) => unsafe { c_string(self.arguments[0]) }?.len() + more,
            // `count_character` takes those that fit.
            Bytes::Character => usize::MAX,
            Bytes::Size | Bytes::Int | Bytes::ReturnedString | Bytes::ByPosition => return None,
        };
        Some(bytes as u64)
    }

    /// `None` unless it is `getc`, `putc` or the like, with a stream.
    #[inline(always)]
    pub(super) fn for_a_character(self) -> Option<CharacterCall> {
        let written = match self.action {
            Action::Reads(_, Bytes::Character) => None,
            Action::Writes(_, Bytes::Character) => Some(self.arguments[0] as u8),
            _ => return None,
        };
        let file = self.stream()?.0;
        Some(CharacterCall { file, written })
    }

    /// The position of the call's stream; `None` for a pipe or a terminal.
    pub(super) fn position(&self) -> Option<u64> {
        self.stream()?.position()
    }
}

/// The stream and the character of an [`IoCall`], valid for as long as that one's arguments are.
#[derive(Clone, Copy)]
pub(super) struct CharacterCall {
    file: NonNull<libc::FILE>,
    /// `None` for a read.
    written: Option<u8>,
}

impl CharacterCall {
    #[inline(always)]
    pub(super) fn stream(&self) -> Stream<'_> {
        Stream(self.file, PhantomData)
    }

    #[inline(always)]
    pub(super) fn is_read(self) -> bool {
        self.written.is_none()
    }

    /// Does what `getc_unlocked` or `putc_unlocked` does if the buffer serves it, and returns the
    /// character.
    ///
    /// # Safety
    /// No other thread may use the stream.
    #[inline(always)]
    pub(super) unsafe fn serve_unlocked(self) -> Option<u8> {
        let fields = self.file.cast::<Fields>().as_ptr();
        // SAFETY: the stream is open, and a pointer below its end lies in the buffer.
        unsafe {
            let (pointer, end) = match self.written {
                None => (&raw mut (*fields).read_pointer, (*fields).read_end),
                Some(_) => (&raw mut (*fields).write_pointer, (*fields).write_end),
            };
            let address = pointer.read();
            if address >= end {
                return None;
            }
            pointer.write(address + 1);
            let place = ptr::with_exposed_provenance_mut::<u8>(address);
            if let Some(character) = self.written {
                place.write(character);
            }
            Some(place.read())
        }
    }
}

/// A call that the C library has returned from. It may have closed its stream.
pub(super) struct ReturnedCall {
    call: IoCall,
    result: usize,
}

impl ReturnedCall {
    #[inline]
    pub(super) fn result(&self) -> usize {
        self.result
    }

    /// The descriptor of the file that the call has opened, if any.
    pub(super) fn opened_descriptor(&self) -> Option<c_int> {
        let descriptor = match self.call.action {
            Action::Opens(_) => self.result as c_int,
            // SAFETY: such a function returns null or an open stream.
            Action::OpensStream => unsafe { Stream::new(self.result) }?.descriptor(),
            _ => return None,
        };
        (descriptor >= 0).then_some(descriptor)
    }

    /// The name of that file. `freopen` may be given none.
    pub(super) fn opened_name(&self) -> Option<&[u8]> {
        let index = match self.call.action {
            Action::Opens(index) if self.result as c_int >= 0 => index,
            Action::OpensStream if self.result != 0 => 0,
            _ => return None,
        };
        // SAFETY: the call has opened a file of this name.
        unsafe { c_string(self.call.arguments[index]) }
    }

    /// How many bytes the call has read or written, if that is known. Only [`Bytes::ByPosition`]
    /// needs the stream's position before the call.
    pub(super) fn bytes(&self, position_before: Option<u64>) -> Option<u64> {
        let (Action::Reads(_, bytes) | Action::Writes(_, bytes)) = self.call.action else {
            return None;
        };
        let (result, arguments) = (self.result, &self.call.arguments);
        let has_succeeded = result as c_int >= 0;
        // SAFETY: it is used on null, or on a string that a successful call has read or written.
        let length = |address| unsafe { c_string(address) }.map_or(0, <[u8]>::len);
        let bytes = match bytes {
            Bytes::Size => (result as isize).max(0) as usize,
            Bytes::Int => (result as c_int).max(0) as usize,
            Bytes::Items(size) => result.saturating_mul(arguments[size]),
            Bytes::Character => has_succeeded.into(),
            Bytes::GivenString(more) if has_succeeded => length(arguments[0]) + more,
            Bytes::GivenString(_) => 0,
            Bytes::ReturnedString => length(result),
            // A read or write leaves its stream open.
            Bytes::ByPosition => return self.call.position()?.checked_sub(position_before?),
        };
        Some(bytes as u64)
    }
}

/// A `FILE` that is open.
#[derive(Clone, Copy)]
pub(super) struct Stream<'call>(NonNull<libc::FILE>, PhantomData<&'call ()>);

/// The start of glibc's `struct _IO_FILE`. Its macros, such as `getc_unlocked`, make that part of its
/// ABI.
#[repr(C)]
struct Fields {
    flags: c_int,
    read_pointer: usize,
    read_end: usize,
    _bases: [usize; 2],
    write_pointer: usize,
    write_end: usize,
    _buffers_and_links: [usize; 7],
    descriptor: c_int,
}

/// Another thread may be using the stream. A stale value only makes a call timed, or not.
macro_rules! field {
    ($stream:expr, $name:ident) => {
        // SAFETY: the stream is open.
        unsafe { (&raw const (*$stream.0.cast::<Fields>().as_ptr()).$name).read_volatile() }
    };
}

impl Stream<'_> {
    /// # Safety
    /// `address` must be null, or that of a stream which is open while the result is used.
    #[inline(always)]
    unsafe fn new(address: usize) -> Option<Self> {
        let file = NonNull::new(ptr::with_exposed_provenance_mut(address))?;
        Some(Self(file, PhantomData))
    }

    /// Negative for a stream in memory. It is what `fileno` gives, without setting `errno`.
    #[inline(always)]
    pub(super) fn descriptor(self) -> c_int {
        const IS_FILEBUF: c_int = 0x2000;
        if field!(self, flags) & IS_FILEBUF == 0 {
            return -1;
        }
        field!(self, descriptor)
    }

    /// How many bytes can be read or written without a system call. An unbuffered stream has no room
    /// to write, and nor has one that is flushed at each line.
    #[inline(always)]
    pub(super) fn room(self, is_read: bool) -> usize {
        if is_read {
            field!(self, read_end).saturating_sub(field!(self, read_pointer))
        } else {
            field!(self, write_end).saturating_sub(field!(self, write_pointer))
        }
    }

    fn position(self) -> Option<u64> {
        let _errno = KeepErrno::new();
        // SAFETY: the stream is open.
        u64::try_from(unsafe { libc::ftello(self.0.as_ptr()) }).ok()
    }

    pub(super) fn has_buffered_output(self) -> bool {
        unsafe extern "C" {
            fn __fpending(stream: *mut libc::FILE) -> usize;
        }
        // SAFETY: the stream is open.
        unsafe { __fpending(self.0.as_ptr()) != 0 }
    }
}

/// # Safety
/// `address` must be null, or that of a C string which outlives the result.
unsafe fn c_string<'a>(address: usize) -> Option<&'a [u8]> {
    if address == 0 {
        return None;
    }
    // SAFETY: the caller's promise.
    Some(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }.to_bytes())
}
