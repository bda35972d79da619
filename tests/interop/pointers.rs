//! Memory and streams that are shared with cudarc on a GPU, and with plain Rust on the CPU device.

use crate::common::{LENGTHS, device, expect_error, run_task};
use crate::{numbers, triple, tripled};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;
use taskflow_rt::algorithms::{inclusive_scan, reduce, sort};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Optimiser, Result};

/// The other library, which has a stream on a GPU.
struct Other(Option<Arc<CudaStream>>);

/// Its memory, and what frees that.
struct Memory {
    start: *mut u32,
    owner: Arc<(Vec<u32>, Option<CudaSlice<u32>>)>,
}

impl Memory {
    /// The range is within it.
    fn import(&self, offset: usize, len: usize) -> Result<Buffer<u32>> {
        // SAFETY: the owner keeps the memory, and each test takes turns with its flows.
        unsafe { device().import(self.start.wrapping_add(offset), len, self.owner.clone()) }
    }
}

impl Other {
    fn new() -> Self {
        Self(device().is_gpu().then(|| {
            let context = CudaContext::new(0).unwrap();
            // SAFETY: each context has one stream, so cudarc has nothing to order.
            unsafe { context.disable_event_tracking() };
            context.new_stream().unwrap()
        }))
    }

    fn stream(&self) -> *mut c_void {
        self.0.as_ref().map_or(null_mut(), |stream| stream.cu_stream().cast())
    }

    fn allocate(&self, mut values: Vec<u32>) -> Memory {
        let Some(stream) = &self.0 else {
            return Memory { start: values.as_mut_ptr(), owner: Arc::new((values, None)) };
        };
        let slice = stream.clone_htod(&values).unwrap();
        stream.synchronize().unwrap();
        let start = slice.device_ptr(stream).0 as *mut u32;
        Memory { start, owner: Arc::new((values, Some(slice))) }
    }

    /// # Safety
    ///
    /// The elements are on the device under test, and nothing writes them meanwhile.
    unsafe fn read(&self, start: *const u32, len: usize) -> Vec<u32> {
        let mut values = vec![0; len];
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Some(stream) => {
                    result::memcpy_dtoh_async(&mut values, start as u64, stream.cu_stream())
                        .unwrap();
                    stream.synchronize().unwrap();
                }
                None => start.copy_to(values.as_mut_ptr(), len),
            }
        }
        values
    }

    /// On a GPU the copy is queued behind a long pause, so that whatever does not wait for it is too early.
    ///
    /// # Safety
    ///
    /// Both ranges are on the device under test, and nothing else uses them until the copy is done.
    unsafe fn copy_late(&self, from: *const u32, to: *mut u32, len: usize) {
        extern "C" fn pause(_: *mut c_void) {
            std::thread::sleep(Duration::from_millis(100));
        }
        // SAFETY: the caller's promise.
        unsafe {
            let Some(stream) = &self.0 else { return from.copy_to(to, len) };
            result::stream::launch_host_function(stream.cu_stream(), pause, null_mut()).unwrap();
            result::memcpy_dtod_async(to as u64, from as u64, 4 * len, stream.cu_stream()).unwrap();
        }
    }
}

#[test]
fn imported_memory_is_used_in_place_at_any_alignment() -> Result<()> {
    let other = Other::new();
    for (len, offset) in LENGTHS.into_iter().zip([0, 1, 2, 3, 4].into_iter().cycle()) {
        for optimiser in [Optimiser::Off, Optimiser::Eager] {
            let mut expected = numbers(offset + len + 1);
            let memory = other.allocate(expected.clone());
            let mut x = memory.import(offset, len)?;
            let (mut sums, mut sum) = (device().zeros(len)?, device().scalar(0)?);
            let mut flow = flow! {
                #![infer_edges]
                triple = triple(&mut x);
                invert = for_each(&mut x, |x| *x = !*x);
                scan = inclusive_scan(&x, &mut sums, u32::wrapping_add);
                order = sort(&mut x);
                reduce = reduce(&x, &mut sum, 0, u32::wrapping_add);
            }?;
            flow.set_optimiser(optimiser);
            Executor::new().run(&mut flow)?;

            let (part, mut total) = (&mut expected[offset..][..len], 0u32);
            for (x, sum) in part.iter_mut().zip(sums.to_vec()?) {
                *x = !(*x * 3);
                total = total.wrapping_add(*x);
                assert_eq!(sum, total);
            }
            part.sort();
            assert_eq!((x.to_vec()?, sum.get()?), (part.to_vec(), total));
            // SAFETY: it is all of the memory, and the run is over.
            assert_eq!(unsafe { other.read(memory.start, expected.len()) }, expected);
        }
    }
    Ok(())
}

