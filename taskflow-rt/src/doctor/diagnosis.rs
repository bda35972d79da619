//! What [`doctor`](super::doctor) finds, and how that is printed.

use std::fmt;

/// What [`doctor`](super::doctor) found. Its `Display` form is a report for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    /// In the order of the report.
    pub findings: Vec<Finding>,
    /// Each kernel instance that the program carries, by name.
    pub kernels: Vec<KernelReport>,
}

/// One fact about the machine or the program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is about: `driver`, `GPU 0` and so on, `cuBLAS`, `kernels` or `settings`.
    pub subject: String,
    /// What was found.
    pub message: String,
    /// What to do about it; `None` if it is [`Ok`](Severity::Ok).
    pub advice: Option<String>,
}

/// How much a [`Finding`] matters, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Severity {
    /// There is nothing to do.
    Ok,
    /// Flows run, but without something: a GPU, a library, or a feature of newer drivers.
    Warning,
    /// Something is broken or too old, and flows that need it fail.
    Error,
}

/// What one kernel instance takes of a GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name in the PTX and in profilers.
    pub name: String,
    /// Its Rust type, which tells the instances of a generic kernel apart.
    pub type_name: String,
    /// The bytes of static shared memory of each block.
    pub shared_bytes: u32,
    /// Those of each thread, on the first usable GPU; `None` unless one has compiled it.
    pub registers: Option<u32>,
    /// Likewise, the bytes of each thread's local memory, for its stack and for spilled registers.
    pub local_bytes: Option<u32>,
}

impl Diagnosis {
    /// Whether no finding is an [`Error`](Severity::Error). Having no GPU is only a warning.
    pub fn is_healthy(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity < Severity::Error)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "taskflow-rt {}", env!("CARGO_PKG_VERSION"))?;
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))?;
        if !self.kernels.is_empty() {
            f.write_str("\n\nregisters   local  shared  kernel")?;
        }
        for KernelReport { name, type_name, shared_bytes, registers, local_bytes } in &self.kernels
        {
            let [registers, local] = [registers, local_bytes]
                .map(|count| count.map_or("-".to_owned(), |count| count.to_string()));
            write!(f, "\n{registers:>9} {local:>7} {shared_bytes:>7}  {name}  {type_name}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NEXT_LINE: &str = "\n         ";
        let label = match self.severity {
            Severity::Ok => "ok",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let message = self.message.trim_end().replace('\n', NEXT_LINE);
        write!(f, "{label:<9}{}: {message}", self.subject)?;
        self.advice.iter().try_for_each(|advice| write!(f, "{NEXT_LINE}-> {advice}"))
    }
}
