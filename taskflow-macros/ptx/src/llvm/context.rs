//! LLVM's global state, set up for NVPTX.

use super::Module;
use super::api::{self, Handle, checked};
use std::ffi::{CStr, c_uint};
use std::ptr::null_mut;

pub(super) const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";

/// A GPU generation that PTX is emitted for.
#[derive(Clone, Copy)]
pub(crate) enum Arch {
    Sm75,
    Sm90,
}

impl Arch {
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Sm75 => 75,
            Self::Sm90 => 90,
        }
    }
}

/// The LLVM context and the target machines.
pub(crate) struct Context {
    pub(super) raw: Handle,
    pub(super) machines: [Handle; 2],
    pub(super) pass_options: Handle,
}

impl Context {
    /// Fails with the reason if this compiler cannot make PTX.
    pub(crate) fn open() -> Result<&'static Self, String> {
        api::load()?;
        let options = [
            c"taskflow",
            // An array that is indexed in a loop leaves the registers unless the loop is unrolled.
            c"-unroll-threshold=3000",
            // A GPU does not run ahead, so counting and branching cost as much as real work.
            c"-unroll-partial-threshold=1200",
            // The driver unrolls a loop of unknown length better: it overlaps the remainder's loads too.
            c"-unroll-runtime=false",
            // A peeled iteration doubles a loop's code and takes more registers.
            c"-unroll-peel-max-count=0",
        ]
        .map(CStr::as_ptr);
        llvm!(LLVMParseCommandLineOptions(options.len() as _, options.as_ptr(), c"".as_ptr()));

        let mut target = null_mut();
        checked(|message| llvm!(LLVMGetTargetFromTriple(TRIPLE.as_ptr(), &mut target, message)))
            .map_err(|message| format!("this rustc's LLVM has no NVPTX back end: {message}"))?;
        // PTX 8.1 is the first with large parameters, and needs a driver of CUDA 12.1.
        let (features, aggressive) = (c"+ptx81".as_ptr(), 3);
        let machines = [c"sm_75", c"sm_90"].map(|cpu| {
            llvm!(LLVMCreateTargetMachine(
                target,
                TRIPLE.as_ptr(),
                cpu.as_ptr(),
                features,
                aggressive,
                0,
                0
            ))
        });
        let (raw, pass_options) =
            (llvm!(LLVMContextCreate()), llvm!(LLVMCreatePassBuilderOptions()));
        Ok(Box::leak(Box::new(Self { raw, machines, pass_options })))
    }

    /// Reads bitcode, or IR as text.
    pub(crate) fn parse(&'static self, code: &[u8]) -> Result<Module, String> {
        let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            code.as_ptr(),
            code.len(),
            c"ir".as_ptr()
        ));
        let mut raw = null_mut();
        checked(|message| llvm!(LLVMParseIRInContext(self.raw, buffer, &mut raw, message)))?;
        Ok(Module { raw, context: self })
    }

    /// The machine whose costs guide the optimiser.
    pub(super) fn tuning(&self) -> Handle {
        self.machines[Arch::Sm90 as usize]
    }

    pub(super) fn attribute(&self, name: &str) -> Handle {
        llvm!(LLVMCreateEnumAttribute(self.raw, attribute_kind(name), 0))
    }

    pub(super) fn pointer_type(&self) -> Handle {
        llvm!(LLVMPointerTypeInContext(self.raw, 0))
    }
}

pub(super) fn attribute_kind(name: &str) -> c_uint {
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()))
}

/// Running passes only fails if their list does not parse.
pub(super) fn expect_passes_ran(error: Handle) {
    let outcome = checked(|message| {
        if !error.is_null() {
            *message = llvm!(LLVMGetErrorMessage(error));
        }
        i32::from(!error.is_null())
    });
    outcome.expect("a list of passes that this LLVM knows");
}
