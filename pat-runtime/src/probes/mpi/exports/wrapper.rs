//! Makes the exported functions from the rows of the table.

use std::ffi::c_int;

use crate::probes::mpi::call::{MpiCall, MpiFunction};
use crate::probes::mpi::ffi::signature::Signature;
use crate::probes::mpi::ffi::traced::PendingCall;
use crate::probes::mpi::ffi::views::Views;
use crate::probes::mpi::ffi::{Argument, CallSite, LibraryRef};
use crate::probes::mpi::traffic::{TrafficCounter, cancelled};
use crate::probes::mpi::{state, tracing, waits};
use crate::recorder::Local;

/// Runs `real` as a recorded call.
///
/// `before` runs ahead of the call's time. If the call succeeds, `after` gets its result and runs
/// within that time. A blocking collective has two more hooks for that case: the first counts its
/// traffic and returns the size of this rank's part, and the second runs once the time is known.
///
/// # Safety
/// `arguments` must be those of the call that the thread is in, to a function with this signature,
/// and `real` must pass them to that function.
#[inline(always)]
#[expect(clippy::too_many_arguments, reason = "one for each part of a row")]
pub(crate) unsafe fn intercept<T, const N: usize>(
    function: &'static MpiFunction,
    signature: &'static Signature,
    arguments: [Argument; N],
    call_site: CallSite,
    real: impl Fn([Argument; N]) -> c_int + Copy,
    before: impl FnOnce(&MpiCall<'_>) -> T,
    after: impl FnOnce(&MpiCall<'_>, T),
    collective: Option<(
        impl FnOnce(TrafficCounter<'_>, &Views) -> u64,
        impl FnOnce(waits::EndedCollective, &Views),
    )>,
) -> c_int {
    Local::with(|local| {
        // The call ends with this block. Moving it into `drop` would cost a copy.
        let (code, ended) = {
            let Some(mut call) = MpiCall::begin(local, function, call_site) else {
                return real(arguments);
            };
            let prepared = before(&call);
            call.enter();
            let start = if collective.is_some() {
                call.start()
            } else {
                None
            };
            let may_end_a_cancelled_send =
                signature.ends_requests() && cancelled::are_any_pending();
            let code = if tracing::is_on() || may_end_a_cancelled_send {
                let real = move |values: &[Argument]| {
                    real(values.try_into().unwrap_or([Argument::NULL; N]))
                };
                let (is_recorded, values) = (call.is_recorded(), &mut { arguments });
                // SAFETY: the caller's promise.
                unsafe { inspect(local, is_recorded, signature, values, call_site, &real) }
            } else {
                real(arguments)
            };
            let mut ended = None;
            if code == 0 {
                local.own_work(|| after(&call, prepared));
                if let Some((count_traffic, on_end)) = collective
                    && let Some(counter) = call.traffic_counter()
                    && let Some(views) = Views::new(call_site)
                {
                    let bytes = local.own_work(|| count_traffic(counter, &views));
                    ended = Some((on_end, waits::EndedCollective { start, bytes }, views));
                }
            }
            (code, ended)
        };
        if let Some((on_end, collective, views)) = ended {
            on_end(collective, &views);
        }
        code
    })
}

/// Runs `real` in a full trace, or when its statuses are needed. All wrappers share this function.
///
/// # Safety
/// As for [`intercept`].
#[cold]
unsafe fn inspect(
    local: &Local,
    is_recorded: bool,
    signature: &'static Signature,
    values: &mut [Argument],
    call_site: CallSite,
    real: &dyn Fn(&[Argument]) -> c_int,
) -> c_int {
    let Some(library) = LibraryRef::get() else {
        return real(values);
    };
    // A call from a callback of this one finds none, and makes its own.
    let kept = &state(local).scratch;
    let mut scratch = kept.take().unwrap_or_default();
    let is_large = call_site.is_large();
    // SAFETY: the caller's promise.
    let call =
        unsafe { PendingCall::new(library, signature, values, is_large, &mut scratch, real) };
    let code = cancelled::watch(call, |call| tracing::run_and_log(local, is_recorded, call));
    kept.set(Some(scratch));
    code
}

/// Exports a stub that passes a [`CallSite`] with this form to the wrapper.
macro_rules! export {
    ($symbol:expr, $form:literal, $wrapper:ident($($parameter:ident),*)) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn stub() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    "endbr64",
                    concat!("movabs r11, ", $form, " << 62"),
                    "or r11, [rsp]",
                    "movq xmm0, r11",
                    "jmp {}",
                    sym $wrapper,
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    "hint #34", // bti c
                    concat!("movz x16, #(", $form, " << 14), lsl #48"),
                    "orr x16, x16, x30",
                    "fmov d0, x16",
                    "b {}",
                    sym $wrapper,
                );
            }
        };
        // On other CPUs a call has no return address.
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn stub($($parameter: Argument),*) -> std::ffi::c_int {
                // SAFETY: the arguments are the caller's.
                unsafe { $wrapper($($parameter,)* CallSite::without_return_address($form)) }
            }
        };
    };
}

