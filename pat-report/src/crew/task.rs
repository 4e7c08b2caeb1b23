//! What the lead asks of a keeper. A request is two messages: the task's name, and the task.

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shelf::{Forget, Shelf};
use super::{LEAD, link, wire};

pub(crate) trait Task: Serialize + DeserializeOwned + Send {
    type Answer: DeserializeOwned + Send;

    /// The result is read as an `Answer`. It may be a form of one that borrows from the shelf.
    fn run(self, shelf: &mut Shelf) -> impl Serialize;
}

/// A task's name, and what turns its bytes into those of its answer.
#[derive(Clone, Copy)]
pub(crate) struct Handler(&'static str, fn(Vec<u8>, &mut Shelf) -> Vec<u8>);

pub(crate) fn handler<T: Task>() -> Handler {
    Handler(type_name::<T>(), |task, shelf| {
        wire::encode(&wire::decode::<T>(task).run(shelf))
    })
}

pub(super) fn hand_over<T: Task>(keeper: usize, task: &T) {
    link::send(keeper, type_name::<T>().as_bytes());
    link::send(keeper, &wire::encode(task));
}

pub(super) fn answer<T: Task>(keeper: usize) -> T::Answer {
    wire::decode(link::receive(keeper))
}

pub(super) fn dismiss(keeper: usize) {
    link::send(keeper, &[]);
}

/// Does tasks until it is dismissed.
pub(super) fn serve(handlers: &[Handler]) {
    let (mut shelf, forget) = (Shelf::default(), handler::<Forget>());
    let names = std::iter::repeat_with(|| link::receive(LEAD));
    for name in names.take_while(|name| !name.is_empty()) {
        let mut known = handlers.iter().chain([&forget]);
        let known = known.find(|it| it.0.as_bytes() == name);
        let Handler(_, run) = known.expect("all processes run the same pat_report");
        link::send(LEAD, &run(link::receive(LEAD), &mut shelf));
    }
}
