//! Debug information: types and source lines.

use super::api::{Handle, list, non_null, text};
use super::{Function, Instruction, Module};
use std::ffi::c_uint;
use std::path::PathBuf;

/// A line of source.
pub(crate) struct Place {
    pub(crate) file: PathBuf,
    pub(crate) line: u32,
}

impl Instruction<'_> {
    /// Where it was written, then each call through which it was inlined.
    pub(crate) fn places(self) -> Vec<Place> {
        let place = |location| {
            let file =
                non_null(llvm!(LLVMDIScopeGetFile(llvm!(LLVMDILocationGetScope(location)))))?;
            let part = |get: &dyn Fn(&mut c_uint) -> *const u8| {
                PathBuf::from(text(|len| {
                    let mut short = 0;
                    let start = get(&mut short);
                    *len = short as usize;
                    start
                }))
            };
            let folder = part(&|len| llvm!(LLVMDIFileGetDirectory(file, len)));
            let file = folder.join(part(&|len| llvm!(LLVMDIFileGetFilename(file, len))));
            Some(Place { file, line: llvm!(LLVMDILocationGetLine(location)) })
        };
        list(llvm!(LLVMInstructionGetDebugLoc(self.raw)), |at| {
            llvm!(LLVMDILocationGetInlinedAt(at))
        })
        .filter_map(place)
        .collect()
    }
}

impl<'m> Function<'m> {
    pub(crate) fn debug_info(self) -> Option<DebugNode<'m>> {
        non_null(llvm!(LLVMGetSubprogram(self.raw)))
            .map(|raw| DebugNode { raw, module: self.module })
    }
}

const TUPLE: u32 = 4;
/// The kinds that follow a tuple but have no DWARF tag: locations and expressions.
const UNTAGGED: std::ops::RangeInclusive<u32> = 5..=7;
/// Basic, derived and composite types.
const TYPES: std::ops::RangeInclusive<u32> = 11..=13;

/// A node of debug information that has a DWARF tag.
#[derive(Clone, Copy)]
pub(crate) struct DebugNode<'m> {
    raw: Handle,
    module: &'m Module,
}

impl<'m> DebugNode<'m> {
    pub(crate) fn id(self) -> usize {
        self.raw.addr()
    }

    pub(crate) fn tag(self) -> u16 {
        llvm!(LLVMGetDINodeTag(self.raw))
    }

    /// The name and the size in bits of a type or a member.
    pub(crate) fn as_type(self) -> Option<(String, u64)> {
        TYPES.contains(&llvm!(LLVMGetMetadataKind(self.raw))).then(|| {
            (
                text(|len| llvm!(LLVMDITypeGetName(self.raw, len))),
                llvm!(LLVMDITypeGetSizeInBits(self.raw)),
            )
        })
    }

    /// The nodes that this one is made of, with lists flattened. They are told apart by tag, since
    /// their positions change between versions of LLVM.
    pub(crate) fn parts(self) -> Vec<Self> {
        let is_type = self.as_type().is_some();
        // A type starts with its file, the scope that holds it, and its name.
        let mut pending = self.operands(self.raw).split_off(if is_type { 3 } else { 0 });
        pending.reverse();
        let mut parts = Vec::new();
        while let Some(operand) = pending.pop() {
            let Some(raw) = operand else { continue };
            match llvm!(LLVMGetMetadataKind(raw)) {
                TUPLE => pending.extend(self.operands(raw).into_iter().rev()),
                kind if kind < TUPLE || UNTAGGED.contains(&kind) => {}
                _ => parts.push(Self { raw, ..self }),
            }
        }
        parts
    }

    /// `None` for each operand that is not a node.
    fn operands(self, node: Handle) -> Vec<Option<Handle>> {
        let node = llvm!(LLVMMetadataAsValue(self.module.context.raw, node));
        let mut operands =
            vec![std::ptr::null_mut(); llvm!(LLVMGetMDNodeNumOperands(node)) as usize];
        llvm!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
        let as_node = |value| non_null(llvm!(LLVMIsAMDNode(non_null(value)?)));
        operands
            .into_iter()
            .map(|value| as_node(value).map(|node| llvm!(LLVMValueAsMetadata(node))))
            .collect()
    }
}
