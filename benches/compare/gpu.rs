//! The cases that run on a GPU. Each checks the result of its first run, and then times re-runs.

use crate::measure::{Bench, Peer, Result, input, inputs, verify, verify_saxpy};
use taskflow_rt::Task;
use taskflow_rt::prelude::*;

const MAP_SIZES: [usize; 3] = [1 << 24, 1 << 28, 50_000_017];
const CUB: &str = "cub::DeviceTransform";

#[kernel]
pub(crate) fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

#[kernel]
fn dscal(a: f64, x: &mut f64) {
    *x *= a;
}

pub(crate) fn cases(bench: &Bench, device: &Device) -> Result {
    let cases = Cases { bench, device, executor: Executor::new() };
    let when = |family, sizes: &[usize], case: fn(&Cases<'_>, usize) -> Result| {
        sizes.iter().filter(|_| bench.wants(family)).try_for_each(|&size| case(&cases, size))
    };
    when("saxpy-flow", &[1 << 20, 1 << 26], |cases, size| cases.saxpy_flow(size))?;
    when("map-saxpy", &MAP_SIZES, |cases, size| cases.map_saxpy(size))?;
    when("map-dscal", &MAP_SIZES, |cases, size| cases.map_dscal(size))?;
    when("launch", &[256], |cases, size| cases.launch(size))?;
    when("extra-map-small", &[10_000, 100_000, 1_234_567], |cases, size| cases.map_small(size))?;
    when("extra-map-unaligned", &[1 << 26], |cases, size| cases.map_unaligned(size))?;
    when("extra-map-bytes", &[1 << 28], |cases, size| cases.map_bytes(size))
}

struct Cases<'a> {
    bench: &'a Bench,
    device: &'a Device,
    executor: Executor,
}

