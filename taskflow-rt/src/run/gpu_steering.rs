//! What a kernel that steers a loop or a branch is given, before the addresses are known.

use crate::cuda::Steer;
use crate::data::Region;
use crate::describe::Key;

/// The value that steers a conditional node.
#[derive(Clone)]
pub(super) enum Source {
    /// A scalar, or else the task's constant.
    Condition { scalar: Option<Region>, zero: Key },
    /// A word of the scratch memory.
    Scratch(usize),
    /// A loop goes by what it has noted.
    None,
}

pub(super) struct Steering {
    /// The conditional node, unless it only turns passes off.
    pub(super) target: Option<u32>,
    pub(super) source: Source,
    pub(super) constant: Key,
    /// The first word of its part of the scratch memory.
    pub(super) scratch: usize,
    pub(super) steer: Steer,
}

impl Steering {
    /// It has no target, and its task has yet to be prepared.
    pub(super) fn new(source: Source, scratch: usize, steer: Steer) -> Self {
        Self { target: None, source, constant: 0, scratch, steer }
    }
}
