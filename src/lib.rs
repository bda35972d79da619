//! What the tests and the benchmark of `taskflow-rt` share. The manual's code becomes doctests here.

pub mod kernels;
pub mod turn;

macro_rules! manual {
    ($($page:ident: $file:literal),* $(,)?) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($file)]
        mod $page {}
    )*};
}

manual! {
    readme: "../README.md",
    kernel_forms: "../docs/kernels.md",
    math: "../docs/math.md",
    cooperative: "../docs/cooperative.md",
    porting: "../docs/porting.md",
    data: "../docs/data.md",
    flows: "../docs/flows.md",
    control: "../docs/control.md",
    algorithms: "../docs/algorithms.md",
    optimiser: "../docs/optimiser.md",
    blas: "../docs/blas.md",
    running: "../docs/running.md",
    profiling: "../docs/profiling.md",
    interop: "../docs/interop.md",
    building: "../docs/building.md",
}
