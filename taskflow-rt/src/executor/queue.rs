//! The items that one worker has at hand, newest first.

use super::job::Item;
use crossbeam_deque::{Stealer, Worker};
use std::cell::RefCell;

pub(super) enum Queue {
    Shared(Worker<Item>),
    /// That of a worker who is alone. Taking from a queue that others could steal from costs a fence.
    Private(RefCell<Vec<Item>>),
}

impl Queue {
    /// One for each of an arena's threads, and the means to steal from them.
    pub(super) fn all(threads: usize) -> (Vec<Self>, Vec<Stealer<Item>>) {
        if threads == 1 {
            return (vec![Self::Private(RefCell::default())], Vec::new());
        }
        let queues = (0..threads).map(|_| Worker::new_lifo());
        queues
            .map(|queue| (queue.stealer(), Self::Shared(queue)))
            .map(|(thief, queue)| (queue, thief))
            .unzip()
    }

    #[inline(always)]
    pub(super) fn push(&self, item: Item) {
        match self {
            Self::Shared(queue) => queue.push(item),
            Self::Private(stack) => stack.borrow_mut().push(item),
        }
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Item> {
        match self {
            Self::Shared(queue) => queue.pop(),
            Self::Private(stack) => stack.borrow_mut().pop(),
        }
    }

    /// Whether one theft could leave only the newest item, which may not be visible yet.
    #[inline(always)]
    pub(super) fn is_shallow(&self) -> bool {
        matches!(self, Self::Shared(queue) if queue.len() <= 2)
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Shared(queue) => queue.is_empty(),
            Self::Private(stack) => stack.borrow().is_empty(),
        }
    }
}
