//! What a closure on the host can be given, and what it then receives.

use super::arg::binding;
use crate::data::{Buffer, Data, Host, Output, Region, Scalar, View};
use crate::describe::Binding;
use crate::error::Result;
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::param::Access;
use std::marker::PhantomData;

/// The form of [`cpu`](crate::cpu), whose closure borrows elements.
pub enum Borrowing {}
/// The form of [`subflow`](crate::subflow), whose closure gets handles to build with.
pub enum Building {}

/// One argument of a CPU task of the form `Form`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of this CPU task",
    note = "`cpu` takes `&host`, `&mut host` and outputs; copy device data to a `Host` first"
)]
pub trait CpuArg<Form> {
    /// The kind of parameter that it fills.
    type Param: CpuParam;
    #[doc(hidden)]
    fn binding(self) -> Binding;
}

/// A kind of parameter of a CPU task's closure.
pub trait CpuParam: 'static {
    /// What the closure receives.
    type Item<'a>;
    /// What the item borrows from, besides the data.
    #[doc(hidden)]
    type Anchor;

    /// # Safety
    ///
    /// The region came from an argument of this kind, and the running task has access to it.
    #[doc(hidden)]
    unsafe fn anchor(region: &Region) -> Result<Self::Anchor>;

    /// # Safety
    ///
    /// It is called once, and the item does not outlive the task.
    #[doc(hidden)]
    unsafe fn item(anchor: &mut Self::Anchor) -> Self::Item<'_>;
}

macro_rules! cpu_params {
    ($(
        $(#[$doc:meta])*
        $name:ident<T: $bound:tt>: $item:ty = |$region:ident| -> $anchor:ty $make:block |$held:ident| $borrow:expr;
    )*) => {$(
        $(#[$doc])*
        pub struct $name<T>(PhantomData<T>);

        #[allow(unused_unsafe, unused_parens, reason = "not every kind needs them")]
        impl<T: $bound> CpuParam for $name<T> {
            type Item<'a> = $item;
            type Anchor = $anchor;

            unsafe fn anchor($region: &Region) -> Result<$anchor> {
                // SAFETY: the run holds the region, and no task that could run now conflicts.
                Ok(unsafe { $make })
            }

            unsafe fn item($held: &mut $anchor) -> Self::Item<'_> {
                // SAFETY: as above.
                unsafe { $borrow }
            }
        }
    )*};
}

cpu_params! {
    /// `&[T]`: host data, to read.
    HostSlice<T: DeviceCopy>: &'a [T] = |region| -> *mut [T] { region.host_slice() } |slice| &**slice;
    /// `&mut [T]`: host data, to read and write.
    HostSliceMut<T: DeviceCopy>: &'a mut [T] = |region| -> *mut [T] { region.host_slice() } |slice| &mut **slice;
    /// `&D`: a handle for a subflow to read through.
    Lent<T: Data>: &'a T = |region| -> T { T::from_region(region.clone()) } |data| &*data;
    /// `&mut D`: a handle for a subflow to write through.
    LentMut<T: Data>: &'a mut T = |region| -> T { T::from_region(region.clone()) } |data| data;
    /// `&T`: an earlier task's output.
    OutputRef<T: 'static>: &'a T = |region| -> *const T {
        (*region.output_cell()).as_ref().ok_or_else(|| region.no_output())?
    } |value| &**value;
    /// `&mut T`: an earlier task's output.
    OutputMut<T: 'static>: &'a mut T = |region| -> *mut T {
        (*region.output_cell()).as_mut().ok_or_else(|| region.no_output())?
    } |value| &mut **value;
    /// `T`: an earlier task's output, which no later one can have.
    OutputTaken<T: 'static>: T = |region| -> Option<T> {
        Some((*region.output_cell()).take().ok_or_else(|| region.no_output())?)
    } |value| value.take().expect("it is asked for once");
}

macro_rules! cpu_arguments {
    ($form:ident: $($data:ident: $shared:ty, $exclusive:ty;)*) => {$(
        cpu_arguments!(@one $form: &$data<T> => $shared: Read);
        cpu_arguments!(@one $form: &mut $data<T> => $exclusive: Write);
    )*};
    (@one $form:ident: $argument:ty => $parameter:ty: $access:ident) => {
        impl<T: DeviceCopy> CpuArg<$form> for $argument {
            type Param = $parameter;

            fn binding(self) -> Binding {
                binding(self, Access::$access)
            }
        }
    };
    ($(@output $argument:ty => $parameter:ident: $access:ident;)*) => {$(
        impl<Form, T: 'static> CpuArg<Form> for $argument {
            type Param = $parameter<T>;

            fn binding(self) -> Binding {
                Binding { region: self.0.clone(), access: Access::$access }
            }
        }
    )*};
}

