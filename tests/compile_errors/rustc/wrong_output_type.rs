use taskflow_rt::prelude::*;

fn main() {
    let _ = flow! {
        a = cpu((), || Ok(1u32));
        b = cpu(&a.output(), |text: &String| println!("{text}"));
        unwrapped = cpu((), || 1u32);
    };
}
