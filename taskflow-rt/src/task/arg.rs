//! What can be passed for each kind of kernel parameter.

use crate::data::{Data, Scalar};
use crate::describe::{Argument, Arguments, Binding};
use gpu_kernels::block::param::{AtomicsOf, MatrixOf, ReadTile, WriteTile};
use gpu_kernels::block::{Atomics, Matrix, Tile};
use gpu_kernels::kernel::param::{
    Access, Closure, ConstPointer, Exclusive, MutPointer, Only, Overwrite, Read, Slice, Uniform,
    Write,
};
use gpu_kernels::kernel::sequence::{Overwrites, Reads, Sets, Updates};
use gpu_kernels::{DeviceCopy, HasAtomic, SliceElement};

/// The parameters of a kernel, to be filled.
#[doc(hidden)]
pub struct Slots<'a>(pub(super) &'a mut Arguments);

/// An argument for a kernel parameter of the kind `P`, one of those in [`param`](crate::param).
///
/// | Parameter | Argument |
/// |---|---|
/// | `T` | a `T`, or `&Scalar<T>` |
/// | `&T`, `&[T]`, `*const T`, `&Matrix`, `&Tile` | `&data` |
/// | `&mut T`, `*mut T`, `&[AtomicU32]`, `&mut Tile`, `&Atomics` | `&mut data` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a kernel parameter of the kind `{P}`",
    label = "wrong type of argument",
    note = "`T` takes a `T` or a `&Scalar<T>`; `&T`, `&[T]` and `*const T` take `&buffer`; `&mut T`, `*mut T` and atomics take `&mut buffer`, or `&mut *buffer` if that is a reference already"
)]
pub trait Arg<P> {
    #[doc(hidden)]
    fn into_argument(self) -> Argument<P>;
}

pub(super) fn binding(data: &impl Data, access: Access) -> Binding {
    Binding { region: data.region().clone(), access }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceCopy> Arg<Uniform<T>> for T {
    fn into_argument(self) -> Argument<Uniform<T>> {
        Argument(Ok(Uniform::new(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<F> Arg<Closure<F>> for F {
    fn into_argument(self) -> Argument<Closure<F>> {
        Argument(Ok(Closure(self)))
    }
}

macro_rules! data_arguments {
    ($([$($generics:tt)*] $argument:ty => $parameter:ty: $access:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Arg<$parameter> for $argument {
            fn into_argument(self) -> Argument<$parameter> {
                Argument(Err(binding(self, Access::$access)))
            }
        }
    )*};
}

data_arguments! {
    [T: DeviceCopy] &Scalar<T> => Uniform<T>: Read;
    [T: DeviceCopy] &mut Scalar<T> => Only<T>: Write;
    [T: DeviceCopy] &mut Scalar<T> => Sets<T>: Overwrite;
    [T, D: Data<Element = T>] &D => Read<T>: Read;
    [T, D: Data<Element = T>] &mut D => Write<T>: Write;
    [T, D: Data<Element = T>] &mut D => Overwrite<T>: Overwrite;
    [T, D: Data<Element = T>] &D => Slice<T>: Read;
    [A: SliceElement, D: Data<Element: HasAtomic<Atomic = A>>] &mut D => Slice<A>: Write;
    [T, D: Data<Element = T>] &mut D => Exclusive<T>: Write;
    [T, D: Data<Element = T>] &D => MatrixOf<Matrix<T>>: Read;
    [T, D: Data<Element = T>, const R: usize, const C: usize] &D => ReadTile<Tile<T, R, C>>: Read;
    [T, D: Data<Element = T>, const R: usize, const C: usize] &mut D => WriteTile<Tile<T, R, C>>: Write;
    [T, D: Data<Element = T>] &mut D => AtomicsOf<Atomics<T>>: Write;
    [T, D: Data<Element = T>] &D => Reads<T>: Read;
    [T, D: Data<Element = T>] &mut D => Updates<T>: Write;
    [T, D: Data<Element = T>] &mut D => Overwrites<T>: Overwrite;
    [T, D: Data<Element = T>] &D => ConstPointer<T>: Read;
    [T, D: Data<Element = T>] &mut D => MutPointer<T>: Write;
}
