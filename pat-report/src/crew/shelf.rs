//! What a keeper holds from one task to the next.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use super::Task;

/// Names the same place on the shelves of all keepers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Slot(u32);

#[derive(Default)]
pub(crate) struct Shelf(HashMap<Slot, Box<dyn Any>>);

impl Shelf {
    pub(crate) fn put(&mut self, slot: Slot, value: impl Any) {
        self.0.insert(slot, Box::new(value));
    }

    pub(crate) fn get<T: Any>(&mut self, slot: Slot) -> &mut T {
        let value = self.0.get_mut(&slot).and_then(|it| it.downcast_mut());
        value.expect("the lead asks only for what it has put there")
    }
}

/// The lead's hold on a slot. The keepers empty it when this is dropped.
pub(crate) struct Claim(pub(crate) Slot);

impl Claim {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(Slot(NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            super::ask(super::keepers().map(|it| (it, Forget(self.0))).collect());
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Forget(Slot);

impl Task for Forget {
    type Answer = ();

    fn run(self, shelf: &mut Shelf) -> impl Serialize {
        shelf.0.remove(&self.0);
    }
}
