//! The examples, tests and benchmarks of `taskflow-rt`. This library only makes the manual's code
//! into doctests.

macro_rules! manual {
    ($($page:ident: $file:literal),* $(,)?) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($file)]
        mod $page {}
    )*};
}

manual! {
    readme: "../README.md",
    kernels: "../docs/kernels.md",
    math: "../docs/math.md",
    data: "../docs/data.md",
    flows: "../docs/flows.md",
}
