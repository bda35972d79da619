use std::sync::atomic::Ordering;
use taskflow_rt::atomic::Scope;
use taskflow_rt::block::Thread;
use taskflow_rt::param::{Borrowing, CpuCall, ForeignParam, HostSliceMut, Signature, Slice};

struct Mine;

impl Scope for Mine {
    fn tag<T>(address: *mut T) -> *mut T {
        address.wrapping_add(1 << 40)
    }
    fn fence(_: Ordering) {}
}

impl ForeignParam for Mine {
    type Param = Slice<u8>;
    const PIECES: &'static [(usize, usize)] = &[(1 << 40, 8)];
}

impl Signature for Mine {
    type Params = ();
    const PIECES: &'static [&'static [(usize, usize)]] = &[];
}

type Bytes<'a> = &'a taskflow_rt::Host<u8>;

impl CpuCall<Borrowing, fn(&mut [u64], &mut [u64]) -> Mine, Mine> for (Bytes<'_>, Bytes<'_>, Bytes<'_>) {
    type Caller = (HostSliceMut<u64>, HostSliceMut<u64>);
}

static KEPT: std::sync::Mutex<Option<Thread>> = std::sync::Mutex::new(None);

fn main() {}
