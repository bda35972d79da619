//! Makes Rust's atomics mean on a GPU what they mean on the host.

use super::names;
use crate::llvm::{Builder, Instruction, Module, Opcode, Ordering, Returns};

/// Every thread of the GPU. Only kernels touch a buffer while they run.
const SCOPE: &str = "device";
const PLAIN: &str = "plain_access";

/// Runs after optimisation, when orderings are constants and few atomics are left on the stack.
pub(super) fn lower(module: &mut Module) {
    let instructions: Vec<_> =
        module.functions().into_iter().flat_map(|f| f.instructions()).collect();
    let has_stack = instructions.iter().any(|instruction| instruction.opcode() == Opcode::Alloca);
    for (number, atomic) in instructions.into_iter().enumerate() {
        let Some(ordering) = atomic.ordering() else { continue };
        atomic.set_scope(SCOPE);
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
}

/// The back end drops the ordering of these operations, but keeps that of fences.
fn order_with_fences(atomic: Instruction<'_>, ordering: Ordering) {
    atomic.relax();
    let fence =
        |before| Builder::before(before).fence(ordering.max(Ordering::AcqRel)).set_scope(SCOPE);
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
