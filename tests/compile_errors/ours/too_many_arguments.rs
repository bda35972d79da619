use taskflow_rt::prelude::*;

#[kernel]
fn look_up(table: [u8; 40_000], x: &mut u8) {
    *x = table[usize::from(*x)];
}

fn main() {}
