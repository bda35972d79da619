//! Instructions.

use super::api::{Handle, non_null};
use super::context::attribute_kind;
use super::global::WHOLE_FUNCTION;
use super::{Function, Value};
use std::ops::Deref;
use std::ptr::null_mut;

/// An instruction within a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Instruction<'m>(pub(super) Value<'m>);

impl<'m> Deref for Instruction<'m> {
    type Target = Value<'m>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The operations that the step tells apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opcode {
    Return,
    FloatSumOrProduct,
    FloatQuotient,
    FloatRemainder,
    Alloca,
    Load,
    Store,
    /// `getelementptr`.
    Offset,
    FloatToUnsigned,
    FloatToSigned,
    UnsignedToFloat,
    SignedToFloat,
    Phi,
    Call,
    Select,
    Fence,
    CompareExchange,
    ReadModifyWrite,
    Other,
}

/// An atomic ordering, with LLVM's numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ordering {
    Relaxed = 2,
    Acquire = 4,
    Release = 5,
    AcqRel = 6,
    SeqCst = 7,
}

impl Ordering {
    fn from_llvm(number: u32) -> Option<Self> {
        [Self::Relaxed, Self::Acquire, Self::Release, Self::AcqRel, Self::SeqCst]
            .into_iter()
            .find(|&ordering| ordering as u32 == number)
    }
}

impl<'m> Instruction<'m> {
    pub(crate) fn opcode(self) -> Opcode {
        match llvm!(LLVMGetInstructionOpcode(self.raw)) {
            1 => Opcode::Return,
            9 | 11 | 13 => Opcode::FloatSumOrProduct,
            16 => Opcode::FloatQuotient,
            19 => Opcode::FloatRemainder,
            26 => Opcode::Alloca,
            27 => Opcode::Load,
            28 => Opcode::Store,
            29 => Opcode::Offset,
            33 => Opcode::FloatToUnsigned,
            34 => Opcode::FloatToSigned,
            35 => Opcode::UnsignedToFloat,
            36 => Opcode::SignedToFloat,
            44 => Opcode::Phi,
            45 => Opcode::Call,
            46 => Opcode::Select,
            55 => Opcode::Fence,
            56 => Opcode::CompareExchange,
            57 => Opcode::ReadModifyWrite,
            _ => Opcode::Other,
        }
    }

