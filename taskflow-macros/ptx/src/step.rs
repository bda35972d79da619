//! The outer compiler's part: decide whether to run, then start the child and the worker.

use crate::command::Command;
use crate::outcome::Outcome;
use crate::{upstream, worker};
use std::path::{Path, PathBuf};
use std::process::{self, Output};
use std::{env, fs, io};

/// Set in the child, whose macros must not start another.
const CHILD: &str = "TASKFLOW_PTX_CHILD";

/// Compiles the kernels of the crate that the running compiler is building.
///
/// The calling macro crate must export a macro `worker_macro!` that calls [`work`](crate::work).
pub fn run(worker_macro: &str) -> Outcome {
    try_run(worker_macro)
        .unwrap_or_else(|error| Outcome::Skipped(format!("the PTX step failed: {error}")))
}

fn try_run(worker_macro: &str) -> io::Result<Outcome> {
    let skipped = |reason: &str| Ok(Outcome::Skipped(reason.to_owned()));
    if !cfg!(target_os = "linux") {
        return Ok(Outcome::Unsupported("only rustc for Linux can make PTX".to_owned()));
    }
    if env::var_os(CHILD).is_some() {
        return skipped("");
    }
    let Some((compiler, command)) = Compiler::running()? else {
        return skipped("it was not compiled by rustc");
    };
    if !command.links() {
        return skipped("it was only checked");
    }
    let Some(input) = command.input().filter(|&input| input != "-") else {
        return skipped(
            "its source came from standard input, as that of a standalone doctest does. Move the \
             crate to edition 2024, whose doctests are merged into a file as long as they all \
             compile, or mark the doctest `no_run`",
        );
    };

    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let child = compiler
        .command(folder, command.child(&folder.join(worker::INPUT)))?
        .env(CHILD, "1")
        .output()?;
    if !child.status.success() {
        // Most likely the crate has an error, which the outer compiler is about to report.
        return skipped(&format!("compiling it a second time failed:\n{}", last_words(&child)));
    }

    let request = worker::Request {
        folder: folder.to_owned(),
        sources: Path::new(input).with_file_name(""),
        library: command.is_library(),
    };
    let mut worker = compiler.command(folder, worker_arguments(&command, folder, worker_macro)?)?;
    let worker = worker.envs(request.to_environment()).output()?;
    let outcome =
        fs::read(folder.join(worker::OUTPUT)).ok().and_then(|bytes| Outcome::decode(&bytes));
    Ok(outcome.unwrap_or_else(|| {
        Outcome::Rejected(format!(
            "LLVM failed to compile this crate's kernels:\n{}",
            last_words(&worker)
        ))
    }))
}

/// Writes the worker's stub. It names every dependency, so that rustc maps their files.
fn worker_arguments(command: &Command, folder: &Path, name: &str) -> io::Result<Vec<String>> {
    let stub = folder.join("worker.rs");
    let externs: String =
        command.externs().map(|name| format!("extern crate r#{name} as _;\n")).collect();
    fs::write(&stub, format!("{externs}__taskflow_macros::{name}!();\n"))?;

    let mut words = command.dependency_options();
    words.extend(["--edition=2021", "--crate-type=lib", "--emit=metadata"].map(str::to_owned));
    words.extend([
        format!("--extern=__taskflow_macros={}", upstream::own_library()?.display()),
        format!("--out-dir={}", folder.display()),
        stub.display().to_string(),
    ]);
    Ok(words)
}

fn last_words(process: &Output) -> String {
    let messages = String::from_utf8_lossy(&process.stderr);
    let lines: Vec<_> = messages.lines().take(40).collect();
    format!("{}\n({})", lines.join("\n"), process.status)
}

/// The compiler that hosts the macro. A wrapper such as sccache has already started it.
struct Compiler {
    program: PathBuf,
}

impl Compiler {
    /// `None` in a tool that expands macros without compiling, such as rustdoc or rust-analyzer.
    fn running() -> io::Result<Option<(Self, Command)>> {
        let program = env::current_exe()?;
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if !name.starts_with("rustc") && !name.starts_with("clippy-driver") {
            return Ok(None);
        }
        let mut words = env::args().skip(1).peekable();
        // Cargo gives clippy-driver the path of rustc first.
        words.next_if(|first| Path::new(first).file_name().is_some_and(|name| name == "rustc"));
        Ok(Some((Self { program }, Command::parse(words)?)))
    }

    fn command(&self, folder: &Path, words: Vec<String>) -> io::Result<process::Command> {
        let mut command = process::Command::new(&self.program);
        if words.iter().any(|word| word.contains('\n')) {
            // A file has one word to a line, so the outer command was not in one either.
            command.args(words);
        } else {
            // The outer command may itself have been too long for anything but a file.
            let file = folder.join("arguments");
            fs::write(&file, words.join("\n"))?;
            command.arg(format!("@{}", file.display()));
        }
        // The job server's descriptors are not inherited. We run on the outer compiler's token.
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS");
        Ok(command)
    }
}
