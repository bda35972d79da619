//! Cargo projects that depend on this checkout, as a user's would.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Adds one to the numbers 1 and 2 with the kernel `bump`, and prints the outcome.
pub(crate) const MAIN: &str = r#"
fn main() {
    let run = || {
        let mut x = taskflow_rt::Device::cpu().upload(&[1u32, 2])?;
        let mut builder = taskflow_rt::FlowBuilder::new();
        builder.add("bump", bump(&mut x));
        taskflow_rt::Executor::new().run(&mut builder.build()?)?;
        taskflow_rt::Data::to_vec(&x)
    };
    println!("{:?}", run());
}
"#;

pub(crate) fn first_program() -> &'static str {
    let readme = include_str!("../../README.md");
    readme.split("```rust\n").nth(1).unwrap().split("```").next().unwrap()
}

/// One profile for all projects that need LTO, so that they share their dependencies' builds.
pub(crate) const THIN_LTO: &str = "[profile.dev]\nlto = 'thin'\nstrip = true\npanic = 'abort'";

/// A program whose kernel sets each `x` to `expression`.
pub(crate) fn program(expression: &str) -> String {
    format!(
        "#[taskflow_rt::kernel]\nfn bump(x: &mut u32) {{\n    let x0 = *x;\n    *x = {expression};\n}}\n{MAIN}"
    )
}

/// A program that asserts its kernel's result, and so can serve as a doctest.
pub(crate) fn asserting_program() -> String {
    program("x0 + 1").replace("println!(\"{:?}\", run())", "assert_eq!(run().unwrap(), [2, 3])")
}

/// The same as a unit test.
pub(crate) fn unit_test() -> String {
    asserting_program().replace("fn main", "#[test]\nfn unit")
}

pub(crate) struct Project {
    name: String,
    folder: PathBuf,
    environment: Vec<(String, String)>,
}

/// What a command printed, on both streams.
pub(crate) struct Said {
    pub(crate) success: bool,
    pub(crate) text: String,
}

impl Said {
    #[track_caller]
    pub(crate) fn expect(self, success: bool, parts: &[&str]) -> Self {
        assert!(
            self.success == success && parts.iter().all(|part| self.text.contains(part)),
            "expected {parts:?} in:\n{}",
            self.text
        );
        self
    }
}

impl Project {
    /// All projects share one target folder, so their packages need different names. `more` goes
    /// on from the manifest's list of dependencies.
    pub(crate) fn new(name: &str, more: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects with spaces").join(name);
        let _ = fs::remove_dir_all(&folder);
        let project = Self { name: name.to_owned(), folder, environment: Vec::new() };
        project.package(".", name, true, &format!("{more}\n[workspace]"));
        project.write(
            "Cargo.lock",
            &fs::read_to_string(Path::new(REPOSITORY).join("Cargo.lock")).unwrap(),
        );
        project
    }

    pub(crate) fn package(&self, folder: &str, name: &str, uses_us: bool, more: &str) -> &Self {
        let us = if uses_us {
            format!("taskflow-rt = {{ path = '{REPOSITORY}/taskflow-rt' }}")
        } else {
            String::new()
        };
        let manifest =
            format!("[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n{us}\n{more}\n");
        self.write(&format!("{folder}/Cargo.toml"), &manifest)
    }

    pub(crate) fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        assert!(text.contains(old));
        self.write(file, &text.replace(old, new))
    }

    pub(crate) fn set(&mut self, variable: &str, value: &str) -> &mut Self {
        self.environment.push((variable.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn script(&self, file: &str, commands: &str) -> PathBuf {
        let path = self.write(file, &format!("#!/usr/bin/env bash\n{commands}\n")).path(file);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Has this shell script start rustc, as `"$@"`, for the project's own packages.
    pub(crate) fn wrap_rustc(&mut self, commands: &str) -> &mut Self {
        let wrapper = self.script("wrapper", commands);
        self.set("RUSTC_WORKSPACE_WRAPPER", wrapper.to_str().unwrap())
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    fn target(&self) -> PathBuf {
        self.folder.with_file_name("target")
    }

    pub(crate) fn debug_executable(&self) -> PathBuf {
        self.target().join("debug").join(&self.name)
    }

    pub(crate) fn cargo(&self, arguments: &str) -> Said {
        self.cargo_online(&format!("--offline {arguments}"))
    }

    pub(crate) fn cargo_online(&self, arguments: &str) -> Said {
        let _ = fs::remove_dir_all(self.path("ptx"));
        let cargo = self.environment.iter().find(|(variable, _)| variable == "CARGO");
        let cargo = cargo.map_or(env!("CARGO"), |(_, path)| path);
        self.run(self.command(cargo).args(arguments.split(' ')))
    }

    /// Cargo, or a program that calls it. It builds incrementally, as it does for users, even where
    /// the suite does not.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_remove("CARGO_INCREMENTAL")
            .env("CARGO_TARGET_DIR", self.target())
            .env("CARGO_TERM_COLOR", "never")
            .env("TASKFLOW_DUMP_PTX", self.path("ptx"));
        command
    }

    pub(crate) fn run(&self, command: &mut Command) -> Said {
        let output = command
            .current_dir(&self.folder)
            .envs(self.environment.iter().cloned())
            .output()
            .unwrap();
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        Said { success: output.status.success(), text: text.into_owned() }
    }

    /// All the PTX in the programs that the last cargo command ran.
    pub(crate) fn ptx(&self) -> String {
        fs::read_dir(self.path("ptx"))
            .unwrap()
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
            .collect()
    }
}
