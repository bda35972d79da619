//! Closures as kernels.
//!
//! Each constructor has two bounds on its arguments. The first lists their kinds. The second, on
//! the arguments and not on the closure, is what lets rustc infer the closure's parameter types.

use super::arg::Slots;
use super::handle::typed_handle;
use super::{Arg, Task};
use crate::data::{Buffer, Data, Host, Scalar, View};
use crate::describe::Argument;
use gpu_kernels::kernel::builtin::{ForEach, Single, Transform};
use gpu_kernels::kernel::param::{
    Closure, Exclusive, Only, Overwrite, Param, Position, Read, Slice, Uniform, Write,
};
use gpu_kernels::kernel::{Kernel, KernelInfo};
use gpu_kernels::{DeviceCopy, HasAtomic};

/// Gives a closure a value that its handle can change, as a capture cannot be.
#[derive(Clone, Copy, Debug)]
pub struct Value<T>(pub T);

/// Gives each call of a [`for_each`] closure all of `&data`, as a `&[T]`.
#[derive(Debug)]
pub struct Whole<'a, D>(pub &'a D);

/// Gives each call of a [`for_each`] closure all of `&mut data`, as a slice of atomics.
///
/// It wraps an argument. [`Atomics`](crate::block::Atomics) is a cooperative kernel's parameter.
#[derive(Debug)]
pub struct Atomic<'a, D>(pub &'a mut D);

/// Gives each call of a [`for_each`] closure its [`Index`](crate::Index).
#[derive(Clone, Copy, Debug)]
pub struct Indices;

/// One argument of [`for_each`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of `for_each`",
    note = "pass `&data`, `&mut data`, `&scalar`, `Value(v)`, `Whole(&data)`, `Atomic(&mut data)` or `Indices`"
)]
pub trait ForEachArg {
    /// The kind of parameter that it fills.
    type Param: Param;
    #[doc(hidden)]
    fn into_argument(self) -> Argument<Self::Param>;
}

/// One argument of [`single`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of `single`",
    note = "pass `&data`, `&mut data`, `&scalar`, `&mut scalar` or `Value(v)`"
)]
pub trait SingleArg {
    /// The kind of parameter that it fills.
    type Param: Param;
    #[doc(hidden)]
    fn into_argument(self) -> Argument<Self::Param>;
}

macro_rules! closure_arguments {
    ($trait:ident: $([$($generics:tt)*] $argument:ty => $parameter:ty $(, by .$field:tt)?;)*) => {$(
        impl<$($generics)*> $trait for $argument {
            type Param = $parameter;

            fn into_argument(self) -> Argument<$parameter> {
                Arg::into_argument(self$(.$field)?)
            }
        }
    )*};
}

closure_arguments! {
    ForEachArg:
    [T: DeviceCopy] &Buffer<T> => Read<T>;
    [T: DeviceCopy] &Host<T> => Read<T>;
    [T: DeviceCopy] &View<T> => Read<T>;
    [T: DeviceCopy] &Scalar<T> => Uniform<T>;
    [D: Data] &mut D => Write<D::Element>;
    [T: DeviceCopy] Value<T> => Uniform<T>, by .0;
    [D: Data] Whole<'_, D> => Slice<D::Element>, by .0;
    [D: Data<Element: HasAtomic>] Atomic<'_, D> => Slice<<D::Element as HasAtomic>::Atomic>, by .0;
}

impl ForEachArg for Indices {
    type Param = Position;

    fn into_argument(self) -> Argument<Position> {
        Argument(Ok(Position))
    }
}

closure_arguments! {
    SingleArg:
    [T: DeviceCopy] &Buffer<T> => Slice<T>;
    [T: DeviceCopy] &Host<T> => Slice<T>;
    [T: DeviceCopy] &View<T> => Slice<T>;
    [T: DeviceCopy] &Scalar<T> => Uniform<T>;
    [T: DeviceCopy] &mut Buffer<T> => Exclusive<T>;
    [T: DeviceCopy] &mut Host<T> => Exclusive<T>;
    [T: DeviceCopy] &mut View<T> => Exclusive<T>;
    [T: DeviceCopy] &mut Scalar<T> => Only<T>;
    [T: DeviceCopy] Value<T> => Uniform<T>, by .0;
}

