//! Why tasks do not share a kernel.

use crate::data::Storage;
use std::fmt;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum Reason {
    /// It has no work of its own.
    Idle,
    Form,
    InPlace,
    Code,
    Layout,
    Prefix,
    OtherGpu,
    CopyEngine,
    Lengths([usize; 2]),
    Reach(Arc<Storage>),
    Between,
    Ended,
    Unfed,
    Heavy,
    Full,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "it has no work of its own",
            Self::Form => "it is not element-wise, nor an algorithm that other tasks can feed on this device",
            Self::InPlace => "an algorithm that works in place cannot be fed",
            Self::Code => "its code prints, recurses, sets `min_blocks`, calls a function that is not inlined and may panic, has no PTX, or is too large, as may be its elements or arguments",
            Self::Layout => "its data is empty, has gaps, or has very large elements",
            Self::Prefix => "it takes a prefix",
            Self::OtherGpu => "it copies between GPUs",
            Self::CopyEngine => "a copy engine does it better than a kernel would",
            Self::Lengths([a, b]) => return write!(f, "they have {a} and {b} elements"),
            Self::Reach(data) => {
                return write!(f, "one writes {data}, and the other uses more of it than the same element");
            }
            Self::Between => "another task may have to run between them",
            Self::Ended => "an algorithm's result is ready only at its end",
            Self::Unfed => "the first does not touch the algorithm's input",
            Self::Heavy => "they have much work for each element, and more threads do that better",
            Self::Full => "the kernel is as large as it may be",
        })
    }
}
