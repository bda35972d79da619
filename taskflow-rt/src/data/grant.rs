//! The data that a subflow's closure, and the flows that it runs, may use without a hold of their
//! own, because the run around them has one.

use super::Region;
use crate::activity::{self, Activity};
use crate::error::Result;
use std::cell::RefCell;

thread_local! {
    /// Each region, and whether it may be written.
    static GRANTED: RefCell<Vec<(Region, bool)>> = const { RefCell::new(Vec::new()) };
}

/// Lends `regions` to this thread for as long as `work` runs on it.
pub(crate) fn lend<R>(regions: Vec<(Region, bool)>, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let outer = GRANTED.replace(regions);
    let result = activity::during(Activity::Building, || activity::catch(work));
    GRANTED.set(outer);
    result
}

/// The tasks of a flow that the closure runs get nothing, even on this thread: they run beside
/// others.
pub(crate) fn covers(region: &Region, writes: bool) -> bool {
    activity::current() == Activity::Building
        && GRANTED.with_borrow(|granted| {
            granted.iter().any(|(lent, writable)| (*writable || !writes) && lent.contains(region))
        })
}
