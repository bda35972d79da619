//! Data in host memory.

use super::hold::Hold;
use super::memory::Memory;
use super::storage::Contents;
use super::view::data_handle;
use super::{Data, Owner, Region};
use crate::error::{Result, fail};
use gpu_kernels::{DeviceCopy, Zeroable};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::Arc;

/// Elements in host memory, for CPU tasks, copies and kernels. [`Data`] has more of
/// its methods.
///
/// The memory is pinned where it lies the first time that a GPU needs it.
pub struct Host<T>(pub(super) Region, PhantomData<T>);

data_handle!(Host);

/// Takes over the vector's memory, without a copy. [`Host::take_vec`] gives it back.
impl<T: DeviceCopy> From<Vec<T>> for Host<T> {
    #[track_caller]
    fn from(values: Vec<T>) -> Self {
        let len = values.len();
        Self(Region::new::<T>(Contents::Elements(Memory::adopt(values)), None, len), PhantomData)
    }
}

impl<T: DeviceCopy> FromIterator<T> for Host<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from(Vec::from_iter(values))
    }
}

impl<T: DeviceCopy> Host<T> {
    /// A host buffer of zeros.
    ///
    /// # Errors
    ///
    /// If there is no room.
    #[track_caller]
    pub fn zeros(len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        Ok(Self(Region::zeroed::<T>(None, len)?, PhantomData))
    }

    /// The length that it was made with.
    pub fn capacity(&self) -> usize {
        self.0.storage.capacity
    }

    /// As [`Buffer::set_len`](crate::Buffer::set_len).
    ///
    /// # Errors
    ///
    /// If `len` exceeds the capacity, or the buffer is busy.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.0.set_len(len)
    }

    /// Moves the elements out, and leaves this empty, with no capacity.
    ///
    /// If it was made from a `Vec` or an iterator, that vector comes back without a copy, at the
    /// present length. The elements of one from [`zeros`](Self::zeros) are copied.
    ///
    /// # Errors
    ///
    /// If the data is poisoned, or a flow, a task, a handle or a view still refers to it. It is then
    /// left as it was.
    #[track_caller]
    pub fn take_vec(&mut self) -> Result<Vec<T>> {
        let Some(storage) = Arc::get_mut(&mut self.0.storage) else {
            fail!(
                Busy,
                "{} cannot become a `Vec` while anything else refers to it; drop the flows, tasks, \
                 handles and views that use it, or copy it with `to_vec`",
                self.0.storage
            );
        };
        storage.check_poison()?;
        let len = storage.len();
        let Contents::Elements(memory) = &mut storage.contents else {
            unreachable!("a `Host` has elements")
        };
        // SAFETY: it was made for `T`, and a length never exceeds the first one.
        let values = unsafe { memory.take_vector(len) }.map_or_else(|| self.to_vec(), Ok)?;
        *self = Self::from(Vec::new());
        Ok(values)
    }

    /// Borrows the elements, once runs that write them have ended. While the guard lives, such a
    /// run fails instead of starting.
    ///
    /// # Panics
    ///
    /// Where [`try_read`](Self::try_read) fails.
    #[track_caller]
    pub fn read(&self) -> ReadGuard<'_, T> {
        match self.try_read() {
            Ok(guard) => guard,
            Err(error) => panic!("{error}"),
        }
    }

    /// Like [`read`](Self::read), and waits as it does.
    ///
    /// # Errors
    ///
    /// If the data is poisoned, or a task asks for data that a running flow writes.
    #[track_caller]
    pub fn try_read(&self) -> Result<ReadGuard<'_, T>> {
        let _hold = Hold::unpoisoned(&self.0.storage, false, Owner::Guard(Location::caller()))?;
        Ok(ReadGuard { host: self, _hold })
    }

    /// Borrows the elements mutably, once runs that use them have ended. While the guard lives,
    /// such a run fails instead of starting.
    ///
    /// # Panics
    ///
    /// Where [`try_write`](Self::try_write) fails.
    #[track_caller]
    pub fn write(&mut self) -> WriteGuard<'_, T> {
        match self.try_write() {
            Ok(guard) => guard,
            Err(error) => panic!("{error}"),
        }
    }

    /// Like [`write`](Self::write), and waits as it does.
    ///
    /// # Errors
    ///
    /// If the data is poisoned, or a task asks for data that a running flow uses.
    #[track_caller]
    pub fn try_write(&mut self) -> Result<WriteGuard<'_, T>> {
        let _hold = Hold::unpoisoned(&self.0.storage, true, Owner::Guard(Location::caller()))?;
        Ok(WriteGuard { host: self, _hold })
    }
}

macro_rules! guards {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<'a, T> {
            host: &'a Host<T>,
            _hold: Hold,
        }

        impl<T> Deref for $name<'_, T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: the hold keeps other writers out, and the length as it is.
                unsafe { &*self.host.0.host_slice() }
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.deref().fmt(f)
            }
        }
    )*};
}

guards! {
    /// The elements of a [`Host`], to read.
    ReadGuard;
    /// The elements of a [`Host`], to read and write.
    WriteGuard;
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the hold keeps everyone else out.
        unsafe { &mut *self.host.0.host_slice() }
    }
}
