//! A module, owned.

use super::api::{Handle, c_string, checked, list, non_null, take_buffer};
use super::context::{TRIPLE, expect_passes_ran};
use super::{Arch, Context, Function, Global, Instruction, Scalar, Value, Variable};
use std::ptr::null_mut;

/// An LLVM module.
pub(crate) struct Module {
    pub(super) raw: Handle,
    pub(super) context: &'static Context,
}

impl Clone for Module {
    fn clone(&self) -> Self {
        Self { raw: llvm!(LLVMCloneModule(self.raw)), context: self.context }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.raw));
    }
}

impl Module {
    pub(super) fn value(&self, raw: Handle) -> Value<'_> {
        Value { raw, module: self }
    }

    pub(super) fn layout(&self) -> Handle {
        llvm!(LLVMGetModuleDataLayout(self.raw))
    }

    pub(crate) fn is_64_bit_little_endian(&self) -> bool {
        llvm!(LLVMPointerSize(self.layout())) == 8 && llvm!(LLVMByteOrder(self.layout())) == 1
    }

    pub(crate) fn functions(&self) -> Vec<Function<'_>> {
        list(llvm!(LLVMGetFirstFunction(self.raw)), |at| llvm!(LLVMGetNextFunction(at)))
            .map(|raw| Function(Global(self.value(raw))))
            .collect()
    }

    pub(crate) fn variables(&self) -> Vec<Variable<'_>> {
        list(llvm!(LLVMGetFirstGlobal(self.raw)), |at| llvm!(LLVMGetNextGlobal(at)))
            .map(|raw| Variable(Global(self.value(raw))))
            .collect()
    }

    /// Each alias has one operand: what it stands for.
    pub(crate) fn aliases(&self) -> Vec<Global<'_>> {
        list(llvm!(LLVMGetFirstGlobalAlias(self.raw)), |at| llvm!(LLVMGetNextGlobalAlias(at)))
            .map(|raw| Global(self.value(raw)))
            .collect()
    }

    /// Those of each function in turn. A function's are listed when the first is reached.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.functions().into_iter().flat_map(Function::instructions)
    }

    /// The names of the globals that are used but not defined.
    pub(crate) fn undefined(&self) -> impl Iterator<Item = String> {
        let globals = self.globals().into_iter();
        globals
            .filter(|global| !global.is_defined() && !global.users().is_empty())
            .map(|global| global.name())
    }

    /// Functions, variables and aliases.
    pub(crate) fn globals(&self) -> Vec<Global<'_>> {
        let functions = self.functions().into_iter().map(|function| function.0);
        let variables = self.variables().into_iter().map(|variable| variable.0);
        functions.chain(variables).chain(self.aliases()).collect()
    }

    pub(crate) fn global(&self, name: &str) -> Option<Global<'_>> {
        let c_name = c_string(name);
        non_null(llvm!(LLVMGetNamedFunction(self.raw, c_name.as_ptr())))
            .or_else(|| non_null(llvm!(LLVMGetNamedGlobal(self.raw, c_name.as_ptr()))))
            .or_else(|| {
                non_null(llvm!(LLVMGetNamedGlobalAlias(self.raw, name.as_ptr(), name.len())))
            })
            .map(|raw| Global(self.value(raw)))
    }

    pub(crate) fn function(&self, name: &str) -> Option<Function<'_>> {
        self.global(name)?.as_function()
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.global(name).is_some_and(Global::is_defined)
    }

    /// The function `name`, declared if need be to take values like `arguments` and to return one
    /// like `result`.
    pub(crate) fn declare(
        &self,
        name: &str,
        arguments: &[Value<'_>],
        result: Returns<'_>,
    ) -> Function<'_> {
        self.function(name).unwrap_or_else(|| {
            let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
            let result = match result {
                Returns::Nothing => llvm!(LLVMVoidTypeInContext(self.context.raw)),
                Returns::Bool => llvm!(LLVMIntTypeInContext(self.context.raw, 1)),
                Returns::Like(value) => value.ty(),
            };
            self.add_function(
                name,
                llvm!(LLVMFunctionType(result, parameters.as_ptr(), parameters.len() as u32, 0)),
            )
        })
    }

    pub(super) fn add_function(&self, name: &str, ty: Handle) -> Function<'_> {
        Function(Global(self.value(llvm!(LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty)))))
    }

    /// Adds uninitialised shared memory, and returns its generic address.
    pub(crate) fn add_shared(&self, size: u64, align: u32) -> Value<'_> {
        let ty = llvm!(LLVMArrayType2(llvm!(LLVMIntTypeInContext(self.context.raw, 8)), size));
        let raw =
            llvm!(LLVMAddGlobalInAddressSpace(self.raw, ty, c"shared".as_ptr(), Scalar::SHARED));
        llvm!(LLVMSetInitializer(raw, llvm!(LLVMGetUndef(ty))));
        llvm!(LLVMSetAlignment(raw, align));
        self.value(llvm!(LLVMConstAddrSpaceCast(raw, self.context.pointer_type())))
    }

    /// Adds a constant, and returns its address and length.
    pub(crate) fn add_string(&self, text: &str) -> [Value<'_>; 2] {
        let len = llvm!(LLVMConstInt(
            llvm!(LLVMIntTypeInContext(self.context.raw, 64)),
            text.len() as u64,
            0
        ));
        if text.is_empty() {
            return [self.null_pointer(), self.value(len)];
        }
        let bytes = self.value(llvm!(LLVMConstStringInContext2(
            self.context.raw,
            text.as_ptr(),
            text.len(),
            1
        )));
        let raw = llvm!(LLVMAddGlobalInAddressSpace(self.raw, bytes.ty(), c"message".as_ptr(), 0));
        Variable(Global(self.value(raw))).define(bytes.raw);
        [self.value(raw), self.value(len)]
    }

    pub(crate) fn null_pointer(&self) -> Value<'_> {
        self.value(llvm!(LLVMConstNull(self.context.pointer_type())))
    }

    /// Makes this a module for the GPU. Rust's IR addresses by bytes, so layouts stay the host's.
    pub(crate) fn retarget(&mut self) {
        llvm!(LLVMSetTarget(self.raw, TRIPLE.as_ptr()));
        llvm!(LLVMSetModuleDataLayout(
            self.raw,
            llvm!(LLVMCreateTargetDataLayout(self.context.tuning()))
        ));
        llvm!(LLVMSetModuleInlineAsm2(self.raw, c"".as_ptr(), 0));
    }

    pub(crate) fn strip_debug_info(&mut self) {
        llvm!(LLVMStripModuleDebugInfo(self.raw));
    }

    /// Deletes whatever the roots do not reach, and hides the rest from other modules.
    pub(crate) fn keep_only(&mut self, is_root: impl Fn(&str) -> bool) {
        // `llvm.used` and its kin would keep their members alive. Nothing refers to them.
        for variable in self.variables().into_iter().filter(|v| v.name().starts_with("llvm.")) {
            llvm!(LLVMDeleteGlobal(variable.raw));
        }
        for global in self.globals().into_iter().filter(|global| global.is_defined()) {
            global.set_exported(is_root(&global.name()));
        }
        self.run("globaldce");
    }

    pub(crate) fn run(&mut self, passes: &str) {
        self.run_for(self.context.tuning(), passes);
    }

    /// Runs passes that would do nothing if they knew that threads can diverge.
    pub(crate) fn run_untuned(&mut self, passes: &str) {
        self.run_for(null_mut(), passes);
    }

    fn run_for(&mut self, machine: Handle, passes: &str) {
        let (passes, options) = (c_string(passes), self.context.pass_options);
        expect_passes_ran(llvm!(LLVMRunPasses(self.raw, passes.as_ptr(), machine, options)));
    }

    /// Runs function passes on those definitions that `chosen` picks.
    pub(crate) fn run_on(&mut self, passes: &str, chosen: impl Fn(Function<'_>) -> bool) {
        let (machine, options, passes) =
            (self.context.tuning(), self.context.pass_options, c_string(passes));
        for function in self.functions().into_iter().filter(|&f| f.is_defined() && chosen(f)) {
            expect_passes_ran(llvm!(LLVMRunPassesOnFunction(
                function.raw,
                passes.as_ptr(),
                machine,
                options
            )));
        }
    }

    pub(crate) fn link(&mut self, mut other: Self) -> Result<(), String> {
        other.retarget();
        let other = std::mem::ManuallyDrop::new(other); // Linking destroys it.
        match llvm!(LLVMLinkModules2(self.raw, other.raw)) {
            0 => Ok(()),
            _ => Err("LLVM could not link the kernels with the code that they call".to_owned()),
        }
    }

    pub(crate) fn link_text(&mut self, ir: &str) -> Result<(), String> {
        self.link(self.context.parse(ir.as_bytes())?)
    }

    pub(crate) fn bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(LLVMWriteBitcodeToMemoryBuffer(self.raw)))
    }

    /// Generating code rewrites the module, so this consumes it.
    pub(crate) fn into_ptx(self, arch: Arch) -> Result<String, String> {
        let (return_status, assembly) = (2, 0);
        checked(|message| llvm!(LLVMVerifyModule(self.raw, return_status, message)))?;
        let (machine, mut buffer) = (self.context.machines[arch as usize], null_mut());
        checked(|message| {
            llvm!(LLVMTargetMachineEmitToMemoryBuffer(
                machine,
                self.raw,
                assembly,
                message,
                &mut buffer
            ))
        })?;
        Ok(String::from_utf8_lossy(&take_buffer(buffer)).into_owned())
    }
}

/// The result type of a function to declare.
#[derive(Clone, Copy)]
pub(crate) enum Returns<'m> {
    Nothing,
    Bool,
    Like(Value<'m>),
}
