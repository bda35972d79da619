//! Flows: building them, running them, nesting them.

mod builder;
mod built;
mod probe;
mod subflow;

pub use builder::FlowBuilder;
pub use built::Flow;
pub use probe::{Probe, ProbeAnything};
pub use subflow::{SubflowHandle, subflow};
