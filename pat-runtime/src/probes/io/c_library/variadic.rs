//! Wraps variadic functions such as `printf`, which stable Rust cannot define. A stub saves the
//! argument registers, and the wrapper builds a `va_list` of them to call `vprintf` or the like.

use super::call::{Arguments, IoCall};
use super::function::IoFunction;
use super::record;

/// The integer registers, then the vector registers, as [`save_registers`] has saved them.
pub(super) type Registers = *const usize;

/// System V ABI for x86-64, section 3.5.7.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
struct VaList {
    next_integer: u32,
    next_vector: u32,
    stack: *const usize,
    registers: Registers,
}

/// AAPCS64, "The va_list type". A callee gets its address, as on x86-64.
#[cfg(target_arch = "aarch64")]
#[repr(C)]
struct VaList {
    stack: *const usize,
    integers_end: Registers,
    vectors_end: Registers,
    next_integer: i32,
    next_vector: i32,
}

/// # Safety
/// The pointers must come from [`save_registers`], in a call of `function` with this many `named`
/// arguments.
pub(super) unsafe fn intercept(
    function: &'static IoFunction,
    named: usize,
    (registers, stack, caller): (Registers, *const usize, usize),
) -> usize {
    #[cfg(target_arch = "x86_64")]
    let mut list = VaList {
        next_integer: 8 * named as u32,
        next_vector: 48,
        stack,
        registers,
    };
    #[cfg(target_arch = "aarch64")]
    let mut list = VaList {
        stack,
        integers_end: registers.wrapping_add(8),
        vectors_end: registers.wrapping_add(24),
        next_integer: 8 * named as i32 - 64,
        next_vector: -128,
    };
    // SAFETY: at least six integer registers are saved there.
    let mut arguments = unsafe { registers.cast::<Arguments>().read() };
    arguments[named] = (&raw mut list).expose_provenance();
    // SAFETY: the real function takes the named arguments, and then the list.
    record::intercept(
        || unsafe { IoCall::new(function, function.action, arguments) },
        caller,
    )
}

/// Calls the function in `r11` with the saved registers, the arguments on the stack and the caller.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub(super) unsafe extern "C" fn save_registers() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 184",
        ".cfi_adjust_cfa_offset 184",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movups [rsp + 48 + 16 * \number], xmm\number",
        ".endr",
        "mov rdi, rsp",
        "lea rsi, [rsp + 192]",
        "mov rdx, [rsp + 184]",
        "call r11",
        "add rsp, 184",
        ".cfi_adjust_cfa_offset -184",
        "ret",
        ".cfi_endproc",
    )
}

/// Calls the function in `x9` with the saved registers, the arguments on the stack and the caller.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub(super) unsafe extern "C" fn save_registers() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-208]!",
        ".cfi_def_cfa_offset 208",
        ".cfi_offset x29, -208",
        ".cfi_offset x30, -200",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "stp q0, q1, [sp, #80]",
        "stp q2, q3, [sp, #112]",
        "stp q4, q5, [sp, #144]",
        "stp q6, q7, [sp, #176]",
        "add x0, sp, #16",
        "add x1, sp, #208",
        "mov x2, x30",
        "blr x9",
        "ldp x29, x30, [sp], #208",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}
