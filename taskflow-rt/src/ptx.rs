//! The PTX that the program carries.

use crate::error::{Error, ErrorKind, Result};
use gpu_kernels::kernel::KernelInfo;
use gpu_kernels::registry::{self, KernelCode};
use once_cell::sync::Lazy;
use rustc_hash::FxBuildHasher;
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::Path;
use std::{env, fs, io};

/// The kernel's PTX; `None` if that is missing only because the toolchain cannot make any, and the
/// kernel is to run on the CPU. Any other gap is an error there too, so that tests find it.
pub(crate) fn find(kernel: &KernelInfo, on_gpu: bool) -> Result<Option<&'static KernelCode>> {
    match registry::find(kernel) {
        Ok(code) => Ok(Some(code)),
        Err(missing) if missing.unsupported && !on_gpu => Ok(None),
        Err(missing) => Err(Error::new(
            ErrorKind::MissingPtx,
            format!("kernel `{}` has no PTX: {}", kernel.name, missing.reason),
        )),
    }
}

/// The same for a GPU, where no PTX is always an error.
pub(crate) fn for_gpu(kernel: &KernelInfo) -> Result<&'static KernelCode> {
    find(kernel, true).map(|code| code.expect("only the CPU does without"))
}

/// Obeys `TASKFLOW_DUMP_PTX`, the first time that it is called.
pub(crate) fn dump_if_asked() -> Result<()> {
    static OUTCOME: Lazy<Result<()>> = Lazy::new(|| in_folder(dump));
    OUTCOME.clone()
}

/// Obeys it for a fused kernel, whose PTX is for every supported GPU.
pub(crate) fn dump_fused(ptx: impl FnOnce() -> String) -> Result<()> {
    in_folder(|folder| {
        let ptx = ptx();
        fs::write(
            folder.join(format!("fused_{:016x}.sm_75.ptx", FxBuildHasher.hash_one(&ptx))),
            ptx,
        )
    })
}

fn in_folder(write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    static FOLDER: Lazy<Option<OsString>> =
        Lazy::new(|| env::var_os("TASKFLOW_DUMP_PTX").filter(|folder| !folder.is_empty()));
    let Some(folder) = &*FOLDER else { return Ok(()) };
    write(folder.as_ref()).map_err(|error| {
        Error::new(
            ErrorKind::Io,
            format!("TASKFLOW_DUMP_PTX: cannot write to `{}`: {error}", folder.display()),
        )
    })
}

fn dump(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for kernel in registry::crates().flat_map(|code| code.kernels) {
        fs::write(folder.join(format!("{}.sm_75.ptx", kernel.entry)), kernel.sm_75)?;
        fs::write(folder.join(format!("{}.sm_90.ptx", kernel.entry)), kernel.sm_90)?;
    }
    Ok(())
}
