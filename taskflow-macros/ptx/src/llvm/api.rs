//! The C functions, looked up in the running compiler. A path could lead to another LLVM.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// Any of LLVM's opaque references.
pub(super) type Handle = *mut c_void;
type Text = *const c_char;
type Bool = c_int;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "LLVM's names")]
        pub(super) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        #[cfg(unix)]
        fn look_up() -> Result<Api, &'static str> {
            let process = libloading::os::unix::Library::this();
            Ok(Api {$(
                // SAFETY: the signature is that of LLVM's headers, from version 20 on, and the
                // compiler never unloads LLVM.
                $name: *unsafe { process.get(stringify!($name)) }.map_err(|_| stringify!($name))?,
            )*})
        }

        #[cfg(not(unix))]
        fn look_up() -> Result<Api, &'static str> {
            Err("the C API")
        }
    };
}

api! {
    LLVMContextCreate() -> Handle;
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMGetTargetFromTriple(Text, *mut Handle, *mut *mut c_char) -> Bool;
    LLVMCreateTargetMachine(Handle, Text, Text, Text, c_uint, c_uint, c_uint) -> Handle;
    LLVMCreateTargetDataLayout(Handle) -> Handle;
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_uint, *mut *mut c_char, *mut Handle) -> Bool;
    LLVMCreatePassBuilderOptions() -> Handle;
    LLVMRunPasses(Handle, Text, Handle, Handle) -> Handle;
    LLVMRunPassesOnFunction(Handle, Text, Handle, Handle) -> Handle;
    LLVMGetErrorMessage(Handle) -> *mut c_char;

    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Handle;
    LLVMGetBufferStart(Handle) -> *const u8;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);

    LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut *mut c_char) -> Bool;
    LLVMWriteBitcodeToMemoryBuffer(Handle) -> Handle;
    LLVMCloneModule(Handle) -> Handle;
    LLVMDisposeModule(Handle);
    LLVMLinkModules2(Handle, Handle) -> Bool;
    LLVMVerifyModule(Handle, c_uint, *mut *mut c_char) -> Bool;
    LLVMStripModuleDebugInfo(Handle) -> Bool;
    LLVMSetTarget(Handle, Text);
    LLVMGetModuleDataLayout(Handle) -> Handle;
    LLVMSetModuleDataLayout(Handle, Handle);
    LLVMByteOrder(Handle) -> c_uint;
    LLVMPointerSize(Handle) -> c_uint;
    LLVMABISizeOfType(Handle, Handle) -> u64;
    LLVMSetModuleInlineAsm2(Handle, Text, usize);

    LLVMGetFirstFunction(Handle) -> Handle;
    LLVMGetNextFunction(Handle) -> Handle;
    LLVMGetNamedFunction(Handle, Text) -> Handle;
    LLVMAddFunction(Handle, Text, Handle) -> Handle;
    LLVMGetFirstGlobal(Handle) -> Handle;
    LLVMGetNextGlobal(Handle) -> Handle;
    LLVMGetNamedGlobal(Handle, Text) -> Handle;
    LLVMAddGlobalInAddressSpace(Handle, Handle, Text, c_uint) -> Handle;
    LLVMDeleteGlobal(Handle);
    LLVMGetFirstGlobalAlias(Handle) -> Handle;
    LLVMGetNextGlobalAlias(Handle) -> Handle;
    LLVMGetNamedGlobalAlias(Handle, *const u8, usize) -> Handle;

    LLVMVoidTypeInContext(Handle) -> Handle;
    LLVMIntTypeInContext(Handle, c_uint) -> Handle;
    LLVMPointerTypeInContext(Handle, c_uint) -> Handle;
    LLVMArrayType2(Handle, u64) -> Handle;
    LLVMFunctionType(Handle, *const Handle, c_uint, Bool) -> Handle;
    LLVMGetTypeKind(Handle) -> c_uint;
    LLVMGetIntTypeWidth(Handle) -> c_uint;
    LLVMGetPointerAddressSpace(Handle) -> c_uint;

    LLVMTypeOf(Handle) -> Handle;
    LLVMGetValueName2(Handle, *mut usize) -> *const u8;
    LLVMSetValueName2(Handle, *const u8, usize);
    LLVMGetNumOperands(Handle) -> c_int;
    LLVMGetOperand(Handle, c_uint) -> Handle;
    LLVMSetOperand(Handle, c_uint, Handle);
    LLVMGetFirstUse(Handle) -> Handle;
    LLVMGetNextUse(Handle) -> Handle;
    LLVMGetUser(Handle) -> Handle;
    LLVMReplaceAllUsesWith(Handle, Handle);
    LLVMIsAUser(Handle) -> Handle;
    LLVMIsAFunction(Handle) -> Handle;
    LLVMIsAGlobalValue(Handle) -> Handle;
    LLVMIsAGlobalVariable(Handle) -> Handle;
    LLVMIsAInstruction(Handle) -> Handle;
    LLVMIsAArgument(Handle) -> Handle;
    LLVMIsAInlineAsm(Handle) -> Handle;
    LLVMIsAConstantInt(Handle) -> Handle;
    LLVMIsAConstantStruct(Handle) -> Handle;
    LLVMIsAConstantDataArray(Handle) -> Handle;
    LLVMIsAMDNode(Handle) -> Handle;
    LLVMConstIntGetZExtValue(Handle) -> u64;
    LLVMIsConstantString(Handle) -> Bool;
    LLVMGetAsString(Handle, *mut usize) -> *const u8;
    LLVMGetInlineAsmAsmString(Handle, *mut usize) -> *const u8;
    LLVMGetParamParent(Handle) -> Handle;
    LLVMConstInt(Handle, u64, Bool) -> Handle;
    LLVMConstStringInContext2(Handle, *const u8, usize, Bool) -> Handle;
    LLVMConstNull(Handle) -> Handle;
    LLVMGetUndef(Handle) -> Handle;
    LLVMConstAddrSpaceCast(Handle, Handle) -> Handle;

    LLVMIsDeclaration(Handle) -> Bool;
    LLVMSetLinkage(Handle, c_uint);
    LLVMSetComdat(Handle, Handle);
    LLVMSetSection(Handle, Text);
    LLVMSetAlignment(Handle, c_uint);
    LLVMGlobalGetValueType(Handle) -> Handle;
    LLVMGetInitializer(Handle) -> Handle;
    LLVMSetInitializer(Handle, Handle);
    LLVMIsGlobalConstant(Handle) -> Bool;
    LLVMSetGlobalConstant(Handle, Bool);
    LLVMIsThreadLocal(Handle) -> Bool;
    LLVMCountParams(Handle) -> c_uint;
    LLVMGetParam(Handle, c_uint) -> Handle;
    LLVMHasPersonalityFn(Handle) -> Bool;
    LLVMSetPersonalityFn(Handle, Handle);
    LLVMGetFunctionCallConv(Handle) -> c_uint;

    LLVMGetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    LLVMCreateEnumAttribute(Handle, c_uint, u64) -> Handle;
    LLVMAddAttributeAtIndex(Handle, c_uint, Handle);
    LLVMGetEnumAttributeAtIndex(Handle, c_uint, c_uint) -> Handle;
    LLVMRemoveEnumAttributeAtIndex(Handle, c_uint, c_uint);
    LLVMRemoveStringAttributeAtIndex(Handle, c_uint, *const u8, c_uint);
    LLVMAddCallSiteAttribute(Handle, c_uint, Handle);
    LLVMGetCallSiteEnumAttribute(Handle, c_uint, c_uint) -> Handle;
    LLVMGetEnumAttributeValue(Handle) -> u64;
    LLVMRemoveCallSiteEnumAttribute(Handle, c_uint, c_uint);

    LLVMGetFirstBasicBlock(Handle) -> Handle;
    LLVMGetNextBasicBlock(Handle) -> Handle;
    LLVMGetBasicBlockParent(Handle) -> Handle;
    LLVMAppendBasicBlockInContext(Handle, Handle, Text) -> Handle;
    LLVMGetFirstInstruction(Handle) -> Handle;
    LLVMGetNextInstruction(Handle) -> Handle;
    LLVMGetInstructionParent(Handle) -> Handle;
    LLVMGetInstructionOpcode(Handle) -> c_uint;
    LLVMInstructionClone(Handle) -> Handle;
    LLVMInstructionEraseFromParent(Handle);
    LLVMGetCalledValue(Handle) -> Handle;
    LLVMGetNumArgOperands(Handle) -> c_uint;
    LLVMSetInstructionCallConv(Handle, c_uint);
    LLVMGetMDKindIDInContext(Handle, *const u8, c_uint) -> c_uint;
    LLVMSetMetadata(Handle, c_uint, Handle);
    LLVMGetOrdering(Handle) -> c_uint;
    LLVMSetOrdering(Handle, c_uint);
    LLVMGetCmpXchgSuccessOrdering(Handle) -> c_uint;
    LLVMGetCmpXchgFailureOrdering(Handle) -> c_uint;
    LLVMSetCmpXchgSuccessOrdering(Handle, c_uint);
    LLVMSetCmpXchgFailureOrdering(Handle, c_uint);
    LLVMGetSyncScopeID(Handle, *const u8, usize) -> c_uint;
    LLVMGetAtomicRMWBinOp(Handle) -> c_uint;
    LLVMCanValueUseFastMathFlags(Handle) -> Bool;
    LLVMSetFastMathFlags(Handle, c_uint);
    LLVMGetAtomicSyncScopeID(Handle) -> c_uint;
    LLVMSetAtomicSyncScopeID(Handle, c_uint);

    LLVMCreateBuilderInContext(Handle) -> Handle;
    LLVMDisposeBuilder(Handle);
    LLVMPositionBuilderBefore(Handle, Handle);
    LLVMPositionBuilderAtEnd(Handle, Handle);
    LLVMInsertIntoBuilder(Handle, Handle);
    LLVMBuildCall2(Handle, Handle, Handle, *const Handle, c_uint, Text) -> Handle;
    LLVMBuildFence(Handle, c_uint, Bool, Text) -> Handle;
    LLVMBuildCondBr(Handle, Handle, Handle, Handle) -> Handle;
    LLVMBuildRet(Handle, Handle) -> Handle;
    LLVMBuildRetVoid(Handle) -> Handle;

    LLVMGetSubprogram(Handle) -> Handle;
    LLVMMDNodeInContext2(Handle, *mut Handle, usize) -> Handle;
    LLVMMetadataAsValue(Handle, Handle) -> Handle;
    LLVMValueAsMetadata(Handle) -> Handle;
    LLVMGetMetadataKind(Handle) -> c_uint;
    LLVMGetMDNodeNumOperands(Handle) -> c_uint;
    LLVMGetMDNodeOperands(Handle, *mut Handle);
    LLVMGetDINodeTag(Handle) -> u16;
    LLVMDITypeGetName(Handle, *mut usize) -> *const u8;
    LLVMDITypeGetSizeInBits(Handle) -> u64;
    LLVMInstructionGetDebugLoc(Handle) -> Handle;
    LLVMDILocationGetLine(Handle) -> c_uint;
    LLVMDILocationGetScope(Handle) -> Handle;
    LLVMDILocationGetInlinedAt(Handle) -> Handle;
    LLVMDIScopeGetFile(Handle) -> Handle;
    LLVMDIFileGetDirectory(Handle, *mut c_uint) -> *const u8;
    LLVMDIFileGetFilename(Handle, *mut c_uint) -> *const u8;
}

