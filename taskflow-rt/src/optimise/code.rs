//! Writes a recipe's PTX: its kernels' bodies, and the loads and stores around them.
//!
//! The frame is `fused.ptx`, an algorithm's kernel, or that which steers a loop. Each gets one
//! more parameter, `words`, with those words of the tasks' arguments that are used.

use super::recipe::{Action, Column, Element, Recipe};
use crate::cuda::STEER_PTX;
use gpu_kernels::kernel::{MOST_ELEMENT_BYTES, THREADS};
use gpu_kernels::registry::KernelCode;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most words of a value.
const VALUE_WORDS: usize = MOST_ELEMENT_BYTES / 4;

macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        $text += &format!($($format)*);
        $text.push('\n');
    }};
}

/// Where the host gets one of the `words`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Word {
    Len,
    /// The panic record, or zero if nothing before the kernel can have failed.
    Flag,
    Record,
    Zero,
    /// The threads' worth of elements that come before the first whole line of the host's memory.
    Skew,
    /// A task, and a word of its arguments.
    Argument([usize; 2]),
}

pub(crate) struct FusedCode {
    pub(crate) ptx: String,
    pub(crate) entry: &'static str,
    pub(crate) words: Vec<Word>,
}

/// Replaces each hole by what `fill` makes of its name and its operands.
fn with_holes(text: &str, mut fill: impl FnMut(&str, &[&str]) -> String) -> String {
    let piece =
        |(number, piece): (usize, &str)| match Vec::from_iter(piece.split(' ')).split_first() {
            Some((name, operands)) if number % 2 == 1 => fill(name, operands),
            _ => piece.to_owned(),
        };
    text.split('`').enumerate().map(piece).collect()
}

fn number(operand: &str) -> usize {
    operand.parse().expect("the PTX step leaves only constants")
}

/// The register of the frame in which a feed leaves a word of an algorithm's input.
fn fed(lane: usize, position: usize, word: usize) -> String {
    format!("%fed{lane}_{}", position * VALUE_WORDS + word)
}

impl Recipe {
    pub(crate) fn code(&self) -> FusedCode {
        let (frame, entry) = match &self.consumer {
            Some((code, _)) => (code.0.splice.text, code.0.entry),
            None if self.steers => (STEER_PTX, "steer"),
            None => (include_str!("fused.ptx"), "fused"),
        };
        let mut writer = Writer { recipe: self, words: Vec::new(), places: FxHashMap::default() };
        [Word::Len, Word::Flag].into_iter().for_each(|word| _ = writer.word(word));
        let mut most_lanes = 1;
        let mut ptx = with_holes(frame, |hole, operands| match (hole, operands) {
            ("threads", _) => THREADS.to_string(),
            ("streams", _) => u8::from(self.streams).to_string(),
            ("skew", _) => writer.word(if self.streams { Word::Skew } else { Word::Len }),
            ("steps", _) => writer.steps(),
            ("lanes", _) => self.lanes.unwrap_or(1).to_string(),
            ("tile", &[first]) => {
                self.lanes.map(|lanes| writer.feed(lanes, first)).unwrap_or_default()
            }
            ("feed", &[lanes, first]) => {
                most_lanes = most_lanes.max(number(lanes));
                writer.feed(number(lanes), first)
            }
            ("fed", &[lane, position, word]) => fed(number(lane), number(position), number(word)),
            _ => unreachable!("a frame has no other holes"),
        });

        let find = |from: usize, text| from + ptx[from..].find(text).expect("a frame has an entry");
        let start = find(0, ".visible .entry");
        let [last_parameter, body] = [find(start, "\n)"), find(start, "\n{") + 2];
        let mut registers = String::from("\n");
        for lane in (0..most_lanes).filter(|_| self.has_consumer()) {
            let inputs = self.consumer.as_ref().map_or(0, |(_, inputs)| inputs.len());
            put!(registers, ".reg .b32 %fed{lane}_<{}>;", inputs * VALUE_WORDS);
        }
        ptx.insert_str(body, &registers);
        let (comma, bytes) =
            (if self.has_consumer() || self.steers { "," } else { "" }, 8 * writer.words.len());
        ptx.insert_str(last_parameter, &format!("{comma}\n.param .align 8 .b8 words[{bytes}]"));
        let mut seen = FxHashSet::default();
        let distinct = self.bodies().filter(|code| seen.insert(code.key));
        ptx.insert_str(start, &String::from_iter(distinct.map(|code| code.splice.declarations)));
        FusedCode { ptx, entry, words: writer.words }
    }
}

