//! Makes Rust's atomics mean on a GPU what they mean on the host.

use super::{markers, names};
use crate::llvm::{Builder, Instruction, Module, Opcode, Ordering, Returns, Scalar, Value};
use std::collections::{BTreeSet, HashSet};

/// LLVM's names for the scopes.
const BLOCK: &str = "block";
const DEVICE: &str = "device";
const SYSTEM: &str = "";

const PLAIN: &str = "plain_access";

/// Every atomic gets device scope, since only kernels touch a buffer while they run, unless its
/// address comes from a scope's marker. Runs before optimisation could separate the two.
pub(super) fn assign_scopes(module: &Module) -> Result<(), String> {
    module.instructions().for_each(|atomic| atomic.set_scope(DEVICE));
    for (marker, scope) in [("block_scope", BLOCK), ("system_scope", SYSTEM)] {
        for call in markers::calls(module, marker) {
            mark_users(*call, scope, &mut HashSet::new())?;
            // SAFETY: `calls` lists each call once.
            unsafe { call.erase(Some(call.arguments()[0])) };
        }
    }
    Ok(())
}

/// Where an address merges with others, the wider scope is the safe one.
fn mark_users<'m>(
    address: Value<'m>,
    scope: &str,
    seen: &mut HashSet<Value<'m>>,
) -> Result<(), String> {
    for user in address
        .users()
        .into_iter()
        .filter_map(Value::as_instruction)
        .filter(|user| seen.insert(**user))
        .collect::<Vec<_>>()
    {
        user.set_scope(scope);
        let is_function =
            |callee: Value<'_>| callee.as_function().is_some_and(|function| function.is_defined());
        match user.opcode() {
            Opcode::Phi | Opcode::Select if scope == SYSTEM => mark_users(*user, scope, seen)?,
            Opcode::Call if scope == SYSTEM && user.callee().is_some_and(is_function) => {
                return Err("LLVM did not inline an atomic operation of system scope".to_owned());
            }
            _ => {}
        }
    }
    Ok(())
}

/// Runs after optimisation, when orderings are constants and few atomics are left on the stack.
pub(super) fn lower(module: &mut Module) -> Result<(), String> {
    let instructions: Vec<_> = module.instructions().collect();
    let has_stack = instructions.iter().any(|instruction| instruction.opcode() == Opcode::Alloca);
    for (number, atomic) in instructions.into_iter().enumerate() {
        let Some(ordering) = atomic.ordering() else { continue };
        if matches!(atomic.opcode(), Opcode::ReadModifyWrite | Opcode::CompareExchange) {
            order_with_fences(atomic, ordering);
        }
        if has_stack && atomic.opcode() != Opcode::Fence {
            let guarded = guard(atomic, number);
            // SAFETY: the loop visits each instruction once.
            unsafe { atomic.erase(Some(*guarded)) };
        }
    }
    let plain = names::ours(PLAIN, 0);
    module.run_on("lower-atomic", |function| {
        function.name().starts_with(plain.trim_end_matches('0'))
    });
    spell_out_system_scope(module)
}

/// The back end drops the scope of these operations too. That is harmless for a block's, which
/// become the device's.
fn spell_out_system_scope(module: &mut Module) -> Result<(), String> {
    let mut helpers = BTreeSet::new();
    for atomic in module.instructions() {
        let Some(operation) = atomic.atomic_operation().filter(|_| atomic.has_scope(SYSTEM)) else {
            continue;
        };
        let operands = atomic.operands();
        let (ty, bits, register) = match operands[1].scalar() {
            Scalar::F32 => ("float", 32, 'f'),
            Scalar::F64 => ("double", 64, 'd'),
            Scalar::Int { bits: 32 } => ("i32", 32, 'r'),
            _ => ("i64", 64, 'l'),
        };
        let name = names::ours(&format!("system.{operation}"), bits);
        let call = Builder::before(atomic)
            .call(module.declare(&name, &operands, Returns::Like(*atomic)), &operands);
        // SAFETY: the loop visits each instruction once.
        unsafe { atomic.erase(Some(*call)) };

        let atom = |operation, inputs, constraints| {
            format!(
                "%old = call {ty} asm sideeffect \"atom.relaxed.sys.{operation}{bits} $0, [$1], {inputs};\", \"={register},l,{constraints},~{{memory}}\""
            )
        };
        let (one, two) = (register.to_string(), format!("{register},{register}"));
        helpers.insert(match operation {
            "cas.b" => format!(
                "define {{{ty}, i1}} @{name}(ptr %at, {ty} %expected, {ty} %new) alwaysinline {{
                    {}(ptr %at, {ty} %expected, {ty} %new)
                    %same = icmp eq {ty} %old, %expected
                    %half = insertvalue {{{ty}, i1}} poison, {ty} %old, 0
                    %both = insertvalue {{{ty}, i1}} %half, i1 %same, 1
                    ret {{{ty}, i1}} %both
                }}\n",
                atom(operation, "$2, $3", two)
            ),
            _ => {
                let negate = format!("sub {ty} 0,");
                let (operation, prepare) = if operation == "sub" {
                    ("add.u", negate)
                } else {
                    (operation, format!("freeze {ty}"))
                };
                format!(
                    "define {ty} @{name}(ptr %at, {ty} %given) alwaysinline {{
                        %value = {prepare} %given
                        {}(ptr %at, {ty} %value)
                        ret {ty} %old
                    }}\n",
                    atom(operation, "$2", one)
                )
            }
        });
    }
    if helpers.is_empty() { Ok(()) } else { module.link_text(&String::from_iter(helpers)) }
}

/// The back end drops the ordering of these operations, but keeps that of fences.
fn order_with_fences(atomic: Instruction<'_>, ordering: Ordering) {
    atomic.relax();
    let fence =
        |before| Builder::before(before).fence(ordering.max(Ordering::AcqRel)).copy_scope(atomic);
    if ordering >= Ordering::Release {
        fence(atomic);
    }
    if ordering == Ordering::Acquire || ordering >= Ordering::AcqRel {
        fence(atomic.next().expect("an atomic does not end its block"));
    }
}

/// An atomic instruction faults on a stack address. No other thread can see the stack, so a plain
/// access serves there. The back end folds the test wherever it knows the address space.
fn guard(atomic: Instruction<'_>, number: usize) -> Instruction<'_> {
    let (module, operands) = (atomic.module(), atomic.operands());
    let helper = |role| {
        let function =
            module.declare(&names::ours(role, number), &operands, Returns::Like(*atomic));
        function.add_attribute("alwaysinline");
        (function, function.parameters(), Builder::in_new_block(function))
    };

    let (plain, parameters, body) = helper(PLAIN);
    let access = body.repeat(atomic, &parameters);
    body.return_result(access);

    let (either, parameters, body) = helper("guarded_access");
    let address = [parameters[usize::from(atomic.opcode() == Opcode::Store)]];
    let is_local =
        body.call(module.declare("llvm.nvvm.isspacep.local", &address, Returns::Bool), &address);
    let [on_stack, elsewhere] = body.branch(is_local);
    let access = on_stack.call(plain, &parameters);
    on_stack.return_result(access);
    let access = elsewhere.repeat(atomic, &parameters);
    elsewhere.return_result(access);

    Builder::before(atomic).call(either, &operands)
}
