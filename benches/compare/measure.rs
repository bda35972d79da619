//! Times two sides in alternating rounds.

use crate::report::{Report, Row};
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use taskflow_rt::BoxError;

const ROUNDS: usize = 7;
/// About how long each side runs in a round.
const ROUND_US: f64 = 20_000.0;
/// Between rounds, so that one side's threads have stopped spinning when the other starts.
const REST: Duration = Duration::from_millis(2);

pub(crate) type Result<T = ()> = std::result::Result<T, BoxError>;

/// A scrambled value from 0 to 255, as `input` in `../peers/peer.cuh`.
pub(crate) fn input<T: From<u8>>(i: usize, seed: u32) -> T {
    T::from(((i as u32 + seed).wrapping_mul(2_654_435_761) >> 24) as u8)
}

pub(crate) fn inputs<T: From<u8>>(len: usize, seed: u32) -> Vec<T> {
    (0..len).map(|i| input(i, seed)).collect()
}

pub(crate) fn verify<T: PartialEq>(values: &[T], expected: impl Fn(usize) -> T) -> Result {
    let wrong = values.iter().enumerate().position(|(i, value)| *value != expected(i));
    wrong.map_or(Ok(()), |i| Err(format!("wrong result at {i}").into()))
}

pub(crate) fn verify_saxpy(y: &[f32]) -> Result {
    verify(y, |i| 2.0 * input::<f32>(i, 1) + input::<f32>(i, 2))
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median of `count` runs, in microseconds.
pub(crate) fn time<E: Into<BoxError>>(
    count: usize,
    mut run: impl FnMut() -> std::result::Result<(), E>,
) -> Result<f64> {
    let mut times = Vec::with_capacity(count);
    for _ in 0..count {
        let start = Instant::now();
        run().map_err(Into::into)?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(times))
}

/// The other side of a comparison.
pub(crate) trait Peer {
    fn name(&self) -> &str;
    /// Like [`time`].
    fn time(&mut self, count: usize) -> Result<f64>;
}

/// A program from `../peers`, which has checked its result by the time that it is ready.
pub(crate) struct Program {
    name: &'static str,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// Its first line.
    greeting: String,
}

impl Program {
    /// What a program that leaves the check to us said of its result.
    pub(crate) fn checksum(&self) -> Result<f64> {
        Ok(self.greeting.trim_end_matches(" ready").parse()?)
    }

    fn line(&mut self) -> Result<String> {
        Ok(self.lines.next().ok_or_else(|| format!("the peer `{}` failed", self.name))??)
    }
}

impl Peer for Program {
    fn name(&self) -> &str {
        self.name
    }

    fn time(&mut self, count: usize) -> Result<f64> {
        writeln!(self.child.stdin.as_mut().expect("it is piped"), "{count}")?;
        Ok(self.line()?.parse()?)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.child.wait();
    }
}

pub(crate) struct Bench {
    pub(crate) report: Report,
    pub(crate) peers: PathBuf,
    /// Only cases that start with one of these run, if there are any.
    pub(crate) prefixes: Vec<String>,
}

impl Bench {
    /// Whether any case that starts with `family` was asked for.
    pub(crate) fn wants(&self, family: &str) -> bool {
        self.prefixes.is_empty()
            || self
                .prefixes
                .iter()
                .any(|prefix| family.starts_with(prefix) || prefix.starts_with(family))
    }

    pub(crate) fn program(
        &self,
        name: &'static str,
        file: &str,
        variant: &str,
        size: usize,
    ) -> Result<Program> {
        let path = self.peers.join(file);
        let child = Command::new(&path)
            .args([variant, &size.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child =
            child.map_err(|error| format!("cannot start `{}`: {error}", path.display()))?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut program = Program { name, child, lines, greeting: String::new() };
        program.greeting = program.line()?;
        Ok(program)
    }

    /// Reports the median of each side's rounds.
    pub(crate) fn compare(
        &self,
        (case, size, threads): (&str, usize, usize),
        peer: &mut dyn Peer,
        mut ours: impl FnMut() -> taskflow_rt::Result<()>,
    ) -> Result {
        let count_for = |us: f64| ((ROUND_US / us) as usize).clamp(3, 3000) | 1;
        let counts = [count_for(time(3, &mut ours)?), count_for(peer.time(3)?)];
        let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            std::thread::sleep(REST);
            our_times.push(time(counts[0], &mut ours)?);
            std::thread::sleep(REST);
            peer_times.push(peer.time(counts[1])?);
        }
        let (ours_us, peer_us) = (median(our_times), median(peer_times));
        self.report.add(Row { case, size, threads, ours_us, peer: peer.name(), peer_us });
        Ok(())
    }
}
