//! The [built-in kernels](super::builtin) that the runtime adds to graphs, with their arguments.

use super::builtin::Builtin;
use super::{Function, Gpu, Stream};
use crate::error::Result;
use gpu_kernels::kernel::{PanicRecord, PanicReport};
use std::mem::offset_of;

/// The most parameters of any of them.
pub(super) const WORDS: usize = 11;

/// The steering kernel's last word, which says whom it tells its choice.
enum Told {
    Nobody,
    /// The first word is a conditional node's handle.
    Node,
    /// The first word is an address.
    Host,
}

const _: () = assert!(
    offset_of!(PanicRecord, failed) == 0
        && offset_of!(PanicRecord, report) == 8
        && offset_of!(PanicRecord, run_failed) == 16
        && offset_of!(PanicReport, panicked) == 0
        && offset_of!(PanicReport, task) == 8,
    "the PTX has these offsets"
);

/// One of these kernels, with its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Helper {
    pub(super) function: Function,
    pub(super) words: [u64; WORDS],
    /// The conditional node whose handle belongs in the first word.
    pub(super) target: Option<u32>,
    /// The further parameter of a steering kernel that has fused steps.
    pub(super) extra: *const u8,
}

impl Helper {
    /// A steering kernel with fused steps, in place of `plain`. With none, it does not steer.
    pub(crate) fn fused(plain: Option<Self>, function: Function, extra: *const u8) -> Self {
        let (words, target) = plain.map_or(([0; WORDS], None), |plain| (plain.words, plain.target));
        Self { function, words, target, extra }
    }
}

/// What a steering kernel does with its key.
#[derive(Clone, Copy)]
pub(crate) enum Steer {
    /// Picks a body. The scratch memory has each case's least key, greatest key and body.
    Choose { cases: usize },
    /// Starts a loop that has as many passes left as the key is above zero.
    Enter,
    /// Follows a pass, and goes before the one of this number. A scalar is read again; otherwise a
    /// loop that `counts` has one pass fewer left.
    Next { counts: bool, pass: usize },
}

impl Steer {
    /// A loop's scratch memory: the passes left, the next pass, when it last asked the host, and a
    /// panic record whose flag is set once no pass is left.
    pub(crate) const LOOP_WORDS: usize = 6;
    pub(crate) const PASS_WORD: usize = 1;
    pub(crate) const RECORD_WORD: usize = 3;
}

/// Where a steering kernel finds its key.
pub(crate) struct KeySource {
    pub(crate) address: usize,
    /// The bytes there; zero if the key is `constant`.
    pub(crate) width: usize,
    pub(crate) constant: u64,
    pub(crate) zero: u64,
}

impl Gpu {
    pub(super) fn helper(&'static self, kernel: Builtin, arguments: &[u64]) -> Result<Helper> {
        let mut words = [0; WORDS];
        words[..arguments.len()].copy_from_slice(arguments);
        Ok(Helper { function: self.builtin(kernel)?, words, target: None, extra: std::ptr::null() })
    }
}

impl Stream {
    /// Tells the host that the graph has ended.
    pub(crate) fn signal(&self) -> Result<Helper> {
        self.gpu().helper(Builtin::Signal, &[self.done_address() as u64])
    }

    /// Fails as `node`, in the panic record at `record`, if the number at `count` exceeds `most`.
    pub(crate) fn guard(
        &self,
        record: usize,
        (count, most): (usize, usize),
        node: usize,
    ) -> Result<Helper> {
        let words = [count, most, record, node].map(|word| word as u64);
        self.gpu().helper(Builtin::Guard, &words)
    }

    /// Steers the conditional node `target`, if there is one. After a failure or a cancellation, that
    /// runs no body.
    pub(crate) fn steer(
        &self,
        target: Option<u32>,
        key: KeySource,
        scratch: usize,
        steer: Steer,
    ) -> Result<Helper> {
        let (mode, operand) = match steer {
            Steer::Choose { cases } => (0, cases),
            Steer::Enter => (1, 0),
            Steer::Next { counts, pass } => (2 + usize::from(counts), pass),
        };
        let KeySource { address, width, constant, zero } = key;
        let (failed, cancel) = (self.panic_record().addr(), self.cancel_address());
        let words = [
            0,
            failed,
            cancel,
            address,
            width,
            constant as usize,
            zero as usize,
            scratch,
            mode,
            operand,
            if target.is_some() { Told::Node } else { Told::Nobody } as usize,
        ];
        let helper = self.gpu().helper(Builtin::Steer, &words.map(|word| word as u64))?;
        Ok(Helper { target, ..helper })
    }

    /// The same kernel, which leaves as the [`choice`](Self::choice) what it would tell a conditional node.
    pub(crate) fn to_host(&self, mut helper: Helper) -> Helper {
        if helper.target.take().is_some() {
            helper.words[0] = self.choice_address() as u64;
            helper.words[WORDS - 1] = Told::Host as u64;
        }
        helper
    }
}
