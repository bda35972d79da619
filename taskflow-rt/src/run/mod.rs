//! Turns a checked flow into something that the executor can run, and keeps that up to date.

mod call;
mod cpu_graph;
mod device_graph;
mod drawing;
mod gpu_graph;
mod runner;
mod tasks;
mod usage;

pub(crate) use drawing::Drawing;
pub(crate) use runner::Runner;
pub(crate) use tasks::{Body, Nested, Tasks};
