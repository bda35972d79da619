//! The PTX step and the driver probe, through real builds of small projects. They run on the CPU
//! device, where a kernel with no PTX is an error too.

#![cfg(target_os = "linux")]

mod builds;
mod crates;
mod dependencies;
mod doctor;
mod drivers;
mod installing;
mod project;
mod tools;
