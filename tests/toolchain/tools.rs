//! Other releases of Rust, and tools that stand between Cargo and the compiler or the tests.
//! `.ci/run` installs them, each in a folder of its own within the one that `TASKFLOW_TOOLS` names.

use crate::project::{Project, REPOSITORY, first_program, program, unit_test};
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

fn tool(package: &str, program: &str) -> String {
    let folder = std::env::var("TASKFLOW_TOOLS").expect("TASKFLOW_TOOLS names the tools' folder");
    format!("{folder}/{package}/bin/{program}")
}

/// Runs the README's program, and the suite's tests of the language and of fusion. ptxas judges their PTX.
fn works_with(rust: &str) {
    let mut project = Project::new(rust, "fastrand = '2'\ntempfile = '3'\n[features]\ngpu = []");
    symlink(format!("{REPOSITORY}/tests"), project.path("tests")).unwrap();
    project.write("src/main.rs", first_program());
    project.set("RUSTC", &tool(rust, "rustc")).set("CARGO", &tool(rust, "cargo"));
    let said = project.cargo("run").expect(true, &[]);
    assert!(!said.text.contains("warning"), "{}", said.text);
    project
        .cargo("test --test language --test optimiser")
        .expect(true, &["tests/language.rs", "tests/optimiser.rs"]);
    for module in fs::read_dir(project.path("ptx")).unwrap() {
        let mut ptxas = Command::new(tool("cuda", "ptxas"));
        ptxas.args(["--gpu-name", "sm_90", "--output-file", "/dev/null"]);
        project.run(ptxas.arg(module.unwrap().path())).expect(true, &[]);
    }
}

#[test]
#[ignore = "needs TASKFLOW_TOOLS"]
fn the_oldest_rust_works() {
    works_with("oldest-rust");
}

#[test]
#[ignore = "needs TASKFLOW_TOOLS"]
fn the_newest_rust_works() {
    works_with("newest-rust");
}

#[test]
#[ignore = "needs TASKFLOW_TOOLS"]
fn sccache_keeps_a_librarys_kernels_and_notices_their_changes() {
    let mut project = Project::new("cached", "[profile.dev.package.cached]\nincremental = false");
    let source = program("x0 + 1").replace("fn main", "pub fn main");
    project.write("src/lib.rs", &source).write("src/main.rs", "fn main() { cached::main() }");
    let (sccache, cache) = (tool("sccache", "sccache"), tempfile::tempdir().unwrap());
    project
        .set("RUSTC_WRAPPER", &sccache)
        .set("SCCACHE_DIR", cache.path().to_str().unwrap())
        .set("SCCACHE_SERVER_UDS", cache.path().join("socket").to_str().unwrap())
        .set("SCCACHE_IDLE_TIMEOUT", "60");
    project.cargo("run").expect(true, &["Ok([2, 3])"]);
    project.edit("src/lib.rs", "x0 + 1", "x0 + 424200").cargo("run").expect(true, &[]);
    assert!(project.ptx().contains("424200"));
    project.edit("src/lib.rs", "x0 + 424200", "x0 + 1").cargo("run").expect(true, &["Ok([2, 3])"]);
    assert!(!project.ptx().contains("424200"));
    let statistics = project.run(Command::new(sccache).arg("--stop-server"));
    statistics.expect(true, &["Cache hits (Rust)"]);
}

#[test]
#[ignore = "needs TASKFLOW_TOOLS"]
fn nextest_runs_a_test_that_has_kernels() {
    let project = Project::new("nexttested", "");
    project.write("src/lib.rs", "").write("tests/bump.rs", &unit_test());
    let mut nextest = project.command(&tool("nextest", "cargo-nextest"));
    project.run(nextest.args(["nextest", "run", "--offline"])).expect(true, &["1 passed"]);
}
