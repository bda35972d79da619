//! Every compile error that we promise. `TRYBUILD=overwrite` records the messages anew.

#[test]
fn mistakes_are_compile_errors() {
    let cases = trybuild::TestCases::new();
    // With a case that passes, trybuild builds instead of checking, so the PTX step runs.
    cases.pass("tests/compile_errors/pass/*.rs");
    cases.compile_fail("tests/compile_errors/ours/*.rs");
    // The wording of these is rustc's, which changes from one release to the next.
    if rustversion::cfg!(stable(1.95)) {
        cases.compile_fail("tests/compile_errors/rustc/*.rs");
    }
}
