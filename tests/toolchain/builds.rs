//! Every way of building a crate that has kernels.

use crate::project::{MAIN, Project, asserting_program, first_program, program, unit_test};
use std::process::Command;

fn occurrences(haystack: &[u8], needle: &str) -> usize {
    haystack.windows(needle.len()).filter(|window| *window == needle.as_bytes()).count()
}

#[test]
fn the_readmes_program_needs_one_dependency_line() {
    let source = first_program();
    assert!(
        include_str!("../../examples/saxpy.rs").ends_with(source),
        "the example is the same program"
    );

    let project = Project::new("first", "");
    let said = project.write("src/main.rs", source).cargo("run").expect(true, &[]);
    assert!(!said.text.contains("warning"), "{}", said.text);
    assert!(project.ptx().contains(".target sm_75") && project.ptx().contains(".target sm_90"));

    // Its two macros embed one copy for each target between them.
    let executable = std::fs::read(project.debug_executable()).unwrap();
    assert_eq!(occurrences(&executable, ".entry saxpy_"), 2);
}

#[test]
fn editing_what_a_kernel_reaches_changes_its_ptx() {
    let project = Project::new("edited", "");
    project.write("src/main.rs", &format!("mod step;\n{}", program("x0 ^ step::step()")));
    project.write(
        "src/step.rs",
        "pub fn step() -> u32 {\r\n    // With CRLF.\r\n    1234560\r\n}\r\n",
    );
    project.cargo("run").expect(true, &["Ok([1234561, 1234562])"]);
    assert!(project.ptx().contains("1234560"));
    project
        .edit("src/step.rs", "1234560", "7654320")
        .cargo("run")
        .expect(true, &["Ok([7654321, 7654322])"]);
    assert!(project.ptx().contains("7654320") && !project.ptx().contains("1234560"));
}

#[test]
fn only_a_build_runs_the_step() {
    let project = Project::new("checked", "");
    project.write(
        "src/main.rs",
        &program("Vec::from_iter(0..x0).leak().len() as u32 + std::process::id()"),
    );
    for command in ["check", "clippy -- -D warnings", "doc --no-deps"] {
        project.cargo(command).expect(true, &[]);
    }
    project.cargo("build").expect(false, &["kernel `bump`"]);
}

#[test]
fn kernels_work_in_unit_tests_and_merged_doctests() {
    let (doctest, unit) = (asserting_program(), unit_test());
    let project = Project::new("documented", "");
    project.write("src/doctest.md", &format!("```\n{doctest}```\n"));
    project.write(
        "src/lib.rs",
        &format!("#![doc = include_str!(\"doctest.md\")]\n#[cfg(test)]\nmod tests {{\n{unit}}}"),
    );
    assert_eq!(project.cargo("test").expect(true, &[]).text.matches("1 passed").count(), 2);

    project
        .edit("Cargo.toml", "2024", "2021")
        .cargo("test --doc")
        .expect(false, &["edition 2024", "`no_run`"]);
}

#[test]
fn a_wrapper_may_respell_the_command() {
    let mut project = Project::new("wrapped", "");
    project.write("src/main.rs", &program("x0 + u32::from(cfg!(debug_assertions)) + 424200"));
    project.wrap_rustc(
        r#"rustc=$1; shift
        [[ $* == *--emit=* ]] || exec "$rustc" "$@"
        { printf '%s\n' "$@" | sed 's/^--emit=/--emit\n/'; echo -O; } > "$(dirname "$0")/arguments"
        exec "$rustc" "@$(dirname "$0")/arguments""#,
    );
    project.cargo("run").expect(true, &["Ok([424201, 424202])"]);
    assert!(project.ptx().contains("424200"), "`-O` turns the assertions off on the device too");
}

