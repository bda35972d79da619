//! Takes from host code what only a host has.

use super::{markers, names};
use crate::llvm::{Builder, Function, Module, Returns, Value, Variable};

const HOST_ATTRIBUTES: [&str; 7] = [
    "target-cpu",
    "target-features",
    "tune-cpu",
    "probe-stack",
    "frame-pointer",
    "uwtable",
    "nonlazybind",
];

/// Spin-loop hints, which mean nothing on a GPU.
const HINTS: [&str; 3] = ["llvm.x86.sse2.pause", "llvm.aarch64.isb", "llvm.aarch64.hint"];

/// Prepares a module that rustc made for the host.
pub(super) fn adopt(module: &mut Module) {
    module.retarget();
    // A panic ends the thread where it is, so no landing pad is ever reached. `sccp` deletes them.
    module.run_on("lower-invoke,sccp", |function| function.has_personality());
    for function in module.functions() {
        if function.is_defined() && names::intrinsic(&function.name()).is_some() {
            function.disown_body();
        }
    }
    markers::answer(module, "on_gpu", 1);
    markers::answer(module, "isolate", 0);
    module.functions().into_iter().for_each(adopt_function);
    module.variables().into_iter().for_each(adopt_variable);
}

fn adopt_function(function: Function<'_>) {
    let name = function.name();
    if HINTS.contains(&name.as_str()) || is_feature_cache(&name, "detect_and_initialize") {
        // SAFETY: `calls` lists each call once.
        function.calls().into_iter().for_each(|call| unsafe { call.erase(None) });
    }
    if name.starts_with("llvm.") {
        return;
    }
    HOST_ATTRIBUTES.iter().for_each(|attribute| function.remove_attribute(attribute));
    function.remove_personality();
    function.add_attribute("nounwind");
    // Any function may hold a barrier, until the optimiser proves that it does not.
    function.add_attribute("convergent");

    for instruction in function.instructions() {
        let Some(callee) = instruction.callee().filter(|callee| callee.as_global().is_none())
        else {
            continue;
        };
        match callee.as_assembly() {
            None => instruction.add_call_attribute("convergent"),
            // `black_box` is empty assembly.
            Some(text) if text.trim().is_empty() => {}
            Some(_) => {
                let marker = function.module().declare(names::HOST_ASSEMBLY, &[], Returns::Nothing);
                Builder::before(instruction).call(marker, &[]);
            }
        }
    }
}

fn adopt_variable(variable: Variable<'_>) {
    let name = variable.name();
    if name.starts_with("__profc_") {
        drop_accesses(**variable);
    } else if is_feature_cache(&name, "CACHE") {
        variable.define_as_zero();
    } else if variable.is_thread_local() || (variable.is_defined() && !variable.is_constant()) {
        // A device would get a private copy, or fold loads to the initial value. As a declaration
        // it survives optimisation wherever it is really used, and is then reported.
        variable.disown_initializer();
        variable.set_name(&format!("{}{name}", names::MUTABLE));
    }
}

/// With std's cache empty and detection finding nothing, `is_x86_feature_detected!` and its like
/// are false, and libraries take their portable paths.
fn is_feature_cache(symbol: &str, item: &str) -> bool {
    symbol.contains("std_detect")
        && names::readable(symbol).strip_prefix("std_detect::detect::cache::") == Some(item)
}

/// Deletes the updates of a coverage counter.
fn drop_accesses(address: Value<'_>) {
    for user in address.users() {
        match user.as_instruction() {
            // SAFETY: `users` lists each once, and an access has only one address.
            Some(access) => unsafe { access.erase(None) },
            None if user.as_global().is_none() => drop_accesses(user),
            None => {}
        }
    }
}
