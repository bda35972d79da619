//! The form of a kernel that the runtime splices together with others: PTX with holes in it.
//!
//! For an element-wise kernel it is one call on registers, as a block that can stand anywhere, and
//! the declarations which that needs. For an algorithm's stage it is a whole module.

use super::emit::{self, Kernel};
use super::floats::Floats;
use super::{graph, panics, reject, shared};
use crate::llvm::{Arch, Module};
use crate::outcome::Splice;

/// A longer body gains nothing by being spliced, and would only make the program larger.
const MOST_BODY_BYTES: usize = 64 << 10;

/// `module` holds one optimised kernel. `None` if that cannot be spliced.
pub(super) fn template(mut module: Module, kernel: &Kernel<'_>) -> Result<Option<Splice>, String> {
    let (instance, entry) = (kernel.instance, &kernel.identity.entry);
    if !has_constant_holes(&module)
        || reject::check_optimised(&module, &instance.name).is_err()
        || graph::recursive_function(&module).is_some()
        || graph::may_recurse_indirectly(&module, entry)
    {
        return Ok(None);
    }
    // The bodies that feed a stage may panic.
    panics::answer_tests(&module, !instance.elementwise);
    emit::finish(&mut module, entry)?;
    if !instance.elementwise {
        let text = emit::into_ptx(module, Arch::Sm75, instance)?;
        return Ok(Some(Splice { text, ..Splice::default() }));
    }
    // A function that can panic finds the record in shared memory, which takes a barrier.
    if module.function("vprintf").is_some() || shared::size(&module, &instance.name)? > 0 {
        return Ok(None);
    }
    let defined = module.globals().into_iter().filter(|global| global.is_defined());
    for (number, global) in defined.filter(|global| global.name() != *entry).enumerate() {
        global.set_name(&format!("k{:x}_{number}", kernel.identity.key));
    }
    Ok(block(&emit::into_ptx(module, Arch::Sm75, instance)?, instance.floats))
}

/// A loop over words that LLVM has not unrolled would leave operands that are no constants.
fn has_constant_holes(module: &Module) -> bool {
    module.instructions().all(|call| {
        let text = call.callee().and_then(|callee| callee.as_assembly()).unwrap_or_default();
        let constants = match text.split('`').nth(1).map(|hole| hole.split(' ')) {
            Some(hole) if text.starts_with("`feed") => hole.count() - 2,
            Some(hole) => hole.count() - 1,
            None => return true,
        };
        call.arguments()[..constants].iter().all(|operand| operand.as_integer().is_some())
    })
}

/// Cuts a module into its entry's body, and all else.
fn block(ptx: &str, floats: Floats) -> Option<Splice> {
    let code = |line: &&str| !line.is_empty() && !line.starts_with("//");
    let mut lines = ptx.lines().skip_while(|line| !line.starts_with(".address_size")).skip(1);
    let lines = lines.by_ref();
    let before: Vec<_> = lines.take_while(|line| !line.contains(".entry ")).collect();
    let body: Vec<_> =
        lines.skip_while(|&line| line != "{").take_while(|&line| line != "}").collect();
    let [declarations, body] =
        [before.into_iter().chain(lines).collect(), body].map(|lines: Vec<_>| {
            lines
                .into_iter()
                .map(str::trim)
                .filter(code)
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
        });
    let mut text = body.replace("\nret;", "\nbra $L__end;").replace("\tret;", " bra $L__end;");
    text += "$L__end:\n}\n";
    // The driver may contract a loose multiplication with the next kernel's addition, unless it
    // cannot see that one is the other's operand.
    if floats == Floats::Strict {
        text = text.replace("`veil`", "0");
    }
    let mut read =
        text.split("`in ").skip(1).map(|hole| hole.split(' ').next()?.parse::<u32>().ok());
    let reads = read.try_fold(0, |reads, position| Some(reads | 1u64.checked_shl(position?)?))?;
    let fits = text.len() + declarations.len() <= MOST_BODY_BYTES && !declarations.contains('`');
    fits.then_some(Splice { declarations, text, reads })
}
