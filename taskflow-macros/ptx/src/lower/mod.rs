//! From a crate's host bitcode to one PTX module for each kernel instance.

mod adopt;
mod aliasing;
mod atomics;
mod captures;
mod constant;
mod copies;
mod emit;
mod floats;
mod gather;
mod graph;
mod libcalls;
mod manifest;
mod markers;
mod math;
mod messages;
mod names;
mod panics;
mod read_only;
mod reject;
mod shared;
mod splice;
mod tiling;

use crate::llvm::Module;
use crate::outcome::DeviceCode;
use crate::upstream::Upstream;
use emit::Kernel;
use manifest::Instance;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

/// The most bytes of parameters that PTX 8.1 allows.
const PARAMETER_LIMIT: usize = 32_764;

pub(crate) fn compile(
    mut source: Module,
    upstream: &mut Upstream,
    sources: &Path,
) -> Result<DeviceCode, String> {
    let mut code = DeviceCode::default();
    captures::check_phases(&source)?;
    let Some((mut instances, device_ir)) = manifest::claim(&source)? else { return Ok(code) };
    source.keep_only(names::is_ours);
    adopt::adopt(&mut source);

    // Kernels share functions, so those that compile floats differently need separate copies.
    instances.sort_by_key(|instance| instance.floats);
    for group in instances.chunk_by(|a, b| a.floats == b.floats) {
        let roots: HashSet<_> = group.iter().flat_map(Instance::roots).collect();
        let mut source = source.clone();
        source.keep_only(|name| roots.contains(name) || name == names::ON_PANIC);
        let module = gather::gather(&mut source, upstream, group, sources)?;
        emit_all(module, group, &device_ir, &mut code)?;
    }
    Ok(code)
}

fn emit_all(
    module: Module,
    instances: &[Instance],
    device_ir: &str,
    code: &mut DeviceCode,
) -> Result<(), String> {
    let mut kernels = Vec::new();
    for instance in instances {
        let tiled = tiling::decide(&module, instance);
        kernels.push(Kernel { instance, identity: instance.identity(&module)?, tiled });
    }
    shared::allocate(&module)?;

    // With a second caller, LLVM would no longer inline what a kernel calls once.
    let spliced = Vec::from_iter(kernels.iter().filter(|kernel| kernel.instance.splice.is_some()));
    let mut splices = HashMap::new();
    if !spliced.is_empty() {
        let module = optimise(module.clone(), (&spliced, true), device_ir)?;
        emit::each(module, &spliced, &mut |module, kernel| {
            splices.insert(kernel.identity.key, splice::template(module, kernel)?);
            Ok(())
        })?;
    }
    let kernels = Vec::from_iter(&kernels);
    emit::each(optimise(module, (&kernels, false), device_ir)?, &kernels, &mut |module, kernel| {
        let splice = splices.remove(&kernel.identity.key).flatten().unwrap_or_default();
        emit::one(module, (kernel, splice), code)
    })
}

fn optimise(
    mut module: Module,
    (kernels, for_splicing): (&[&Kernel<'_>], bool),
    device_ir: &str,
) -> Result<Module, String> {
    add_entries(&mut module, kernels, for_splicing)?;
    module.link_text(device_ir)?;
    panics::hold_back_tests(&module);
    emit::keep_only(&mut module, kernels);
    module.run("always-inline");
    atomics::assign_scopes(&module)?;
    read_only::mark_loads(&module);
    // A `for` loop tests an `Option` that it has just made, and has no known length until this.
    module.run_untuned("function(jump-threading)");
    module.run("default<O3>");
    Ok(module)
}

/// An entry takes all its arguments as one block of bytes. That of a body for splicing takes none.
fn add_entries(
    module: &mut Module,
    kernels: &[&Kernel<'_>],
    for_splicing: bool,
) -> Result<(), String> {
    let mut ir = String::new();
    for kernel in kernels {
        let (Instance { name, size, align, thread, splice, elementwise, .. }, entry) =
            (kernel.instance, &kernel.identity.entry);
        if *size > PARAMETER_LIMIT {
            return Err(format!(
                "kernel `{name}` takes {size} bytes of arguments, but the limit is \
                 {PARAMETER_LIMIT}; pass large data in a buffer"
            ));
        }
        let thread = splice.as_ref().filter(|_| for_splicing).unwrap_or(thread);
        let (parameter, args) = match for_splicing && *elementwise {
            true => (String::new(), "null"),
            false => (format!("ptr byval([{size} x i8]) align {align} %args"), "%args"),
        };
        module.function(thread).expect("it is a root").add_attribute("alwaysinline");
        let _ = writeln!(
            ir,
            "declare void @{thread}(ptr)
             define ptx_kernel void @{entry}({parameter}) convergent nounwind {{
                 call void @{thread}(ptr {args})
                 ret void
             }}"
        );
    }
    module.link_text(&ir)
}
