//! Turns panics into a record and the end of the thread.

use super::constant::Constant;
use super::{markers, messages, names};
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Returns, Value};
use std::collections::HashSet;

/// Every call of a diverging function of the standard library is a panic. With the call go its
/// arguments, and so all the formatting code.
pub(super) fn lower_standard(module: &Module) {
    let mut panics = Vec::new();
    for function in
        module.functions().into_iter().filter(|function| function.has_attribute("noreturn"))
    {
        let name = function.name();
        if name == "llvm.trap" || names::is_standard(&name) && !calls_back(function) {
            panics.extend(function.calls().into_iter().map(|call| (call, describe(call))));
        }
    }
    // Tracing looks at other calls' arguments, so it is all done before any call is erased.
    for (call, (location, message)) in panics {
        // SAFETY: each call is listed once, and none is a location or a message.
        unsafe { replace(call, location, message) };
    }
}

/// Lowers the calls of a diverging function whose body cannot be had.
pub(super) fn lower_unknown(function: Function<'_>) {
    for call in function.calls() {
        // SAFETY: `calls` lists each call once.
        unsafe { replace(call, None, call.module().add_string("")) };
    }
}

/// A generic function such as `FnOnce::call_once` only diverges because the user's code does.
fn calls_back(function: Function<'_>) -> bool {
    function.is_defined() && !function.has_attribute("cold")
}

