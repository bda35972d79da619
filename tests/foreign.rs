//! Kernels from other compilers.

mod common;

use common::expect_error;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, ForeignModule};

/// `y[i] = a * x[i]` for each element of the slice `x`, with Rust-CUDA's parameters.
const SCALE: &str = "// Größe: a comment that is not ASCII.
.version 7.0
.target sm_75
.address_size 64
.visible .entry scale(.param .f32 a, .param .u64 x, .param .u64 len, .param .u64 y) {
    .reg .pred %past; .reg .f32 %a, %value; .reg .u32 %r<3>; .reg .u64 %i, %len, %x, %y;
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
    mad.lo.u32 %r0, %r0, %r1, %r2; /* The thread's index. */ cvt.u64.u32 %i, %r0;
    ld.param.u64 %len, [len]; setp.ge.u64 %past, %i, %len; @%past ret;
    ld.param.f32 %a, [a]; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
    mad.lo.u64 %x, %i, 4, %x; mad.lo.u64 %y, %i, 4, %y;
    ld.f32 %value, [%x]; mul.f32 %value, %value, %a; st.f32 [%y], %value;
    ret;
}
";

#[test]
fn the_cpu_device_refuses_foreign_code() {
    expect_error(ForeignModule::from_ptx(&Device::cpu(), SCALE), ErrorKind::WrongDevice, &["GPU"]);
    // SAFETY: it is the start of any cubin.
    expect_error(
        unsafe { ForeignModule::from_cubin(&Device::cpu(), b"\x7fELF") },
        ErrorKind::Driver,
        &["whole cubin"],
    );
}

#[test]
fn a_cubin_is_whole_only_if_its_tables_lie_within_it() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut file = [b"\x7fELF".to_vec(), vec![0; rng.usize(60..400)]].concat();
        let mut is_whole = true;
        for (start_at, entry_at) in [(32, 54), (40, 58)] {
            let start = if rng.u8(..8) == 0 { u64::MAX - rng.u64(..99) } else { rng.u64(..300) };
            let [size, count] = [(); 2].map(|()| rng.u16(..) >> rng.choice([0, 13, 14]).unwrap());
            file[start_at..][..8].copy_from_slice(&start.to_le_bytes());
            file[entry_at..][..4]
                .copy_from_slice([size, count].map(u16::to_le_bytes).as_flattened());
            is_whole &=
                u128::from(start) + u128::from(size) * u128::from(count) <= file.len() as u128;
        }
        // SAFETY: with this device, no driver sees it.
        let outcome = unsafe { ForeignModule::from_cubin(&Device::cpu(), &file) };
        expect_error(
            outcome,
            if is_whole { ErrorKind::WrongDevice } else { ErrorKind::Driver },
            &[],
        );
    }
}

#[cfg(feature = "gpu")]
mod on_a_gpu {
    use super::common::{device, run_task};
    use super::{ErrorKind, ForeignModule, SCALE, expect_error};
    use taskflow_rt::prelude::*;
    use taskflow_rt::{BoxError, Result};

    #[test]
    fn ptx_runs_in_a_flow_however_it_was_saved() -> Result<()> {
        for text in [
            SCALE.to_owned(),
            format!("\u{feff}{}", SCALE.replace('\n', "\r\n")),
            format!("{SCALE}\0"),
        ] {
            let scale = ForeignModule::from_ptx(&device(), &text)?
                .kernel::<(f32, &[f32], *mut f32)>("scale")?;
            let (mut x, mut y) = (device().zeros(1000)?, device().zeros(1000)?);
            let mut flow = flow! {
                before = fill(&mut x, 3.0);
                // SAFETY: `y` is as long as `x`.
                scale = unsafe { scale.task(Launch::covering(1000, 256), (2.0, &x, &mut y)) };
                after = for_each(&mut y, |y| *y += 1.0);
                before -> scale -> after;
            }?;
            drop(scale);
            Executor::new().run(&mut flow)?;
            assert_eq!(y.to_vec()?, [7.0; 1000]);

            // SAFETY: `y` is longer than the slice.
            unsafe { flow.scale.set(Launch::new(1, 32), (10.0, &x.slice(..2)?, &mut y)) };
            Executor::new().run(&mut flow)?;
            assert_eq!(y.to_vec()?[..3], [31.0, 31.0, 8.0]);
        }
        Ok(())
    }