struct Writer<'a> {
    recipe: &'a Recipe,
    words: Vec<Word>,
    places: FxHashMap<Word, usize>,
}

/// Bytes in registers of four each: their name, and the first byte.
type Bytes<'a> = (&'a str, usize);

/// The register that has a lane's word of a value of so many bytes.
fn register(value: usize, bytes: usize, lane: usize, word: usize) -> String {
    format!("%value{value}_{}", lane * bytes.div_ceil(4) + word)
}

/// Moves `len` bytes. The other bytes of a register that gets its first byte may change.
fn move_bytes(
    text: &mut String,
    (to, mut at): Bytes<'_>,
    (from, mut start): Bytes<'_>,
    len: usize,
) {
    let end = at + len;
    while at < end {
        let count = (end - at).min(4 - at % 4).min(4 - start % 4);
        let (target, source, shift) = (format!("{to}{}", at / 4), start / 4, 8 * (start % 4));
        if at % 4 == 0 {
            put!(*text, "shr.b32 {target}, {from}{source}, {shift};");
        } else {
            put!(*text, "shr.b32 %piece, {from}{source}, {shift};");
            put!(*text, "bfi.b32 {target}, %piece, {target}, {}, {};", 8 * (at % 4), 8 * count);
        }
        (at, start) = (at + count, start + count);
    }
}