/// # Safety
///
/// That of [`Instruction::erase`].
unsafe fn replace(call: Instruction<'_>, location: Option<Value<'_>>, [text, len]: [Value<'_>; 2]) {
    let module = call.module();
    let arguments = [location.unwrap_or_else(|| module.null_pointer()), text, len];
    let panic = module.declare(names::PANIC, &arguments, Returns::Nothing);
    ["noreturn", "cold", "nounwind"].iter().for_each(|attribute| panic.add_attribute(attribute));
    Builder::before(call).call(panic, &arguments);
    // SAFETY: the caller's promise.
    unsafe { call.erase(None) };
}

/// The panic's location and message. `#[track_caller]` passes the `Location` last, but not every
/// diverging function has it.
fn describe(call: Instruction<'_>) -> (Option<Value<'_>>, [Value<'_>; 2]) {
    let mut arguments = call.arguments();
    let is_location = |at: Constant<'_>| at.bytes.len() == 24 && at.string(0).is_some();
    let location = arguments.pop_if(|last| is_always(*last, &is_location, &mut HashSet::new()));
    let message = match (messages::of(call, &arguments), &arguments[..]) {
        (Some(text), _) => call.module().add_string(&text),
        // `expect` hands on its caller's text. The host can read it later if it is a constant.
        (None, &[text, len, ..])
            if messages::takes_text(call) && is_always(text, &|_| true, &mut HashSet::new()) =>
        {
            [text, len]
        }
        (None, _) => call.module().add_string(""),
    };
    (location, message)
}

/// Whether every value that can flow here is the address of a constant that passes `test`.
fn is_always<'m>(
    value: Value<'m>,
    test: &impl Fn(Constant<'m>) -> bool,
    seen: &mut HashSet<Value<'m>>,
) -> bool {
    if !seen.insert(value) {
        return true;
    }
    let inputs = if let Some((function, position)) = value.as_parameter() {
        let calls = function.calls();
        if calls.len() != function.users().len() {
            return false;
        }
        calls.into_iter().filter_map(|call| call.arguments().get(position).copied()).collect()
    } else {
        match value.as_instruction().map(Instruction::opcode) {
            Some(Opcode::Phi) => value.operands(),
            Some(Opcode::Select) => value.operands().split_off(1),
            _ => return Constant::at(value).is_some_and(test),
        }
    };
    inputs.into_iter().all(|input| is_always(input, test, seen))
}

fn set_inlining(module: &Module, from: &str, to: &str) {
    for function in markers::calls(module, "may_panic").into_iter().map(Instruction::function) {
        function.remove_attribute(from);
        function.add_attribute(to);
    }
}

/// Whether a kernel can panic is known only once it is optimised. Until then the intrinsics that
/// ask stay calls, so that their two cases do not get in the optimiser's way.
pub(super) fn hold_back_tests(module: &Module) {
    set_inlining(module, "alwaysinline", "noinline");
}

/// `module` holds one optimised kernel, in which code that is `unseen` may come to stand. Returns
/// the answer.
pub(super) fn answer_tests(module: &Module, unseen: bool) -> bool {
    let panics = module.function(names::PANIC).map(Function::calls).unwrap_or_default();
    let may_panic = unseen || panics.iter().any(|call| call.function().name() != names::ON_PANIC);
    set_inlining(module, "noinline", "alwaysinline");
    markers::answer(module, "may_panic", may_panic.into());
    may_panic
}

/// Leads the panics in one kernel's module to the handler.
///
/// The handler needs the first two words of the entry's parameter. Other functions cannot name
/// that parameter, so if any of them can panic, the entry first copies the words to shared memory,
/// and waits until the whole block has.
pub(super) fn connect(module: &mut Module, entry: &str) -> Result<(), String> {
    let handler = module.function(names::ON_PANIC).expect("it is a root");
    handler.add_attribute("noinline");
    // Debug builds check the handler's own pointers, which the runtime vouches for.
    let own_checks = handler
        .instructions()
        .into_iter()
        .filter(|call| call.callee().is_some_and(|callee| callee.name() == names::PANIC));
    // SAFETY: each call is listed once.
    own_checks.for_each(|call| unsafe { call.erase(None) });
    module.link_text(GLUE)?;

    let function = |name| module.function(name).expect("it was just linked");
    let entry = function(entry);
    let args = entry.parameters().first().copied();
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        function(names::PANIC).calls().into_iter().partition(|call| call.function() == entry);
    // A body for splicing has holes instead of a parameter.
    let panic =
        function(if args.is_some() { "taskflow.panic_with" } else { "taskflow.panic_in_body" });
    for call in here {
        Builder::before(call)
            .call(panic, &Vec::from_iter(args.into_iter().chain(call.arguments())));
        // SAFETY: each call is listed once.
        unsafe { call.erase(None) };
    }
    if let Some(args) = args.filter(|_| !elsewhere.is_empty()) {
        Builder::before(entry.instructions()[0]).call(function("taskflow.publish"), &[args]);
    }
    Ok(())
}

const GLUE: &str = "
@taskflow.origin = addrspace(3) global [2 x i64] undef, align 8
declare void @taskflow.on_panic(ptr, i64, ptr, ptr, i64)

define void @taskflow.panic_with(ptr %origin, ptr %location, ptr %text, i64 %len) alwaysinline noreturn {
    %record = load ptr, ptr %origin, align 8
    %task.at = getelementptr i8, ptr %origin, i64 8
    %task = load i64, ptr %task.at, align 8
    call void @taskflow.on_panic(ptr %record, i64 %task, ptr %location, ptr %text, i64 %len)
    unreachable
}

define void @taskflow.panic_in_body(ptr %location, ptr %text, i64 %len) alwaysinline noreturn {
    %record = call ptr asm sideeffect \"mov.b64 $0, `argument 0`;\", \"=l\"()
    %task = call i64 asm sideeffect \"mov.b64 $0, `argument 1`;\", \"=l\"()
    call void @taskflow.on_panic(ptr %record, i64 %task, ptr %location, ptr %text, i64 %len)
    unreachable
}

define void @taskflow.panic(ptr %location, ptr %text, i64 %len) noinline noreturn {
    call void @taskflow.panic_with(ptr addrspacecast (ptr addrspace(3) @taskflow.origin to ptr), ptr %location, ptr %text, i64 %len)
    unreachable
}

define void @taskflow.publish(ptr %args) alwaysinline convergent {
    %origin = load [2 x i64], ptr %args, align 8
    store [2 x i64] %origin, ptr addrspace(3) @taskflow.origin, align 8
    call void asm sideeffect \"barrier.sync 0;\", \"~{memory}\"() convergent
    ret void
}";
