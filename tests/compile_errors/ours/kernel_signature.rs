use taskflow_rt::prelude::*;

#[kernel]
async fn everything_wrong<'a>(all: &'a mut [f32], pointer: *const f32, function: impl Fn()) -> f32 {
    0.0
}

#[kernel]
fn no_elements(a: f32, table: &[f32]) {}

#[kernel]
unsafe fn raw(i: Index, one: &f32, all: &mut [f32]) {}

#[kernel(fast)]
fn with_options(x: &mut f32) {}

#[kernel]
#[target_feature(enable = "avx2")]
fn host_only(x: &mut f32) {}

#[kernel]
unsafe fn second_launch(launch: u32, x: *mut u32) {}

#[kernel]
fn unnamed_type(x: &impl Copy, y: &mut f32) {}

fn main() {
    // A use of a broken kernel adds no error of its own.
    let _ = no_elements(1.0, &Host::from(vec![1.0f32]));
}
