use taskflow_rt::prelude::*;

fn main() {
    let _ = flow! {
        choose = match 1 {
            (0, 1) => {
                first = cpu((), || ());
                second = cpu((), || ());
                first -> second;
            }
        }
    };
    let _ = flow! { choose = match 1 { n @ 1..=3 => {} _ => {} } };
}
