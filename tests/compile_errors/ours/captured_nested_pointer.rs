use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

fn main() {
    let settings = (1u32, Some([std::mem::MaybeUninit::new(&7u32 as &(dyn Sync + 'static))]));
    let _ = for_each(&mut Host::from(vec![1u32]), move |x| { let all = settings; *x = all.0 });
}
