//! The hardware's approximations, from which the float functions are built.

/// A pure instruction on the float `%x`. LLVM's own intrinsics for these change between releases.
macro_rules! unary {
    (f32, $instruction:literal) => {
        unary!("float", $instruction, ".f32", "=f,f")
    };
    (f64, $instruction:literal) => {
        unary!("double", $instruction, ".f64", "=d,d")
    };
    ($ty:literal, $instruction:literal, $suffix:literal, $registers:literal) => {
        concat!(
            "%r = call ",
            $ty,
            " asm \"",
            $instruction,
            $suffix,
            " $0, $1;\", \"",
            $registers,
            "\"(",
            $ty,
            " %x) nounwind willreturn memory(none)"
        )
    };
}

intrinsics! {
    /// `2ˣ` within 2 ulps. A subnormal result becomes zero.
    fn approximate_exp2(x: f32) -> f32 { gpu: unary!(f32, "ex2.approx.ftz"), cpu: flush(x.exp2()) }
    /// `log2(x)`, with an absolute error near 1. A subnormal `x` counts as zero.
    fn approximate_log2(x: f32) -> f32 { gpu: unary!(f32, "lg2.approx.ftz"), cpu: flush(x).log2() }
    /// The sine, with an absolute error that grows with `x`.
    fn approximate_sin(x: f32) -> f32 { gpu: unary!(f32, "sin.approx.ftz"), cpu: flush(x).sin() }
    /// The cosine, with an absolute error that grows with `x`.
    fn approximate_cos(x: f32) -> f32 { gpu: unary!(f32, "cos.approx.ftz"), cpu: x.cos() }
    /// `1 / x` within an ulp. Subnormals, given or produced, count as zero.
    fn approximate_recip(x: f32) -> f32 { gpu: unary!(f32, "rcp.approx.ftz"), cpu: flush(1.0 / flush(x)) }
    /// `1 / √x` within 2 ulps.
    fn approximate_rsqrt(x: f32) -> f32 { gpu: unary!(f32, "rsqrt.approx"), cpu: (1.0 / f64::from(x).sqrt()) as f32 }
    /// The upper word of `1 / x`. Subnormals, given or produced, count as zero.
    fn recip_seed(x: f64) -> f64 { gpu: unary!(f64, "rcp.approx.ftz"), cpu: upper_word(1.0 / upper_word(x)) }
    /// The upper word of `1 / √x`. A subnormal `x` counts as zero.
    fn rsqrt_seed(x: f64) -> f64 { gpu: unary!(f64, "rsqrt.approx.ftz"), cpu: upper_word(1.0 / upper_word(x).sqrt()) }
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0.0_f32.copysign(x) } else { x }
}

fn upper_word(x: f64) -> f64 {
    if x.is_subnormal() { 0.0_f64.copysign(x) } else { f64::from_bits(x.to_bits() >> 32 << 32) }
}