cpu_arguments! {
    Borrowing:
    Host: HostSlice<T>, HostSliceMut<T>;
    View: HostSlice<T>, HostSliceMut<T>;
}

cpu_arguments! {
    Building:
    Host: Lent<Host<T>>, LentMut<Host<T>>;
    View: Lent<View<T>>, LentMut<View<T>>;
    Buffer: Lent<Buffer<T>>, LentMut<Buffer<T>>;
    Scalar: Lent<Scalar<T>>, LentMut<Scalar<T>>;
}

cpu_arguments! {
    @output &Output<T> => OutputRef: Read;
    @output &mut Output<T> => OutputMut: Write;
    @output Output<T> => OutputTaken: Write;
}

/// `()`, one argument, or a tuple of up to eight, for a CPU task of the form `Form`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an argument, or a tuple of arguments, for this CPU task",
    note = "`cpu` takes `&host`, `&mut host` and outputs; copy device data to a `Host` first"
)]
pub trait CpuArgs<Form> {
    /// The kinds of parameter that they fill, as a tuple.
    type Params;
    #[doc(hidden)]
    fn bindings(self) -> Vec<Option<Binding>>;
}

/// Arguments that `F` can be called with, giving an `R`. The bound is on the arguments so that
/// rustc infers the closure's parameter types.
///
/// # Safety
///
/// Only this crate implements it: the closure is called with the kinds that the arguments fill.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to this CPU task",
    note = "`cpu` takes `&host`, `&mut host` and outputs; copy device data to a `Host` first"
)]
pub unsafe trait CpuCall<Form, F, R>: CpuArgs<Form> {
    /// The kinds of parameter, which outlive the arguments.
    #[doc(hidden)]
    type Caller: Caller<F, R>;
}

/// Kinds of parameter that `F` takes, giving an `R`.
#[allow(unreachable_pub, reason = "Rust 1.88 overlooks that it bounds an associated type")]
pub trait Caller<F, R>: 'static {
    /// Borrows the bindings, and calls the closure.
    ///
    /// # Safety
    ///
    /// The bindings came from arguments of these kinds, and the running task has access to them.
    unsafe fn call(function: &mut F, bindings: &[Option<Binding>]) -> Result<R>;
}

macro_rules! cpu_calls {
    ($A:ident $a:ident) => {
        cpu_calls!(@both $A, $a; $A $a);
        cpu_calls!(@both ($A,), ($a,); $A $a);
        cpu_calls!(@caller $A $a);
    };
    ($($A:ident $a:ident),*) => {
        cpu_calls!(@both ($($A),*), ($($a),*); $($A $a),*);
        cpu_calls!(@caller $($A $a),*);
    };
    (@both $($rest:tt)*) => {
        cpu_calls!(@form Borrowing $($rest)*);
        cpu_calls!(@form Building $($rest)*);
    };
    (@form $form:ident $args:ty, $pattern:tt; $($A:ident $a:ident),*) => {
        impl<$($A: CpuArg<$form>),*> CpuArgs<$form> for $args {
            type Params = ($($A::Param,)*);

            #[inline]
            fn bindings(self) -> Vec<Option<Binding>> {
                let $pattern = self;
                vec![$(Some($a.binding())),*]
            }
        }

        // SAFETY: the caller is the arguments' own kinds.
        unsafe impl<F, R, $($A: CpuArg<$form>),*> CpuCall<$form, F, R> for $args
        where
            F: for<'a> FnMut($(<$A::Param as CpuParam>::Item<'a>),*) -> R,
        {
            type Caller = Self::Params;
        }
    };
    (@caller $($P:ident $p:ident),*) => {
        #[allow(unused_unsafe, unused_mut, unused_variables, reason = "there may be no arguments")]
        impl<F, R, $($P: CpuParam),*> Caller<F, R> for ($($P,)*)
        where
            F: for<'a> FnMut($($P::Item<'a>),*) -> R,
        {
            #[inline]
            unsafe fn call(function: &mut F, bindings: &[Option<Binding>]) -> Result<R> {
                let mut regions = bindings.iter().flatten().map(|binding| &binding.region);
                // SAFETY: the caller's promise. `R` cannot borrow from the items.
                unsafe {
                    $(let mut $p = $P::anchor(regions.next().expect("a binding for each argument"))?;)*
                    Ok(function($($P::item(&mut $p)),*))
                }
            }
        }
    };
}

cpu_calls!();
gpu_kernels::for_each_arity!(cpu_calls);
