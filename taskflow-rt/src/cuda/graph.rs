//! An instantiated CUDA graph.

use super::driver::call;
use super::operation::{Child, Form, Operation, conditional_params, copy_params, kernel_params};
use super::steer::{Helper, WORDS};
use super::{Gpu, Stream};
use crate::error::Result;
use cudarc::driver::sys::{
    self, CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphConditionalHandle, CUgraphExec, CUgraphNode,
};
use gpu_kernels::kernel::Grid;
use std::collections::HashMap;
use std::ptr::{null, null_mut};

const ONE_THREAD: Grid = Grid { blocks: [1; 3], threads: [1; 3], shared_bytes: 0 };

/// A graph with its executable form. Updates name the former's nodes and change the latter.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    source: CUgraph,
    executable: CUgraphExec,
    nodes: Vec<Node>,
    /// The handle and the bodies of each conditional node, which the graph owns.
    conditionals: HashMap<u32, (CUgraphConditionalHandle, Vec<CUgraph>)>,
    /// Whether it ends in a signal node.
    pub(crate) signals: bool,
    /// Whether a kernel that waits for the one before it is launched early.
    overlaps_launches: bool,
}

/// One of the driver's nodes, or a chain of them.
struct Node {
    chain: Vec<(CUgraphNode, Option<Form>)>,
    /// `None` unless it lies in no body and nothing follows it; else whether it runs kernels.
    last: Option<bool>,
    /// Its last operation [waits](Operation::waits).
    ends_in_ours: bool,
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
    /// A graph with no nodes, which has yet to be instantiated.
    pub(crate) fn new(gpu: &'static Gpu, overlaps_launches: bool) -> Result<Self> {
        gpu.enter()?;
        let mut source = null_mut();
        // SAFETY: it only writes the handle.
        unsafe { call!(cuGraphCreate(&mut source, 0)) }?;
        let (nodes, conditionals) = Default::default();
        Ok(Self {
            gpu,
            source,
            executable: null_mut(),
            nodes,
            conditionals,
            signals: false,
            overlaps_launches,
        })
    }

    /// If the graph ends in kernels, a last one sets the stream's flag. On an H200 the host sees
    /// that 1.3 µs before the driver would report the end of the graph without it.
    pub(crate) fn instantiate(&mut self, stream: &Stream) -> Result<()> {
        let last: Vec<_> = (0..)
            .zip(&self.nodes)
            .filter(|(_, node)| node.last.is_some())
            .map(|(number, _)| number)
            .collect();
        self.signals = self.nodes.iter().all(|node| node.last != Some(false));
        // SAFETY: a helper carries its own arguments, and the second call only writes the handle.
        unsafe {
            if self.signals {
                self.add(None, &last, &[Operation::Helper(stream.signal()?)])?;
            }
            call!(cuGraphInstantiateWithFlags(&mut self.executable, self.source, 0))
        }
    }

    /// Adds the next node, to the graph itself or `within` a body of a conditional node. `after`
    /// has earlier nodes of the same body, without repeats. `operations` is not empty.
    ///
    /// # Safety
    ///
    /// The `args` of a kernel operation point to that kernel's arguments, as does a helper's `extra`.
    /// There are conditional nodes only if the GPU [steers](Gpu::steers).
    pub(crate) unsafe fn add(
        &mut self,
        within: Option<(u32, u32)>,
        after: &[u32],
        operations: &[Operation],
    ) -> Result<()> {
        let graph =
            within.map_or(self.source, |(node, body)| self.conditionals[&node].1[body as usize]);
        after.iter().for_each(|&node| self.nodes[node as usize].last = None);
        let ends = after.iter().filter_map(|&node| self.nodes[node as usize].chain.last());
        let mut follows_ours = matches!(after, &[only] if self.nodes[only as usize].ends_in_ours);
        let (mut after, mut chain): (Vec<_>, _) = (ends.map(|end| end.0).collect(), Vec::new());
        for operation in operations {
            let is_early = self.overlaps_launches && follows_ours && operation.waits();
            // SAFETY: the caller's promise. A kernel that waits sees all that the one before it wrote.
            let raw = unsafe {
                let raw = self.add_one(graph, if is_early { &[] } else { &after }, *operation)?;
                is_early.then(|| add_early_edge(graph, after[0], raw)).transpose()?;
                raw
            };
            chain.push((raw, operation.form()));
            (after, follows_ours) = (vec![raw], operation.waits());
        }
        let runs_kernels = !matches!(operations, [Operation::Nothing | Operation::Copy { .. }]);
        self.nodes.push(Node {
            chain,
            last: within.is_none().then_some(runs_kernels),
            ends_in_ours: follows_ours,
        });
        Ok(())
    }