/// Calls a hook with the views that a row names, after any values in brackets.
macro_rules! call_hook {
    (@view $views:ident $parameter:ident) => { call_hook!(@view $views $parameter($parameter)) };
    (@view $views:ident $view:ident $arguments:tt) => {
        // SAFETY: the row gives the view the arguments that it asks for, in a clause that runs when
        // the view may be used.
        unsafe { $views.$view $arguments }
    };
    ($views:ident, $hook:expr, [$($first:expr)?] ($($view:ident $(($($argument:expr),*))?),*)) => {
        $hook($($first,)? $(call_hook!(@view $views $view $(($($argument),*))?)),*)
    };
}

/// A row is a function, `_c` if it has a large-count form, its parameters, and then any of these
/// clauses, in this order:
///
/// | Clause | Meaning |
/// |---|---|
/// | `traces Operation` | what a full trace logs for it |
/// | `needs status` | under `-g io`, the call gets a status even if the program ignores it |
/// | `always hook(…)` | runs before the call, even if the library is calling itself |
/// | `blocks method(…)` | it is a blocking collective, for this method of `EndedCollective` |
/// | `with method(…)` | the method of `TrafficCounter` that counts that collective's traffic |
/// | `waits method(…)` | the method of `MpiCall` that notes which ranks it waits for |
/// | `before hook(…)` | runs before the call |
/// | `after hook(…)` | runs after it has succeeded |
/// | `io start(…) then end(…)` | the methods of `FileCall` that time it for its file |
/// | `creates newcomm from comm` | it is a collective that creates a communicator |
/// | `counts method(…)` | the method of `TrafficCounter` that counts its traffic |
/// | `later request` | that traffic flows at each start of the request |
/// | `begins request` | it starts a request that is no message |
///
/// Hooks and methods are safe code, and take views: `data(count, datatype)` stands for that method
/// of [`Views`], and `comm` is short for `comm(comm)`. Such clauses run only if the ABI is known,
/// except for `before`, `after` and `io`, which use `PortableViews`.
macro_rules! wrappers {
    (@or $default:expr) => { $default };
    (@or $default:expr, $given:expr) => { $given };
    (@type $parameter:ident) => { Argument };
    (@count $views:ident $counter:ident $method:ident $arguments:tt) => {
        call_hook!($views, TrafficCounter::$method, [$counter] $arguments)
    };
    (@count $views:ident $counter:ident $method:ident $arguments:tt $request:ident) => {
        $counter.defer(call_hook!(@view $views $request), |counter| {
            wrappers!(@count $views counter $method $arguments);
        })
    };
    (@large $name:ident, $($wrapper:tt)*) => {};
    (@large $name:ident _c, $($wrapper:tt)*) => {
        export!(concat!(stringify!($name), "_c"), 2, $($wrapper)*);
        export!(concat!("P", stringify!($name), "_c"), 3, $($wrapper)*);
        fortran!($name: _f08ts_large_ _c_f08ts_);
    };
    ($(
        $name:ident $($large:ident)? ($($parameter:ident),*)
        $(traces $operation:ident)?
        $(needs $status:ident)?
        $(always $always:ident $always_views:tt)*
        $(blocks $blocks:ident $blocks_views:tt $(with $with:ident $with_views:tt)?)?
        $(waits $waits:ident $waits_views:tt)?
        $(before $before:ident $before_views:tt)*
        $(after $after:ident $after_views:tt)*
        $(io $io_start:ident $io_start_views:tt then $io_end:ident $io_end_views:tt)?
        $(creates $newcomm:ident from $parent:ident)?
        $(counts $counts:ident $counts_views:tt $(later $persistent:ident)?)?
        $(begins $request:ident)?;
    )*) => {$(
        // Rows without hooks leave much unused.
        #[allow(unsafe_code, unused_imports, unused_variables, unused_unsafe)]
        const _: () = {
            use $crate::loader::Symbol;
            use $crate::probes::common::Next;
            use $crate::probes::mpi::call::{MpiCall, MpiFunction};
            use $crate::probes::mpi::ffi::{Argument, CallSite, SpareStatus};
            use $crate::probes::mpi::ffi::signature::{Operation, Signature};
            use $crate::probes::mpi::ffi::views::{PortableViews, Views};
            use $crate::probes::mpi::exports::wrapper::intercept;
            use $crate::probes::mpi::files::FileCall;
            use $crate::probes::mpi::traffic::TrafficCounter;
            use $crate::probes::mpi::waits::{EndedCollective, numbering};

            static FUNCTION: MpiFunction = MpiFunction::new(stringify!($name), [
                Next::new(concat!(stringify!($name), "\0")),
                Next::new(concat!("P", stringify!($name), "\0")),
                Next::new(concat!(stringify!($name), "_c\0")),
                Next::new(concat!("P", stringify!($name), "_c\0")),
            ]);

            static SIGNATURE: Signature = Signature::new(
                wrappers!(@or Operation::Nothing $(, Operation::$operation)?),
                &[$(stringify!($parameter)),*],
            );

            unsafe extern "C-unwind" fn wrapper(
                $($parameter: Argument,)*
                call_site: CallSite,
            ) -> std::ffi::c_int {
                type Real = unsafe extern "C-unwind" fn($(wrappers!(@type $parameter)),*) -> std::ffi::c_int;
                let real = FUNCTION.real_for(call_site);
                $(let mut spare = SpareStatus::default();
                let $status = FileCall::status(&mut spare, $status);)?
                $(if let Some(views) = Views::new(call_site) {
                    call_hook!(views, $always, [] $always_views);
                })*
                let before = |call: &MpiCall<'_>| {
                    $(if let Some(views) = Views::new(call_site) {
                        call_hook!(views, MpiCall::$waits, [call] $waits_views);
                    })?
                    let views = PortableViews::new(call_site);
                    $(call_hook!(views, $before, [] $before_views);)*
                    $(call_hook!(views, FileCall::$io_start, [] $io_start_views))?
                };
                let after = |call: &MpiCall<'_>, prepared| {
                    let views = PortableViews::new(call_site);
                    $(call_hook!(views, $after, [] $after_views);)*
                    $(if let Some(file_call) = prepared {
                        call_hook!(views, FileCall::$io_end, [file_call] $io_end_views);
                    })?
                    $(if let Some(views) = Views::new(call_site) {
                        call_hook!(views, numbering::add_child, [] ($parent, $newcomm));
                    })?
                    $(if let Some(counter) = call.traffic_counter()
                        && let Some(views) = Views::new(call_site)
                    {
                        wrappers!(@count views counter $counts $counts_views $($persistent)?);
                    })?
                    $(if let Some(counter) = call.traffic_counter()
                        && let Some(views) = Views::new(call_site)
                    {
                        wrappers!(@count views counter other_request ($request));
                    })?
                };
                let collective = wrappers!(
                    @or None::<(fn(TrafficCounter<'_>, &Views) -> u64, fn(EndedCollective, &Views))>
                    $(, Some((
                        |counter: TrafficCounter<'_>, views: &Views| {
                            wrappers!(@or 0 $(, wrappers!(@count views counter $with $with_views))?)
                        },
                        |ended: EndedCollective, views: &Views| {
                            call_hook!(views, EndedCollective::$blocks, [ended] $blocks_views)
                        },
                    )))?
                );
                // SAFETY: the row has the standard's parameters, each of which fills one register
                // or stack slot, and these are the program's arguments.
                unsafe {
                    let real = std::mem::transmute::<Symbol, Real>(real);
                    intercept(
                        &FUNCTION,
                        &SIGNATURE,
                        [$($parameter),*],
                        call_site,
                        move |[$($parameter),*]| real($($parameter),*),
                        before,
                        after,
                        collective,
                    )
                }
            }

            export!(stringify!($name), 0, wrapper($($parameter),*));
            export!(concat!("P", stringify!($name)), 1, wrapper($($parameter),*));
            fortran!($name: _ _f08_ _f08ts_);
            wrappers!(@large $name $($large)?, wrapper($($parameter),*));
        };
    )*};
}

