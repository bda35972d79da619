//! From a crate's host bitcode to one PTX module for each kernel instance.

mod adopt;
mod aliasing;
mod atomics;
mod captures;
mod constant;
mod gather;
mod graph;
mod libcalls;
mod manifest;
mod math;
mod names;
mod panics;
mod reject;
mod shared;

use crate::llvm::{Arch, Module};
use crate::outcome::{DeviceCode, KernelCode};
use crate::upstream::Upstream;
use manifest::{Identity, Instance};
use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

/// The most bytes of parameters that PTX 8.1 allows.
const PARAMETER_LIMIT: usize = 32_764;

type Kernel = (Instance, Identity);

pub(crate) fn compile(
    mut source: Module,
    upstream: &mut Upstream,
    sources: &Path,
) -> Result<DeviceCode, String> {
    let mut code = DeviceCode::default();
    let Some((instances, device_ir)) = manifest::claim(&source)? else { return Ok(code) };
    source.keep_only(names::is_ours);
    adopt::adopt(&mut source);

    let mut module = gather::gather(&mut source, upstream, &instances, sources)?;
    let mut kernels = Vec::new();
    for instance in instances {
        let identity = instance.identity(&module)?;
        kernels.push((instance, identity));
    }
    shared::allocate(&module)?;
    module.link_text(&device_ir)?;
    add_entries(&mut module, &kernels)?;
    keep_kernels(&mut module, &kernels);
    module.run("default<O3>");
    emit_each(module, &kernels, &mut code)?;
    Ok(code)
}

/// An entry takes all its arguments as one block of bytes.
fn add_entries(module: &mut Module, kernels: &[Kernel]) -> Result<(), String> {
    let mut ir = String::new();
    for (Instance { name, size, align, thread, .. }, Identity { entry, .. }) in kernels {
        if *size > PARAMETER_LIMIT {
            return Err(format!(
                "kernel `{name}` takes {size} bytes of arguments, but the limit is \
                 {PARAMETER_LIMIT}; pass large data in a buffer"
            ));
        }
        module.function(thread).expect("it is a root").add_attribute("alwaysinline");
        let _ = writeln!(
            ir,
            "declare void @{thread}(ptr)
             define ptx_kernel void @{entry}(ptr byval([{size} x i8]) align {align} %args) convergent nounwind {{
                 call void @{thread}(ptr %args)
                 ret void
             }}"
        );
    }
    module.link_text(&ir)
}

fn keep_kernels(module: &mut Module, kernels: &[Kernel]) {
    let entries: HashSet<_> = kernels.iter().map(|(_, identity)| identity.entry.as_str()).collect();
    module.keep_only(|name| entries.contains(name) || name == names::ON_PANIC);
}

/// Gives each kernel a module of its own, so that the driver compiles only those that run. Halving
/// copies each function a logarithmic number of times.
fn emit_each(mut module: Module, kernels: &[Kernel], code: &mut DeviceCode) -> Result<(), String> {
    keep_kernels(&mut module, kernels);
    if let [kernel] = kernels {
        return emit(module, kernel, code);
    }
    let (first, second) = kernels.split_at(kernels.len() / 2);
    emit_each(module.clone(), first, code)?;
    emit_each(module, second, code)
}

fn emit(
    mut module: Module,
    (instance, identity): &Kernel,
    code: &mut DeviceCode,
) -> Result<(), String> {
    let (name, entry) = (&instance.name, &identity.entry);
    reject::check_optimised(&module, name)?;
    if let Some(function) = graph::recursive_function(&module) {
        code.warnings.push(format!(
            "kernel `{name}` reaches the recursive function `{}`. A GPU thread has about 1 kB of \
             stack, and overflowing it ends the CUDA context",
            names::readable(&function.name())
        ));
    }
    panics::connect(&mut module, entry)?;
    atomics::lower(&mut module);
    module.keep_only(|name| name == entry);
    module.run("always-inline,globaldce");
    shared::check_size(&module, name)?;
    code.kernels.push(KernelCode {
        key: identity.key,
        type_name: identity.type_name.clone(),
        size: instance.size,
        align: instance.align,
        entry: entry.clone(),
        sm_75: module.clone().into_ptx(Arch::Sm75)?,
        sm_90: module.into_ptx(Arch::Sm90)?,
    });
    Ok(())
}
