//! The observer that writes `TASKFLOW_TRACE`, in Chrome's trace event format.
//!
//! A viewer has a group of rows for each "process", and needs the events of a row to nest. A
//! thread's do. Any other span goes to the first row of its group that is free.

use super::trace_file::TraceFile;
use super::{Observer, Span, SpanKind};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use miniserde::json::to_string as json;
use once_cell::sync::Lazy;
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Within a run, events are written once they have this size, or one comes after this time.
const FLUSH_BYTES: usize = 64 << 10;
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// The rows of one group have numbers from a multiple of this, since a viewer takes them all to
/// be threads of one system. No file holds so many.
const ROWS_PER_GROUP: usize = 1_000_000;

/// A span that finds so many rows of its group taken is left out.
const MOST_LANES: usize = 1024;

#[inline]
pub(super) fn if_asked() -> Result<Option<Arc<dyn Observer>>> {
    static TRACE: Lazy<Result<Option<Arc<dyn Observer>>>> = Lazy::new(start);
    TRACE.clone()
}

/// Fails if the environment asks for a trace that cannot be written.
pub(crate) fn check_trace() -> Result<()> {
    open_if_asked(TraceFile::open).map(drop)
}

fn start() -> Result<Option<Arc<dyn Observer>>> {
    let Some(file) = open_if_asked(TraceFile::create)? else { return Ok(None) };
    let origin = Instant::now();
    let writer = Writer { file, rows: Rows::default(), flushed: origin };
    Ok(Some(Arc::new(ChromeTrace { origin, writer: Some(writer).into() })))
}

fn open_if_asked<T>(open: fn(&Path) -> io::Result<T>) -> Result<Option<T>> {
    let Some(value) = std::env::var_os("TASKFLOW_TRACE").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let with_id = value.to_str().map(|text| text.replace("%p", &std::process::id().to_string()));
    let path = PathBuf::from(with_id.map_or(value, Into::into));
    open(&path).map(Some).map_err(|error| {
        let (path, fix) = (path.display(), "set TASKFLOW_TRACE to a file that can be written");
        Error::new(
            ErrorKind::Io,
            format!("cannot write the trace `{path}`: {error}; {fix}, or unset it"),
        )
    })
}

struct ChromeTrace {
    origin: Instant,
    /// `None` once a write has failed.
    writer: Mutex<Option<Writer>>,
}

struct Writer {
    file: TraceFile,
    rows: Rows,
    flushed: Instant,
}

/// Those that the present file has named, by the number of their group.
#[derive(Default)]
struct Rows {
    threads: FxHashMap<ThreadId, usize>,
    /// For each row, when its last span ended.
    lanes: FxHashMap<usize, Vec<Instant>>,
}

#[derive(Clone, Copy)]
enum Group<'a> {
    Runs,
    Nested,
    Threads,
    Gpu(usize, &'a Device),
}

impl<'a> Group<'a> {
    fn of(span: &Span<'a>) -> Self {
        match (span.kind, span.device.and_then(|device| Some((device.as_gpu()?, device)))) {
            (SpanKind::Run, _) => Self::Runs,
            (SpanKind::Cpu | SpanKind::Launch, _) => Self::Threads,
            (_, Some((gpu, device))) => Self::Gpu(gpu.number, device),
            (_, None) => Self::Nested,
        }
    }

    fn number(self) -> usize {
        match self {
            Self::Runs => 1,
            Self::Nested => 2,
            Self::Threads => 3,
            Self::Gpu(number, _) => 4 + number,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Runs => "Runs".to_owned(),
            Self::Nested => "Nested flows".to_owned(),
            Self::Threads => "CPU".to_owned(),
            Self::Gpu(_, device) => device.to_string(),
        }
    }
}

/// The members of a JSON object that say which row an event is on.
fn address(group: Group<'_>, row: usize) -> String {
    format!(r#""pid":{},"tid":{}"#, group.number(), group.number() * ROWS_PER_GROUP + row)
}

fn thread_name() -> String {
    match (thread::current().name(), rayon::current_thread_index()) {
        (Some(name), _) => name.to_owned(),
        (None, Some(index)) => format!("rayon-{index}"),
        (None, None) => "unnamed".to_owned(),
    }
}

impl Writer {
    /// The row for a span of this thread. One that is new gets its name.
    fn row(&mut self, group: Group<'_>, time: &Range<Instant>) -> Option<usize> {
        let (row, name) = if let Group::Threads = group {
            let next = self.rows.threads.len();
            let row = *self.rows.threads.entry(thread::current().id()).or_insert(next);
            (row, (row == next).then(thread_name))
        } else {
            let ends = self.rows.lanes.entry(group.number()).or_default();
            let free = ends.iter().position(|&end| end <= time.start);
            match free {
                Some(row) => ends[row] = time.end,
                None if ends.len() == MOST_LANES => return None,
                None => ends.push(time.end),
            }
            (free.unwrap_or(ends.len() - 1), free.is_none().then(|| "lane".to_owned()))
        };
        if let Some(name) = name {
            let of_group = (row == 0).then(|| ("process_name", group.name()));
            for (what, name) in of_group.into_iter().chain([("thread_name", name)]) {
                let (address, name) = (address(group, row), json(&name));
                self.file.push(&format!(
                    r#"{{"name":"{what}","ph":"M",{address},"args":{{"name":{name}}}}}"#
                ));
            }
        }
        Some(row)
    }

    /// `members` are those of the event, but for its address.
    fn write(&mut self, span: &Span<'_>, time: &Range<Instant>, members: &str) -> io::Result<()> {
        let group = Group::of(span);
        if let Some(row) = self.row(group, time) {
            self.file.push(&format!("{{{members},{}}}", address(group, row)));
        }
        if span.kind == SpanKind::Run
            || self.file.pending_bytes() >= FLUSH_BYTES
            || time.end - self.flushed >= FLUSH_TIME
        {
            self.flushed = time.end;
            self.file.flush()?;
            if self.file.is_full() {
                self.rows = Rows::default();
                self.file.rotate()?;
            }
        }
        Ok(())
    }
}

impl Observer for ChromeTrace {
    fn ended(&self, span: &Span<'_>, time: Range<Instant>) {
        let (verb, category) = match span.kind {
            SpanKind::Run => ("", "run"),
            SpanKind::Nested => ("", "nested"),
            SpanKind::Cpu => ("", "cpu"),
            SpanKind::Launch => ("launch ", "launch"),
            SpanKind::Gpu => ("", "gpu"),
        };
        let name = json(&format!("{verb}{}", span.name()));
        let [start, length] = [time.start - self.origin, time.end - time.start]
            .map(|time| format!("{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000));
        let mut members =
            format!(r#""name":{name},"cat":"{category}","ph":"X","ts":{start},"dur":{length}"#);
        if span.tasks.len() > 1 && span.kind != SpanKind::Launch {
            members += &format!(r#","args":{{"fused":{}}}"#, json(&Vec::from_iter(span.tasks())));
        }
        let mut writer = lock(&self.writer);
        // The program's own work is worth more than its trace.
        if let Some(live) = &mut *writer
            && let Err(error) = live.write(span, &time, &members)
        {
            let path = writer.take().map(|ended| ended.file.path).unwrap_or_default();
            eprintln!(
                "taskflow-rt: the trace `{}` ends here: {error}; set TASKFLOW_TRACE to a file in a \
                 folder that can be written and has 130 MB free",
                path.display()
            );
        }
    }
}
