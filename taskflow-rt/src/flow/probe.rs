//! Lets `flow!` ask rustc whether a variable is task data.

#![allow(missing_docs, reason = "only the macro's output uses these")]

use crate::data::Data;

/// `Probe(&x).kind()` is `()` unless `x` is [`Data`], since an inherent method comes first.
pub struct Probe<'a, T: ?Sized>(pub &'a T);

pub struct TaskData;

impl<T: Data> Probe<'_, T> {
    pub fn kind(&self) -> TaskData {
        TaskData
    }
}

pub trait ProbeAnything {
    fn kind(&self) {}
}

impl<T: ?Sized> ProbeAnything for Probe<'_, T> {}