impl Writer<'_> {
    /// Its address.
    fn word(&mut self, word: Word) -> String {
        let place = *self.places.entry(word).or_insert_with(|| {
            self.words.push(word);
            self.words.len() - 1
        });
        format!("[words + {}]", 8 * place)
    }

    /// A block that does the recipe for so many elements, from the index in the register `first` on.
    /// That index is a multiple of `lanes`.
    fn feed(&mut self, lanes: usize, first: &str) -> String {
        let Recipe { values, actions, consumer, .. } = self.recipe;
        let mut text = format!("{{\n.reg .b64 %index<{lanes}>;\n");
        (0..lanes).for_each(|lane| put!(text, "add.u64 %index{lane}, {first}, {lane};"));
        for (value, bytes) in values.iter().enumerate() {
            put!(text, ".reg .b32 %value{value}_<{}>;", lanes * bytes.div_ceil(4));
        }
        for action in actions {
            text += &match *action {
                Action::Load(value, column) => self.transfer(lanes, (value, column), false),
                Action::Store(value, column) => self.transfer(lanes, (value, column), true),
                Action::Call { step, code, ref elements, ref bound } => (0..lanes)
                    .map(|lane| self.call(lane, (step, code.0), elements, bound))
                    .collect(),
            };
        }
        for (position, &value) in consumer.iter().flat_map(|(_, inputs)| inputs).enumerate() {
            let bytes = values[value];
            for (lane, word) in
                (0..lanes).flat_map(|lane| (0..bytes.div_ceil(4)).map(move |word| (lane, word)))
            {
                put!(
                    text,
                    "mov.b32 {}, {};",
                    fed(lane, position, word),
                    register(value, bytes, lane, word)
                );
            }
        }
        text + "}"
    }

    /// A serial recipe, unless the flag is set. It stands in a comment.
    fn steps(&mut self) -> String {
        let (record, steps) = (self.word(Word::Record), self.feed(1, "0"));
        let mut text = String::from("\n{\n.reg .pred %off;\n.reg .u32 %flag;\n.reg .u64 %at;\n");
        put!(text, "ld.param.u64 %at, {record};\nld.global.ca.u32 %flag, [%at];");
        put!(text, "setp.ne.u32 %off, %flag, 0;\n@%off bra OFF;\n{steps}\nOFF:\n}}");
        text
    }

    fn call(
        &mut self,
        lane: usize,
        (step, code): (usize, &KernelCode),
        elements: &[Element],
        bound: &[usize],
    ) -> String {
        let (mut text, values) = (String::from("{\n"), &self.recipe.values);
        let mut loaded = FxHashSet::default();
        let body = with_holes(code.splice.text, |hole, operands| {
            let element = |pick: fn(&Element) -> Option<usize>| {
                let element = elements.iter().find(|element| element.0 == number(operands[0]));
                let value = element.and_then(pick).expect("the body has this parameter");
                register(value, values[value], lane, number(operands[1]))
            };
            let (name, bits, word) = match hole {
                "index" => return format!("%index{lane}"),
                "bound" => return u8::from(bound.contains(&number(operands[0]))).to_string(),
                "in" => return element(|element| Some(element.1)),
                "out" => return element(|element| element.2),
                "veil" => ("%veil".to_owned(), 32, Word::Zero),
                _ => match number(operands[0]) {
                    0 => ("%record".to_owned(), 64, Word::Record),
                    word => (format!("%argument{word}"), 64, Word::Argument([step, word])),
                },
            };
            if loaded.insert(word) {
                put!(text, ".reg .b{bits} {name};\nld.param.b{bits} {name}, {};", self.word(word));
            }
            name
        });
        // The read-only cache would not show what an earlier task of this kernel has written.
        let body = if self.recipe.is_serial { body.replace(".global.nc", ".global") } else { body };
        text + &body + "}\n"
    }

    /// Loads or stores a value for all the lanes, by the widest accesses that are aligned.
    fn transfer(&mut self, lanes: usize, (value, column): (usize, Column), stores: bool) -> String {
        let (bytes, name) = (self.recipe.values[value], format!("%value{value}_"));
        let width = column.align.min(1 << (lanes * bytes).trailing_zeros());
        let mut text = String::from("{\n.reg .b64 %at;\n.reg .b32 %piece, %small0;\n");
        put!(text, ".reg .b32 %row<{}>;", (lanes * bytes).div_ceil(4));
        put!(text, "ld.param.b64 %at, {};", self.word(Word::Argument(column.address)));
        put!(text, "cvta.to.global.u64 %at, %at;\nmad.lo.u64 %at, %index0, {bytes}, %at;");

        let places = |lane| ((&*name, lane * bytes.next_multiple_of(4)), ("%row", lane * bytes));
        for (own, row) in (0..lanes).filter(|_| stores).map(places) {
            move_bytes(&mut text, row, own, bytes);
        }
        for at in (0..lanes * bytes).step_by(width) {
            let words =
                Vec::from_iter((at / 4..(at + width) / 4).map(|word| format!("%row{word}")));
            let (kind, operand) = match width {
                ..4 => (format!("u{}", 8 * width), "%small0".to_owned()),
                4 => ("b32".to_owned(), words.concat()),
                _ => (format!("v{}.b32", words.len()), format!("{{{}}}", words.join(", "))),
            };
            let (small, row, len) =
                (("%small", 0), ("%row", at), if width < 4 { width } else { 0 });
            if stores {
                move_bytes(&mut text, small, row, len);
                put!(text, "st.global.{kind} [%at + {at}], {operand};");
            } else {
                put!(text, "ld.global.{kind} {operand}, [%at + {at}];");
                move_bytes(&mut text, row, small, len);
            }
        }
        for (own, row) in (0..lanes).filter(|_| !stores).map(places) {
            move_bytes(&mut text, own, row, bytes);
        }
        text + "}\n"
    }
}
