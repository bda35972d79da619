//! Adds instructions.

use super::api::Handle;
use super::{Function, Instruction, Module, Ordering, Scalar, Value};

/// A place at which instructions are inserted.
pub(crate) struct Builder<'m> {
    raw: Handle,
    module: &'m Module,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

impl<'m> Builder<'m> {
    fn new(module: &'m Module) -> Self {
        Self { raw: llvm!(LLVMCreateBuilderInContext(module.context.raw)), module }
    }

    pub(crate) fn before(instruction: Instruction<'m>) -> Self {
        let builder = Self::new(instruction.module);
        llvm!(LLVMPositionBuilderBefore(builder.raw, instruction.raw));
        builder
    }

    /// At the end of a new block, which is the function's entry if it has no other.
    pub(crate) fn in_new_block(function: Function<'m>) -> Self {
        Self::with_block(function).0
    }

    fn with_block(function: Function<'m>) -> (Self, Handle) {
        let builder = Self::new(function.module);
        let block = llvm!(LLVMAppendBasicBlockInContext(
            function.module.context.raw,
            function.raw,
            c"".as_ptr()
        ));
        llvm!(LLVMPositionBuilderAtEnd(builder.raw, block));
        (builder, block)
    }

    fn instruction(&self, raw: Handle) -> Instruction<'m> {
        Instruction(self.module.value(raw))
    }

    pub(crate) fn call(&self, function: Function<'_>, arguments: &[Value<'_>]) -> Instruction<'m> {
        let ty = llvm!(LLVMGlobalGetValueType(function.raw));
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let call = llvm!(LLVMBuildCall2(
            self.raw,
            ty,
            function.raw,
            arguments.as_ptr(),
            arguments.len() as u32,
            c"".as_ptr()
        ));
        llvm!(LLVMSetInstructionCallConv(call, llvm!(LLVMGetFunctionCallConv(function.raw))));
        self.instruction(call)
    }

    pub(crate) fn fence(&self, ordering: Ordering) -> Instruction<'m> {
        self.instruction(llvm!(LLVMBuildFence(self.raw, ordering as u32, 0, c"".as_ptr())))
    }

    /// Repeats `original` on other operands.
    pub(crate) fn repeat(
        &self,
        original: Instruction<'_>,
        operands: &[Value<'_>],
    ) -> Instruction<'m> {
        assert_eq!(operands.len(), original.operands().len());
        let copy = llvm!(LLVMInstructionClone(original.raw));
        for (index, operand) in operands.iter().enumerate() {
            llvm!(LLVMSetOperand(copy, index as u32, operand.raw));
        }
        llvm!(LLVMInsertIntoBuilder(self.raw, copy));
        self.instruction(copy)
    }

    /// Ends the block with a branch, and returns the places for "yes" and for "no".
    pub(crate) fn branch(self, condition: Instruction<'m>) -> [Self; 2] {
        let [yes, no] = [(); 2].map(|()| Self::with_block(condition.function()));
        llvm!(LLVMBuildCondBr(self.raw, condition.raw, yes.1, no.1));
        [yes.0, no.0]
    }

    /// Ends the block by returning the result of `instruction`, if it has one.
    pub(crate) fn return_result(self, instruction: Instruction<'_>) {
        match instruction.scalar() {
            Scalar::Void => llvm!(LLVMBuildRetVoid(self.raw)),
            _ => llvm!(LLVMBuildRet(self.raw, instruction.raw)),
        };
    }
}