#[test]
fn an_argument_of_the_compiler_may_have_a_line_break() {
    let mut project = Project::new("broken_line", "");
    project.write("src/main.rs", &program("x0 + 1"));
    project.wrap_rustc(r#"exec "$@" --check-cfg $'cfg(one,\n two)'"#);
    project.cargo("run").expect(true, &["Ok([2, 3])"]);
}

#[test]
fn a_toolkit_that_is_installed_is_never_run() {
    let mut project = Project::new("toolkit", "");
    project.write("src/main.rs", &program("x0 + 1"));
    for tool in ["nvcc", "ptxas", "nvlink"] {
        project.script(&format!("cuda/{tool}"), r#"touch "$(dirname "$0")/ran"; exit 1"#);
    }
    let path = format!("{}:{}", project.path("cuda").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path).cargo("run").expect(true, &["Ok([2, 3])"]);
    assert!(!project.path("cuda/ran").exists());
}

#[test]
fn a_crate_with_no_macro_is_told_to_add_one() {
    let project = Project::new("macroless", "");
    let source = MAIN.replace("bump(&mut x)", "taskflow_rt::for_each(&mut x, |x| *x += 1)");
    project
        .write("src/main.rs", &source)
        .cargo("run")
        .expect(true, &["Err(task `bump`", "`taskflow_rt::kernels!();`"]);
    project
        .write("src/main.rs", &format!("taskflow_rt::kernels!();{source}"))
        .cargo("run")
        .expect(true, &["Ok([2, 3])"]);
}

const IN_CHILD: &str = "option_env!(\"TASKFLOW_PTX_CHILD\").is_some()";

#[test]
fn a_failed_second_compilation_is_the_reason_at_run_time() {
    let project = Project::new("two_faced", "");
    project.write(
        "src/main.rs",
        &format!("const _: () = assert!(!{IN_CHILD}, \"only once\");\n{}", program("x0")),
    );
    project.cargo("run").expect(true, &["Err(task `bump`: kernel `bump` has no PTX", "only once"]);
}

#[test]
fn ptx_for_another_layout_is_refused() {
    let project = Project::new("shifty", "");
    let pad = format!(
        "#[derive(Clone, Copy, taskflow_rt::DeviceCopy)] struct Pad([u8; if {IN_CHILD} {{ 64 }} else {{ 8 }}]);"
    );
    let task = "taskflow_rt::for_each((taskflow_rt::Value(Pad([0; 8].repeat(8)[..size_of::<Pad>()].try_into().unwrap())), &mut x), |pad, x| *x = pad.0[7].into())";
    project.write("src/main.rs", &(pad + &MAIN.replace("bump(&mut x)", task)));
    project.cargo("run").expect(true, &["Err(task `bump`", "compiled twice"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn llvms_death_is_one_error() {
    let project = Project::new("fatal", "");
    let vector =
        "{ let mut x = x0 as f32; unsafe { std::arch::asm!(\"\", inout(\"xmm0\") x) }; x as u32 }";
    project.write("src/main.rs", &program(vector));
    project.cargo("build").expect(
        false,
        &["LLVM failed to compile this crate's kernels", "src/main.rs:1", "1 previous error"],
    );
}

#[test]
fn recursion_builds_with_a_warning() {
    let project = Project::new("recursive", "");
    let function =
        "fn paths(n: u32) -> u32 { if n < 2 { 1 } else { paths(n - 1) + paths(n - 2) } }";
    project.write("src/main.rs", &format!("{function}\n{}", program("paths(x0 + 3)")));
    project.cargo("run").expect(
        true,
        &["warning: kernel `bump` reaches the recursive function `recursive::paths`", "Ok([5, 8])"],
    );
}

#[test]
fn kernels_survive_fat_lto_in_a_shared_and_a_static_library() {
    let more = "[lib]\ncrate-type = ['cdylib', 'staticlib']\n[profile.dev]\nlto = 'fat'\nstrip = true\npanic = 'abort'";
    let project = Project::new("embedded", more);
    let source = program("x0 + 40").replace("fn main", "#[unsafe(no_mangle)] extern \"C\" fn main");
    project.write("src/lib.rs", &source.replace("run());", "run()); std::process::exit(0)"));
    project.cargo("build").expect(true, &[]);
    for library in ["libembedded.so", "libembedded.a"] {
        let library = project.debug_executable().with_file_name(library);
        project.run(Command::new("cc").arg(library).args(["-lm", "-o", "host"])).expect(true, &[]);
        project.run(&mut Command::new(project.path("host"))).expect(true, &["Ok([41, 42])"]);
    }
}

#[test]
fn phases_are_checked_in_an_optimised_build_too() {
    let source = "use taskflow_rt::prelude::*;
        #[kernel] fn leak(block: &Block<64>, out: &mut Tile<u32, 1, 64>, _unwinds: &mut SharedArray<u32, 64>) {
            let (counter, _local) = (&std::sync::atomic::AtomicU32::new(0), block.local(|_| 0));
            block.write(out, move |_, _, x| *x = counter.swap(1, std::sync::atomic::Ordering::Relaxed));
        }
        fn main() {}";
    let project = Project::new("optimised", "");
    project
        .write("src/main.rs", source)
        .cargo("build --release")
        .expect(false, &["captures `counter`"]);
}
