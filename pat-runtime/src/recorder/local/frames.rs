//! Where on a stack the thread's wrapped calls are, so that a `longjmp` can end them, and how a
//! fiber's regions are put aside and taken up again. `startup/transfers` decides when.

use std::cell::Cell;
use std::ops::Range;

use pat_format::records::NodeKind;

use super::{Local, Mode};
use crate::base::{Hooks, thread_stack};
use crate::os;
use crate::recorder::site::Site;
use crate::recorder::{Entry, RecorderHooks, StackId};

const ANYWHERE: (usize, usize) = (0, usize::MAX);

pub(crate) struct Frames {
    /// The start and end of the thread's own stack, once they have been needed.
    own_stack: Cell<Option<(usize, usize)>>,
    /// Whether the thread was last seen to switch to a fiber.
    is_in_fiber: Cell<bool>,
    /// The start and length of the addresses at which a probe need not ask which stack it is on.
    usual_stack: Cell<(usize, usize)>,
    has_unseen_fibers: Cell<bool>,
    /// The wrappers' frames of the calls that `library_depth` counts, of which there are at most
    /// two.
    library_frames: [Cell<usize>; 2],
    pub(super) other_call: Cell<Option<OtherCall>>,
}

/// An open call of any other wrapped function, such as `read`.
#[derive(Clone, Copy)]
pub(super) struct OtherCall {
    pub(super) site: &'static Site,
    pub(super) frame: usize,
}

/// A copy of what the thread knows about its open wrapped calls.
#[derive(Clone, Copy)]
pub(crate) struct WrappedCalls {
    library_depth: u8,
    library_frames: [usize; 2],
    other: Option<OtherCall>,
}

/// A region of a fiber that does not run now.
#[derive(Clone, Copy)]
pub(crate) struct SuspendedRegion {
    site: &'static Site,
    return_address: usize,
    stack: StackId,
}

impl Frames {
    pub(super) const fn new() -> Self {
        Self {
            own_stack: Cell::new(None),
            is_in_fiber: Cell::new(false),
            usual_stack: Cell::new(ANYWHERE),
            has_unseen_fibers: Cell::new(false),
            library_frames: [Cell::new(0), Cell::new(0)],
            other_call: Cell::new(None),
        }
    }

    /// The thread's own stack; empty if it is not known.
    pub(crate) fn own_stack(&self) -> Range<usize> {
        let (start, end) = self
            .own_stack
            .get()
            .unwrap_or_else(|| self.find_own_stack());
        start..end
    }

    #[cold]
    fn find_own_stack(&self) -> (usize, usize) {
        let Range { start, end } = thread_stack::bounds_from_descriptor();
        self.own_stack.set(Some((start, end)));
        self.set_in_fiber(self.is_in_fiber());
        (start, end)
    }

    pub(crate) fn is_in_fiber(&self) -> bool {
        self.is_in_fiber.get()
    }

    pub(crate) fn set_in_fiber(&self, is_in_fiber: bool) {
        self.is_in_fiber.set(is_in_fiber);
        self.usual_stack.set(match self.own_stack.get() {
            Some((start, end)) if start < end && !is_in_fiber => (start, end - start),
            _ => ANYWHERE,
        });
    }

    /// Whether the thread is on its own stack, or on a fiber to which it was seen to switch.
    #[inline(always)]
    pub(super) fn is_on_usual_stack(&self) -> bool {
        let (start, len) = self.usual_stack.get();
        os::this_frame().wrapping_sub(start) < len
    }

    /// The caller begins a call into a wrapped library, within this many others.
    #[inline(always)]
    pub(crate) fn mark_library_frame(&self, depth: u8) {
        self.library_frames[usize::from(depth % 2)].set(os::this_frame());
    }

    /// Whether the thread has switched to another stack unseen. It may switch away as quietly, and
    /// a region that is open there would get the time of other fibers.
    #[inline]
    pub(super) fn is_on_unseen_fiber(&self) -> bool {
        if self.own_stack().is_empty() || self.is_on_usual_stack() {
            return false;
        }
        if !self.has_unseen_fibers.get() && !Hooks::is_on_signal_stack() {
            // The program may have raised its limit on the stack.
            self.find_own_stack();
            self.has_unseen_fibers.set(!self.is_on_usual_stack());
        }
        self.has_unseen_fibers.get()
    }
}

impl WrappedCalls {
    /// The wrapper's frame of the innermost.
    pub(crate) fn innermost_frame(&self) -> Option<usize> {
        if let Some(other) = self.other {
            return Some(other.frame);
        }
        let outer_calls = self.library_depth.checked_sub(1)?;
        Some(self.library_frames[usize::from(outer_calls % 2)])
    }
}

impl SuspendedRegion {
    pub(crate) fn is_the_users(&self) -> bool {
        [NodeKind::USER, NodeKind::DROPPED].contains(&self.site.kind())
    }
}

impl Local {
    /// Whether this copy of the runtime records the thread, or may do so later.
    pub(crate) fn may_record(&self) -> bool {
        !matches!(self.mode.get(), Mode::Off | Mode::Forwarding(..))
    }

    /// How many regions are open; `None` if a signal handler has interrupted a probe.
    pub(crate) fn open_regions(&self) -> Option<usize> {
        let depth = self.with_cursor(|cursor| cursor.depth());
        depth.or(self.is_new().then_some(0))
    }

    pub(crate) fn wrapped_calls(&self) -> WrappedCalls {
        let [outer, inner] = &self.frames.library_frames;
        WrappedCalls {
            library_depth: self.library_depth.get(),
            library_frames: [outer.get(), inner.get()],
            other: self.frames.other_call.get(),
        }
    }

    pub(crate) fn set_wrapped_calls(&self, calls: WrappedCalls) {
        let [outer, inner] = &self.frames.library_frames;
        self.library_depth.set(calls.library_depth);
        outer.set(calls.library_frames[0]);
        inner.set(calls.library_frames[1]);
        self.frames.other_call.set(calls.other);
    }

    /// Ends the innermost wrapped call, which will never return.
    pub(crate) fn abandon_wrapped_call(&self) {
        let innermost = |kind| {
            self.with_cursor(|cursor| cursor.open_sites().find(|site| site.kind() == kind))?
        };
        if let Some(call) = self.frames.other_call.take() {
            // Only its own frame knew of the calls that it had interrupted.
            for _ in 0..self.open_regions().unwrap_or(0) {
                let Some(site) = innermost(call.site.kind()) else {
                    break;
                };
                self.leave(site);
            }
            return;
        }
        self.library_depth
            .set(self.library_depth.get().saturating_sub(1));
        if let Some(site) = innermost(NodeKind::MPI) {
            self.leave(site);
        }
    }

    /// Leaves the innermost region, so that [`resume`](Self::resume) can enter it again.
    pub(crate) fn suspend_innermost(&self) -> Option<SuspendedRegion> {
        let region = self.with_cursor(|cursor| {
            Some(SuspendedRegion {
                site: cursor.interrupt_innermost()?,
                return_address: cursor.current().return_address,
                stack: cursor.current().stack,
            })
        })??;
        self.leave(region.site);
        Some(region)
    }

    pub(crate) fn resume(&self, region: SuspendedRegion) {
        let SuspendedRegion {
            site,
            return_address,
            stack,
        } = region;
        if !self.enter_known(site, return_address, stack, Entry::Resumption) {
            self.enter_by_mode(site, return_address, Some(stack), Entry::Resumption);
        }
    }
}
