use taskflow_rt::prelude::*;

fn main() {
    let _ = flow! {
        load = cpu((), || ());
        load = cpu((), || ());
        early = cpu(late.output(), drop);
        late = cpu((), || Ok(1));
        load -> stroe;
    };
}
