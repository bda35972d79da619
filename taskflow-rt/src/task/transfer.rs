//! Copies and fills.

use super::arg::binding;
use super::handle::typed_handle;
use super::{Arg, Task};
use crate::data::Data;
use crate::describe::{Arguments, KernelArguments, Role};
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::Kernel;
use gpu_kernels::kernel::builtin::Fill;
use gpu_kernels::kernel::param::{Access, Overwrite, Uniform};

/// A task that copies between the host and a device, or within either. The shapes must agree.
pub fn copy<T: DeviceCopy>(
    source: &impl Data<Element = T>,
    destination: &mut impl Data<Element = T>,
) -> Task<'static, CopyHandle<T>> {
    let mut arguments = Arguments::new(Role::Copy, vec![None, None]);
    bind_end(&mut arguments, source, Access::Read);
    bind_end(&mut arguments, destination, Access::Overwrite);
    Task::on_device(arguments, CopyHandle::new)
}

fn bind_end<D: Data>(arguments: &mut Arguments, data: &D, access: Access) {
    arguments.bindings[usize::from(access != Access::Read)] = Some(binding(data, access));
    arguments.kernel = arguments.kernel.take().or_else(|| D::copier().map(KernelArguments::new));
}

typed_handle! {
    /// Changes the ends of a [`copy`] between runs.
    CopyHandle<T>
}

impl<T: DeviceCopy> CopyHandle<T> {
    /// Sets the source for the runs to come.
    pub fn set_source(&mut self, source: &impl Data<Element = T>) {
        self.0.edit(|arguments| bind_end(arguments, source, Access::Read));
    }

    /// Sets the destination for the runs to come.
    pub fn set_destination(&mut self, destination: &mut impl Data<Element = T>) {
        self.0.edit(|arguments| bind_end(arguments, destination, Access::Overwrite));
    }
}

/// A task that sets every element to `value`, which may also be a `&Scalar`.
pub fn fill<T: DeviceCopy>(
    destination: &mut impl Data<Element = T>,
    value: impl Arg<Uniform<T>>,
) -> Task<'static, FillHandle<T>> {
    Task::__kernel(Fill::<T>::info(), FillHandle::new)
        .__bind::<Overwrite<T>>(0, destination)
        .__bind(1, value)
}

typed_handle! {
    /// Changes the arguments of a [`fill`] between runs.
    FillHandle<T>
}

impl<T: DeviceCopy> FillHandle<T> {
    /// Sets the destination for the runs to come.
    pub fn set_destination(&mut self, destination: &mut impl Data<Element = T>) {
        self.0.set::<Overwrite<T>>(0, destination);
    }

    /// Sets the value for the runs to come.
    pub fn set_value(&mut self, value: impl Arg<Uniform<T>>) {
        self.0.set(1, value);
    }
}
