//! Brings in the code of other crates that the kernels need.

use super::floats::{self, Floats};
use super::manifest::Instance;
use super::reject::Explainer;
use super::{adopt, aliasing, libcalls, markers, math, names, panics};
use crate::llvm::Module;
use crate::upstream::{Found, Upstream};
use std::collections::BTreeSet;
use std::path::Path;

/// Returns a lightly optimised module that lacks nothing but the intrinsics' bodies. The instances
/// all treat floats alike.
///
/// Unoptimised code mentions much that never runs, such as the formatting of a panic's message. So
/// each round optimises a copy to learn what is really needed. `source` stays as it was written,
/// to explain errors with.
pub(super) fn gather(
    source: &mut Module,
    upstream: &mut Upstream,
    instances: &[Instance],
    sources: &Path,
) -> Result<Module, String> {
    let floats = instances[0].floats;
    floats::loosen(source, floats);
    loop {
        panics::lower_standard(source);
        libcalls::lower(source)?;
        math::redirect(source, floats == Floats::Fast);

        let mut trial = source.clone();
        trial.strip_debug_info();
        trial.keep_only(names::is_ours);
        aliasing::weaken_around_barriers(&trial);
        trial.run("default<O1>");

        let explainer = Explainer { source, instances, sources };
        explainer.check(&trial)?;
        let mut wanted = missing(&trial);
        if wanted.is_empty() {
            explainer.check_forms(&trial)?;
            return Ok(trial);
        }
        let found = upstream.find(&mut wanted)?;
        for symbol in wanted {
            match source.function(&symbol).filter(|function| function.has_attribute("noreturn")) {
                Some(diverging) => panics::lower_unknown(diverging),
                None => return Err(explainer.no_bitcode(&symbol)),
            }
        }
        found.into_iter().try_for_each(|found| import(source, found, floats))?;
    }
}

fn missing(module: &Module) -> BTreeSet<String> {
    module
        .undefined()
        .filter(|name| {
            !name.starts_with("llvm.") && !names::is_ours(name) && names::intrinsic(name).is_none()
        })
        .collect()
}

fn import(source: &mut Module, found: Found, floats: Floats) -> Result<(), String> {
    let Found { mut module, symbols, kept } = found;
    module.strip_debug_info();
    module.keep_only(|name| symbols.iter().any(|symbol| symbol == name));
    if !kept && !markers::uses(&module, "isolate").is_empty() {
        return Err(format!(
            "`{}` has phases of a cooperative kernel, which are checked where they are compiled: \
             write `taskflow_rt::kernels!();` in its crate",
            names::readable(&symbols[0])
        ));
    }
    adopt::adopt(&mut module);
    if !symbols
        .iter()
        .any(|symbol| names::is_math(symbol) || names::readable(symbol).contains("gpu_kernels::"))
    {
        floats::loosen(&module, floats);
    }
    for symbol in &symbols {
        // Adopting renames a mutable static. The code that asked for it must follow.
        if let Some(asked) = source.global(symbol).filter(|_| module.global(symbol).is_none()) {
            asked.set_name(&format!("{}{symbol}", names::MUTABLE));
        }
    }
    source.link(module)?;
    // The host's optimiser merges equal functions into aliases, which PTX hardly supports.
    for alias in source.aliases() {
        alias.replace_with(alias.operands()[0]);
    }
    Ok(())
}