/// A row names a collective's blocking, nonblocking and persistent form, and Open MPI 4's name for
/// the last. Then come the parameters and the clauses that they share.
macro_rules! collectives {
    (@blocking $name:ident $parameters:tt $operation:ident [] $($counts:tt)*) => {
        wrappers! { $name _c $parameters traces $operation counts $($counts)*; }
    };
    (@blocking $name:ident $parameters:tt $operation:ident [$($blocks:tt)*] $($counts:tt)*) => {
        wrappers! { $name _c $parameters traces $operation blocks $($blocks)* with $($counts)*; }
    };
    ($(
        $name:ident, $nonblocking:ident, $persistent:ident, $extension:ident($($parameter:ident),*)
        traces $operation:ident
        $(blocks $blocks:ident $blocks_views:tt)?
        counts $counts:ident $views:tt;
    )*) => {$(
        collectives!(@blocking $name ($($parameter),*) $operation [$($blocks $blocks_views)?] $counts $views);
        wrappers! {
            $nonblocking _c($($parameter,)* request) traces $operation
                counts $counts $views begins request;
            $persistent _c($($parameter,)* info, request) traces $operation
                counts $counts $views later request;
            $extension($($parameter,)* info, request) traces $operation
                counts $counts $views later request;
        }
    )*};
}
