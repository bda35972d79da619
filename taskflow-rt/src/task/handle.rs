//! What refers to a task once it is in a flow.

use super::{Arg, Launch};
use crate::describe::{Arguments, Binding, SharedArguments};
use gpu_kernels::kernel::param::Param;
use std::sync::Arc;

/// Names one task of one flow.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TaskId {
    pub(crate) flow: u32,
    pub(crate) task: u32,
}

/// Anything that refers to a task, and so can be an end of an edge.
pub trait TaskHandle {
    /// The task, without its type.
    fn id(&self) -> TaskId;
}

impl TaskHandle for TaskId {
    #[inline]
    fn id(&self) -> TaskId {
        *self
    }
}

/// What every typed handle wraps.
#[doc(hidden)]
pub struct Handle {
    pub(crate) id: TaskId,
    pub(crate) arguments: Option<Arc<SharedArguments>>,
}

impl TaskHandle for Handle {
    fn id(&self) -> TaskId {
        self.id
    }
}

impl Handle {
    pub(crate) fn edit(&self, change: impl FnOnce(&mut Arguments)) {
        if let Some(arguments) = &self.arguments {
            arguments.edit(change);
        }
    }

    /// Replaces a CPU task's arguments. Its output, which comes after them, stays.
    pub(crate) fn set_bindings(&mut self, mut bindings: Vec<Option<Binding>>) {
        self.edit(|arguments| arguments.bindings[..bindings.len()].swap_with_slice(&mut bindings));
    }

    pub fn set<P: Param>(&mut self, position: usize, argument: impl Arg<P>) {
        let argument = argument.into_argument();
        self.edit(|arguments| arguments.set(position, argument));
    }

    pub fn set_launch(&mut self, launch: Launch) {
        self.edit(|arguments| arguments.grid = Some(launch.0));
    }
}

/// Declares a typed handle.
macro_rules! typed_handle {
    ($(#[$doc:meta])* $name:ident<$($parameter:ident $(= $default:ty)?),*>) => {
        $(#[$doc])*
        pub struct $name<$($parameter $(= $default)?),*>(
            pub(crate) $crate::task::Handle,
            std::marker::PhantomData<fn($($parameter),*) -> ($($parameter,)*)>,
        );

        impl<$($parameter),*> $name<$($parameter),*> {
            #[inline]
            pub(crate) fn new(handle: $crate::task::Handle) -> Self {
                Self(handle, std::marker::PhantomData)
            }
        }

        impl<$($parameter),*> std::fmt::Debug for $name<$($parameter),*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }

        impl<$($parameter),*> $crate::task::TaskHandle for $name<$($parameter),*> {
            #[inline]
            fn id(&self) -> $crate::task::TaskId {
                self.0.id
            }
        }
    };
}

pub(crate) use typed_handle;
