//! Tasks that record what a closure enqueues on a CUDA stream.

use super::arg::Slots;
use super::closure::{ClosureArgs, ClosureHandle, Value, bind_in_order, closure_arguments};
use super::routine::{Operands, unbound};
use super::{Arg, Outcome, Task};
use crate::data::Data;
use crate::describe::{Argument, Arguments, Launches, Routine};
use crate::error::{Error, Result, fail};
use crate::executor::Threads;
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::Args;
use gpu_kernels::kernel::param::{Closure, Param};
use gpu_kernels::kernel::sequence::{Reads, Updates};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

/// A `CUstream`, or `None` on a CPU device.
type Stream = Option<*mut c_void>;

/// The kind of one parameter of [`capture`].
pub trait CaptureParam: Param + Operands {
    /// What the closure gets.
    type Raw;
    #[doc(hidden)]
    fn raw(self) -> Self::Raw;
}

impl<T: DeviceCopy> CaptureParam for Reads<T> {
    type Raw = *const [T];

    fn raw(self) -> *const [T] {
        Updates(self.0).raw()
    }
}

impl<T: DeviceCopy> CaptureParam for Updates<T> {
    type Raw = *mut [T];

    fn raw(self) -> *mut [T] {
        slice_from_raw_parts_mut(self.0.address, self.0.len)
    }
}

impl<T: DeviceCopy> CaptureParam for Closure<T> {
    type Raw = T;

    fn raw(self) -> T {
        self.0
    }
}

/// One argument of [`capture`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of `capture`",
    note = "pass `&data`, `&mut data` or `Value(v)`"
)]
pub trait CaptureArg {
    /// The kind of parameter that it fills.
    type Param: CaptureParam;
    #[doc(hidden)]
    fn into_argument(self) -> Argument<Self::Param>;
}

closure_arguments! {
    CaptureArg:
    [D: Data] &D => Reads<D::Element>;
    [D: Data] &mut D => Updates<D::Element>;
    [T: DeviceCopy] Value<T> => Closure<T>, by .0;
}

/// The form of [`capture`].
pub enum Recorded {}

/// Arguments for which `F` is a closure of [`capture`] that returns `R`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to this closure by `capture`",
    note = "the closure takes the stream, and then one parameter for each argument"
)]
pub trait CaptureCall<F, R>: ClosureArgs<Recorded, Params: Operands> {
    #[doc(hidden)]
    const CALL: fn(&F, Stream, Self::Params) -> R;
}

macro_rules! capture_forms {
    ($A:ident $a:ident) => {
        capture_forms!(@form $A, $a; $A $a);
        capture_forms!(@form ($A,), ($a,); $A $a);
    };
    ($($A:ident $a:ident),*) => {
        capture_forms!(@form ($($A),*), ($($a),*); $($A $a),*);
    };
    (@form $args:ty, $pattern:tt; $($A:ident $a:ident),*) => {
        impl<$($A: CaptureArg),*> ClosureArgs<Recorded> for $args {
            type Params = ($($A::Param,)*);
            bind_in_order!($pattern; $($a = CaptureArg::into_argument($a)),*);
        }

        impl<F, R, $($A: CaptureArg),*> CaptureCall<F, R> for $args
        where
            F: Fn(Stream, $(<$A::Param as CaptureParam>::Raw),*) -> R,
        {
            const CALL: fn(&F, Stream, Self::Params) -> R =
                |function, stream, ($($a,)*)| function(stream, $($a.raw()),*);
        }
    };
}

gpu_kernels::for_each_arity!(capture_forms);

struct Capture<P, F>(F, PhantomData<fn(P)>);

impl<P: Operands, F: Fn(Stream, P) -> Result<()>> Capture<P, F> {
    /// # Safety
    ///
    /// That of [`Routine`].
    unsafe fn call(&self, args: *const u8, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.0(stream, unsafe { (*args.cast::<Args<P>>()).params })
    }
}

impl<P: Operands, F: Fn(Stream, P) -> Result<()> + Send + Sync> Routine for Capture<P, F> {
    fn name(&self) -> &'static str {
        "capture"
    }

    fn parameters(&self) -> &[&'static str] {
        &[]
    }

    fn is_foreign(&self) -> bool {
        true
    }

    unsafe fn check(&self, _: *const u8, arguments: &Arguments) -> Result<()> {
        match arguments.data().find(|(_, data)| !data.region.layout().is_dense()) {
            Some((position, _)) => fail!(
                Shape,
                "{} is passed as an address and a length, so it must be contiguous, but this view has gaps",
                arguments.parameter(position)
            ),
            None => Ok(()),
        }
    }

    unsafe fn plan(&self, args: *const u8, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise, and that of the caller of `capture`.
        unsafe { launches.capture(|stream| self.call(args, Some(stream))) }
    }

    unsafe fn run_on_cpu(&self, args: *const u8, _: Threads<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.call(args, None) }
    }
}

/// A device task that does whatever `function` enqueues on a CUDA stream, so that calls of cuFFT,
/// cuSPARSE and their like can join a flow.
///
/// The closure gets the stream, and then one parameter for each of `args`, which is one of these
/// or a tuple of them. The data must be contiguous, and no prefix.
///
/// | Argument | The closure gets |
/// |---|---|
/// | `&data` | `*const [T]`: its address on the device, and its length |
/// | `&mut data` | `*mut [T]` |
/// | [`Value(v)`](Value) | `T` |
///
/// **On a GPU** the stream is `Some` of a `CUstream`, which is also a `cudaStream_t`, and the GPU's
/// primary context is current. The closure is called when the flow is built, and what it enqueues
/// is replayed by every run. It is called again when an argument or a length has changed, and
/// whenever else the graph must be remade. It may enqueue kernels, copies and memsets. Anything
/// else, such as synchronising or allocating, is an error of the task.
///
/// **On a CPU device** the stream is `None`, and the addresses are the host's. The closure is called
/// in every run, and must do the work at once or return an error.
///
/// It returns nothing, or a `Result<(), BoxError>`. An error or a panic fails the task.
///
/// # Safety
///
/// The work must touch nothing but its arguments, as they are declared, and memory that the closure
/// keeps alive and that no other work uses at the same time. It must leave valid values in them.
/// On a GPU the closure itself must not touch the data, nor end the capture or destroy the stream.
///
/// That must hold for every argument and length that `set_args` and `set_len` may give it, so check
/// lengths in the closure. On a GPU it must also hold after an earlier kernel has failed, since the
/// work then runs on inputs that may not have been written.
pub unsafe fn capture<A, F, R>(
    args: A,
    function: F,
) -> Task<'static, ClosureHandle<Recorded, A::Params>>
where
    A: CaptureCall<F, R>,
    F: Send + Sync + 'static,
    R: Outcome<Value = ()> + 'static,
{
    let call = A::CALL;
    let run = move |stream, params| {
        call(&function, stream, params).into_result().map_err(Error::from_task)
    };
    let mut arguments = unbound::<A::Params>(Arc::new(Capture(run, PhantomData)));
    args.bind(Slots(&mut arguments));
    Task::on_device(arguments, ClosureHandle::new)
}