    #[test]
    fn damaged_ptx_is_loaded_or_refused_and_the_device_lives_on() -> Result<()> {
        let (mut rng, mut loaded) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200 {
            let mut text = Vec::from_iter(SCALE.chars());
            let at = rng.usize(..text.len() - 3);
            let noise = ["", " ", "\0", "\r", "é", "}", "/*", "\"", "\x7fELF", "99"];
            text.splice(at..at + rng.usize(..4), rng.choice(noise).unwrap().chars());
            match ForeignModule::from_ptx(&device(), &String::from_iter(text)) {
                Ok(_) => loaded += 1,
                refusal => _ = expect_error(refusal, ErrorKind::Driver, &["refused"]),
            }
        }
        assert!((10..190).contains(&loaded), "both outcomes are common: {loaded}");
        run_task(fill(&mut device().zeros(4)?, 1u8))
    }

    #[test]
    fn a_wrong_signature_name_or_file_is_an_error() -> Result<()> {
        let module = ForeignModule::from_ptx(&device(), SCALE)?;
        expect_error(
            module.kernel::<(f64, &[f32], *mut f32)>("scale"),
            ErrorKind::Signature,
            &["[4, 8, 8, 8]", "[8, 8, 8, 8]"],
        );
        expect_error(
            module.kernel::<(f32, *const f32, *mut f32)>("scale"),
            ErrorKind::Signature,
            &["[4, 8, 8]"],
        );
        expect_error(module.kernel::<()>("missing"), ErrorKind::MissingPtx, &["`missing`"]);
        expect_error(
            ForeignModule::from_ptx(&device(), &SCALE[..400]),
            ErrorKind::Driver,
            &["line", "error"],
        );
        expect_error(ForeignModule::from_ptx(&device(), ""), ErrorKind::Driver, &["refused"]);

        let (scale, mut there) =
            (module.kernel::<(f32, &[f32], *mut f32)>("scale")?, Device::cpu().zeros(1)?);
        // SAFETY: it is refused.
        let task =
            unsafe { scale.task(Launch::new(1, 1), (1.0, &Host::from(vec![1.0]), &mut there)) };
        expect_error(run_task(task), ErrorKind::WrongDevice, &["CPU"]);
        Ok(())
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn nvccs_ptx_and_cubin_take_a_struct_by_value() -> Result<(), BoxError> {
        #[derive(Clone, Copy, DeviceCopy)]
        #[repr(C)]
        struct Line(u8, f64);

        let folder = tempfile::tempdir()?;
        let source = "struct Line { unsigned char slope; double offset; };
            extern \"C\" __global__ void line(bool on, Line line, double* y) { y[threadIdx.x] = on * line.slope * threadIdx.x + line.offset; }";
        std::fs::write(folder.path().join("line.cu"), source)?;
        let compile = |format: &str| -> Result<Vec<u8>, BoxError> {
            let mut nvcc = std::process::Command::new("nvcc");
            assert!(
                nvcc.current_dir(&folder)
                    .args([format, "-arch=native", "line.cu", "-o", "out"])
                    .status()?
                    .success()
            );
            Ok(std::fs::read(folder.path().join("out"))?)
        };
        let (ptx, cubin) = (String::from_utf8(compile("-ptx")?)?, compile("-cubin")?);
        // SAFETY: it is nvcc's output, or a part of that.
        let load = |cubin| unsafe { ForeignModule::from_cubin(&device(), cubin) };
        for module in [ForeignModule::from_ptx(&device(), &ptx)?, load(&cubin)?] {
            let (line, mut y) =
                (module.kernel::<(bool, (), Line, *mut f64)>("line")?, device().zeros(3)?);
            // SAFETY: `y` has an element for each thread.
            run_task(unsafe { line.task(Launch::new(1, 3), (true, (), Line(2, 0.5), &mut y)) })?;
            assert_eq!(y.to_vec()?, [0.5, 2.5, 4.5]);
        }
        expect_error(load(&cubin[..cubin.len() - 1]), ErrorKind::Driver, &["whole cubin"]);
        Ok(())
    }
}
