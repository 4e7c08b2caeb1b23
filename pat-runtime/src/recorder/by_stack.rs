//! In a sampled process, gives a probe a node for each stack from which it is called.

use std::ptr;
use std::sync::atomic::Ordering::Release;

use pat_format::records::NodeKind;

use super::builder::recursion_target;
use super::cursor::Cursor;
use super::site::Site;
use super::stack_cache::{Key, StackCache};
use super::tree::Node;
use super::{Local, RecorderHooks, StackId};
use crate::base::notes::Warning;
use crate::base::{Hooks, fork};
use crate::memory::heap_vec;
use crate::os::{KeepErrno, registers::Registers};

impl Local {
    /// From now on, the thread's nodes depend on its stack.
    pub(crate) fn record_stacks(&self) {
        self.with_cursor(|cursor| cursor.stacks = Some(StackCache::new()));
    }

    interposing! {
        pub(crate) fn records_stacks(&self) -> bool {
            self.with_cursor(|cursor| cursor.stacks.is_some()) == Some(true)
        }
    }

    /// Keeps the stack as that of the open region's exit, unless it has one. A function that only
    /// begins or ends the region, such as a wrapper, is then known not to be its caller.
    #[inline(never)]
    pub(super) fn record_exit_stack(&self, site: &Site) {
        self.with_cursor(|cursor| {
            let node = cursor.current();
            if node.lacks_exit_stack() && ptr::eq(node.site, site) {
                cursor.tree().timed_own_work(|| read_exit_stack(node));
            }
        });
    }
}

impl Node {
    #[inline(always)]
    pub(super) fn lacks_exit_stack(&self) -> bool {
        self.stack.frame().is_some() && self.exit_stack() == StackId::ANY
    }
}

#[cold]
#[inline(never)]
fn read_exit_stack(node: &Node) {
    if fork::is_child() {
        return;
    }
    let (_errno, mut registers) = (KeepErrno::new(), Registers::default());
    registers.capture();
    let stack = Hooks::read_stack(&registers, 0, &mut heap_vec([]));
    node.exit_stack.store(stack.0, Release);
}

impl Cursor {
    /// The node to enter, unless that needs the general path.
    #[inline(always)]
    pub(super) fn usual_child(
        &mut self,
        site: &'static Site,
        return_address: usize,
    ) -> Option<&'static Node> {
        if self.stacks.is_some() {
            self.child_by_stack(site, return_address)
        } else {
            self.known_child(site, return_address, StackId::ANY)
        }
    }

    /// The node to enter, if nodes depend on stacks and there is room for another open region.
    ///
    /// Stacks are unwound from this function's frame, so there must be only one copy of it.
    #[inline(never)]
    pub(super) fn child_by_stack(
        &mut self,
        site: &'static Site,
        return_address: usize,
    ) -> Option<&'static Node> {
        if !self.has_room() {
            return None;
        }
        let mut registers = Registers::default();
        registers.capture();
        let key = Key::new(
            self.current(),
            site,
            return_address,
            registers.stack_pointer,
        );
        match self.stacks.as_mut()?.find(key) {
            Some(node) if node.stack.has_python() => {
                self.child_by_python_stack(node, site, return_address, &registers)
            }
            Some(node) => Some(node),
            None => self.child_by_new_stack(site, return_address, &registers),
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn child_by_new_stack(
        &mut self,
        site: &'static Site,
        return_address: usize,
        registers: &Registers,
    ) -> Option<&'static Node> {
        if let Some(from_any_stack) = self.known_child(site, return_address, StackId::ANY) {
            return Some(from_any_stack);
        }
        if fork::is_child() {
            return None;
        }
        let (_errno, parent) = (KeepErrno::new(), self.current());
        let cache = self.stacks.as_mut()?;
        // Unwinding at each call would make a short region many times slower. An MPI call can bear it.
        let is_too_costly = cache.is_thrashing() && site.kind() != NodeKind::MPI;
        if is_too_costly {
            Warning::TooManyStacks.raise();
        }
        if is_too_costly || recursion_target(parent, site, return_address).is_some() {
            return self
                .builder
                .child(parent, site, return_address, StackId::ANY);
        }
        let mut words = heap_vec([]);
        let node = self.builder.tree.timed_own_work(|| {
            let stack = Hooks::read_stack(registers, return_address, &mut words);
            self.builder.child(parent, site, return_address, stack)
        })?;
        let key = Key::new(parent, site, return_address, registers.stack_pointer);
        // Without memory for it, the stack is unwound again next time.
        let _ = cache.insert(key, &words, node);
        Some(node)
    }
}
