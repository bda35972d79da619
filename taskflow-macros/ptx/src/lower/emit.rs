//! From an optimised module to the PTX of each kernel in it.

use super::manifest::{Identity, Instance};
use super::{atomics, copies, floats, graph, markers, names, panics, reject, shared};
use crate::llvm::{Arch, Module};
use crate::outcome::{DeviceCode, KernelCode, Splice};
use std::collections::HashSet;

/// Folds what the late changes leave behind.
const TIDY: &str = "always-inline,globaldce,function(sccp,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg),globaldce";

pub(super) struct Kernel<'a> {
    pub(super) instance: &'a Instance,
    pub(super) identity: Identity,
    pub(super) tiled: bool,
}

pub(super) fn keep_only(module: &mut Module, kernels: &[&Kernel<'_>]) {
    let entries: HashSet<_> = kernels.iter().map(|kernel| kernel.identity.entry.as_str()).collect();
    module.keep_only(|name| entries.contains(name) || name == names::ON_PANIC);
}

/// Gives each kernel a module of its own, so that the driver compiles only those that run. Halving
/// copies each function a logarithmic number of times.
pub(super) fn each(
    mut module: Module,
    kernels: &[&Kernel<'_>],
    emit: &mut dyn FnMut(Module, &Kernel<'_>) -> Result<(), String>,
) -> Result<(), String> {
    keep_only(&mut module, kernels);
    if let [kernel] = kernels {
        return emit(module, kernel);
    }
    let (first, second) = kernels.split_at(kernels.len() / 2);
    each(module.clone(), first, emit)?;
    each(module, second, emit)
}

/// The changes that must wait until a kernel is optimised.
pub(super) fn finish(module: &mut Module, entry: &str) -> Result<(), String> {
    panics::connect(module, entry)?;
    floats::shorten_casts(module);
    copies::expand(module)?;
    atomics::lower(module)?;
    module.keep_only(|name| name == entry);
    module.run(TIDY);
    Ok(())
}

pub(super) fn into_ptx(
    mut module: Module,
    arch: Arch,
    instance: &Instance,
) -> Result<String, String> {
    if markers::answer(&module, "architecture", arch.number()) {
        module.run(TIDY);
    }
    module.into_ptx(arch).map(|ptx| with_bounds(ptx, instance))
}

/// `module` holds the kernel alone.
pub(super) fn one(
    mut module: Module,
    (kernel, splice): (&Kernel<'_>, Splice),
    code: &mut DeviceCode,
) -> Result<(), String> {
    let (instance, Identity { key, type_name, entry }) = (kernel.instance, &kernel.identity);
    let name = &instance.name;
    reject::check_optimised(&module, name)?;
    let recursive =
        graph::recursive_function(&module).map(|function| names::readable(&function.name()));
    code.warnings.extend(recursive.iter().map(|function| {
        format!(
            "kernel `{name}` reaches the recursive function `{function}`. A GPU thread has 8 kB of \
             stack, and overflowing it ends the CUDA context"
        )
    }));
    let recursive = recursive.is_some() || graph::may_recurse_indirectly(&module, entry);

    let may_panic = panics::answer_tests(&module, false);
    finish(&mut module, entry)?;

    let (shared_bytes, prints) =
        (shared::size(&module, name)?, module.function("vprintf").is_some());
    code.kernels.push(KernelCode {
        key: *key,
        type_name: type_name.clone(),
        size: instance.size,
        align: instance.align,
        entry: entry.clone(),
        shared_bytes,
        tiled: kernel.tiled,
        prints,
        recursive,
        may_panic,
        sm_75: into_ptx(module.clone(), Arch::Sm75, instance)?,
        sm_90: into_ptx(module, Arch::Sm90, instance)?,
        splice,
    });
    Ok(())
}

/// Writes the launch bounds into the text, since LLVM's way to state them changes between releases.
fn with_bounds(mut ptx: String, instance: &Instance) -> String {
    let after_parameters =
        ptx.find(".entry ").and_then(|entry| Some(entry + ptx[entry..].find(')')? + 1));
    let bounds = [("maxntid", instance.max_threads), ("minnctapersm", instance.min_blocks)];
    let directives = bounds
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("\n.{name} {count}"));
    ptx.insert_str(
        after_parameters.expect("the module has its entry"),
        &directives.collect::<String>(),
    );
    ptx
}
