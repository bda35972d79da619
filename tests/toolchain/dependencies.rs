//! Kernels that reach into other crates.

use crate::project::{MAIN, Project, THIN_LTO, program};

const HELPER: &str = "
    pub static TABLE: [u32; 3] = [0, 1111110, 2222220];
    pub fn helper(x: u32) -> u32 { hidden(x) + 3000000 }
    #[inline(never)] fn hidden(x: u32) -> u32 { x.swap_bytes() % 7 }
    pub fn give_up(_: &u32) -> ! { panic!() }
";
const USES_HELPER: &str = "if x0 > 2 { dep::give_up(&x0) } else { dep::helper(0) + dep::TABLE[x0 as usize] + dep::helper(x0) % 2 }";

/// A project with a dependency `dep`, which has none of our macros unless `source` does.
fn with_dependency(name: &str, source: &str, more: &str) -> Project {
    let project =
        Project::new(name, &format!("dep = {{ path = 'dep', package = '{name}-dep' }}\n{more}"));
    project
        .package("dep", &format!("{name}-dep"), source.contains("taskflow_rt"), "")
        .write("dep/src/lib.rs", source);
    project
}

const EMBED_BITCODE: &str = r#"exec "${@/embed-bitcode=no/embed-bitcode=yes}""#;

#[test]
fn a_function_with_no_bitcode_is_one_error_whose_fixes_work() {
    let project = with_dependency("bare", HELPER, "");
    project.write("src/main.rs", &program(USES_HELPER));
    let fixes = [
        "kernel `bump` uses `bare_dep::",
        "lto = \"thin\"",
        "-Cembed-bitcode=yes",
        "#[inline]",
        "at src/main.rs:4",
        "through bare::bump::bump",
    ];
    project.cargo("build").expect(false, &fixes);

    // A function that never returns needs no body: calling it is a panic.
    project.edit("dep/src/lib.rs", "pub static", "pub const").edit(
        "dep/src/lib.rs",
        "pub fn helper",
        "#[inline] pub fn helper",
    );
    project
        .edit("dep/src/lib.rs", "#[inline(never)]", "#[inline]")
        .cargo("run")
        .expect(true, &["Ok([4111111, 5222220])"]);
}

#[test]
fn lto_gives_every_crate_bitcode() {
    let project = with_dependency("thin", HELPER, THIN_LTO);
    let raw = "#[taskflow_rt::kernel] unsafe fn raw(x: *mut u32) { unsafe { *x = taskflow_rt::thread::thread_idx_y() } }";
    project
        .write("src/main.rs", &(program(USES_HELPER) + raw))
        .cargo("run")
        .expect(true, &["Ok([4111111, 5222220])"]);
    assert!(project.ptx().contains("3000000"));
    assert!(project.ptx().contains("%tid.y"), "an intrinsic's host body is never used");
}

#[test]
fn a_stale_build_of_a_dependency_is_never_used() {
    let mut project = with_dependency("stale", HELPER, "");
    project
        .wrap_rustc(EMBED_BITCODE)
        .write("src/main.rs", &program(USES_HELPER))
        .cargo("run")
        .expect(true, &[]);
    assert!(project.ptx().contains("3000000"));

    // The first build stays in `deps`, since a new version has another file name.
    project.edit("dep/Cargo.toml", "edition", "version = '0.2.0'\nedition");
    for (old, new) in [("3000000", "4000000"), ("4000000", "5000000")] {
        project.edit("dep/src/lib.rs", old, new).cargo("run").expect(true, &[]);
        assert!(project.ptx().contains(new) && !project.ptx().contains(old));
    }
}

#[test]
fn a_library_waits_for_its_dependencys_code() {
    let mut project = with_dependency("eager", HELPER, "");
    // Holds the rlib back for a while after the metadata, on which cargo starts the dependents.
    project.wrap_rustc(&format!(
        r#"[[ $* == *"--crate-name eager_dep"* ]] || exec "$@"
        messages=$( ({EMBED_BITCODE}) 2>&1 ) || exit
        rlib=$(sed -n 's/.*"artifact":"\([^"]*\.rlib\)".*/\1/p' <<< "$messages")
        mv "$rlib" "$rlib.late"; grep '\.rmeta' <<< "$messages" >&2; sleep 2; mv "$rlib.late" "$rlib""#
    ));
    project.write("src/lib.rs", &program(USES_HELPER).replace("fn main", "pub fn main"));
    project
        .write("src/main.rs", "fn main() { eager::main() }")
        .cargo("run -j2")
        .expect(true, &["Ok([4111111, 5222220])"]);
}

