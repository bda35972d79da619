//! The one error type.

use gpu_kernels::culprit::Culprit;
use std::fmt;
use std::sync::Arc;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that a CPU task fails with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A path of tasks stops growing at so many bytes, or a recursive flow's would have a quadratic cost.
pub(crate) const LONGEST_PATH: usize = 1024;

/// What went wrong, broadly.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no NVIDIA driver, or no such GPU.
    NoGpu,
    /// The driver or the GPU is too old, or a call of the driver failed.
    Driver,
    /// A library such as cuBLAS is missing, a call of it failed, or its work cannot join a graph.
    Library,
    /// An allocation is too large.
    OutOfMemory,
    /// Lengths or shapes disagree, or a view does not fit its data.
    Shape,
    /// A task's data is not where the task runs.
    WrongDevice,
    /// A foreign kernel's parameters are not those that were declared.
    Signature,
    /// A kernel's grid, block or shared memory is out of range.
    Launch,
    /// The flow could never run: its edges form a cycle, say, or it is past a limit.
    Graph,
    /// Two accesses overlap, one of them writes, and nothing orders them.
    Race,
    /// The data is in use by something that cannot be waited for.
    Busy,
    /// A failed run may have written the data.
    Poisoned,
    /// A task's output has not been produced, or has been taken.
    NoOutput,
    /// A kernel has no PTX in this program.
    MissingPtx,
    /// A kernel or a CPU task panicked.
    Panic,
    /// A CPU task returned an error, which is this one's source.
    Task,
    /// The run was cancelled.
    Cancelled,
    /// The operating system refused a file or a thread.
    Io,
}

/// A place in a source file.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Location {
    /// The file, as `file!()` spells it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl From<&std::panic::Location<'_>> for Location {
    fn from(at: &std::panic::Location<'_>) -> Self {
        Self { file: at.file().to_owned(), line: at.line(), column: at.column() }
    }
}

/// One thread of a raw or a cooperative kernel. Each array is x, y, z.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ThreadId {
    /// Its block's place in the grid.
    pub block: [u32; 3],
    /// Its place in that block.
    pub thread: [u32; 3],
}

/// An error, with the task that it concerns. Its `Debug` form is its message, so that it reads
/// well when `main` returns it.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    task: Option<String>,
    location: Option<Location>,
    thread: Option<ThreadId>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            task: None,
            location: None,
            thread: None,
            source: None,
        }))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the run was cancelled")
    }

    /// `suspects` are the calls of a kernel that it may have come from.
    pub(crate) fn panic(
        location: Option<Location>,
        message: Option<&str>,
        suspects: &[Culprit],
    ) -> Self {
        let place = location.as_ref().map_or("an unknown place".to_owned(), Location::to_string);
        let (culprit, thread) = match *suspects {
            [Culprit::Thread { block, thread }] => (
                format!(" in thread {thread:?} of block {block:?}"),
                Some(ThreadId { block, thread }),
            ),
            [Culprit::Element(element)] => (format!(" for element {element}"), None),
            [Culprit::Element(first), Culprit::Element(next), ..] => {
                let (count, step) = (suspects.len(), next - first);
                (format!(" for one of {count} elements from {first} on, {step} apart"), None)
            }
            _ => (String::new(), None),
        };
        let message = message.map(|message| format!(": {message}")).unwrap_or_default();
        let mut error =
            Self::new(ErrorKind::Panic, format!("panicked at {place}{culprit}{message}"));
        (error.0.location, error.0.thread) = (location, thread);
        error
    }

    /// What a CPU task returned. One of our own errors keeps its kind.
    pub(crate) fn from_task(error: BoxError) -> Self {
        error.downcast::<Self>().map(|ours| *ours).unwrap_or_else(|theirs| {
            let mut error = Self::new(ErrorKind::Task, theirs.to_string());
            error.0.source = Some(theirs.into());
            error
        })
    }

    /// Names the task, or the task around the one that is named already.
    pub(crate) fn in_task(mut self, task: impl fmt::Display) -> Self {
        self.0.task = Some(match self.0.task.take() {
            None => task.to_string(),
            Some(inner) if inner.len() < LONGEST_PATH => format!("{task}/{inner}"),
            Some(inner) => format!("…/{}", inner.strip_prefix("…/").unwrap_or(&inner)),
        });
        self
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The task's name. That of a task in a nested flow is `outer/inner`. Past 1 kB, `…` stands for
    /// the outer ones.
    pub fn task(&self) -> Option<&str> {
        self.0.task.as_deref()
    }

    /// Where a kernel or a task panicked.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The thread that panicked, in a raw or a cooperative kernel.
    pub fn thread(&self) -> Option<ThreadId> {
        self.0.thread
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(task) = self.task() {
            write!(f, "task `{task}`: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Returns an error of the given kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+)))
    };
}

pub(crate) use fail;