/// One argument, or a tuple of up to eight, for a closure kernel of the form `Form`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an argument, or a tuple of arguments, for this kind of closure"
)]
pub trait ClosureArgs<Form> {
    /// The kinds of parameter that they fill, as a tuple.
    type Params;
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    fn bind(self, slots: Slots<'_>);
}

/// Arguments for which `F` is a closure of the form `Form`.
///
/// # Safety
///
/// Only this crate implements it: the kernel has no parameter that is left unfilled.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to this closure kernel",
    note = "the function's documentation lists the arguments that it takes"
)]
pub unsafe trait ClosureCall<Form, F>: ClosureArgs<Form> {
    #[doc(hidden)]
    fn kernel() -> &'static KernelInfo;
}

/// The form of [`for_each`].
pub enum EachElement {}
/// The form of [`single`].
pub enum Once {}
/// The form of [`transform`], with elements of the type `U` as its result.
pub struct Giving<U>(U);

/// The items of [`ClosureArgs`] that fill the parameters, for arguments that match `$pattern`.
macro_rules! bind_in_order {
    ($pattern:tt; $($a:ident = $argument:expr),*) => {
        const COUNT: usize = [$(stringify!($a)),*].len();

        fn bind(self, slots: Slots<'_>) {
            let $pattern = self;
            let mut positions = 0..;
            $(slots.0.set(positions.next().unwrap_or_default(), $argument);)*
        }
    };
}

pub(super) use {bind_in_order, closure_arguments};

macro_rules! closure_forms {
    ($A:ident $a:ident) => {
        closure_forms!(@both $A, $a; $A $a);
        closure_forms!(@both ($A,), ($a,); $A $a);
        closure_forms!(@transform &$A, $a; $A $a);
        closure_forms!(@transform (&$A,), ($a,); $A $a);
    };
    ($($A:ident $a:ident),*) => {
        closure_forms!(@both ($($A),*), ($($a),*); $($A $a),*);
        closure_forms!(@transform ($(&$A),*), ($($a),*); $($A $a),*);
    };
    (@both $($rest:tt)*) => {
        closure_forms!(@apply EachElement ForEachArg ForEach $($rest)*);
        closure_forms!(@apply Once SingleArg Single $($rest)*);
    };
    (@apply $form:ident $arg:ident $kernel:ident $args:ty, $pattern:tt; $($A:ident $a:ident),*) => {
        impl<$($A: $arg),*> ClosureArgs<$form> for $args {
            type Params = ($($A::Param,)*);
            bind_in_order!($pattern; $($a = $arg::into_argument($a)),*);
        }

        // SAFETY: the kernel takes these arguments, and then the closure.
        unsafe impl<F, $($A: $arg),*> ClosureCall<$form, F> for $args
        where
            F: for<'a> Fn($(<$A::Param as Param>::Item<'a>),*) + Copy + Send + Sync + 'static,
        {
            fn kernel() -> &'static KernelInfo {
                $kernel::<F, Self::Params>::info()
            }
        }
    };
    (@transform $args:ty, $pattern:tt; $($A:ident $a:ident),*) => {
        impl<U, $($A: Data),*> ClosureArgs<Giving<U>> for $args {
            type Params = ($(Read<$A::Element>,)*);
            bind_in_order!($pattern; $($a = Arg::<Read<$A::Element>>::into_argument($a)),*);
        }

        // SAFETY: the kernel takes these inputs, the output, and then the closure.
        unsafe impl<F, U: DeviceCopy, $($A: Data),*> ClosureCall<Giving<U>, F> for $args
        where
            F: Fn($($A::Element),*) -> U + Copy + Send + Sync + 'static,
        {
            fn kernel() -> &'static KernelInfo {
                Transform::<F, ($($A::Element,)*), U>::info()
            }
        }
    };
}