#[test]
fn a_crate_with_our_macros_keeps_its_bitcode_out_of_the_executable() {
    let source = format!(
        "{HELPER}
        #[taskflow_rt::kernel] pub fn bump(x: &mut u32) {{ *x += helper(0) }}
        #[taskflow_rt::kernel] pub fn generic<T: From<u32>>(x: &mut T) {{ *x = helper(TABLE[1]).into() }}
        pub static mut COUNT: u32 = 0;
        pub fn count() -> u32 {{ unsafe {{ COUNT }} }}"
    );
    let project = with_dependency("keeper", &source, "");
    project
        .write("src/main.rs", &format!("use dep::bump;{MAIN}"))
        .cargo("run")
        .expect(true, &["Ok([3000001, 3000002])"]);
    let executable = std::fs::read(project.debug_executable()).unwrap();
    assert!(!executable.windows(16).any(|window| window == b"taskflow-bitcode"));

    project
        .write("src/main.rs", &format!("use dep::generic as bump; taskflow_rt::kernels!();{MAIN}"));
    project.cargo("run").expect(true, &["Ok([300000"]);
    project
        .write("src/main.rs", &program(USES_HELPER))
        .cargo("run")
        .expect(true, &["Ok([4111111, 5222220])"]);
    for reaches_the_static in ["x0 + dep::count()", "x0 + unsafe { dep::COUNT }"] {
        project
            .write("src/main.rs", &program(reaches_the_static))
            .cargo("build")
            .expect(false, &["keeper_dep::COUNT", "mutable"]);
    }
}

/// Cargo never builds a crate from git or a registry incrementally.
#[test]
fn small_functions_are_kept_by_a_build_that_is_not_incremental() {
    let source = "taskflow_rt::kernels!();
        pub fn leaf(x: u32) -> u32 { x ^ 7654320 }
        pub fn leaf_once_inlined(x: f32) -> f32 { x.min(1.0) }";
    for level in ["0", "1", "2", "3", "'s'"] {
        let profile =
            format!("[profile.dev.package.small-dep]\nincremental = false\nopt-level = {level}");
        let project = with_dependency("small", source, &profile);
        project
            .write(
                "src/main.rs",
                &program("dep::leaf(x0) + dep::leaf_once_inlined(x0 as f32) as u32"),
            )
            .cargo("run")
            .expect(true, &["Ok([7654322, 7654323])"]);
        assert!(project.ptx().contains("7654320"), "at level {level}");
    }
}

#[test]
fn float_methods_work_in_a_dependencys_optimised_bitcode() {
    // The host's optimiser makes vector calls of the first, and `ldexp` of the second.
    let source = "
        #[inline(never)] pub fn sines(x: &mut [f32; 8]) { x.iter_mut().for_each(|x| *x = x.sin()) }
        #[inline(never)] pub fn power(n: u32) -> f64 { f64::from(n as i32).exp2() + f64::from(n).tanh() }";
    let mut project =
        with_dependency("floats", source, "[profile.dev.package.floats-dep]\nopt-level = 3");
    let uses = "{ let mut x = [x0 as f32; 8]; dep::sines(&mut x); (x[7] * 100.0) as u32 + dep::power(x0) as u32 }";
    project.wrap_rustc(EMBED_BITCODE).write("src/main.rs", &program(uses));
    project.cargo("run").expect(true, &["Ok([86, 94])"]);
    assert!(!project.ptx().contains("sin.approx") && !project.ptx().contains(".extern"));
}

#[test]
fn coverage_counters_stay_on_the_host() {
    let mut project = with_dependency("covered", HELPER, "");
    project
        .wrap_rustc(&format!("{EMBED_BITCODE} -Cinstrument-coverage"))
        .write("src/main.rs", &program(USES_HELPER));
    project.cargo("run").expect(true, &["Ok([4111111, 5222220])"]);
    assert!(project.ptx().contains("3000000") && !project.ptx().contains("profc"));
}
