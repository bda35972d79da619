//! A flow as GraphViz text.

use crate::describe::Outline;
use crate::plan::{Plan, Step};
use std::fmt::{self, Write};
use std::sync::Arc;

/// What there is to draw of a flow. It keeps none of the flow's data alive.
pub(crate) struct Drawing {
    pub(super) outline: Arc<Outline>,
    pub(super) plan: Arc<Plan>,
    /// The flows that tasks built.
    pub(super) nested: Vec<(u32, Drawing)>,
}

impl fmt::Display for Drawing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph flow {{")?;
        self.write(f, "t", 1)?;
        writeln!(f, "}}")
    }
}

impl Drawing {
    /// The levels of nested flows that a dump shows. Keeping all would let a recursive flow hold
    /// on to its whole tree of calls.
    pub(crate) const LEVELS: usize = 3;

    pub(super) fn cut_to(&self, levels: usize) -> Self {
        let nested = self
            .nested
            .iter()
            .filter_map(|(task, nested)| Some((*task, nested.cut_to(levels.checked_sub(1)?))));
        Self { outline: self.outline.clone(), plan: self.plan.clone(), nested: nested.collect() }
    }

    /// Identifiers are `prefix` and a number. The user's names appear only in labels.
    fn write(&self, f: &mut fmt::Formatter<'_>, prefix: &str, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        let name = |task| Label(self.outline.name(task));
        for step in &self.plan.steps {
            match *step {
                Step::Task(task) => writeln!(f, "{indent}{prefix}{task} [label={}];", name(task))?,
                Step::Group(number) => {
                    let group = &self.plan.groups[number as usize];
                    writeln!(f, "{indent}subgraph cluster_{prefix}_graph{number} {{")?;
                    writeln!(f, "{indent}  label={};", Label(group.device.to_string()))?;
                    for &task in &group.tasks {
                        writeln!(f, "{indent}  {prefix}{task} [label={}, shape=box];", name(task))?;
                    }
                    writeln!(f, "{indent}}}")?;
                }
            }
        }
        let mut edges: Vec<_> = self.outline.dag.edges().collect();
        edges.sort_unstable();
        edges.dedup();
        for (from, to) in edges {
            writeln!(f, "{indent}{prefix}{from} -> {prefix}{to};")?;
        }

        for (task, nested) in &self.nested {
            let inner = format!("{prefix}{task}_");
            writeln!(f, "{indent}subgraph cluster_{inner} {{")?;
            writeln!(
                f,
                "{indent}  label={};",
                Label(format!("subflow of {}", self.outline.name(*task)))
            )?;
            nested.write(f, &inner, depth + 1)?;
            writeln!(f, "{indent}}}")?;
            let dag = &nested.outline.dag;
            for last in (0..dag.len() as u32).filter(|&last| dag.successors(last).is_empty()) {
                writeln!(f, "{indent}{inner}{last} -> {prefix}{task} [style=dashed];")?;
            }
        }
        Ok(())
    }
}

/// Text as a quoted string that GraphViz shows as it is.
struct Label<T>(T);

impl<T: AsRef<str>> fmt::Display for Label<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.as_ref().chars() {
            match letter {
                '"' | '\\' => write!(f, "\\{letter}")?,
                '\n' => f.write_str("\\n")?,
                // GraphViz expands HTML entities even in plain labels.
                '&' => f.write_str("&amp;")?,
                _ if letter.is_control() => write!(f, "\\{}", letter.escape_debug())?,
                _ => f.write_char(letter)?,
            }
        }
        f.write_char('"')
    }
}
