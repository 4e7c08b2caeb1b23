//! Makes the exported functions from the rows of the table.

use std::ffi::c_int;

use super::call::{Call, Function};
use super::symbols::Symbol;
use crate::recorder::Local;

/// The caller's return address, and in the top bit whether it called `PMPI_X`.
///
/// Rust cannot ask for a return address, so each export is a stub that puts it in the first
/// floating-point register, which no MPI function uses, and jumps to the wrapper.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Arrival(pub(super) f64);

impl Arrival {
    #[inline(always)]
    fn return_address(self) -> usize {
        (self.0.to_bits() & (u64::MAX >> 1)) as usize
    }

    #[inline(always)]
    pub(super) fn next(self, function: &Function) -> Symbol {
        function.next[(self.0.to_bits() >> 63) as usize].get()
    }
}

/// Runs `next` as a recorded call. `before` comes ahead of the call's time; `after` gets its result,
/// and runs within that time if the call has succeeded.
#[inline(always)]
pub(super) fn intercept<T>(
    function: &'static Function,
    arrival: Arrival,
    before: impl FnOnce(&Call<'_>) -> T,
    next: impl FnOnce() -> c_int,
    after: impl FnOnce(&Call<'_>, T),
) -> c_int {
    Local::with(|local| {
        let Some(mut call) = Call::begin(local, function, arrival.return_address()) else {
            return next();
        };
        let prepared = before(&call);
        call.enter();
        let code = next();
        if code == 0 {
            after(&call, prepared);
        }
        code
    })
}

#[cfg(target_arch = "x86_64")]
macro_rules! export {
    ($symbol:expr, $top_bit:literal, $wrapper:ident($($parameter:ident),*)) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn stub() {
                std::arch::naked_asm!(
                    "endbr64",
                    concat!("movabs r11, ", $top_bit, " << 63"),
                    "or r11, [rsp]",
                    "movq xmm0, r11",
                    "jmp {}",
                    sym $wrapper,
                )
            }
        };
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! export {
    ($symbol:expr, $top_bit:literal, $wrapper:ident($($parameter:ident),*)) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn stub() {
                std::arch::naked_asm!(
                    "hint #34", // bti c
                    concat!("movz x16, #(", $top_bit, " << 15), lsl #48"),
                    "orr x16, x16, x30",
                    "fmov d0, x16",
                    "b {}",
                    sym $wrapper,
                )
            }
        };
    };
}

// Elsewhere calls have no call site.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
macro_rules! export {
    ($symbol:expr, $top_bit:literal, $wrapper:ident($($parameter:ident),*)) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn stub($($parameter: Argument),*) -> std::ffi::c_int {
                let arrival = $crate::mpi::wrapper::Arrival(f64::from_bits($top_bit << 63));
                // SAFETY: the arguments are the caller's.
                unsafe { $wrapper($($parameter,)* arrival) }
            }
        };
    };
}

/// A row is a function with its parameters, then any of these, in this order:
///
/// - `always (…)`: runs first, even if the library is calling itself;
/// - `sync comm`: the call is a blocking collective on `comm`;
/// - `around (before, after)`: hooks as for [`intercept`];
/// - `counts method(…)`: the method of `Meter` that counts its traffic.
macro_rules! wrappers {
    (@hook $default:expr) => { $default };
    (@hook $default:expr, $given:expr) => { $given };
    (@type $parameter:ident) => { Argument };
    ($(
        $name:ident($($parameter:ident),*)
        $(always($always:expr))?
        $(sync $comm:ident)?
        $(around($before:expr, $after:expr))?
        $(counts $method:ident($($counted:expr),*))?;
    )*) => {$(
        // Rows without hooks leave `call` unused and have nothing unsafe in `always`.
        #[allow(unused_imports, unused_variables, unused_unsafe, clippy::redundant_closure_call, clippy::let_unit_value)]
        const _: () = {
            use $crate::mpi::call::{Call, Function};
            use $crate::mpi::symbols::{Next, Symbol};
            use $crate::mpi::wrapper::{Arrival, intercept};

            static FUNCTION: Function = Function::new(
                stringify!($name),
                [Next::new(concat!(stringify!($name), "\0")), Next::new(concat!("P", stringify!($name), "\0"))],
            );

            unsafe extern "C-unwind" fn wrapper($($parameter: Argument,)* arrival: Arrival) -> std::ffi::c_int {
                type Signature = unsafe extern "C-unwind" fn($(wrappers!(@type $parameter)),*) -> std::ffi::c_int;
                // SAFETY: the row has the standard's parameters, each of which fills one register
                // or stack slot, and hands its hooks the ones that they ask for.
                unsafe {
                    let next = std::mem::transmute::<Symbol, Signature>(arrival.next(&FUNCTION));
                    $($always;)?
                    intercept(
                        &FUNCTION,
                        arrival,
                        |call| {
                            $(call.synchronize($comm);)?
                            wrappers!(@hook |_: &Call<'_>| () $(, $before)?)(call)
                        },
                        || next($($parameter),*),
                        |call, prepared| {
                            wrappers!(@hook |()| () $(, $after)?)(prepared);
                            $(if let Some(meter) = call.meter() {
                                meter.$method($($counted),*);
                            })?
                        },
                    )
                }
            }

            export!(stringify!($name), 0, wrapper($($parameter),*));
            export!(concat!("P", stringify!($name)), 1, wrapper($($parameter),*));
        };
    )*};
}
