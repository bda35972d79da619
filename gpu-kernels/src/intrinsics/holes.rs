//! Holes in PTX, which the runtime fills when it splices kernels together.
//!
//! A hole is a word and its operands between backticks, which PTX itself never has. Every operand
//! but an index must become a constant. Only a GPU runs the result.

use super::Address;
use crate::words::Word;

/// Assembly that gives `%r` and has no effect.
macro_rules! value {
    ($ty:literal, $text:literal, $constraints:literal, $operands:literal) => {
        concat!(
            "%r = call ",
            $ty,
            " asm \"",
            $text,
            "\", \"",
            $constraints,
            "\"(",
            $operands,
            ") nounwind willreturn memory(none)"
        )
    };
}

intrinsics! {
    /// Eight bytes of the kernel's `Args`.
    fn argument(word: u32) -> u64 {
        gpu: value!("i64", "mov.b64 $0, `argument $1`;", "=l,n", "i32 %word"),
        cpu: unreachable!("{word}"),
    }
    /// Whether the by-value parameter at `position` is bound to a scalar.
    fn is_bound(position: u32) -> u32 {
        gpu: value!("i32", "mov.b32 $0, `bound $1`;", "=r,n", "i32 %position"),
        cpu: unreachable!("{position}"),
    }
    /// The index of the call's element.
    fn linear_index() -> usize {
        gpu: value!("i64", "mov.b64 $0, `index`;", "=l", ""),
        cpu: unreachable!(),
    }
    /// Four bytes of the element of the parameter at `position`, before the call.
    fn element_word(position: u32, word: u32) -> Word {
        gpu: value!("i32", "mov.b32 $0, `in $1 $2`;", "=r,n,n", "i32 %position, i32 %word"),
        cpu: unreachable!("{position} {word}"),
    }
    /// The same after the call. `veil` is zero, which the driver may be kept from knowing.
    fn set_element_word(position: u32, word: u32, value: Word) {
        gpu: r#"call void asm sideeffect "xor.b32 `out $0 $1`, $2, `veil`;", "n,n,r"(i32 %position, i32 %word, i32 %value)"#,
        cpu: unreachable!("{position} {word} {value:?}"),
    }

    /// Calls the kernels that feed this one, for so many elements from `first` on.
    fn feed(lanes: u32, first: usize) {
        gpu: r#"call void asm sideeffect "`feed $0 $1`", "n,l"(i32 %lanes, i64 %first)"#,
        cpu: unreachable!("{lanes} {first}"),
    }
    /// Four bytes of what the last [`feed`] gave for the parameter at `position`.
    fn fed_word(lane: u32, position: u32, word: u32) -> Word {
        gpu: r#"%r = call i32 asm sideeffect "mov.b32 $0, `fed $1 $2 $3`;", "=r,n,n,n"(i32 %lane, i32 %position, i32 %word)"#,
        cpu: unreachable!("{lane} {position} {word}"),
    }

    /// Tells LLVM that an address is in global memory, as it knows of an entry's parameters.
    fn in_global(address: Address) -> Address {
        gpu: r#"%far = call ptr addrspace(1) asm "cvta.to.global.u64 $0, $1;", "=l,l"(ptr %address) nounwind willreturn memory(none)
                %r = addrspacecast ptr addrspace(1) %far to ptr"#,
        cpu: address,
    }
}
