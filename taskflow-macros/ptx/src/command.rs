//! Reads the outer compiler's command line, and derives the child's and the worker's from it.

use std::path::Path;
use std::{fs, io};

/// One option in a single spelling: `-C opt-level=3` and `--codegen=opt_level=3` are both the flag
/// `-C` with the value `opt-level=3`.
struct Opt {
    flag: String,
    value: Option<String>,
}

impl Opt {
    fn new(flag: &str, value: Option<String>) -> Self {
        let (flag, value) = match flag {
            "-O" => ("-C", Some("opt-level=3".to_owned())),
            "-g" => ("-C", Some("debuginfo=2".to_owned())),
            "--codegen" => ("-C", value),
            _ => (flag, value),
        };
        let value = value.map(|value| match (flag, value.split_once('=')) {
            ("-C" | "-Z", Some((key, rest))) => format!("{}={rest}", key.replace('_', "-")),
            ("-C" | "-Z", None) => value.replace('_', "-"),
            _ => value,
        });
        Self { flag: flag.to_owned(), value }
    }

    /// The key of a `-C` or `-Z` option.
    fn key(&self) -> Option<&str> {
        self.value.as_deref().filter(|_| self.flag == "-C" || self.flag == "-Z")?.split('=').next()
    }

    fn words(&self) -> impl Iterator<Item = String> {
        [self.flag.clone()].into_iter().chain(self.value.clone())
    }
}

/// All other options take a value.
const SWITCHES: [&str; 9] =
    ["-g", "-O", "-v", "-V", "-h", "--test", "--verbose", "--version", "--help"];

/// What the child writes, and how it reports, is our business.
const DROPPED_FLAGS: [&str; 8] = [
    "--emit",
    "-o",
    "--out-dir",
    "--json",
    "--error-format",
    "--color",
    "--diagnostic-width",
    "--cap-lints",
];

/// The child's own settings, and instrumentation, which must not reach a device.
const DROPPED_KEYS: [&str; 17] = [
    "opt-level",
    "debuginfo",
    "split-debuginfo",
    "strip",
    "debug-assertions",
    "overflow-checks",
    "codegen-units",
    "incremental",
    "lto",
    "linker-plugin-lto",
    "embed-bitcode",
    "link-dead-code",
    "instrument-coverage",
    "coverage-options",
    "profile-generate",
    "profile-use",
    "sanitizer",
];

/// A rustc command line.
pub(crate) struct Command {
    options: Vec<Opt>,
    input: Option<String>,
}

impl Command {
    pub(crate) fn parse(words: impl IntoIterator<Item = String>) -> io::Result<Self> {
        let mut expanded = Vec::new();
        for word in words {
            match word.strip_prefix('@') {
                Some(file) => expanded.extend(fs::read_to_string(file)?.lines().map(str::to_owned)),
                None => expanded.push(word),
            }
        }

        let mut command = Self { options: Vec::new(), input: None };
        let mut words = expanded.into_iter();
        while let Some(word) = words.next() {
            if word == "--" {
                command.input = words.next();
            } else if word.starts_with("--") {
                command.options.push(match word.split_once('=') {
                    Some((flag, value)) => Opt::new(flag, Some(value.to_owned())),
                    None if SWITCHES.contains(&word.as_str()) => Opt::new(&word, None),
                    None => Opt::new(&word, words.next()),
                });
            } else if word.starts_with('-') && word != "-" {
                // Short switches can share a word with each other, and with an option after them.
                let mut letters = word[1..].chars();
                while let Some(letter) = letters.next() {
                    let flag = format!("-{letter}");
                    if SWITCHES.contains(&flag.as_str()) {
                        command.options.push(Opt::new(&flag, None));
                        continue;
                    }
                    let attached =
                        Some(letters.as_str().to_owned()).filter(|rest| !rest.is_empty());
                    command.options.push(Opt::new(&flag, attached.or_else(|| words.next())));
                    break;
                }
            } else {
                command.input = Some(word);
            }
        }
        Ok(command)
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.options
            .iter()
            .filter(move |opt| opt.flag == flag)
            .filter_map(|opt| opt.value.as_deref())
    }

    /// The items of a comma-separated option that may be given more than once.
    fn items(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.values(flag).flat_map(|list| list.split(','))
    }

    /// The last setting of a `-C` option; empty if it was given no value.
    fn codegen(&self, key: &str) -> Option<&str> {
        let opt = self.options.iter().rfind(|opt| opt.flag == "-C" && opt.key() == Some(key))?;
        Some(opt.value.as_deref()?.split_once('=').map_or("", |(_, value)| value))
    }

