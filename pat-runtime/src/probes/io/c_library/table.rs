//! The wrapped functions of the C library. Inside it they call each other directly, so a byte that
//! `fwrite` counts is not counted again by `write`.

use pat_format::records::NodeKind;

use super::call::IoCall;
use super::function::{Action, Action::*, Bytes::*, IoFunction, Target::*};
use super::record;
use super::variadic::{self, Registers};
use crate::loader::RealFn;
use crate::recorder::site::Site;

macro_rules! export {
    // The stub passes the return address as a sixth argument.
    ($symbol:ident, $function:ident) => {
        unsafe extern "C-unwind" fn wrapper(
            a: usize,
            b: usize,
            c: usize,
            d: usize,
            e: usize,
            caller: usize,
        ) -> usize {
            record::intercept(
                #[inline(always)]
                // SAFETY: the arguments are the program's, and the row describes the function.
                || unsafe { IoCall::new(&$function, ACTION, [a, b, c, d, e]) },
                caller,
            )
        }

        #[unsafe(naked)]
        #[unsafe(export_name = stringify!($symbol))]
        unsafe extern "C-unwind" fn stub() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("endbr64", "mov r9, [rsp]", "jmp {}", sym wrapper);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("hint #34", "mov x5, x30", "b {}", sym wrapper);
        }
    };
    ($symbol:ident, $function:ident, $named:literal) => {
        unsafe extern "C-unwind" fn wrapper(
            registers: Registers,
            stack: *const usize,
            caller: usize,
        ) -> usize {
            // SAFETY: only `save_registers` calls this, and the row has the number of named
            // arguments.
            unsafe { variadic::intercept(&$function, $named, (registers, stack, caller)) }
        }

        #[unsafe(naked)]
        #[unsafe(export_name = stringify!($symbol))]
        unsafe extern "C-unwind" fn stub() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "endbr64",
                "lea r11, [rip + {}]",
                "jmp {}",
                sym wrapper,
                sym variadic::save_registers,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "hint #34",
                "adrp x9, {0}",
                "add x9, x9, :lo12:{0}",
                "b {1}",
                sym wrapper,
                sym variadic::save_registers,
            );
        }
    };
}

/// A row is the name in reports, its symbols, and what they do. After a variadic symbol come the
/// number of its named arguments, and the function that takes a `va_list` after those.
macro_rules! functions {
    (@real $symbol:ident) => { concat!(stringify!($symbol), "\0") };
    (@real $symbol:ident $real:ident) => { functions!(@real $real) };
    ($($name:literal: $($symbol:ident $(($named:literal, $real:ident))?),+ => $action:expr;)*) => {
        pub(super) static FUNCTIONS: &[&IoFunction] = &[$($({
            const ACTION: Action = $action;
            static FUNCTION: IoFunction = IoFunction {
                symbol: stringify!($symbol),
                site: Site::named(NodeKind::IO, $name),
                real: RealFn::new(functions!(@real $symbol $($real)?)),
                action: ACTION,
            };
            export!($symbol, FUNCTION $(, $named)?);
            &FUNCTION
        },)+)*];
    };
}

functions! {
    // POSIX
    "open": open, open64, __open_2, __open64_2 => Opens(0);
    "openat": openat, openat64, __openat_2, __openat64_2 => Opens(1);
    "creat": creat, creat64 => Opens(0);
    "close": close => Closes(Descriptor(0));
    "read": read, __read_chk => Reads(Descriptor(0), Size);
    "pread": pread, pread64, __pread_chk, __pread64_chk => Reads(Descriptor(0), Size);
    "readv": readv => Reads(Descriptor(0), Size);
    "preadv": preadv, preadv64, preadv2, preadv64v2 => Reads(Descriptor(0), Size);
    "write": write => Writes(Descriptor(0), Size);
    "pwrite": pwrite, pwrite64 => Writes(Descriptor(0), Size);
    "writev": writev => Writes(Descriptor(0), Size);
    "pwritev": pwritev, pwritev64, pwritev2, pwritev64v2 => Writes(Descriptor(0), Size);
    "fsync": fsync => Flushes(Descriptor(0));
    "fdatasync": fdatasync => Flushes(Descriptor(0));
    "lseek": lseek, lseek64 => Uses(Descriptor(0));
    "ftruncate": ftruncate, ftruncate64 => Uses(Descriptor(0));

    // Streams
    "fopen": fopen, fopen64 => OpensStream;
    "freopen": freopen, freopen64 => OpensStream;
    "fclose": fclose => Closes(Stream(0));
    "fflush": fflush, fflush_unlocked => Flushes(Stream(0));
    "fseek": fseek, fseeko, fseeko64 => Uses(Stream(0));
    "fread": fread, fread_unlocked => Reads(Stream(3), Items(1));
    "fread": __fread_chk, __fread_unlocked_chk => Reads(Stream(4), Items(2));
    "fgets": fgets, fgets_unlocked => Reads(Stream(2), ReturnedString);
    "fgets": __fgets_chk, __fgets_unlocked_chk => Reads(Stream(3), ReturnedString);
    "fgetc": fgetc, getc, _IO_getc => Reads(Stream(0), Character);
    "getchar": getchar => Reads(Stdin, Character);
    "getline": getline => Reads(Stream(2), Size);
    "getline": getdelim, __getdelim => Reads(Stream(3), Size);
    "fwrite": fwrite, fwrite_unlocked => Writes(Stream(3), Items(1));
    "fputs": fputs, fputs_unlocked => Writes(Stream(1), GivenString(0));
    "puts": puts => Writes(Stdout, GivenString(1));
    "fputc": fputc, putc, _IO_putc => Writes(Stream(1), Character);
    "putchar": putchar => Writes(Stdout, Character);

    // Formatted
    "printf": printf(1, vprintf), __printf_chk(2, __vprintf_chk) => Writes(Stdout, Int);
    "fprintf": fprintf(2, vfprintf), __fprintf_chk(3, __vfprintf_chk) => Writes(Stream(0), Int);
    "dprintf": dprintf(2, vdprintf), __dprintf_chk(3, __vdprintf_chk) => Writes(Descriptor(0), Int);
    "vprintf": vprintf, __vprintf_chk => Writes(Stdout, Int);
    "vfprintf": vfprintf, __vfprintf_chk => Writes(Stream(0), Int);
    "scanf": scanf(1, vscanf), __isoc99_scanf(1, __isoc99_vscanf),
        __isoc23_scanf(1, __isoc23_vscanf) => Reads(Stdin, ByPosition);
    "fscanf": fscanf(2, vfscanf), __isoc99_fscanf(2, __isoc99_vfscanf),
        __isoc23_fscanf(2, __isoc23_vfscanf) => Reads(Stream(0), ByPosition);
    "vfscanf": vfscanf, __isoc99_vfscanf, __isoc23_vfscanf => Reads(Stream(0), ByPosition);

    // These only free descriptors for other files.
    "": dup2, dup3 => ClosesUnrecorded(Descriptor(1));
    "": pclose => ClosesUnrecorded(Stream(0));
    "": close_range, closefrom => ClosesManyUnrecorded;
}
