//! The worker's part: from the child's bitcode to an outcome.

use crate::llvm::Context;
use crate::lower;
use crate::outcome::{DeviceCode, Outcome};
use crate::upstream::{self, Upstream};
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs, process};

/// The child's bitcode, within the request's folder.
pub(crate) const INPUT: &str = "crate.bc";
/// The encoded outcome, within the request's folder.
pub(crate) const OUTPUT: &str = "outcome";

const FOLDER: &str = "TASKFLOW_PTX_FOLDER";
const SOURCES: &str = "TASKFLOW_PTX_SOURCES";
const LIBRARY: &str = "TASKFLOW_PTX_LIBRARY";

/// What the outer compiler asks of the worker.
pub(crate) struct Request {
    pub(crate) folder: PathBuf,
    /// The folder of the crate's root file. Errors point at lines below it.
    pub(crate) sources: PathBuf,
    /// Whether to keep the bitcode for dependents.
    pub(crate) library: bool,
}

impl Request {
    pub(crate) fn to_environment(&self) -> [(&'static str, OsString); 3] {
        [
            (FOLDER, self.folder.clone().into()),
            (SOURCES, self.sources.clone().into()),
            (LIBRARY, self.library.to_string().into()),
        ]
    }

    fn from_environment() -> Option<Self> {
        Some(Self {
            folder: env::var_os(FOLDER)?.into(),
            sources: env::var_os(SOURCES)?.into(),
            library: env::var_os(LIBRARY)? == "true",
        })
    }
}

/// Does the worker's job and ends its process.
///
/// # Panics
///
/// In a process that [`run`](crate::run) did not start.
pub fn work() -> ! {
    let request = Request::from_environment().expect("only the PTX step may call this macro");
    let outcome = match Context::open() {
        Ok(context) => compile(context, &request).unwrap_or_else(Outcome::Rejected),
        Err(reason) => Outcome::Unsupported(reason),
    };
    fs::write(request.folder.join(OUTPUT), outcome.encode()).expect("writing the outcome");
    process::exit(0)
}

fn compile(context: &'static Context, request: &Request) -> Result<Outcome, String> {
    let bitcode = fs::read(request.folder.join(INPUT)).map_err(|error| error.to_string())?;
    let module = context.parse(&bitcode)?;
    if !module.is_64_bit_little_endian() {
        let reason = "a GPU can only share data with a 64-bit little-endian target";
        return Ok(Outcome::Unsupported(reason.to_owned()));
    }
    let keepsake = if request.library { upstream::keepsake(&module) } else { Vec::new() };
    let mut upstream = Upstream::of_this_process(context).map_err(|error| error.to_string())?;
    let code = lower::compile(module, &mut upstream, &request.sources)?;
    Ok(Outcome::Built(DeviceCode { keepsake, ..code }))
}
