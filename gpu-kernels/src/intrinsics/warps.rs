//! Votes, matches and reductions within a warp.

use crate::emulator::{exchange, position};
use crate::words::Word;

macro_rules! collective {
    ($instruction:literal) => {
        concat!(
            "%r = call i32 asm sideeffect \"",
            $instruction,
            " $0, $1, $2;\", \"=r,r,r\"(i32 %value, i32 %mask) convergent"
        )
    };
}

/// Leaves in `all` only the lanes that agree with this one on each of these pairs of bits.
macro_rules! match_bits {
    (@ $lanes:literal $bit:literal) => {
        concat!(
            "and.b32 ", $lanes, ", $1, ", $bit, "; setp.ne.u32 on, ", $lanes, ", 0;",
            "vote.sync.ballot.b32 ", $lanes, ", on, -1; @!on not.b32 ", $lanes, ", ", $lanes, ";",
        )
    };
    ($($low:literal $high:literal),*) => {
        concat!($(
            match_bits!(@ "low" $low), match_bits!(@ "high" $high), "lop3.b32 all, all, low, high, 0x80;",
        )*)
    };
}

/// The number and the value of each lane that takes part.
fn numbers(mask: u32, value: u32) -> impl Iterator<Item = (usize, u32)> {
    let lanes = exchange(mask, Word::new(value)).into_iter().enumerate();
    // SAFETY: every lane of this exchange is at the same intrinsic, and so brought a number.
    lanes.filter_map(|(lane, value)| Some((lane, unsafe { value?.assume_init() })))
}

fn lanes_where(mask: u32, value: u32, test: impl Fn(u32) -> bool) -> u32 {
    numbers(mask, value).map(|(lane, value)| u32::from(test(value)) << lane).sum()
}

fn reduced(mask: u32, value: u32, combine: fn(u32, u32) -> u32) -> u32 {
    numbers(mask, value).map(|(_, value)| value).reduce(combine).unwrap_or(value)
}

intrinsics! {
    /// A bit for each lane whose `vote` is not zero.
    fn ballot(mask: u32, vote: u32) -> u32 {
        gpu: "%yes = icmp ne i32 %vote, 0
              %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %yes)",
        cpu: lanes_where(mask, vote, |vote| vote != 0),
    }
    /// A bit for each lane that has this lane's `value`.
    fn raw_match(mask: u32, value: u32) -> u32 {
        gpu: collective!("match.any.sync.b32"),
        cpu: lanes_where(mask, value, |other| other == value),
    }
    fn sync_warp(mask: u32) {
        gpu: effect!("bar.warp.sync $0;", "r", "i32 %mask"),
        cpu: _ = exchange(mask, Word::uninit()),
    }
    /// [`raw_match`] for the whole warp and a `value` of eight bits, by eight votes.
    fn match_byte(value: u32) -> u32 {
        gpu: concat!(
            "%r = call i32 asm sideeffect \"{ .reg .pred on; .reg .b32 low, high, all; mov.b32 all, -1;",
            match_bits!(1 2, 4 8, 16 32, 64 128),
            "mov.b32 $0, all; }\", \"=r,r\"(i32 %value) convergent"
        ),
        cpu: lanes_where(u32::MAX, value, |other| other == value),
    }
    /// On the CPU no two lanes ever run together.
    fn raw_active_lanes() -> u32 {
        gpu: r#"%r = call i32 asm sideeffect "activemask.b32 $0;", "=r"() convergent"#,
        cpu: 1 << position().lane(),
    }

    // These need compute capability 8.0.
    fn raw_reduce_add(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.add.u32"), cpu: reduced(mask, value, u32::wrapping_add) }
    fn raw_reduce_min(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.min.u32"), cpu: reduced(mask, value, u32::min) }
    fn raw_reduce_max(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.max.u32"), cpu: reduced(mask, value, u32::max) }
    fn raw_reduce_and(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.and.b32"), cpu: reduced(mask, value, |a, b| a & b) }
    fn raw_reduce_or(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.or.b32"), cpu: reduced(mask, value, |a, b| a | b) }
    fn raw_reduce_xor(mask: u32, value: u32) -> u32 { gpu: collective!("redux.sync.xor.b32"), cpu: reduced(mask, value, |a, b| a ^ b) }

    /// In a cooperative kernel or a stage, ends this thread if another of its warp has panicked, so that it
    /// never uses what a shuffle read from that one.
    fn require_whole_warp() {
        gpu: concat!(
            "%risk = call i32 @", symbol!(may_panic), "()
            %safe = icmp eq i32 %risk, 0
            br i1 %safe, label %done, label %count
            count:
            %alive = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 true)
            %all = icmp eq i32 %alive, -1
            br i1 %all, label %done, label %leave
            leave:
            call void @", symbol!(exit), "()
            unreachable
            done:"
        ),
        cpu: {},
    }
}
