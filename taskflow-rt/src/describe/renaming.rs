//! Swaps that are done by changing what later tasks are bound to.

use crate::data::{Region, Storage};
use std::sync::Arc;

/// Where the contents are that tasks ask for: pairs of the storage that is named and the one that
/// stands in for it. Any other stands for itself.
#[derive(Clone, Default)]
pub(crate) struct Renaming(Option<Arc<Vec<[Arc<Storage>; 2]>>>);

impl Renaming {
    fn pairs(&self) -> &[[Arc<Storage>; 2]] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_identity(&self) -> bool {
        self.pairs().is_empty()
    }

    fn storage<'a>(&'a self, named: &'a Arc<Storage>) -> &'a Arc<Storage> {
        let pair = self.pairs().iter().find(|[name, _]| Arc::ptr_eq(name, named));
        pair.map_or(named, |[_, actual]| actual)
    }

    pub(crate) fn region(&self, named: &Region) -> Region {
        named.with_storages(&|storage| self.storage(storage).clone())
    }

    /// What holds after a swap of the two.
    pub(crate) fn after_swap(&self, [a, b]: [&Arc<Storage>; 2]) -> Self {
        let is_other = |[name, _]: &&[_; 2]| !Arc::ptr_eq(name, a) && !Arc::ptr_eq(name, b);
        let swapped = [[a, self.storage(b)], [b, self.storage(a)]];
        let moved = swapped.into_iter().filter(|[name, actual]| !Arc::ptr_eq(name, actual));
        let others = self.pairs().iter().filter(is_other).cloned();
        Self(Some(Arc::new(others.chain(moved.map(|pair| pair.map(Arc::clone))).collect())))
    }
}
