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

#[cfg(test)]
mod fuzz {
    use super::{Floats, block};

    const FUNCTION: &str = ".func k1_0()\n{\n\tret;\n\n}\n";
    const TABLE: &str = ".global .align 1 .b8 k1_1[2] = {96, 125};\n";

    /// What LLVM may write in an entry, and what must become of it.
    const STATEMENTS: [[&str; 2]; 8] = [
        ["\tret;\n", "bra $L__end;\n"],
        ["\t@%p1 \tret;\n", "@%p1  bra $L__end;\n"],
        ["$L__BB0_1:\n", "$L__BB0_1:\n"],
        ["\t// begin inline asm\n\n", ""],
        [
            "\t{ // callseq 0\n\tcall.uni k1_0;\n\t} // callseq 0\n",
            "{ // callseq 0\ncall.uni k1_0;\n} // callseq 0\n",
        ],
        ["\t{\n\t.reg .b32 temp;\n\t}\n", "{\n.reg .b32 temp;\n}\n"],
        ["\txor.b32 `out 1 0`, %r1, `veil`;\n", "xor.b32 `out 1 0`, %r1, 0;\n"],
        ["\tmov.b32 %r1, `in 5 0`;\n", "mov.b32 %r1, `in 5 0`;\n"],
    ];

    /// A module, its declarations, and its block.
    fn module(rng: &mut fastrand::Rng) -> [String; 3] {
        let [before, after] = [(); 2].map(|()| rng.choice(["", FUNCTION, TABLE]).unwrap());
        let chosen = Vec::from_iter((0..rng.usize(..12)).map(|_| rng.choice(STATEMENTS).unwrap()));
        let [body, spliced] =
            [0, 1].map(|side| String::from_iter(chosen.iter().map(|pair| pair[side])));
        [
            format!(
                ".version 8.1\n.address_size 64\n{before}.visible .entry k(\n)\n{{\n{body}}}\n{after}"
            ),
            format!("{before}{after}").replace('\t', "").replace("\n\n", "\n"),
            format!("{{\n{spliced}$L__end:\n}}\n"),
        ]
    }

    #[test]
    fn a_module_is_cut_into_its_body_and_its_declarations() {
        let mut rng = fastrand::Rng::with_seed(1);
        for [ptx, declarations, text] in (0..1000).map(|_| module(&mut rng)) {
            let splice = block(&ptx, Floats::Strict).expect(&ptx);
            assert_eq!(splice.reads, u64::from(text.contains("`in")) << 5, "{ptx}");
            assert_eq!([splice.declarations, splice.text], [declarations, text], "{ptx}");
        }
    }

    #[test]
    fn a_damaged_module_gives_a_block_or_none() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let [mut ptx, ..] = module(&mut rng);
            let at = rng.usize(..ptx.len());
            let noise = ["", "`", "`in ", "`in 64 ", "\n}\n", "\r\n", "é", ".entry "];
            ptx.replace_range(at..ptx.len().min(at + rng.usize(..9)), rng.choice(noise).unwrap());
            if let Some(splice) = block(&ptx, Floats::Strict) {
                assert!(
                    !splice.declarations.contains('`') && !splice.text.contains("\nret;"),
                    "{ptx}"
                );
                accepted += 1;
            }
        }
        assert!((500..4500).contains(&accepted), "both outcomes are common: {accepted}");
    }
}
