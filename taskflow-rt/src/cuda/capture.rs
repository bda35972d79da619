//! Turns what a library enqueues on a stream into a graph.

use super::Gpu;
use super::driver::call;
use super::operation::{Child, Operation};
use crate::activity::{self, Activity};
use crate::error::{Result, fail};
use crate::sync::lock;
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphNode, CUgraphNodeType as NodeType, CUkernelNodeAttrID,
    CUkernelNodeAttrValue, CUstream, CUstream_flags, CUstreamCaptureMode,
};
use std::ffi::c_void;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::null_mut;
use std::sync::Mutex;

/// Streams are reused, since a library's handle remembers the last one that it was given.
static SPARE: Mutex<Vec<Recorder>> = Mutex::new(Vec::new());

/// A stream on which nothing ever runs.
struct Recorder(&'static Gpu, CUstream);

// SAFETY: any thread may use a stream.
unsafe impl Send for Recorder {}

impl Recorder {
    /// The GPU's context is current.
    fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut spare = lock(&SPARE);
        if let Some(position) = spare.iter().rposition(|recorder| recorder.0 == gpu) {
            return Ok(spare.swap_remove(position));
        }
        let mut stream = null_mut();
        // SAFETY: it only writes the handle.
        unsafe { call!(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }
            .map(|()| Self(gpu, stream))
    }

    /// Ends the capture, which this thread began.
    fn finish(self) -> Result<CUgraph> {
        let mut graph = null_mut();
        // SAFETY: this owns the stream, and the first call only writes the handle.
        unsafe {
            let ended = self.0.enter().and(call!(cuStreamEndCapture(self.1, &mut graph)));
            if ended.is_ok() {
                lock(&SPARE).push(self);
            } else {
                let _ = call!(cuStreamDestroy_v2(self.1));
            }
            ended.map(|()| graph)
        }
    }
}

/// What was enqueued, to be a child of another graph.
pub(crate) struct Captured {
    gpu: &'static Gpu,
    child: Child,
    is_empty: bool,
}

impl Drop for Captured {
    fn drop(&mut self) {
        let raw = self.child.raw;
        // SAFETY: this owns the graph. Those that it was added to have copies.
        let _ = self.gpu.enter().and_then(|()| unsafe { call!(cuGraphDestroy(raw)) });
    }
}

impl Captured {
    /// `enqueue` is given a `CUstream`. Its panic is an error.
    pub(crate) fn new(
        gpu: &'static Gpu,
        enqueue: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<Self> {
        activity::watch_panics();
        gpu.enter()?;
        let recorder = Recorder::new(gpu)?;
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: no other thread has the stream.
        unsafe { call!(cuStreamBeginCapture_v2(recorder.1, mode)) }?;
        let enqueued =
            activity::during(Activity::Task, || activity::catch(|| enqueue(recorder.1.cast())));
        let mut captured = match recorder.finish() {
            Ok(raw) => Self { gpu, child: Child { raw, form: None }, is_empty: true },
            Err(error) => fail!(
                Library,
                "its work cannot be recorded for a graph: it must not synchronise, query the stream or allocate, and must join any stream that it forks; {}",
                enqueued.err().unwrap_or(error)
            ),
        };
        enqueued?;

        let mut form = Some(DefaultHasher::new());
        // SAFETY: the graph is live, and no other thread has it.
        captured.is_empty = unsafe { inspect(captured.child.raw, &mut form) }? == 0;
        captured.child.form = form.map(|form| form.finish());
        Ok(captured)
    }

    /// It is valid for as long as this is.
    pub(crate) fn operation(&self) -> Operation {
        if self.is_empty { Operation::Nothing } else { Operation::Child(self.child) }
    }
}

/// Refuses the nodes that a child graph or the body of a loop cannot have, adds the others to
/// `form`, and counts them.
///
/// # Safety
///
/// The graph is live, and no other thread is using it.
unsafe fn inspect(graph: CUgraph, form: &mut Option<DefaultHasher>) -> Result<usize> {
    let mut count = 0;
    // SAFETY: the caller's promise, and each call is given room for what it writes.
    unsafe {
        call!(cuGraphGetNodes(graph, null_mut(), &mut count))?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
        }
        for node in nodes {
            // A newer driver may have types that the enum lacks.
            let mut kind = 0u32;
            call!(cuGraphNodeGetType(node, (&raw mut kind).cast()))?;
            if let Some(what) = forbidden(kind) {
                fail!(
                    Library,
                    "its work includes {what}, but only kernels, copies and memsets can join a graph"
                );
            }
            let mut kernel = Ok(None);
            if kind == NodeType::CU_GRAPH_NODE_TYPE_KERNEL as u32 {
                kernel = identify(node).map(Some);
            } else if kind == NodeType::CU_GRAPH_NODE_TYPE_GRAPH as u32 {
                let mut inner = null_mut();
                call!(cuGraphChildGraphNodeGetGraph(node, &mut inner))?;
                inspect(inner, form)?;
            }
            match (kernel, &mut *form) {
                (Ok(kernel), Some(form)) => (kind, kernel).hash(form),
                _ => *form = None,
            }
        }
    }
    Ok(count)
}

fn forbidden(kind: u32) -> Option<&'static str> {
    use NodeType::*;
    let is = |types: &[NodeType]| types.iter().any(|&listed| listed as u32 == kind);
    if is(&[
        CU_GRAPH_NODE_TYPE_KERNEL,
        CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEMSET,
        CU_GRAPH_NODE_TYPE_EMPTY,
        CU_GRAPH_NODE_TYPE_GRAPH,
    ]) {
        None
    } else if is(&[CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_MEM_FREE]) {
        Some("an allocation (give the library a buffer as its workspace)")
    } else if is(&[CU_GRAPH_NODE_TYPE_HOST]) {
        Some("a host function (make that a CPU task)")
    } else {
        Some("an external event, a semaphore, a conditional node or their like")
    }
}

/// A kernel's two handles, and its cluster shape.
///
/// # Safety
///
/// It is a kernel node of a live graph.
unsafe fn identify(node: CUgraphNode) -> Result<([usize; 2], [u32; 3])> {
    let attribute = CUkernelNodeAttrID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    // SAFETY: the caller's promise. Zero is valid for both, and this attribute is `clusterDim`.
    unsafe {
        let (mut params, mut value): (CUDA_KERNEL_NODE_PARAMS, CUkernelNodeAttrValue) =
            std::mem::zeroed();
        call!(cuGraphKernelNodeGetParams_v2(node, &mut params))?;
        call!(cuGraphKernelNodeGetAttribute(node, attribute, &mut value))?;
        let cluster = value.clusterDim;
        Ok(([params.func.addr(), params.kern.addr()], [cluster.x, cluster.y, cluster.z]))
    }
}
