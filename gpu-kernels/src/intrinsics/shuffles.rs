//! Reading another lane's value.

use crate::emulator::{exchange, position};
use crate::words::{Word, Words};
use std::mem::MaybeUninit;

/// Which lane a shuffle reads.
#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Idx,
    Up,
    Down,
    Xor,
}

impl Shuffle {
    /// `None` if that lane is outside what `lane` may read.
    #[inline(always)]
    pub(crate) fn source(self, lane: u32, by: u32, width: u32) -> Option<u32> {
        let (by, within) = (by % 32, width.wrapping_sub(1));
        let (first, last) = (lane & !within, lane | within);
        match self {
            Self::Idx => Some(first | by & within),
            Self::Up => lane.checked_sub(by).filter(|&from| from >= first),
            Self::Down => Some(lane.wrapping_add(by)).filter(|&from| from <= last),
            Self::Xor => Some(lane ^ by).filter(|&from| from <= last),
        }
    }

    /// Moves a value of any size, a word at a time.
    ///
    /// # Safety
    ///
    /// That of [`warp`](crate::warp), except that the result is only valid if the lane that is read takes part.
    #[inline(always)]
    pub(crate) unsafe fn apply<T: Copy>(
        self,
        mask: u32,
        value: T,
        by: u32,
        width: u32,
    ) -> MaybeUninit<T> {
        let mut padded = Words::new(MaybeUninit::new(value));
        for at in 0..Words::<T>::COUNT {
            // SAFETY: the word is within `padded`, and the rest is the caller's promise.
            unsafe {
                let word = padded.at(at);
                *word = match self {
                    Self::Idx => shuffle_idx(mask, *word, by, width),
                    Self::Up => shuffle_up(mask, *word, by, width),
                    Self::Down => shuffle_down(mask, *word, by, width),
                    Self::Xor => shuffle_xor(mask, *word, by, width),
                };
            }
        }
        padded.0
    }
}

/// A shuffle whose groups have `%width` lanes. `$edge` is the last lane of a group, or the first.
macro_rules! shuffle {
    ($mode:literal, $edge:literal) => {
        concat!(
            "%gaps = sub i32 32, %width
            %groups = shl i32 %gaps, 8
            %limits = or i32 %groups, ",
            $edge,
            "
            %r = call i32 @llvm.nvvm.shfl.sync.",
            $mode,
            ".i32(i32 %mask, i32 %value, i32 %by, i32 %limits)"
        )
    };
}

fn shuffled(mode: Shuffle, mask: u32, value: Word, by: u32, width: u32) -> Word {
    let from = mode.source(position().lane(), by, width);
    let lanes = exchange(mask, value);
    from.and_then(|from| lanes[from as usize]).unwrap_or(value)
}

intrinsics! {
    fn shuffle_idx(mask: u32, value: Word, by: u32, width: u32) -> Word {
        gpu: shuffle!("idx", 31),
        cpu: shuffled(Shuffle::Idx, mask, value, by, width),
    }
    fn shuffle_up(mask: u32, value: Word, by: u32, width: u32) -> Word {
        gpu: shuffle!("up", 0),
        cpu: shuffled(Shuffle::Up, mask, value, by, width),
    }
    fn shuffle_down(mask: u32, value: Word, by: u32, width: u32) -> Word {
        gpu: shuffle!("down", 31),
        cpu: shuffled(Shuffle::Down, mask, value, by, width),
    }
    fn shuffle_xor(mask: u32, value: Word, by: u32, width: u32) -> Word {
        gpu: shuffle!("bfly", 31),
        cpu: shuffled(Shuffle::Xor, mask, value, by, width),
    }
}
