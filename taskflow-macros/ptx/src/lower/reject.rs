//! What a kernel cannot do, and how the user is told.

use super::graph::Ancestors;
use super::manifest::Instance;
use super::{graph, libcalls, names};
use crate::llvm::{Global, Module};
use std::fmt::Write;
use std::path::Path;

/// The back end dies on some of these and silently approximates the others, so none may be left
/// once [`math`](super::math) has redirected those that have bodies.
const FLOAT_FUNCTIONS: [&str; 26] = [
    "sin", "cos", "tan", "sincos", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh",
    "asinh", "acosh", "atanh", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p",
    "pow", "hypot", "ldexp", "frexp",
];

const HOST_ARCHITECTURES: [&str; 5] = ["x86", "aarch64", "ppc", "riscv", "loongarch"];

const PORTABLE: &str = "If that is in another crate, choose its portable code, as \
                        `default-features = false` does for `libm`, and \
                        `--cfg sha2_backend=\"soft\"` in `RUSTFLAGS` for `sha2`";

/// Why a kernel may not use this undefined symbol.
fn objection(symbol: &str) -> Option<String> {
    if let Some(name) = symbol.strip_prefix(names::MUTABLE) {
        return Some(format!(
            "uses `{}`, a static that is mutable or thread-local. A device would not see the \
             host's copy: pass the data in a buffer",
            names::readable(name)
        ));
    }
    let path = names::readable(symbol);
    let llvm = symbol.strip_prefix("llvm.").and_then(|rest| rest.split('.').next());
    let float = llvm.unwrap_or(symbol.strip_suffix('f').unwrap_or(symbol));
    Some(if symbol == names::HOST_ASSEMBLY {
        format!("uses inline assembly, which is for the host's processor. {PORTABLE}")
    } else if llvm.is_some_and(|family| HOST_ARCHITECTURES.contains(&family)) {
        format!("uses `{symbol}`, an instruction of the host's processor. {PORTABLE}")
    } else if FLOAT_FUNCTIONS.contains(&float) {
        format!("calls the float function `{float}`, which kernels do not have")
    } else if path.contains("__rust_") && path.contains("alloc") {
        "allocates. Kernels cannot allocate: use an array, or pass a buffer".to_owned()
    } else if path.starts_with("std::io::") {
        "does I/O. Kernels have only `print!` and `println!`: write to a buffer".to_owned()
    } else {
        return None;
    })
}

fn first_objection(module: &Module) -> Option<(String, String)> {
    module.undefined().find_map(|name| Some((objection(&name)?, name)))
}

/// Optimisation can bring in operations that the source did not have.
pub(super) fn check_optimised(module: &Module, kernel: &str) -> Result<(), String> {
    let libcall = module
        .instructions()
        .filter_map(libcalls::replacement)
        .map(|name| format!("needs `{name}`"))
        .next();
    match first_objection(module).map(|(objection, _)| objection).or(libcall) {
        Some(objection) => Err(format!("once optimised, kernel `{kernel}` {objection}")),
        None => Ok(()),
    }
}

/// Traces a problem back to the user's kernel and line.
pub(super) struct Explainer<'a> {
    /// The module before optimisation.
    pub(super) source: &'a Module,
    pub(super) instances: &'a [Instance],
    /// The folder of the user's source files.
    pub(super) sources: &'a Path,
}

impl Explainer<'_> {
    /// `trial` is an optimised copy of the source.
    pub(super) fn check(&self, trial: &Module) -> Result<(), String> {
        let cycle = graph::cyclic_static(trial).map(|variable| variable.name()).map(|symbol| {
            let name = names::readable(&symbol);
            (format!("uses `{name}`, a static that points back to itself, which PTX cannot express; link its parts by indices"), symbol)
        });
        let Some((objection, symbol)) = first_objection(trial).or(cycle) else { return Ok(()) };
        Err(self.explain(self.reaching(trial, &symbol).next(), &symbol, &objection))
    }

    /// What an element-wise kernel learnt about its thread would differ between the devices.
    pub(super) fn check_forms(&self, trial: &Module) -> Result<(), String> {
        let symbols = trial.functions().into_iter().map(|function| function.name());
        for symbol in symbols
            .filter(|name| names::intrinsic(name).is_some_and(|name| name.starts_with("raw_")))
        {
            if let Some(instance) = self.reaching(trial, &symbol).find(|instance| !instance.raw) {
                let objection = "uses threads, warps or shared memory, which only a raw kernel has. \
                                 Take an `Index` or a `&Block`, or make it an `unsafe fn`";
                return Err(self.explain(Some(instance), &symbol, objection));
            }
        }
        Ok(())
    }

    pub(super) fn no_bitcode(&self, symbol: &str) -> String {
        let name = names::readable(symbol);
        let objection = match names::crate_of(symbol) {
            Some(_) => format!(
                "uses `{name}`, whose crate was compiled for the host only. Do one of these:\n\
                 - put `lto = \"thin\"` in this Cargo profile, which makes every crate keep its bitcode\n\
                 - build with `RUSTFLAGS=-Cembed-bitcode=yes`\n\
                 - in that crate, mark the function `#[inline]`, make the static a `const`, or \
                 write `taskflow_rt::kernels!();`"
            ),
            None if names::is_math(symbol) || symbol == names::PRINT => {
                "needs code that `gpu-kernels` was built without. Run \
                 `cargo clean -p gpu-kernels`, and build again"
                    .to_owned()
            }
            None => format!("calls `{name}`, a C function that exists only on the host"),
        };
        self.explain(self.reaching(self.source, symbol).next(), symbol, &objection)
    }

    fn reaching<'s>(
        &'s self,
        module: &'s Module,
        symbol: &str,
    ) -> impl Iterator<Item = &'s Instance> + use<'s> {
        let ancestors = Ancestors::of(module.global(symbol));
        let reaches = move |thread: Global<'s>| ancestors.contains(thread);
        self.instances
            .iter()
            .filter(move |instance| module.global(&instance.thread).is_some_and(&reaches))
    }

    fn explain(&self, instance: Option<&Instance>, symbol: &str, objection: &str) -> String {
        let Some(instance) = instance else { return format!("a kernel {objection}") };
        let mut message = format!("kernel `{}` {objection}", instance.name);
        let thread = self.source.global(&instance.thread).expect("it is a root");
        let path = Ancestors::of(self.source.global(symbol)).path(thread);

        let mut places = path.iter().rev().filter_map(|link| link.at).flat_map(|at| at.places());
        let here = std::env::current_dir().unwrap_or_default();
        let is_users = |file: &Path| here.join(file).starts_with(here.join(self.sources));
        if let Some(place) = places.find(|place| place.line > 0 && is_users(&place.file)) {
            let file = place.file.strip_prefix(&here).unwrap_or(&place.file);
            let _ = write!(message, "\n  at {}:{}", file.display(), place.line);
        }
        let is_shown = |name: &String| {
            names::crate_of(name).is_some()
                && !names::readable(name).contains("gpu_kernels::kernel::")
        };
        let mut chain: Vec<_> = path.iter().map(|link| link.from.name()).filter(is_shown).collect();
        // Where it goes on inside the standard library is of no use to anyone.
        chain.truncate(
            chain.iter().rposition(|name| !names::is_standard(name)).map_or(0, |last| last + 1),
        );
        for name in chain {
            let _ = write!(message, "\n  through {}", names::readable(&name));
        }
        message
    }
}
