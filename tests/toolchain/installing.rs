//! The README's program, in projects that get the crates as users do.

use crate::project::{Project, REPOSITORY, first_program};
use std::fs;
use std::process::Command;

const CRATES: [&str; 4] = ["gpu-kernels", "taskflow-rt", "taskflow-rt-macros", "taskflow-rt-ptx"];

/// What the checkout has now, committed or not, as a repository of its own in the project's folder.
fn snapshot(project: &Project) -> String {
    let script = r#"mkdir source && cd source &&
        tar -C "$0" -cf - Cargo.toml Cargo.lock LICENSE-MIT LICENSE-APACHE README.md benches examples src gpu-kernels taskflow-macros taskflow-rt | tar -xf - &&
        git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot"#;
    project.run(Command::new("sh").args(["-c", script, REPOSITORY])).expect(true, &[]);
    project.path("source").display().to_string()
}

fn project(name: &str) -> Project {
    let project = Project::new(name, "");
    project.write("src/main.rs", first_program());
    project
}

#[test]
fn from_a_git_url_as_a_member_of_a_workspace() {
    let project = project("cloned");
    let url = format!("file://{}", snapshot(&project).replace(' ', "%20"));
    let root = format!(
        "[workspace]\nmembers = ['app']\nexclude = ['source']\nresolver = '3'\n[workspace.dependencies]\ntaskflow-rt = {{ git = '{url}' }}"
    );
    project.write("Cargo.toml", &root).package(
        "app",
        "cloned",
        false,
        "taskflow-rt.workspace = true",
    );
    project.write("app/src/main.rs", first_program());
    // Offline, Cargo would refuse even a repository on this disk.
    project.cargo_online("run").expect(true, &["file://"]);
    assert!(project.ptx().contains(".entry saxpy_"));
}

#[test]
fn from_the_files_that_cargo_package_makes() {
    let project = project("packaged");
    snapshot(&project);
    let chosen = CRATES.map(|name| format!("-p {name}")).join(" ");
    project
        .cargo(&format!(
            "package --no-verify --manifest-path source/Cargo.toml --target-dir packed {chosen}"
        ))
        .expect(true, &[]);
    let mut patches = String::new();
    for name in CRATES {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        project
            .run(Command::new("tar").args(["xf", &format!("packed/package/{folder}.crate")]))
            .expect(true, &[]);
        patches += &format!("{name} = {{ path = '{folder}' }}\n");
    }
    fs::remove_dir_all(project.path("source")).unwrap();
    project.package(
        ".",
        "packaged",
        false,
        &format!("taskflow-rt = '*'\n[patch.crates-io]\n{patches}[workspace]"),
    );
    project.cargo("run").expect(true, &[]);
    assert!(project.ptx().contains(".entry saxpy_"));
}

#[test]
fn with_the_hosts_own_instructions() {
    let project = project("native");
    project.cargo("rustc -- -Ctarget-cpu=native").expect(true, &[]);
    let mut program = Command::new(project.debug_executable());
    project.run(program.env("TASKFLOW_DUMP_PTX", project.path("ptx"))).expect(true, &[]);
    assert!(project.ptx().contains(".entry saxpy_"));
}
