//! Functions and global variables.

use super::api::{Handle, c_string, list, non_null};
use super::context::attribute_kind;
use super::{Instruction, Value};
use std::ops::Deref;
use std::ptr::null_mut;

/// The attribute index of a function itself. Its result has 0, and its parameters count from 1.
pub(super) const WHOLE_FUNCTION: u32 = u32::MAX;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident: $parent:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) struct $kind<'m>(pub(super) $parent<'m>);

        impl<'m> Deref for $kind<'m> {
            type Target = $parent<'m>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

kinds! {
    /// A function, a variable or an alias.
    Global: Value;
    /// A function, defined or declared.
    Function: Global;
    /// A global variable, defined or declared.
    Variable: Global;
}

impl Global<'_> {
    pub(crate) fn is_defined(self) -> bool {
        llvm!(LLVMIsDeclaration(self.raw)) == 0
    }

    /// Also takes it out of any section or group, which mean nothing in PTX.
    pub(super) fn set_exported(self, exported: bool) {
        let (external, internal) = (0, 8);
        llvm!(LLVMSetLinkage(self.raw, if exported { external } else { internal }));
        if self.as_function().is_some() || self.as_variable().is_some() {
            llvm!(LLVMSetComdat(self.raw, null_mut()));
            llvm!(LLVMSetSection(self.raw, c_string("").as_ptr()));
        }
    }
}

impl<'m> Function<'m> {
    pub(crate) fn parameters(self) -> Vec<Value<'m>> {
        (0..llvm!(LLVMCountParams(self.raw)))
            .map(|index| self.module.value(llvm!(LLVMGetParam(self.raw, index))))
            .collect()
    }

    pub(crate) fn instructions(self) -> Vec<Instruction<'m>> {
        list(llvm!(LLVMGetFirstBasicBlock(self.raw)), |at| llvm!(LLVMGetNextBasicBlock(at)))
            .flat_map(|block| {
                list(llvm!(LLVMGetFirstInstruction(block)), |at| llvm!(LLVMGetNextInstruction(at)))
            })
            .map(|raw| Instruction(self.module.value(raw)))
            .collect()
    }

    /// The direct calls of this function.
    pub(crate) fn calls(self) -> Vec<Instruction<'m>> {
        let instructions = self.users().into_iter().filter_map(Value::as_instruction);
        instructions.filter(|call| call.callee() == Some(**self)).collect()
    }

    pub(crate) fn has_attribute(self, name: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.raw, WHOLE_FUNCTION, attribute_kind(name)))
            .is_null()
    }

    pub(crate) fn add_attribute(self, name: &str) {
        llvm!(LLVMAddAttributeAtIndex(
            self.raw,
            WHOLE_FUNCTION,
            self.module.context.attribute(name)
        ));
    }

    pub(crate) fn remove_attribute(self, name: &str) {
        match attribute_kind(name) {
            0 => llvm!(LLVMRemoveStringAttributeAtIndex(
                self.raw,
                WHOLE_FUNCTION,
                name.as_ptr(),
                name.len() as u32
            )),
            kind => llvm!(LLVMRemoveEnumAttributeAtIndex(self.raw, WHOLE_FUNCTION, kind)),
        }
    }

    pub(crate) fn remove_parameter_attribute(self, name: &str) {
        for index in 1..=llvm!(LLVMCountParams(self.raw)) {
            llvm!(LLVMRemoveEnumAttributeAtIndex(self.raw, index, attribute_kind(name)));
        }
    }

    pub(crate) fn has_personality(self) -> bool {
        llvm!(LLVMHasPersonalityFn(self.raw)) != 0
    }

    pub(crate) fn remove_personality(self) {
        llvm!(LLVMSetPersonalityFn(self.raw, null_mut()));
    }

    /// Makes a declaration's users call the function `name`, which has the same signature.
    pub(crate) fn redirect_to(self, name: &str) {
        match self.module.function(name) {
            Some(known) => self.replace_with(**known),
            None => self.set_name(name),
        }
    }

    /// Gives this function's name and users to a new declaration, and leaves it to be pruned.
    pub(crate) fn disown_body(self) {
        let name = self.name();
        self.set_name("");
        self.set_exported(false);
        self.replace_with(
            **self.module.add_function(&name, llvm!(LLVMGlobalGetValueType(self.raw))),
        );
    }
}

impl<'m> Variable<'m> {
    pub(crate) fn initializer(self) -> Option<Value<'m>> {
        non_null(llvm!(LLVMGetInitializer(self.raw))).map(|raw| self.module.value(raw))
    }

    pub(crate) fn is_constant(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.raw)) != 0
    }

    pub(crate) fn is_thread_local(self) -> bool {
        llvm!(LLVMIsThreadLocal(self.raw)) != 0
    }

    /// Makes it a constant of this module's own.
    pub(super) fn define(self, value: Handle) {
        llvm!(LLVMSetInitializer(self.raw, value));
        llvm!(LLVMSetGlobalConstant(self.raw, 1));
        self.set_exported(false);
    }

    pub(crate) fn define_as_zero(self) {
        self.define(llvm!(LLVMConstNull(llvm!(LLVMGlobalGetValueType(self.raw)))));
    }

    /// Turns a definition into a declaration.
    pub(crate) fn disown_initializer(self) {
        llvm!(LLVMSetInitializer(self.raw, null_mut()));
        self.set_exported(true);
    }
}
