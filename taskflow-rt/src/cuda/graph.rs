//! An instantiated CUDA graph.

use super::driver::call;
use super::{Function, Gpu, Stream};
use crate::dag::Dag;
use crate::error::Result;
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUgraph, CUgraphExec, CUgraphNode, CUmemorytype,
};
use gpu_kernels::kernel::Grid;
use std::ffi::c_void;
use std::mem::{Discriminant, discriminant};
use std::ptr::{null, null_mut};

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
}

/// A graph with its executable form. Updates name the former's nodes and change the latter.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    source: CUgraph,
    executable: CUgraphExec,
    nodes: Vec<(CUgraphNode, Discriminant<Operation>)>,
    /// Whether it ends in a signal node.
    pub(crate) signals: bool,
}

// SAFETY: any thread may use a graph, one at a time, and every call on it takes `&mut self`.
unsafe impl Send for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        let _ = self.gpu.enter();
        // SAFETY: this owns both handles.
        unsafe {
            if !self.executable.is_null() {
                let _ = call!(cuGraphExecDestroy(self.executable));
            }
            let _ = call!(cuGraphDestroy(self.source));
        }
    }
}

impl Graph {
    /// `predecessors` leads from each node to lower ones, without repeats.
    ///
    /// If it ends in kernels, a last one sets the stream's flag. On an H200 the host sees that
    /// 1.3 µs before the driver would report the end of the graph without it.
    ///
    /// # Safety
    ///
    /// The `args` of each kernel operation point to that kernel's arguments.
    pub(crate) unsafe fn new(
        gpu: &'static Gpu,
        stream: &Stream,
        predecessors: &Dag,
        operations: &[Operation],
    ) -> Result<Self> {
        gpu.enter()?;
        let mut source = null_mut();
        // SAFETY: it only writes the handle.
        unsafe { call!(cuGraphCreate(&mut source, 0)) }?;
        let last = &predecessors.sources;
        let signals =
            last.iter().all(|&node| matches!(operations[node as usize], Operation::Kernel { .. }));
        let mut graph = Self { gpu, source, executable: null_mut(), nodes: Vec::new(), signals };

        // SAFETY: the caller vouches for the arguments, and the signal takes one address.
        unsafe {
            for (number, &operation) in operations.iter().enumerate() {
                graph.add(predecessors.successors(number as u32), operation)?;
            }
            if signals {
                let (grid, flag) = (
                    Grid { blocks: [1; 3], threads: [1; 3], shared_bytes: 0 },
                    stream.done_address(),
                );
                graph.add(
                    last,
                    Operation::Kernel {
                        function: gpu.signal()?,
                        grid,
                        args: [(&raw const flag).cast()].as_ptr(),
                    },
                )?;
            }
            call!(cuGraphInstantiateWithFlags(&mut graph.executable, source, 0))?;
        }
        Ok(graph)
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new).
    unsafe fn add(&mut self, after: &[u32], operation: Operation) -> Result<()> {
        let after: Vec<_> = after.iter().map(|&node| self.nodes[node as usize].0).collect();
        let (mut node, graph, count) = (null_mut(), self.source, after.len());
        let after = if count == 0 { null() } else { after.as_ptr() };
        // SAFETY: the nodes are this graph's, and the caller vouches for the arguments.
        unsafe {
            match operation {
                Operation::Nothing => call!(cuGraphAddEmptyNode(&mut node, graph, after, count)),
                Operation::Copy { from, to, bytes } => {
                    let copy = copy(from, to, bytes);
                    call!(cuGraphAddMemcpyNode(
                        &mut node,
                        graph,
                        after,
                        count,
                        &copy,
                        self.gpu.context
                    ))
                }
                Operation::Kernel { function, grid, args } => {
                    let kernel = kernel(function, grid, args);
                    call!(cuGraphAddKernelNode_v2(&mut node, graph, after, count, &kernel))
                }
            }
        }?;
        self.nodes.push((node, discriminant(&operation)));
        Ok(())
    }

    /// Changes one node in place. False if that cannot be done, and the graph must be made anew.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub(crate) unsafe fn update(&mut self, number: usize, operation: Operation) -> bool {
        let (node, kind) = self.nodes[number];
        if kind != discriminant(&operation) || self.gpu.enter().is_err() {
            return false;
        }
        // SAFETY: the node is this graph's, and the caller vouches for the arguments.
        let outcome = unsafe {
            match operation {
                Operation::Nothing => Ok(()),
                Operation::Copy { from, to, bytes } => {
                    call!(cuGraphExecMemcpyNodeSetParams(
                        self.executable,
                        node,
                        &copy(from, to, bytes),
                        self.gpu.context
                    ))
                }
                Operation::Kernel { function, grid, args } => {
                    call!(cuGraphExecKernelNodeSetParams_v2(
                        self.executable,
                        node,
                        &kernel(function, grid, args)
                    ))
                }
            }
        };
        outcome.is_ok()
    }

    /// # Safety
    ///
    /// `stream` is the one that the graph was made for.
    /// Until it is idle again, the memory that the nodes use is theirs and stays allocated.
    pub(crate) unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        self.gpu.enter()?;
        stream.done().store(0, std::sync::atomic::Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphLaunch(self.executable, stream.raw())) }
    }
}

fn kernel(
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

fn copy(from: End, to: End, bytes: usize) -> CUDA_MEMCPY3D {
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
