//! What a node of a graph does, and the driver's forms of that.

use super::Function;
use super::steer::Helper;
use cudarc::driver::sys::{
    CUDA_CONDITIONAL_NODE_PARAMS, CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUcontext, CUgraph,
    CUgraphConditionalHandle, CUgraphConditionalNodeType, CUgraphNodeParams, CUgraphNodeType,
    CUmemorytype,
};
use gpu_kernels::kernel::Grid;
use std::ffi::c_void;
use std::mem::{Discriminant, discriminant};
use std::ptr::null_mut;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Host(*mut u8),
    Device(usize),
}

/// What a node does.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// The driver refuses empty copies and empty grids.
    Nothing,
    Copy {
        from: End,
        to: End,
        bytes: usize,
    },
    /// `args` has the address of each parameter. The driver copies them when it is given the node.
    Kernel {
        function: Function,
        grid: Grid,
        args: *const *const u8,
    },
    Helper(Helper),
    Child(Child),
    /// The node before it, in the same body, steers it.
    Conditional(Conditional),
}

/// What an update of a node must leave as it is.
pub(super) type Form = (Discriminant<Operation>, u64);

impl Operation {
    /// Whether it is a kernel that starts by waiting for those before it.
    pub(super) fn waits(&self) -> bool {
        matches!(self, Self::Kernel { function, .. } | Self::Helper(Helper { function, .. }) if function.waits)
    }

    /// `None` if its node can never be updated.
    pub(super) fn form(&self) -> Option<Form> {
        Some((discriminant(self), if let Self::Child(child) = self { child.form? } else { 0 }))
    }
}

/// A node that has bodies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Conditional {
    If,
    While,
    /// With so many bodies.
    Switch(u32),
}

/// A graph that a node copies.
#[derive(Clone, Copy)]
pub(crate) struct Child {
    pub(super) raw: CUgraph,
    /// A digest of its nodes' types, kernels and cluster shapes; `None` if the driver would not
    /// tell. An update in place is not trusted to change a cluster shape.
    pub(super) form: Option<u64>,
}

pub(super) fn kernel_params(
    function: Function,
    Grid { blocks, threads, shared_bytes }: Grid,
    args: *const *const u8,
) -> CUDA_KERNEL_NODE_PARAMS {
    CUDA_KERNEL_NODE_PARAMS {
        func: function.raw,
        gridDimX: blocks[0],
        gridDimY: blocks[1],
        gridDimZ: blocks[2],
        blockDimX: threads[0],
        blockDimY: threads[1],
        blockDimZ: threads[2],
        sharedMemBytes: shared_bytes,
        kernelParams: args.cast_mut().cast(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}

pub(super) fn conditional_params(
    handle: CUgraphConditionalHandle,
    kind: Conditional,
    ctx: CUcontext,
) -> CUgraphNodeParams {
    let (type_, size) = match kind {
        Conditional::If => (CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF, 1),
        Conditional::While => (CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE, 1),
        Conditional::Switch(bodies) => {
            (CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_SWITCH, bodies)
        }
    };
    // SAFETY: zero is valid for each field, and the driver demands it of all that it does not use.
    let mut params: CUgraphNodeParams = unsafe { std::mem::zeroed() };
    params.type_ = CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
    params.__bindgen_anon_1.conditional =
        CUDA_CONDITIONAL_NODE_PARAMS { handle, type_, size, phGraph_out: null_mut(), ctx };
    params
}

pub(super) fn copy_params(from: End, to: End, bytes: usize) -> CUDA_MEMCPY3D {
    let [from, to] = [from, to].map(|end| match end {
        End::Host(address) => (CUmemorytype::CU_MEMORYTYPE_HOST, address.cast::<c_void>(), 0),
        End::Device(address) => (CUmemorytype::CU_MEMORYTYPE_DEVICE, null_mut(), address as u64),
    });
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: from.0,
        srcHost: from.1,
        srcDevice: from.2,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: to.0,
        dstHost: to.1,
        dstDevice: to.2,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}
