//! A flow as GraphViz text.

use crate::describe::Outline;
use crate::optimise::{Arrangement, Unit};
use crate::plan::{Plan, Step};
use crate::profile::Times;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;

/// What there is to draw of a flow. It keeps none of the flow's data alive.
pub(crate) struct Drawing {
    pub(super) outline: Arc<Outline>,
    pub(super) plan: Option<Arc<Plan>>,
    /// One for each group of the plan, or one in all for a body within a graph.
    pub(super) arrangements: Vec<Arc<Arrangement>>,
    /// What lies within each task.
    pub(super) parts: BTreeMap<u32, Vec<Part>>,
}

/// A body, a subflow or a pipeline's stages.
pub(super) struct Part {
    pub(super) label: String,
    pub(super) drawing: Arc<Drawing>,
}

impl From<Outline> for Drawing {
    fn from(outline: Outline) -> Self {
        Self {
            outline: outline.into(),
            plan: None,
            arrangements: Vec::new(),
            parts: BTreeMap::new(),
        }
    }
}

/// A drawing, with the times of a run if there are any.
struct Dump<'a>(&'a Drawing, Option<&'a Times>);

impl fmt::Display for Dump<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Self(drawing, times) = self;
        writeln!(f, "digraph flow {{")?;
        if let Some((run, _)) = times.and_then(|times| times.of(&[])) {
            writeln!(f, "  label=\"run: {run:.1?}\"; labelloc=t;")?;
        }
        drawing.write(f, Pen { prefix: "t", depth: 1, on_device: false, route: &[], times })?;
        writeln!(f, "}}")
    }
}

/// Identifiers are `prefix` and a number. The user's names appear only in labels.
#[derive(Clone, Copy)]
struct Pen<'a> {
    prefix: &'a str,
    depth: usize,
    on_device: bool,
    /// The numbers in `prefix`.
    route: &'a [u32],
    times: Option<&'a Times>,
}

impl Pen<'_> {
    /// A label's line for the task's time, and a colour that is redder for more of the run's.
    fn time(&self, task: u32) -> Option<(String, String)> {
        let (sum, count) = self.times?.of(&[self.route, &[task]].concat())?;
        let share = sum.div_duration_f32(self.times?.of(&[])?.0).min(1.0);
        let spans = if count > 1 { format!(" in {count} spans") } else { String::new() };
        Some((format!("\n{sum:.1?}{spans}"), format!("\"0.03 {:.2} 1\"", 0.7 * share)))
    }
}

impl Drawing {
    /// The levels of subflows that a dump shows. Keeping all would let a recursive flow hold on to
    /// its whole tree of calls.
    pub(crate) const LEVELS: usize = 3;

    /// The text of a dump.
    pub(crate) fn with_times<'a>(&'a self, times: Option<&'a Times>) -> impl fmt::Display {
        Dump(self, times)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, pen: Pen<'_>) -> fmt::Result {
        let (indent, prefix) = ("  ".repeat(pen.depth), pen.prefix);
        match (&self.plan, self.arrangements.first()) {
            (Some(_), _) => {}
            (None, Some(arrangement)) => self.write_units(f, arrangement, pen)?,
            (None, None) => (0..self.outline.dag.len() as u32)
                .try_for_each(|task| self.write_task(f, task, pen))?,
        }
        for (plan, step) in
            self.plan.iter().flat_map(|plan| plan.steps.iter().map(move |step| (plan, step)))
        {
            match *step {
                Step::Task(task) => self.write_task(f, task, pen)?,
                Step::Group(number) => {
                    let group = &plan.groups[number as usize];
                    writeln!(f, "{indent}subgraph cluster_{prefix}_graph{number} {{")?;
                    writeln!(f, "{indent}  label={};", Label(group.device.to_string()))?;
                    let inside = Pen { depth: pen.depth + 1, on_device: true, ..pen };
                    self.write_units(f, &self.arrangements[number as usize], inside)?;
                    writeln!(f, "{indent}}}")?;
                }
            }
        }
        let mut edges: Vec<_> = self.outline.dag.edges().collect();
        edges.sort_unstable();
        edges.dedup();
        edges
            .iter()
            .try_for_each(|(from, to)| writeln!(f, "{indent}{prefix}{from} -> {prefix}{to};"))
    }

    /// Fused tasks and dropped copies are in dashed clusters.
    fn write_units(
        &self,
        f: &mut fmt::Formatter<'_>,
        arrangement: &Arrangement,
        pen: Pen<'_>,
    ) -> fmt::Result {
        let (indent, prefix) = ("  ".repeat(pen.depth), pen.prefix);
        for unit in &arrangement.units {
            let label = match *unit {
                Unit::Alone(task) => {
                    self.write_task(f, task, pen)?;
                    continue;
                }
                Unit::Dropped(_) => "dropped",
                Unit::Fused(..) => "fused",
            };
            writeln!(f, "{indent}subgraph cluster_{prefix}_unit{} {{", unit.tasks()[0])?;
            match pen.time(unit.tasks()[0]) {
                Some((time, colour)) => {
                    let label = Label(format!("{label}{time}"));
                    writeln!(f, "{indent}  label={label}; style=dashed; bgcolor={colour};")?;
                }
                None => writeln!(f, "{indent}  label={label}; style=dashed;")?,
            }
            let inside = Pen { depth: pen.depth + 1, times: None, ..pen };
            unit.tasks().iter().try_for_each(|&task| self.write_task(f, task, inside))?;
            writeln!(f, "{indent}}}")?;
        }
        Ok(())
    }

    fn write_task(&self, f: &mut fmt::Formatter<'_>, task: u32, pen: Pen<'_>) -> fmt::Result {
        let (indent, prefix, name) = ("  ".repeat(pen.depth), pen.prefix, self.outline.name(task));
        let parts = self.parts.get(&task).map_or(&[][..], Vec::as_slice);
        let shape = match (parts, pen.on_device) {
            ([], false) => "",
            ([], true) => ", shape=box",
            _ => ", shape=hexagon",
        };
        let filled = |(time, colour)| (time, format!(", style=filled, fillcolor={colour}"));
        let (time, fill) = pen.time(task).map(filled).unwrap_or_default();
        let label = Label(format!("{name}{time}"));
        writeln!(f, "{indent}{prefix}{task} [label={label}{shape}{fill}];")?;
        for (number, Part { label, drawing }) in parts.iter().enumerate() {
            let inner = format!("{prefix}{task}_{number}_");
            writeln!(f, "{indent}subgraph cluster_{inner} {{")?;
            writeln!(f, "{indent}  label={};", Label(format!("{label} of {name}")))?;
            let route = &[pen.route, &[task, number as u32]].concat();
            drawing.write(f, Pen { prefix: &inner, depth: pen.depth + 1, route, ..pen })?;
            writeln!(f, "{indent}}}")?;
            for last in drawing.outline.dag.sinks() {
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
