//! Flows: building them, running them, nesting them.

mod blocking;
mod builder;
mod built;
mod condition;
mod control;
mod latch;
mod pipeline;
mod probe;
mod promise;
mod spawn;
mod subflow;

pub use builder::FlowBuilder;
pub use built::Flow;
pub use condition::{Choice, Condition, ControlHandle, Count};
pub use control::{Arm, Body, branch, nest, repeat, repeat_while, switch};
pub use pipeline::Pipeline;
pub use probe::{Probe, ProbeAnything};
pub use promise::{Dependencies, DependentCall, Promise};
pub use spawn::Running;
pub use subflow::{SubflowHandle, subflow};
