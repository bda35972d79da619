//! What the optimiser makes of a flow, in words.

use super::level::Proposal;
use crate::optimise::{Note, Unit};
use std::fmt::{self, Write};

/// The most tasks of a kernel that are named.
const MOST_NAMED: usize = 12;

impl Proposal {
    /// `path` leads to this level's tasks.
    pub(super) fn explain(&self, text: &mut String, path: &str) -> fmt::Result {
        let name = |&task: &u32| format!("`{path}{}`", self.outline.name(task).escape_debug());
        let names = |tasks: &[u32]| match tasks.split_at_checked(MOST_NAMED) {
            Some((first, rest @ [_, .., last])) => {
                let first = Vec::from_iter(first.iter().map(name)).join(", ");
                format!("{first}, {} more and {}", rest.len() - 1, name(last))
            }
            _ => Vec::from_iter(tasks.iter().map(name)).join(", "),
        };
        for (device, arrangement, notes) in &self.stretches {
            for unit in &arrangement.units {
                match unit {
                    Unit::Alone(_) => {}
                    Unit::Dropped(task) => writeln!(
                        text,
                        "dropped {}: its destination has the same data already",
                        name(task)
                    )?,
                    Unit::Fused(tasks, recipe) if recipe.steers => writeln!(
                        text,
                        "fused on {device}: {}, and the loop's test where it can",
                        names(tasks)
                    )?,
                    Unit::Fused(tasks, _) => writeln!(text, "fused on {device}: {}", names(tasks))?,
                }
            }
            for note in notes {
                match note {
                    Note::Unstored(task, data) => {
                        writeln!(text, "not stored: {data}, in the kernel of {}", name(task))?
                    }
                    Note::Alone(task, reason) => {
                        writeln!(text, "not fused {}: {reason}", name(task))?
                    }
                    Note::Apart([first, second], reason) => {
                        writeln!(text, "not fused {} and {}: {reason}", name(first), name(second))?
                    }
                }
            }
        }
        let mut shown = self.bodies.iter().filter(|(_, is_copy, _)| !is_copy);
        shown.try_for_each(|(task, _, body)| {
            body.explain(text, &format!("{path}{}/", self.outline.name(*task).escape_debug()))
        })
    }
}
