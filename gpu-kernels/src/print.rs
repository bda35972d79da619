//! What `print!` and `println!` do on a GPU.

use crate::intrinsics;
use std::fmt::{self, Write};

/// Text up to this long is never mixed with another thread's.
const PIECE: usize = 255;

struct Output {
    /// It always has room for the NUL.
    text: [u8; PIECE + 1],
    len: usize,
}

impl Output {
    fn flush(&mut self) {
        self.text[std::mem::take(&mut self.len)] = 0;
        // SAFETY: the text ends in a NUL.
        unsafe { intrinsics::put_string(self.text.as_mut_ptr()) };
    }
}

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().filter(|&byte| byte != 0) {
            if self.len == PIECE {
                self.flush();
            }
            self.text[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

/// The PTX step calls this in place of `std::io::_print`, whose signature it has.
#[unsafe(export_name = versioned!("__taskflow_print_"))]
#[cold]
fn print(arguments: fmt::Arguments<'_>) {
    let mut output = Output { text: [0; PIECE + 1], len: 0 };
    let _ = output.write_fmt(arguments);
    output.flush();
}