    pub(crate) fn function(self) -> Function<'m> {
        let raw = llvm!(LLVMGetBasicBlockParent(llvm!(LLVMGetInstructionParent(self.raw))));
        self.module.value(raw).as_function().expect("a block lies in a function")
    }

    pub(crate) fn next(self) -> Option<Self> {
        non_null(llvm!(LLVMGetNextInstruction(self.raw))).map(|raw| Self(self.module.value(raw)))
    }

    /// What this calls, if it is a call.
    pub(crate) fn callee(self) -> Option<Value<'m>> {
        (self.opcode() == Opcode::Call)
            .then(|| self.module.value(llvm!(LLVMGetCalledValue(self.raw))))
    }

    pub(crate) fn is_indirect_call(self) -> bool {
        self.callee()
            .is_some_and(|callee| callee.as_global().is_none() && callee.as_assembly().is_none())
    }

    /// The alignment that a call states for one of its arguments.
    pub(crate) fn alignment_of(self, argument: u32) -> u64 {
        let attribute = self.callee().and_then(|_| {
            non_null(llvm!(LLVMGetCallSiteEnumAttribute(
                self.raw,
                argument + 1,
                attribute_kind("align")
            )))
        });
        attribute.map_or(1, |attribute| llvm!(LLVMGetEnumAttributeValue(attribute)))
    }

    /// Sets fast-math flags. Does nothing unless this is an operation on floats.
    pub(crate) fn allow(self, flags: u32) {
        if llvm!(LLVMCanValueUseFastMathFlags(self.raw)) != 0 {
            llvm!(LLVMSetFastMathFlags(self.raw, flags));
        }
    }

    /// A call's arguments; any other instruction's operands.
    pub(crate) fn arguments(self) -> Vec<Value<'m>> {
        let mut operands = self.operands();
        if self.opcode() == Opcode::Call {
            operands.truncate(llvm!(LLVMGetNumArgOperands(self.raw)) as usize);
        }
        operands
    }

    /// Does nothing unless this is a call.
    pub(crate) fn add_call_attribute(self, name: &str) {
        if self.opcode() == Opcode::Call {
            llvm!(LLVMAddCallSiteAttribute(
                self.raw,
                WHOLE_FUNCTION,
                self.module.context.attribute(name)
            ));
        }
    }

    /// Does nothing unless this is a call.
    pub(crate) fn remove_argument_attribute(self, name: &str) {
        if self.opcode() == Opcode::Call {
            for index in 1..=llvm!(LLVMGetNumArgOperands(self.raw)) {
                llvm!(LLVMRemoveCallSiteEnumAttribute(self.raw, index, attribute_kind(name)));
            }
        }
    }

    pub(crate) fn remove_metadata(self, name: &str) {
        self.set_metadata(name, null_mut());
    }

    pub(crate) fn add_empty_metadata(self, name: &str) {
        let context = self.module.context.raw;
        let node = llvm!(LLVMMDNodeInContext2(context, null_mut(), 0));
        self.set_metadata(name, llvm!(LLVMMetadataAsValue(context, node)));
    }

    fn set_metadata(self, name: &str, node: Handle) {
        let kind = llvm!(LLVMGetMDKindIDInContext(
            self.module.context.raw,
            name.as_ptr(),
            name.len() as u32
        ));
        llvm!(LLVMSetMetadata(self.raw, kind, node));
    }

    /// The ordering of an atomic operation or a fence: for a compare-exchange, one that covers
    /// both outcomes.
    pub(crate) fn ordering(self) -> Option<Ordering> {
        match self.opcode() {
            Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::ReadModifyWrite => {
                Ordering::from_llvm(llvm!(LLVMGetOrdering(self.raw)))
            }
            Opcode::CompareExchange => {
                let success = Ordering::from_llvm(llvm!(LLVMGetCmpXchgSuccessOrdering(self.raw)))?;
                let failure = Ordering::from_llvm(llvm!(LLVMGetCmpXchgFailureOrdering(self.raw)))?;
                Some(match (success, failure) {
                    (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
                    _ => success.max(failure),
                })
            }
            _ => None,
        }
    }

    /// Does nothing unless this is a read-modify-write or a compare-exchange.
    pub(crate) fn relax(self) {
        let relaxed = Ordering::Relaxed as u32;
        match self.opcode() {
            Opcode::ReadModifyWrite => llvm!(LLVMSetOrdering(self.raw, relaxed)),
            Opcode::CompareExchange => {
                llvm!(LLVMSetCmpXchgFailureOrdering(self.raw, relaxed));
                llvm!(LLVMSetCmpXchgSuccessOrdering(self.raw, relaxed));
            }
            _ => {}
        }
    }

    /// PTX's name for a read-modify-write or a compare-exchange, up to its width; `sub` has none.
    pub(crate) fn atomic_operation(self) -> Option<&'static str> {
        const BY_NUMBER: [&str; 12] = [
            "exch.b", "add.u", "sub", "and.b", "nand", "or.b", "xor.b", "max.s", "min.s", "max.u",
            "min.u", "add.f",
        ];
        match self.opcode() {
            Opcode::ReadModifyWrite => {
                BY_NUMBER.get(llvm!(LLVMGetAtomicRMWBinOp(self.raw)) as usize).copied()
            }
            Opcode::CompareExchange => Some("cas.b"),
            _ => None,
        }
    }

    fn scope(self) -> Option<u32> {
        self.ordering().map(|_| llvm!(LLVMGetAtomicSyncScopeID(self.raw)))
    }

    fn scope_named(self, name: &str) -> Option<u32> {
        Some(llvm!(LLVMGetSyncScopeID(self.module.context.raw, name.as_ptr(), name.len())))
    }

    fn change_scope(self, scope: Option<u32>) {
        if let (Some(_), Some(scope)) = (self.ordering(), scope) {
            llvm!(LLVMSetAtomicSyncScopeID(self.raw, scope));
        }
    }

    pub(crate) fn has_scope(self, name: &str) -> bool {
        self.scope() == self.scope_named(name)
    }

    /// Does nothing unless this is atomic.
    pub(crate) fn set_scope(self, name: &str) {
        self.change_scope(self.scope_named(name));
    }

    /// Does nothing unless both are atomic.
    pub(crate) fn copy_scope(self, from: Self) {
        self.change_scope(from.scope());
    }

    /// Deletes the instruction. Its users get `replacement`, or zero.
    ///
    /// # Safety
    ///
    /// No copy of `self` is used afterwards.
    pub(crate) unsafe fn erase(self, replacement: Option<Value<'_>>) {
        if !self.users().is_empty() {
            self.replace_with(replacement.unwrap_or_else(|| self.zero()));
        }
        llvm!(LLVMInstructionEraseFromParent(self.raw));
    }
}
