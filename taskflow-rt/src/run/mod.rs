//! Turns a checked flow into something that the executor can run, and keeps that up to date.
//!
//! A [`Script`] is what a builder made, and any number of flows may share one. A `Level` is one use
//! of a script, with its own plan and graphs. A [`Runner`] is a tree of levels, and holds its data.

mod action;
mod call;
mod calm;
mod cpu_graph;
mod cpu_routine;
mod device_graph;
mod drawing;
mod explanation;
mod fused_kernel;
mod gpu_blame;
mod gpu_fusion;
mod gpu_graph;
mod gpu_node;
mod gpu_routine;
mod gpu_steering;
mod gpu_task;
mod level;
mod optimiser;
mod optimising;
mod runner;
mod script;
mod usage;

pub(crate) use action::{Action, BoxedAction};
pub(crate) use drawing::Drawing;
pub(crate) use level::Around;
pub use optimiser::Optimiser;
pub(crate) use runner::Runner;
pub(crate) use script::{Control, Extras, Script, Tasks};
