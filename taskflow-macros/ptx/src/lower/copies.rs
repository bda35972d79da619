//! Expands long and variable `memcpy`, `memmove` and `memset` at their known alignment. The back
//! end would make loops over single bytes.

use super::names;
use crate::llvm::{Builder, Module, Returns};
use std::collections::BTreeSet;

/// The back end unrolls shorter ones well.
const SHORTEST: u64 = 128;

pub(super) fn expand(module: &mut Module) -> Result<(), String> {
    let mut needed = BTreeSet::new();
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
                .min(16);
            if width > 1
                && volatile.as_integer() == Some(0)
                && len.as_integer().is_none_or(|len| len >= SHORTEST)
            {
                let arguments = [to, source, len];
                let expansion = module.declare(
                    &names::ours(kind, width as usize),
                    &arguments,
                    Returns::Nothing,
                );
                Builder::before(call).call(expansion, &arguments);
                // SAFETY: `calls` lists each call once.
                unsafe { call.erase(None) };
                needed.insert((kind, width));
            }
        }
    }
    needed.into_iter().try_for_each(|(kind, width)| module.link_text(&expansion(kind, width)))
}

/// Whole words, and then the bytes that are left. A move upwards does both backwards, and the bytes
/// first.
fn expansion(kind: &str, width: u64) -> String {
    let name = names::ours(kind, width as usize);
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
        "set" => format!(
            "%one = insertelement <{width} x i8> poison, i8 %from, i64 0
            %all = shufflevector <{width} x i8> %one, <{width} x i8> poison, <{width} x i32> zeroinitializer
            %value = bitcast <{width} x i8> %all to {word}"
        ),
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
