//! A thread's position, and barriers.

use super::Address;
use crate::emulator::{self, position};
use std::panic::Location;
use std::time::{SystemTime, UNIX_EPOCH};

fn no_such_launch() -> u32 {
    unreachable!("on the CPU, loops take the place of these threads")
}

intrinsics! {
    // For our own code in kernels that are not raw. Of those, only stages are emulated.
    fn grid_x() -> u32 { gpu: register!("ctaid.x"), cpu: position().block[0] }
    fn grid_y() -> u32 { gpu: register!("ctaid.y"), cpu: no_such_launch() }
    fn grid_z() -> u32 { gpu: register!("ctaid.z"), cpu: no_such_launch() }
    fn grid_width() -> u32 { gpu: register!("nctaid.x"), cpu: position().grid.blocks[0] }
    fn grid_height() -> u32 { gpu: register!("nctaid.y"), cpu: no_such_launch() }
    fn thread_x() -> u32 { gpu: register!("tid.x"), cpu: position().thread[0] }
    fn thread_y() -> u32 { gpu: register!("tid.y"), cpu: no_such_launch() }

    /// Does nothing, but keeps its caller out of other kinds of kernel.
    fn raw_only() { gpu: "", cpu: {} }

    fn raw_thread_idx_x() -> u32 { gpu: register!("tid.x"), cpu: position().thread[0] }
    fn raw_thread_idx_y() -> u32 { gpu: register!("tid.y"), cpu: position().thread[1] }
    fn raw_thread_idx_z() -> u32 { gpu: register!("tid.z"), cpu: position().thread[2] }
    fn raw_block_idx_x() -> u32 { gpu: register!("ctaid.x"), cpu: position().block[0] }
    fn raw_block_idx_y() -> u32 { gpu: register!("ctaid.y"), cpu: position().block[1] }
    fn raw_block_idx_z() -> u32 { gpu: register!("ctaid.z"), cpu: position().block[2] }
    fn raw_block_dim_x() -> u32 { gpu: register!("ntid.x"), cpu: position().grid.threads[0] }
    fn raw_block_dim_y() -> u32 { gpu: register!("ntid.y"), cpu: position().grid.threads[1] }
    fn raw_block_dim_z() -> u32 { gpu: register!("ntid.z"), cpu: position().grid.threads[2] }
    fn raw_grid_dim_x() -> u32 { gpu: register!("nctaid.x"), cpu: position().grid.blocks[0] }
    fn raw_grid_dim_y() -> u32 { gpu: register!("nctaid.y"), cpu: position().grid.blocks[1] }
    fn raw_grid_dim_z() -> u32 { gpu: register!("nctaid.z"), cpu: position().grid.blocks[2] }
    fn raw_lane_id() -> u32 { gpu: register!("laneid"), cpu: position().lane() }

    /// `place` is a `Location`.
    fn raw_sync_threads(place: Address) {
        gpu: effect!("barrier.sync 0;"),
        // SAFETY: the caller's promise.
        cpu: _ = emulator::barrier(false, unsafe { &*place.cast() }),
    }
    /// A barrier that counts the threads whose `vote` is not zero. On the CPU, `place` is a `Location`.
    fn sync_count(vote: u32, place: Address) -> u32 {
        gpu: r#"%r = call i32 asm sideeffect
                "{ .reg .pred yes; setp.ne.u32 yes, $1, 0; barrier.red.popc.u32 $0, 0, yes; }",
                "=r,r,~{memory}"(i32 %vote) convergent"#,
        // SAFETY: the caller's promise.
        cpu: emulator::barrier(vote != 0, unsafe { &*place.cast() }),
    }
    /// The barrier of a cooperative kernel or a stage. A thread that panics has ended and is not counted, and
    /// then all the others end here, before they could read what it never wrote.
    fn sync_block(threads: u32) {
        gpu: concat!(
            "%risk = call i32 @", symbol!(may_panic), "()
            %safe = icmp eq i32 %risk, 0
            br i1 %safe, label %plain, label %counted
            plain:\n", effect!("barrier.sync 0;"), "
            br label %done
            counted:
            %alive = call i32 @", symbol!(sync_count), "(i32 1, ptr null)
            %all = icmp eq i32 %alive, %threads
            br i1 %all, label %done, label %leave
            leave:
            call void @", symbol!(exit), "()
            unreachable
            done:"
        ),
        cpu: _ = (threads, emulator::barrier(false, Location::caller())),
    }
    /// For a thread that waits for another block: ends it if that block may have panicked, which
    /// `flag` tells.
    fn leave_if_failed(flag: Address) {
        gpu: concat!(
            "%risk = call i32 @", symbol!(may_panic), "()
            %safe = icmp eq i32 %risk, 0
            br i1 %safe, label %done, label %look
            look:
            %failed = load volatile i32, ptr %flag, align 4
            %fine = icmp eq i32 %failed, 0
            br i1 %fine, label %done, label %leave
            leave:
            call void @", symbol!(exit), "()
            unreachable
            done:"
        ),
        cpu: { _ = flag; unreachable!("on the CPU, the blocks that a stage waits for have ended") },
    }

    fn raw_nanosleep(nanoseconds: u32) {
        gpu: effect!("nanosleep.u32 $0;", "r", "i32 %nanoseconds"),
        cpu: { _ = nanoseconds; emulator::pause() },
    }
    fn raw_clock() -> u64 {
        gpu: r#"%r = call i64 asm sideeffect "mov.u64 $0, %clock64;", "=l"()"#,
        cpu: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64),
    }
    fn raw_breakpoint() { gpu: effect!("brkpt;"), cpu: {} }
}
