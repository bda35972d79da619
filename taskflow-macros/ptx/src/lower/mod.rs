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

use crate::llvm::Module;
use crate::outcome::DeviceCode;
use crate::upstream::Upstream;
use emit::Kernel;
use manifest::Instance;
use std::collections::HashSet;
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
        optimise(module, group, &device_ir, &mut code)?;
    }
    Ok(code)
}

fn optimise(
    mut module: Module,
    instances: &[Instance],
    device_ir: &str,
    code: &mut DeviceCode,
) -> Result<(), String> {
    let mut kernels = Vec::new();
    for instance in instances {
        let tiled = markers::decide_tiling(&module, instance);
        kernels.push(Kernel { instance, identity: instance.identity(&module)?, tiled });
    }
    shared::allocate(&module)?;
    add_entries(&mut module, &kernels)?;
    module.link_text(device_ir)?;
    markers::hold_back_panic_tests(&module);
    emit::keep_only(&mut module, &kernels);
    module.run("always-inline");
    atomics::assign_scopes(&module)?;
    read_only::mark_loads(&module);
    // A `for` loop tests an `Option` that it has just made, and has no known length until this.
    module.run_untuned("function(jump-threading)");
    module.run("default<O3>");
    emit::each(module, &kernels, code)
}

/// An entry takes all its arguments as one block of bytes.
fn add_entries(module: &mut Module, kernels: &[Kernel<'_>]) -> Result<(), String> {
    let mut ir = String::new();
    for kernel in kernels {
        let (Instance { name, size, align, thread, .. }, entry) =
            (kernel.instance, &kernel.identity.entry);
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