impl Cases<'_> {
    fn compare<H>(
        &self,
        case: &str,
        size: usize,
        peer: &mut dyn Peer,
        flow: &mut Flow<'_, H>,
    ) -> Result {
        self.bench.compare((case, size, self.executor.threads()), peer, || self.executor.run(flow))
    }

    /// A flow of one task, made with the builder.
    fn compare_task<H>(
        &self,
        case: &str,
        size: usize,
        peer: &mut dyn Peer,
        task: Task<'_, H>,
        check: impl Fn() -> Result,
    ) -> Result {
        let mut builder = FlowBuilder::new();
        builder.add(case.to_owned(), task);
        let mut flow = builder.build()?;
        self.executor.run(&mut flow)?;
        check()?;
        self.compare(case, size, peer, &mut flow)
    }

    fn buffer<T: DeviceCopy + From<u8>>(&self, size: usize, seed: u32) -> Result<Buffer<T>> {
        Ok(self.device.upload(&inputs(size, seed))?)
    }

    fn saxpy_flow(&self, size: usize) -> Result {
        let [mut hx, mut hy] = [1, 2].map(|seed| Host::from(inputs::<f32>(size, seed)));
        let (mut dx, mut dy) = (self.device.zeros(size)?, self.device.zeros(size)?);
        let mut flow = flow! {
            h2d_x = copy(&hx, &mut dx);
            h2d_y = copy(&hy, &mut dy);
            saxpy = saxpy(2.0, &dx, &mut dy);
            d2h_x = copy(&dx, &mut hx);
            d2h_y = copy(&dy, &mut hy);
            h2d_x, h2d_y -> saxpy -> d2h_x, d2h_y;
        }?;
        self.executor.run(&mut flow)?;
        verify_saxpy(&hy.read())?;
        self.compare(
            "saxpy-flow",
            size,
            &mut self.bench.program("Taskflow", "taskflow", "saxpy", size)?,
            &mut flow,
        )?;
        self.compare(
            "saxpy-flow-pinned",
            size,
            &mut self.bench.program("CUDA graph, pinned", "graphs", "pinned", size)?,
            &mut flow,
        )
    }

    fn map_saxpy(&self, size: usize) -> Result {
        let peer = &mut self.bench.program(CUB, "map", "saxpy", size)?;
        let (a, x, mut y) = (2.0, self.buffer::<f32>(size, 1)?, self.buffer(size, 2)?);
        self.compare_task("map-saxpy-kernel", size, peer, saxpy(a, &x, &mut y), || {
            verify_saxpy(&y.to_vec()?)
        })?;
        y = self.buffer(size, 2)?;
        let closure = for_each((&x, &mut y), move |x, y| *y += a * x);
        self.compare_task("map-saxpy-closure", size, peer, closure, || verify_saxpy(&y.to_vec()?))
    }

    fn map_dscal(&self, size: usize) -> Result {
        let peer = &mut self.bench.program(CUB, "map", "dscal", size)?;
        let (a, mut x) = (1.0001, self.buffer(size, 1)?);
        let check = |x: &Buffer<f64>| verify(&x.to_vec()?, |i| a * input::<f64>(i, 1));
        self.compare_task("map-dscal-kernel", size, peer, dscal(a, &mut x), || check(&x))?;
        x = self.buffer(size, 1)?;
        self.compare_task(
            "map-dscal-closure",
            size,
            peer,
            for_each(&mut x, move |x| *x *= a),
            || check(&x),
        )
    }

    fn launch(&self, size: usize) -> Result {
        let (x, mut y) = (self.buffer(size, 1)?, self.buffer(size, 2)?);
        let mut flow = flow! { saxpy = saxpy(2.0, &x, &mut y); }?;
        self.executor.run(&mut flow)?;
        verify_saxpy(&y.to_vec()?)?;

        let mut peer = self.bench.program("cudaGraphLaunch", "graphs", "launch", size)?;
        self.compare("launch", size, &mut peer, &mut flow)?;
        let (mut a, mut z) = (2.0, self.buffer::<f32>(size, 2)?);
        let closure = for_each((&x, &mut z), move |x, z| *z += a * x);
        self.compare_task("launch-builder-closure", size, &mut peer, closure, || {
            verify_saxpy(&z.to_vec()?)
        })?;

        peer =
            self.bench.program("cudaGraphLaunch, node updated", "graphs", "launch-update", size)?;
        self.bench.compare(("launch-update", size, self.executor.threads()), &mut peer, || {
            a = -a;
            flow.saxpy.set_a(a);
            self.executor.run(&mut flow)
        })
    }

    fn map_small(&self, size: usize) -> Result {
        let (peer, mut y) =
            (&mut self.bench.program(CUB, "map", "saxpy", size)?, self.buffer(size, 2)?);
        self.compare_task(
            "extra-map-small",
            size,
            peer,
            saxpy(2.0, &self.buffer(size, 1)?, &mut y),
            || verify_saxpy(&y.to_vec()?),
        )
    }

    fn map_unaligned(&self, size: usize) -> Result {
        let peer = &mut self.bench.program(CUB, "map", "saxpy-unaligned", size)?;
        let (x, mut y) =
            (self.buffer(size + 1, 1)?.slice(1..)?, self.buffer(size + 1, 2)?.slice(1..)?);
        self.compare_task("extra-map-unaligned", size, peer, saxpy(2.0, &x, &mut y), || {
            verify(&y.to_vec()?, |i| 2.0 * input::<f32>(i + 1, 1) + input::<f32>(i + 1, 2))
        })
    }

    fn map_bytes(&self, size: usize) -> Result {
        let peer = &mut self.bench.program(CUB, "map", "bytes", size)?;
        let (x, mut y) = (self.buffer::<u8>(size, 1)?, self.buffer::<u8>(size, 2)?);
        self.compare_task(
            "extra-map-bytes",
            size,
            peer,
            for_each((&x, &mut y), |x, y| *y = x.midpoint(*y)),
            || verify(&y.to_vec()?, |i| input::<u8>(i, 1).midpoint(input(i, 2))),
        )
    }
}