    /// # Safety
    ///
    /// That of [`add`](Self::add).
    unsafe fn add_one(
        &mut self,
        graph: CUgraph,
        after: &[CUgraphNode],
        operation: Operation,
    ) -> Result<CUgraphNode> {
        let (mut raw, count, context) = (null_mut(), after.len(), self.gpu.context);
        let after = if count == 0 { null() } else { after.as_ptr() };
        // SAFETY: the nodes are this graph's, and the caller vouches for the rest.
        unsafe {
            if let Operation::Helper(Helper { target: Some(target), .. }) = operation
                && !self.conditionals.contains_key(&target)
            {
                let mut handle = 0;
                call!(cuGraphConditionalHandleCreate(&mut handle, graph, context, 0, 0))?;
                self.conditionals.insert(target, (handle, Vec::new()));
            }
            match operation {
                Operation::Nothing => call!(cuGraphAddEmptyNode(&mut raw, graph, after, count)),
                Operation::Copy { from, to, bytes } => {
                    call!(cuGraphAddMemcpyNode(
                        &mut raw,
                        graph,
                        after,
                        count,
                        &copy_params(from, to, bytes),
                        context
                    ))
                }
                Operation::Child(Child { raw: child, .. }) => {
                    call!(cuGraphAddChildGraphNode(&mut raw, graph, after, count, child))
                }
                Operation::Conditional(kind) => {
                    let (handle, bodies) = self
                        .conditionals
                        .get_mut(&(self.nodes.len() as u32))
                        .expect("it is steered");
                    let mut params = conditional_params(*handle, kind, context);
                    call!(cuGraphAddNode_v2(&mut raw, graph, after, null(), count, &mut params))?;
                    let made = params.__bindgen_anon_1.conditional;
                    *bodies =
                        std::slice::from_raw_parts(made.phGraph_out, made.size as usize).to_vec();
                    Ok(())
                }
                _ => self.with_kernel(operation, |kernel| {
                    call!(cuGraphAddKernelNode_v2(&mut raw, graph, after, count, kernel))
                }),
            }
        }?;
        Ok(raw)
    }

    /// Lends the driver's form of a kernel or a helper.
    fn with_kernel<R>(
        &self,
        operation: Operation,
        lend: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> R,
    ) -> R {
        match operation {
            Operation::Kernel { function, grid, args } => {
                lend(&kernel_params(function, grid, args))
            }
            Operation::Helper(Helper { function, mut words, target, extra }) => {
                words[0] = target.map_or(words[0], |target| self.conditionals[&target].0);
                let word =
                    |at: usize| words.get(at).map_or(extra, |word| std::ptr::from_ref(word).cast());
                let args: [_; WORDS + 1] = std::array::from_fn(word);
                lend(&kernel_params(function, ONE_THREAD, args.as_ptr()))
            }
            _ => unreachable!("the callers deal with the other operations"),
        }
    }

    /// Changes one node in place. False if that cannot be done, and the graph must be made anew.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    pub(crate) unsafe fn update(&mut self, number: usize, operations: &[Operation]) -> bool {
        let chain = &self.nodes[number].chain;
        // SAFETY: the caller's promise.
        let update =
            |(node, &operation): (&(_, _), _)| unsafe { self.update_one(node.0, operation) };
        chain.iter().map(|node| node.1).eq(operations.iter().map(Operation::form))
            && chain.iter().all(|node| node.1.is_some())
            && self.gpu.enter().is_ok()
            && chain.iter().zip(operations).all(update)
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add), and the node is of the operation's kind.
    unsafe fn update_one(&self, raw: CUgraphNode, operation: Operation) -> bool {
        // SAFETY: the node is this graph's, and the caller vouches for the arguments.
        let outcome = unsafe {
            match operation {
                Operation::Nothing | Operation::Conditional(_) => Ok(()),
                Operation::Child(Child { raw: child, .. }) => {
                    call!(cuGraphExecChildGraphNodeSetParams(self.executable, raw, child))
                }
                Operation::Copy { from, to, bytes } => {
                    call!(cuGraphExecMemcpyNodeSetParams(
                        self.executable,
                        raw,
                        &copy_params(from, to, bytes),
                        self.gpu.context
                    ))
                }
                _ => self.with_kernel(operation, |kernel| {
                    call!(cuGraphExecKernelNodeSetParams_v2(self.executable, raw, kernel))
                }),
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

/// An edge by which `to` is launched once the blocks of `from` have ended, before their writes show.
///
/// # Safety
///
/// Both are kernel nodes of the graph, and the driver has such edges.
unsafe fn add_early_edge(graph: CUgraph, from: CUgraphNode, to: CUgraphNode) -> Result<()> {
    let data = sys::CUgraphEdgeData {
        from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
        to_port: 0,
        type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
        reserved: [0; 5],
    };
    // SAFETY: the caller's promise.
    unsafe { call!(cuGraphAddDependencies_v2(graph, &from, &to, &data, 1)) }
}