#[test]
fn a_fused_flow_is_rebound_to_imported_memory() -> Result<()> {
    const LEN: usize = 300_000;
    let (other, executor) = (Other::new(), Executor::new());
    let (mut x, mut y) = (device().zeros::<u32>(LEN)?, device().zeros(LEN)?);
    let mut host = Host::zeros(LEN)?;
    let mut flow = flow! {
        #![infer_edges]
        first = triple(&mut x);
        second = copy(&x, &mut y);
        third = copy(&x, &mut host);
    }?;
    flow.set_optimiser(Optimiser::Eager);
    executor.run(&mut flow)?;
    for offset in 0..3 {
        let mut x = other.allocate(numbers(LEN + offset)).import(offset, LEN)?;
        flow.first.set_x(&mut x);
        flow.second.set_source(&x);
        flow.third.set_source(&x);
        executor.run(&mut flow)?;
        let expected = tripled(&numbers(LEN + offset)[offset..]);
        assert!(y.to_vec()? == expected && *host.read() == expected);
    }
    Ok(())
}

#[test]
fn the_owner_lives_as_long_as_anything_uses_the_buffer() -> Result<()> {
    let memory = Other::new().allocate(numbers(8));
    let (buffer, owner) = (memory.import(0, 8)?, Arc::downgrade(&memory.owner));
    let mut view = buffer.slice(6..)?;
    let mut flow = flow! { triple = triple(&mut view); }?;
    drop((memory, buffer));
    Executor::new().run(&mut flow)?;
    assert_eq!(view.to_vec()?, [18, 21]);
    drop(view);
    assert_eq!(owner.strong_count(), 1);
    drop(flow);
    assert_eq!(owner.strong_count(), 0);
    Ok(())
}

#[test]
fn bad_addresses_are_refused() -> Result<()> {
    let (device, memory) = (device(), Other::new().allocate(numbers(8)));
    // SAFETY: no buffer that has elements comes of these.
    let import = |start: *mut u32, len| unsafe { device.import(start, len, ()) };
    assert!(import(null_mut(), 0)?.is_empty());
    expect_error(import(null_mut(), 1), ErrorKind::Shape, &["null"]);
    let odd = memory.start.wrapping_byte_add(2);
    expect_error(import(odd, 1), ErrorKind::Shape, &["multiple of 4", "`u32`"]);
    expect_error(import(memory.start, usize::MAX), ErrorKind::Shape, &["that large"]);
    if device.is_gpu() {
        expect_error(import(memory.start, 1 << 40), ErrorKind::Shape, &["allocation ends"]);
        let mut host = Host::from(numbers(8));
        expect_error(import(host.as_mut_ptr()?, 8), ErrorKind::WrongDevice, &["`Device::cpu()`"]);
        run_task(triple(&mut host))?;
        expect_error(import(host.as_mut_ptr()?, 8), ErrorKind::WrongDevice, &["`Device::cpu()`"]);
    }
    Ok(())
}

