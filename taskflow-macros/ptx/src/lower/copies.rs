//! Expands `memcpy`, `memmove` and `memset` at their known alignment. The back end would make loops
//! over single bytes of the long ones, and move at most 8 bytes at once in the short ones.

use super::names;
use crate::llvm::{Builder, Module, Returns};
use std::collections::BTreeMap;

/// Shorter ones get no loop.
const LONG: u64 = 128;
const VECTOR: u64 = 16;

pub(super) fn expand(module: &mut Module) -> Result<(), String> {
    let mut needed = BTreeMap::new();
    for (intrinsic, kind, addresses) in [
        ("llvm.memcpy.p0.p0.i64", "copy", 2),
        ("llvm.memmove.p0.p0.i64", "move", 2),
        ("llvm.memset.p0.i64", "set", 1),
    ] {
        for call in module.function(intrinsic).map(|function| function.calls()).unwrap_or_default()
        {
            let [to, source, len, volatile] = call.arguments()[..] else { continue };
            let width = (0..addresses)
                .map(|argument| call.alignment_of(argument))
                .min()
                .unwrap_or(1)
                .min(VECTOR);
            let name = match len.as_integer().filter(|&len| len < LONG) {
                _ if width == 1 || volatile.as_integer() != Some(0) => continue,
                Some(len) if width == VECTOR && len > 0 && len.is_multiple_of(VECTOR) => {
                    let name = names::ours(&format!("short_{kind}"), len as usize);
                    needed.entry(name.clone()).or_insert_with(|| vectors(&name, kind, len));
                    name
                }
                Some(_) => continue,
                None => {
                    let name = names::ours(kind, width as usize);
                    needed.entry(name.clone()).or_insert_with(|| loops(&name, kind, width));
                    name
                }
            };
            let arguments = [to, source, len];
            let expansion = module.declare(&name, &arguments, Returns::Nothing);
            Builder::before(call).call(expansion, &arguments);
            // SAFETY: `calls` lists each call once.
            unsafe { call.erase(None) };
        }
    }
    needed.values().try_for_each(|expansion| module.link_text(expansion))
}

/// Makes `%value`, a `word` that has the byte `%from` in all its `bytes`.
fn splat(word: &str, bytes: u64) -> String {
    format!(
        "%one = insertelement <{bytes} x i8> poison, i8 %from, i64 0
        %all = shufflevector <{bytes} x i8> %one, <{bytes} x i8> poison, <{bytes} x i32> zeroinitializer
        %value = bitcast <{bytes} x i8> %all to {word}"
    )
}

/// One load and one store, which the back end cuts into vectors.
fn vectors(name: &str, kind: &str, len: u64) -> String {
    let word = format!("<{} x i32>", len / 4);
    let (source, value) = match kind {
        "set" => ("i8", splat(&word, len)),
        _ => ("ptr", format!("%value = load {word}, ptr %from, align {VECTOR}")),
    };
    format!(
        "define void @{name}(ptr %to, {source} %from, i64 %len) alwaysinline {{
            {value}
            store {word} %value, ptr %to, align {VECTOR}
            ret void
        }}"
    )
}

/// Whole words, and then the bytes that are left. A move upwards does both backwards, and the bytes
/// first.
fn loops(name: &str, kind: &str, width: u64) -> String {
    let (source, backwards) = match kind {
        "set" => ("i8", "or i1 false, false"),
        "copy" => ("ptr", "or i1 false, false"),
        _ => ("ptr", "icmp ugt ptr %to, %from"),
    };
    let [words, bytes] = [width, 1].map(|width| run(kind, source, width));
    format!(
        "{words}{bytes}
        define void @{name}(ptr %to, {source} %from, i64 %len) alwaysinline {{
            %back = {backwards}
            %words = udiv i64 %len, {width}
            %bulk = mul i64 %words, {width}
            %rest = sub i64 %len, %bulk
            %before = select i1 %back, i64 %rest, i64 0
            %after = sub i64 %rest, %before
            call void @run1(ptr %to, {source} %from, i64 %bulk, i64 %before, i1 %back)
            call void @run{width}(ptr %to, {source} %from, i64 0, i64 %words, i1 %back)
            call void @run1(ptr %to, {source} %from, i64 %bulk, i64 %after, i1 %back)
            ret void
        }}"
    )
}

/// A loop over `%count` words of `width` bytes, from the word `%first` on.
fn run(kind: &str, source: &str, width: u64) -> String {
    let word = format!("i{}", 8 * width);
    let value = match kind {
        "set" => splat(&word, width),
        _ => format!(
            "%there = getelementptr {word}, ptr %from, i64 %at
            %value = load {word}, ptr %there, align {width}"
        ),
    };
    format!(
        "define internal void @run{width}(ptr %to, {source} %from, i64 %first, i64 %count, i1 %back) alwaysinline {{
        start:
            br label %test
        test:
            %done = phi i64 [0, %start], [%next, %step]
            %end = icmp eq i64 %done, %count
            br i1 %end, label %out, label %step
        step:
            %next = add i64 %done, 1
            %mirrored = sub i64 %count, %next
            %offset = select i1 %back, i64 %mirrored, i64 %done
            %at = add i64 %first, %offset
            {value}
            %here = getelementptr {word}, ptr %to, i64 %at
            store {word} %value, ptr %here, align {width}
            br label %test
        out:
            ret void
        }}\n"
    )
}
