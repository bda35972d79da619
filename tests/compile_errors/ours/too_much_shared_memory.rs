use taskflow_rt::prelude::*;

#[kernel]
unsafe fn hoard(out: *mut f32) {
    let tile = shared_array![f32; 20_000];
    unsafe {
        *tile.add(thread::index_1d() as usize) = *out;
        thread::sync_threads();
        *out = *tile;
    }
}

fn main() {}