#[test]
fn an_address_and_strides_lead_to_a_view_once_runs_have_ended() -> Result<()> {
    let (other, executor) = (Other::new(), Executor::new());
    let mut x = device().upload(&numbers(24))?;
    let view = x.reshape([4, 6])?.submatrix(1.., 2..4)?.step_by(2)?;
    assert_eq!((view.shape(), view.strides(), x.strides()), (vec![2, 2], vec![12, 1], vec![1]));
    let _running = executor.spawn(flow! { triple = triple(&mut x); }?);
    // SAFETY: the view spans these elements, and `as_ptr` waits for the run.
    let span = unsafe { other.read(view.as_ptr()?, 14) };
    assert_eq!([&span[..2], &span[12..]].concat(), tripled(&[8, 9, 20, 21]));
    Ok(())
}

#[test]
fn data_with_no_contents_has_no_address() -> Result<()> {
    expect_error(device().temporary::<u32>(4)?.as_ptr(), ErrorKind::Graph, &["`zeros`"]);

    let mut x = device().zeros::<u32>(4)?;
    let view = x.slice(2..)?;
    x.set_len(3)?;
    expect_error(view.as_ptr(), ErrorKind::Shape, &["length is now 3"]);
    expect_error(run_task(for_each(&mut x, |x| *x = 1 / *x)), ErrorKind::Panic, &[]);
    expect_error(x.as_mut_ptr(), ErrorKind::Poisoned, &[]);

    let mut host = Host::from(numbers(4));
    let (view, _guard) = (host.slice(..)?, host.write());
    expect_error(view.as_ptr(), ErrorKind::Busy, &["guard"]);
    Ok(())
}

#[test]
fn the_optimiser_assumes_nothing_of_shared_memory() -> Result<()> {
    let drops_a_copy = |x: &mut Buffer<u32>| {
        let mut y = device().zeros(4)?;
        let mut flow = flow! { there = copy(x, &mut y); back = copy(&y, x); there -> back; }?;
        flow.set_optimiser(Optimiser::Eager);
        flow.explain().map(|text| text.contains("dropped"))
    };
    let mut x = device().zeros(4)?;
    assert!(drops_a_copy(&mut x)?);
    x.as_ptr()?;
    assert!(!drops_a_copy(&mut x)?);
    assert!(!drops_a_copy(&mut Other::new().allocate(numbers(4)).import(0, 4)?)?);
    Ok(())
}

#[test]
fn a_run_comes_after_the_work_on_the_stream() -> Result<()> {
    const LEN: usize = 1000;
    let (device, executor) = (device(), Executor::new());
    let default_stream = Other::new().0.map(|stream| stream.context().default_stream());
    for other in [Other::new(), Other(default_stream)] {
        let (source, mut x) = (other.allocate(numbers(LEN)), device.zeros::<u32>(LEN)?);
        let mut host = Host::<u32>::zeros(LEN)?;
        let one_graph = flow! { triple = triple(&mut x); }?;
        let mixed = flow! {
            #![infer_edges]
            download = copy(&x, &mut host);
            triple = cpu(&mut host, |x| x.iter_mut().for_each(|x| *x *= 3));
            upload = copy(&host, &mut x);
        }?;
        for mut flow in [one_graph.with_handles(()), mixed.with_handles(())] {
            x.fill(0)?;
            // SAFETY: the stream is live, and the run is the next to use `x`.
            unsafe {
                other.copy_late(source.start, x.as_mut_ptr()?, LEN);
                executor.run_after_stream(&mut flow, &device, other.stream())?;
                assert_eq!(other.read(x.as_ptr()?, LEN), tripled(&numbers(LEN)));
            }
        }
    }
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
fn a_stream_that_is_being_captured_is_refused_and_left_so() -> Result<()> {
    use cudarc::driver::sys::CUstreamCaptureMode;
    let stream = Other::new().0.unwrap();
    let (mut x, raw) = (device().upload(&[1])?, stream.cu_stream());
    let mut flow = flow! { triple = triple(&mut x); }?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    // SAFETY: the stream is live, and the graph is ours.
    unsafe {
        let refused = Executor::new().run_after_stream(&mut flow, &device(), raw.cast());
        expect_error(refused, ErrorKind::Graph, &["end the capture"]);
        result::graph::destroy(result::stream::end_capture(raw).unwrap()).unwrap();
    }
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}
