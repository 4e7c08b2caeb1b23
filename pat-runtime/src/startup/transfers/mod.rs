//! Follows the transfers of control that leave the stack: `longjmp`, and switches between fibers.
//!
//! A jump up a stack ends the calls that it skips. A fiber's regions stand below those that are open
//! on the thread's own stack. They are left as the fiber is suspended, and entered again as it is
//! resumed, on any thread.
//!
//! Any of the functions in `calls` may do either, so all goes by the stack pointer at the target.

mod calls;
mod suspended;

use std::cell::Cell;
use std::ops::Range;

pub(super) use calls::resolve_real_functions;
use suspended::{OpenCalls, SuspendedFiber};

use crate::base::notes::Warning;
use crate::os::KeepErrno;
use crate::probes::api::transfers as api;
use crate::recorder::{Local, WrappedCalls};

/// How far a saved stack pointer may lie below that of the function which asked for the switch: by
/// pushed registers, or the frame of a sanitizer's wrapper.
const MAX_SAVED_BYTES: usize = 512;

struct Transfer {
    kind: Kind,
    from: Point,
    to: Point,
    /// What the target's context says of its stack. It may be garbage.
    declared_stack: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Longjmp,
    /// `setcontext` or `swapcontext`.
    Context,
    #[cfg_attr(not(feature = "preload"), allow(dead_code))]
    Boost,
}

/// Where execution stops, or goes on.
#[derive(Clone, Copy)]
struct Point {
    stack_pointer: usize,
    /// The address of its context, which tells apart fibers that take turns on one stack.
    context: Option<usize>,
}

/// The addresses of a stack.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
}

/// The fiber that a thread runs.
#[derive(Clone, Copy)]
struct RunningFiber {
    stack: Span,
    /// Where the thread left its own stack.
    home: Point,
    /// What was open there.
    base: Depths,
}

/// How much is open on a thread.
#[derive(Clone, Copy)]
struct Depths {
    regions: usize,
    api: api::Depths,
    wrapped_calls: WrappedCalls,
}

enum Destination {
    /// Where the thread left its own stack.
    Home,
    /// Another frame on the thread's own stack.
    OwnStack,
    /// An outer frame on the present stack, which is not the thread's own.
    SameStack,
    /// A fiber on this stack.
    Fiber(Span),
}

thread_local! {
    static RUNNING: Cell<Option<RunningFiber>> = const { Cell::new(None) };
}

/// Call it right before the transfer.
fn follow(transfer: &Transfer) {
    Local::with(|local| {
        if !local.may_record() {
            return;
        }
        let _errno = KeepErrno::new();
        // A signal handler may leave a probe for good.
        local.abandon_own_work();
        let Some(depths) = Depths::of(local) else {
            return Warning::JumpedOutOfProbe.raise();
        };
        transfer.apply(local, depths);
    });
}

impl Transfer {
    fn apply(&self, local: &Local, depths: Depths) {
        let own = Span::from(local.frames.own_stack());
        let from = self.from.stack_pointer;
        let running = RUNNING.get().filter(|fiber| !fiber.has_returned(from, own));
        let mut resumed = None;
        let destination = if running.is_some_and(|fiber| fiber.home.is_resumed_at(self.to)) {
            Destination::Home
        } else if let Some(fiber) = suspended::take(self.to) {
            resumed = fiber.open;
            Destination::Fiber(fiber.stack)
        } else {
            self.destination_by_address(running, own)
        };
        if let Some(fiber) = running
            && !matches!(destination, Destination::SameStack)
        {
            self.suspend(local, &fiber, &depths, own);
        }
        let next = match destination {
            Destination::Home => None,
            Destination::OwnStack => {
                self.unwind(local, own, None);
                None
            }
            Destination::SameStack => {
                let stack = running.map_or(Span::UNKNOWN, |fiber| fiber.stack);
                self.unwind(local, stack, running.map(|fiber| fiber.base.api));
                running
            }
            Destination::Fiber(stack) => Some(RunningFiber {
                stack,
                home: running.map_or(self.from, |fiber| fiber.home),
                base: running.map_or(depths, |fiber| fiber.base),
            }),
        };
        RUNNING.set(next);
        local.frames.set_in_fiber(next.is_some());
        if let Some(open) = resumed {
            open.resume(local);
        }
    }