gpu_kernels::for_each_arity!(closure_forms);

fn task<Form, A: ClosureCall<Form, F>, F: Copy + Send + Sync + 'static, H>(
    args: A,
    function: F,
    wrap: fn(super::Handle) -> H,
) -> Task<'static, H> {
    let task = Task::__kernel(A::kernel(), wrap).edit(|arguments| args.bind(Slots(arguments)));
    let last = task.detail.as_ref().map_or(0, |detail| detail.arguments.bindings.len() - 1);
    task.__bind::<Closure<F>>(last, function)
}

/// A kernel that calls `function` for each element. `args` is one of these, or a tuple of them:
///
/// | Argument | The closure gets |
/// |---|---|
/// | `&data` | `&T`, its own element |
/// | `&mut data` | `&mut T`, its own element |
/// | `&scalar`, [`Value(v)`](Value) | `T` |
/// | [`Whole(&data)`](Whole) | `&[T]` |
/// | [`Atomic(&mut data)`](Atomic) | `&[AtomicU32]` or its like |
/// | [`Indices`] | [`Index`](crate::Index) |
///
/// The closure may capture plain values, with `move`. Capturing a reference is a build error.
pub fn for_each<A, F>(args: A, function: F) -> Task<'static, ClosureHandle<EachElement, A::Params>>
where
    A: ClosureCall<EachElement, F>,
    F: Copy + Send + Sync + 'static,
{
    task(args, function, ClosureHandle::new)
}

/// A kernel that calls `function` once, on one thread of the device. `args` is one of these, or a
/// tuple of them:
///
/// | Argument | The closure gets |
/// |---|---|
/// | `&data`, `&mut data` | `&[T]`, `&mut [T]` |
/// | `&scalar`, [`Value(v)`](Value) | `T` |
/// | `&mut scalar` | `&mut T` |
pub fn single<A, F>(args: A, function: F) -> Task<'static, ClosureHandle<Once, A::Params>>
where
    A: ClosureCall<Once, F>,
    F: Copy + Send + Sync + 'static,
{
    task(args, function, ClosureHandle::new)
}

/// A kernel that sets each element of `output` to `function` of the elements of `inputs`, which is
/// `&data` or a tuple of those.
pub fn transform<A, U, F>(
    inputs: A,
    output: &mut impl Data<Element = U>,
    function: F,
) -> Task<'static, TransformHandle<A::Params, U>>
where
    A: ClosureCall<Giving<U>, F>,
    U: DeviceCopy,
    F: Copy + Send + Sync + 'static,
{
    task(inputs, function, TransformHandle::new).__bind::<Overwrite<U>>(A::COUNT, output)
}

typed_handle! {
    /// Changes the arguments of a [`for_each`], a [`single`] or a [`capture`](crate::capture()) between runs.
    ClosureHandle<Form, P>
}

impl<Form, P> ClosureHandle<Form, P> {
    /// Sets all the arguments for the runs to come.
    pub fn set_args(&mut self, args: impl ClosureArgs<Form, Params = P>) {
        self.0.edit(|arguments| args.bind(Slots(arguments)));
    }
}

typed_handle! {
    /// Changes the data of a [`transform`] between runs.
    TransformHandle<P, U>
}

impl<P, U: DeviceCopy> TransformHandle<P, U> {
    /// Sets the inputs for the runs to come.
    pub fn set_inputs(&mut self, inputs: impl ClosureArgs<Giving<U>, Params = P>) {
        self.0.edit(|arguments| inputs.bind(Slots(arguments)));
    }

    /// Sets the output for the runs to come.
    pub fn set_output(&mut self, output: &mut impl Data<Element = U>) {
        // Only the closure comes after it.
        self.0.edit(|arguments| {
            arguments.set::<Overwrite<U>>(arguments.bindings.len() - 2, Arg::into_argument(output))
        });
    }
}
