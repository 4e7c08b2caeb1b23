//! Lists that only grow, and that anyone can read without a lock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Arena, Link};

#[repr(C)]
struct Element<T: 'static> {
    value: T,
    next: Link<Element<T>>,
}

/// A list with one writer at a time.
pub(crate) struct List<T: 'static> {
    first: Link<Element<T>>,
    last: Link<Element<T>>,
    len: AtomicUsize,
}

impl<T: Sync> List<T> {
    pub(crate) const fn new() -> Self {
        Self {
            first: Link::empty(),
            last: Link::empty(),
            len: AtomicUsize::new(0),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Acquire)
    }

    /// The values that are in the list now. A clone yields the same ones.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + Clone + use<T> {
        let len = self.len();
        let elements = std::iter::successors(self.first.get(), |element| element.next.get());
        elements.take(len).map(|element| &element.value)
    }

    pub(crate) fn push(&self, arena: &mut Arena, value: T) -> Option<&'static T> {
        Some(self.append(arena.place(Element {
            value,
            next: Link::empty(),
        })?))
    }

    fn append(&self, element: &'static Element<T>) -> &'static T {
        self.last
            .get()
            .map_or(&self.first, |last| &last.next)
            .set(element);
        self.last.set(element);
        self.len.store(self.len() + 1, Ordering::Release);
        &element.value
    }
}

/// A list of distinct values that any thread may add to, outside signal handlers.
pub(crate) struct SharedList<T: 'static> {
    list: List<T>,
    writing: Mutex<()>,
}

impl<T: Sync + PartialEq> SharedList<T> {
    pub(crate) const fn new() -> Self {
        Self {
            list: List::new(),
            writing: Mutex::new(()),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        self.list.iter()
    }

    /// Adds `value` unless an equal one is there, and returns its place.
    pub(crate) fn insert(&self, value: T) -> usize {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        self.iter()
            .position(|known| *known == value)
            .unwrap_or_else(|| {
                self.list.append(Box::leak(Box::new(Element {
                    value,
                    next: Link::empty(),
                })));
                self.list.len() - 1
            })
    }
}