    /// For a target at which nothing is known to have stopped.
    fn destination_by_address(&self, running: Option<RunningFiber>, own: Span) -> Destination {
        let (from, to) = (self.from.stack_pointer, self.to.stack_pointer);
        let declared = if self.declared_stack.contains(to) {
            self.declared_stack
        } else {
            Span::UNKNOWN
        };
        // `makecontext` puts the stack pointer at the top.
        let is_new = declared.is_known() && declared.end - to <= MAX_SAVED_BYTES / 4;
        if is_new || self.kind == Kind::Boost {
            return Destination::Fiber(declared);
        }
        let present = running.map_or(own, |fiber| fiber.stack);
        if running.is_some() && present.contains(to) {
            return Destination::SameStack;
        }
        if own.contains(to) {
            return Destination::OwnStack;
        }
        // Without bounds, as on a signal stack, a `longjmp` upwards is taken to stay on its stack.
        if self.kind == Kind::Longjmp && !present.contains(from) && from <= to {
            return Destination::SameStack;
        }
        Destination::Fiber(declared)
    }

    /// Puts aside what the fiber has open.
    fn suspend(&self, local: &Local, fiber: &RunningFiber, depths: &Depths, own: Span) {
        let has_open_calls = depths.exceeds(&fiber.base);
        // The target of a `longjmp` declares no stack, and a stack that is an array of the thread's
        // own would be taken for that.
        let is_hard_to_find = self.kind == Kind::Longjmp || own.contains(self.from.stack_pointer);
        suspended::forget(self.from);
        if has_open_calls || (fiber.stack.is_known() && is_hard_to_find) {
            suspended::insert(SuspendedFiber {
                point: self.from,
                stack: fiber.stack,
                open: has_open_calls.then(|| OpenCalls::suspend(local, depths, &fiber.base)),
            });
        }
    }

    /// Ends the calls that a jump to an outer frame on `stack` skips. `base` is what lies on other
    /// stacks.
    fn unwind(&self, local: &Local, stack: Span, base: Option<api::Depths>) {
        let (from, to) = (self.from.stack_pointer, self.to.stack_pointer);
        let is_from_elsewhere = stack.is_known() && (from > to || !stack.contains(from));
        let is_skipped = |frame: usize| {
            if is_from_elsewhere {
                frame < to || !stack.contains(frame)
            } else {
                (from..to).contains(&frame)
            }
        };
        while let Some(call) = local.wrapped_calls().innermost_frame()
            && is_skipped(call)
        {
            // First the functions inside the call, such as an error handler.
            let is_inside = |frame| is_skipped(frame) && !(call..to).contains(&frame);
            api::end_functions(local, base, call, is_inside);
            local.abandon_wrapped_call();
        }
        api::end_functions(local, base, to, is_skipped);
    }
}

impl Point {
    fn new(stack_pointer: usize, context: Option<usize>) -> Self {
        Self {
            stack_pointer,
            context,
        }
    }

    /// Whether what has stopped here goes on at `target`.
    fn is_resumed_at(self, target: Self) -> bool {
        let saved_bytes = self.stack_pointer.wrapping_sub(target.stack_pointer);
        match (self.context, target.context) {
            (Some(saved), Some(loaded)) => saved == loaded && saved_bytes <= MAX_SAVED_BYTES,
            // `setjmp` or `getcontext` has saved it, in the function that then jumped away.
            _ => saved_bytes == 0,
        }
    }
}

impl Span {
    const UNKNOWN: Self = Self { start: 0, end: 0 };

    fn is_known(self) -> bool {
        self.start < self.end
    }

    fn contains(self, address: usize) -> bool {
        self.start <= address && address < self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}

impl RunningFiber {
    /// Whether a thread with this stack pointer is back on its own stack. When a fiber's function
    /// returns, the C library follows `uc_link` past our wrappers.
    fn has_returned(&self, stack_pointer: usize, own: Span) -> bool {
        self.stack.is_known() && !self.stack.contains(stack_pointer) && own.contains(stack_pointer)
    }
}

impl Depths {
    /// `None` if a signal handler has interrupted a probe.
    fn of(local: &Local) -> Option<Self> {
        Some(Self {
            regions: local.open_regions()?,
            api: api::depths(local)?,
            wrapped_calls: local.wrapped_calls(),
        })
    }

    fn exceeds(&self, base: &Self) -> bool {
        self.regions > base.regions || self.api.exceeds(base.api) || self.is_in_another_call(base)
    }

    fn is_in_another_call(&self, base: &Self) -> bool {
        self.wrapped_calls.innermost_frame() != base.wrapped_calls.innermost_frame()
    }
}
