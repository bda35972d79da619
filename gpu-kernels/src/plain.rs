//! The types of `bytemuck` as elements.

use crate::{DeviceCopy, Zeroable};
use bytemuck::{Pod, TransparentWrapper};
use std::ops::{Deref, DerefMut};

/// Any [`bytemuck::Pod`] type, as an element or an argument. Needs the feature `bytemuck`.
///
/// It is for another crate's types: your own can derive `DeviceCopy`. It has the layout of `T` and is
/// `Pod` itself, so `bytemuck::cast_slice` and `cast_vec` convert both ways without a copy.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub struct Plain<T>(pub T);

// SAFETY: `Pod` rules out references and pointers.
unsafe impl<T: Pod + Send + Sync> DeviceCopy for Plain<T> {}
// SAFETY: any bytes are a value of a `Pod`.
unsafe impl<T: Pod + Send + Sync> Zeroable for Plain<T> {}
// SAFETY: it is transparent, and adds no rule of its own.
unsafe impl<T> TransparentWrapper<T> for Plain<T> {}
// SAFETY: as above.
unsafe impl<T: bytemuck::Zeroable> bytemuck::Zeroable for Plain<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Plain<T> {}

impl<T> Deref for Plain<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Plain<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