    fn enabled(&self, key: &str) -> Option<bool> {
        self.codegen(key).map(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    /// The source file; `-` for standard input.
    pub(crate) fn input(&self) -> Option<&str> {
        self.input.as_deref()
    }

    /// Whether this compilation makes code that can run, unlike that of `cargo check`.
    pub(crate) fn links(&self) -> bool {
        let mut kinds = self.items("--emit").peekable();
        kinds.peek().is_none() || kinds.any(|kind| kind.split('=').next() == Some("link"))
    }

    /// Whether other Rust crates can depend on this one.
    pub(crate) fn is_library(&self) -> bool {
        !self.options.iter().any(|opt| opt.flag == "--test")
            && self.items("--crate-type").any(|kind| matches!(kind, "lib" | "rlib" | "dylib"))
    }

    /// The names of the direct dependencies.
    pub(crate) fn externs(&self) -> impl Iterator<Item = &str> {
        self.values("--extern").filter_map(|spec| spec.split_once('=')?.0.rsplit(':').next())
    }

    /// The same crate, with the same `cfg`s and `TypeId`s, as bitcode that is ready to optimise.
    pub(crate) fn child(&self, bitcode: &Path) -> Vec<String> {
        let kept = |opt: &&Opt| {
            !DROPPED_FLAGS.contains(&opt.flag.as_str())
                && !opt.key().is_some_and(|key| DROPPED_KEYS.contains(&key))
        };
        let mut words: Vec<_> = self.options.iter().filter(kept).flat_map(Opt::words).collect();

        // Both defaults follow the optimisation level, which is about to change.
        let unoptimised = self.codegen("opt-level").is_none_or(|level| level == "0");
        let assertions = self.enabled("debug-assertions").unwrap_or(unoptimised);
        let overflow_checks = self.enabled("overflow-checks").unwrap_or(assertions);
        words.extend([
            format!("-Cdebug-assertions={assertions}"),
            format!("-Coverflow-checks={overflow_checks}"),
            format!("--emit=llvm-bc={}", bitcode.display()),
            format!("--out-dir={}", bitcode.with_file_name("").display()),
        ]);
        // Only full debug info describes what a closure captures.
        let fixed = "-Copt-level=3 -Cno-prepopulate-passes -Ccodegen-units=1 -Cdebuginfo=2 --cap-lints=allow";
        words.extend(fixed.split(' ').map(str::to_owned));

        if self.is_library() {
            // Dependents may ask for code that an optimised build would leave out.
            words.push("-Clink-dead-code".to_owned());
        }
        if let Some(folder) = self.codegen("incremental") {
            words.push(format!("-Cincremental={folder}/taskflow-ptx"));
        } else if self.is_library() {
            // Unless it is incremental, an optimised build treats small functions as `#[inline]`,
            // and so lacks the symbols under which the outer compiler may export them.
            words.push(format!("-Cincremental={}", bitcode.with_file_name("cache").display()));
        }
        if self.enabled("instrument-coverage") == Some(true)
            && self.codegen("symbol-mangling-version").is_none()
        {
            // Coverage implies this mangling, and dependents will ask for symbols by those names.
            words.push("-Csymbol-mangling-version=v0".to_owned());
        }
        words.extend(self.input.clone());
        words
    }

    /// The options with which another crate finds the same dependencies.
    pub(crate) fn dependency_options(&self) -> Vec<String> {
        let finds = |opt: &&Opt| {
            matches!(opt.flag.as_str(), "-L" | "--extern" | "--target" | "--sysroot")
                || matches!(opt.key(), Some("unstable-options" | "panic"))
        };
        self.options.iter().filter(finds).flat_map(Opt::words).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Command {
        Command::parse(line.split(' ').map(str::to_owned)).unwrap()
    }

    fn child(line: &str) -> String {
        parse(line).child(Path::new("/t/c.bc")).join(" ")
    }

    #[test]
    fn every_spelling_of_emit_is_understood() {
        for line in [
            "a.rs",
            "--emit link a.rs",
            "--emit=dep-info,link=out a.rs",
            "--emit asm --emit link a.rs",
        ] {
            assert!(parse(line).links(), "{line}");
        }
        for line in ["--emit=dep-info,metadata a.rs", "--emit metadata=link a.rs"] {
            assert!(!parse(line).links(), "{line}");
        }
    }

    #[test]
    fn the_child_keeps_the_outer_checks() {
        for (flags, assertions, overflow) in [
            ("-g", true, true),
            ("-O", false, false),
            ("-gO", false, false),
            ("-Copt-level=3", false, false),
            ("-C opt-level=0", true, true),
            ("-O --codegen=opt_level=0", true, true),
            ("-C opt-level=s -C debug-assertions", true, true),
            ("-O -Cdebug_assertions=y -C overflow-checks=off", true, false),
            ("-C debug-assertions=no -Coverflow-checks", false, true),
        ] {
            let child = child(&format!("{flags} a.rs"));
            let want = format!("-Cdebug-assertions={assertions} -Coverflow-checks={overflow}");
            assert!(child.starts_with(&want), "{flags}: {child}");
        }
    }

    #[test]
    fn the_child_keeps_the_crate_identity_and_drops_outputs() {
        let child =
            child("--crate-name a --test -C metadata=a_b -o out --json=x -Cincremental=/i a.rs");
        assert!(child.starts_with("--crate-name a --test -C metadata=a_b -Cdebug"), "{child}");
        assert!(child.ends_with("-Cincremental=/i/taskflow-ptx a.rs"), "{child}");
    }

    #[test]
    fn coverage_is_dropped_but_its_mangling_stays() {
        let child = child("-C instrument-coverage -Zsanitizer=address a.rs");
        assert!(!child.contains("coverage") && !child.contains("sanitizer"), "{child}");
        assert!(child.contains("-Csymbol-mangling-version=v0"), "{child}");
    }

    #[test]
    fn argument_files_are_expanded() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &file,
            "--extern\r\npriv:dep=/a b/libdep.rlib\r\n--crate-type=cdylib,rlib\r\n-\r\n",
        )
        .unwrap();
        let command = Command::parse([format!("@{}", file.path().display())]).unwrap();
        assert_eq!(command.externs().collect::<Vec<_>>(), ["dep"]);
        assert_eq!(command.input(), Some("-"));
        assert!(command.is_library());
    }
}
