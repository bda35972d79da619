//! Any value in a module.

use super::api::{Handle, bytes, list, non_null, text};
use super::{Function, Global, Instruction, Module, Variable};
use std::hash::{Hash, Hasher};

/// A constant, global, argument or instruction.
#[derive(Clone, Copy)]
pub(crate) struct Value<'m> {
    pub(super) raw: Handle,
    pub(super) module: &'m Module,
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}

/// A value's type, as far as the step cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scalar {
    Void,
    F32,
    F64,
    Int { bits: u32 },
    Pointer { space: u32 },
    Other,
}

impl Scalar {
    /// The address space of shared memory.
    pub(crate) const SHARED: u32 = 3;
}

impl<'m> Value<'m> {
    pub(super) fn ty(self) -> Handle {
        llvm!(LLVMTypeOf(self.raw))
    }

    pub(crate) fn module(self) -> &'m Module {
        self.module
    }

    pub(crate) fn scalar(self) -> Scalar {
        match llvm!(LLVMGetTypeKind(self.ty())) {
            0 => Scalar::Void,
            2 => Scalar::F32,
            3 => Scalar::F64,
            8 => Scalar::Int { bits: llvm!(LLVMGetIntTypeWidth(self.ty())) },
            12 => Scalar::Pointer { space: llvm!(LLVMGetPointerAddressSpace(self.ty())) },
            _ => Scalar::Other,
        }
    }

    pub(crate) fn name(self) -> String {
        text(|len| llvm!(LLVMGetValueName2(self.raw, len)))
    }

    pub(crate) fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.raw, name.as_ptr(), name.len()));
    }

    pub(crate) fn operands(self) -> Vec<Self> {
        if llvm!(LLVMIsAUser(self.raw)).is_null() {
            return Vec::new();
        }
        (0..llvm!(LLVMGetNumOperands(self.raw)) as u32)
            .filter_map(|index| non_null(llvm!(LLVMGetOperand(self.raw, index))))
            .map(|raw| self.module.value(raw))
            .collect()
    }

    /// Each user once.
    pub(crate) fn users(self) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        list(llvm!(LLVMGetFirstUse(self.raw)), |at| llvm!(LLVMGetNextUse(at)))
            .map(|usage| self.module.value(llvm!(LLVMGetUser(usage))))
            .filter(|&user| seen.insert(user))
            .collect()
    }

    pub(crate) fn replace_with(self, other: Value<'_>) {
        assert!(self.ty() == other.ty(), "a replacement has the same type");
        llvm!(LLVMReplaceAllUsesWith(self.raw, other.raw));
    }

    /// The zero of this value's type.
    pub(crate) fn zero(self) -> Self {
        self.module.value(llvm!(LLVMConstNull(self.ty())))
    }

    /// A constant of this value's type, if that is an integer.
    pub(crate) fn integer(self, number: u64) -> Option<Self> {
        matches!(self.scalar(), Scalar::Int { .. })
            .then(|| self.module.value(llvm!(LLVMConstInt(self.ty(), number, 0))))
    }

    pub(crate) fn as_global(self) -> Option<Global<'m>> {
        non_null(llvm!(LLVMIsAGlobalValue(self.raw))).map(|_| Global(self))
    }

    pub(crate) fn as_function(self) -> Option<Function<'m>> {
        non_null(llvm!(LLVMIsAFunction(self.raw))).map(|_| Function(Global(self)))
    }

    pub(crate) fn as_variable(self) -> Option<Variable<'m>> {
        non_null(llvm!(LLVMIsAGlobalVariable(self.raw))).map(|_| Variable(Global(self)))
    }

    pub(crate) fn as_instruction(self) -> Option<Instruction<'m>> {
        non_null(llvm!(LLVMIsAInstruction(self.raw))).map(|_| Instruction(self))
    }

    /// The function that this is a parameter of, and its position there.
    pub(crate) fn as_parameter(self) -> Option<(Function<'m>, usize)> {
        non_null(llvm!(LLVMIsAArgument(self.raw)))?;
        let function = self.module.value(llvm!(LLVMGetParamParent(self.raw))).as_function()?;
        Some((function, function.parameters().iter().position(|&parameter| parameter == self)?))
    }

    /// The text of inline assembly.
    pub(crate) fn as_assembly(self) -> Option<String> {
        non_null(llvm!(LLVMIsAInlineAsm(self.raw)))?;
        Some(text(|len| llvm!(LLVMGetInlineAsmAsmString(self.raw, len))))
    }

    pub(crate) fn as_integer(self) -> Option<u64> {
        non_null(llvm!(LLVMIsAConstantInt(self.raw)))?;
        matches!(self.scalar(), Scalar::Int { bits: ..=64 })
            .then(|| llvm!(LLVMConstIntGetZExtValue(self.raw)))
    }

    /// The fields of a constant struct.
    pub(crate) fn as_struct(self) -> Option<Vec<Self>> {
        non_null(llvm!(LLVMIsAConstantStruct(self.raw))).map(|_| self.operands())
    }

    /// The contents of a constant byte array, unless it is all zero or undefined.
    pub(crate) fn as_bytes(self) -> Option<Vec<u8>> {
        non_null(llvm!(LLVMIsAConstantDataArray(self.raw)))?;
        (llvm!(LLVMIsConstantString(self.raw)) != 0)
            .then(|| bytes(|len| llvm!(LLVMGetAsString(self.raw, len))))
    }

    /// The size of a constant.
    pub(crate) fn size(self) -> usize {
        llvm!(LLVMABISizeOfType(self.module.layout(), self.ty())) as usize
    }
}
