//! A JSON array in a file, which is whole after each write and never grows past a limit.
//!
//! Nothing of ours runs when the program exits, so there is no later time to close the array.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A file of this size is set aside for a new one. Browsers open it with ease.
const FULL_BYTES: u64 = 64 << 20;

const END: &str = "\n]\n";

pub(super) struct TraceFile {
    pub(super) path: PathBuf,
    file: File,
    /// The bytes before [`END`].
    len: u64,
    /// What the next [`flush`](Self::flush) writes.
    pending: String,
}

impl TraceFile {
    /// Leaves what the file holds.
    pub(super) fn open(path: &Path) -> io::Result<File> {
        // A device or a pipe must not be renamed, and opening one may block.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        File::options().write(true).create(true).truncate(false).open(path)
    }

    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let file = Self::open(path)?;
        file.set_len(0)?;
        let mut new = Self { path: path.canonicalize()?, file, len: 0, pending: "[".to_owned() };
        new.flush().map(|()| new)
    }

    pub(super) fn push(&mut self, element: &str) {
        let is_first = self.len + self.pending.len() as u64 == 1;
        self.pending.extend([if is_first { "\n" } else { ",\n" }, element]);
    }

    pub(super) fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.len))?;
        self.len += self.pending.len() as u64;
        self.pending += END;
        let written = self.file.write_all(self.pending.as_bytes());
        self.pending.clear();
        written
    }

    pub(super) fn is_full(&self) -> bool {
        self.len >= FULL_BYTES
    }

    /// Turns `name.json` into `name.old.json`, in place of any such file, and starts afresh.
    pub(super) fn rotate(&mut self) -> io::Result<()> {
        let mut extension = std::ffi::OsString::from("old");
        self.path.extension().into_iter().for_each(|own| extension.extend([".".as_ref(), own]));
        fs::rename(&self.path, self.path.with_extension(extension))?;
        Self::create(&self.path).map(|new| *self = new)
    }
}