static API: OnceLock<Api> = OnceLock::new();

/// Resolves every function, or names one that is missing.
pub(super) fn load() -> Result<(), String> {
    let api = look_up().map_err(|name| {
        format!("this rustc does not export LLVM's `{name}`; making PTX needs Rust 1.88 or later for Linux")
    })?;
    API.get_or_init(|| api);
    Ok(())
}

pub(super) fn loaded() -> &'static Api {
    API.get().expect("every handle comes from a `Context`, which loaded the API")
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).expect("no name that reaches LLVM holds a NUL")
}

/// Walks one of LLVM's linked lists.
pub(super) fn list(first: Handle, next: impl Fn(Handle) -> Handle) -> impl Iterator<Item = Handle> {
    std::iter::successors(non_null(first), move |&handle| non_null(next(handle)))
}

pub(super) fn non_null(handle: Handle) -> Option<Handle> {
    (!handle.is_null()).then_some(handle)
}

/// Copies a string that `get` returns as an address and a length.
pub(super) fn bytes(get: impl FnOnce(&mut usize) -> *const u8) -> Vec<u8> {
    let mut len = 0;
    let start = get(&mut len);
    if len == 0 {
        return Vec::new();
    }
    // SAFETY: every caller passes a getter of LLVM's, which returns `len` live bytes.
    unsafe { std::slice::from_raw_parts(start, len) }.to_vec()
}

pub(super) fn text(get: impl FnOnce(&mut usize) -> *const u8) -> String {
    String::from_utf8_lossy(&bytes(get)).into_owned()
}

/// Makes a call that returns true on failure and then leaves a message. The message is leaked.
pub(super) fn checked(call: impl FnOnce(&mut *mut c_char) -> Bool) -> Result<(), String> {
    let mut message = std::ptr::null_mut();
    if call(&mut message) == 0 {
        return Ok(());
    }
    // SAFETY: on failure LLVM has stored a C string.
    Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned())
}

/// The contents of a memory buffer, which this disposes of.
pub(super) fn take_buffer(buffer: Handle) -> Vec<u8> {
    let contents = bytes(|len| {
        *len = llvm!(LLVMGetBufferSize(buffer));
        llvm!(LLVMGetBufferStart(buffer))
    });
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    contents
}
