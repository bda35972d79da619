//! A kernel's arguments as aligned bytes.

use std::alloc::Layout;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Line([MaybeUninit<u8>; 256]);

/// Room for a kernel's `Args`.
#[derive(Clone, Default)]
pub(crate) struct ArgBytes(Vec<Line>);

impl ArgBytes {
    pub(crate) fn new(layout: Layout) -> Self {
        assert!(
            layout.align() <= align_of::<Line>(),
            "a kernel argument's alignment can be at most 256"
        );
        Self(vec![Line([MaybeUninit::zeroed(); 256]); layout.size().div_ceil(size_of::<Line>())])
    }

    /// Makes room for so much, if there is less.
    pub(crate) fn grow(&mut self, layout: Layout) {
        if size_of_val(self.0.as_slice()) < layout.size() {
            *self = Self::new(layout);
        }
    }

    /// The eight bytes of this number.
    pub(crate) fn word(&self, number: usize) -> MaybeUninit<u64> {
        assert!(number < size_of_val(self.0.as_slice()) / size_of::<u64>());
        // SAFETY: it is in bounds and aligned.
        unsafe { *self.0.as_ptr().cast::<MaybeUninit<u64>>().add(number) }
    }

    /// Like `clone_from`, which a derived `Clone` would not pass on to the vector.
    pub(crate) fn assign(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub(crate) fn write<T: Copy>(&mut self, offset: usize, value: T) {
        assert!(offset + size_of::<T>() <= size_of_val(self.0.as_slice()));
        // SAFETY: it is in bounds, and any bytes are valid for a `Line`.
        unsafe { self.0.as_mut_ptr().byte_add(offset).cast::<T>().write_unaligned(value) }
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }
}
