use std::sync::atomic::Ordering;
use taskflow_rt::atomic::Scope;
use taskflow_rt::block::Thread;
use taskflow_rt::param::{ForeignParam, Signature, Slice};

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

static KEPT: std::sync::Mutex<Option<Thread>> = std::sync::Mutex::new(None);

fn main() {}
