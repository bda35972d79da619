//! Times two sides in alternating rounds.

use crate::report::{Report, Row};
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use taskflow_rt::BoxError;

/// Between rounds, so that one side's threads have stopped spinning when the other starts.
const REST: Duration = Duration::from_millis(2);

/// How many rounds a comparison has.
struct Pace {
    /// Rounds at the start that do not count.
    warm_up: usize,
    rounds: usize,
    /// The fewest runs in a round.
    fewest: usize,
    /// About how long each side runs in a round.
    round_us: f64,
    /// The calls that each run makes. The report has the time of one.
    calls: usize,
}

const USUAL: Pace = Pace { warm_up: 1, rounds: 7, fewest: 3, round_us: 20_000.0, calls: 1 };
const LONG: Pace = Pace { warm_up: 0, rounds: 5, fewest: 1, ..USUAL };

/// A case's name, its size, and our number of threads.
pub(crate) type Case<'a> = (&'a str, usize, usize);

pub(crate) type Result<T = ()> = std::result::Result<T, BoxError>;

/// A scrambled value from 0 to 255, as `input` in `../peers/peer.cuh`.
pub(crate) fn input<T: From<u8>>(i: usize, seed: u32) -> T {
    T::from(((i as u32 + seed).wrapping_mul(2_654_435_761) >> 24) as u8)
}

pub(crate) fn inputs<T: From<u8>>(len: usize, seed: u32) -> Vec<T> {
    (0..len).map(|i| input(i, seed)).collect()
}

/// As `scramble` in `../peers/peer.hpp`.
pub(crate) fn scramble(i: usize) -> u32 {
    let x = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

/// Adds a word to a digest, which depends on the order. As `absorb` in `../peers/peer.hpp`.
pub(crate) fn absorb(digest: u64, word: u64) -> u64 {
    (digest.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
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

/// What `run` returns, and the microseconds that it took. Dropping the value is not counted.
pub(crate) fn timed<T, E: Into<BoxError>>(
    run: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<(T, f64)> {
    let start = Instant::now();
    let value = run().map_err(Into::into)?;
    Ok((value, start.elapsed().as_secs_f64() * 1e6))
}

/// The median of `count` runs, in microseconds.
pub(crate) fn time<T, E: Into<BoxError>>(
    count: usize,
    mut run: impl FnMut() -> std::result::Result<T, E>,
) -> Result<f64> {
    Ok(median((0..count).map(|_| Ok(timed(&mut run)?.1)).collect::<Result<_>>()?))
}

/// One, four and all cores.
pub(crate) fn thread_counts() -> Result<Vec<usize>> {
    let cores = std::thread::available_parallelism()?.get();
    let mut counts = vec![1, cores.min(4), cores];
    counts.dedup();
    Ok(counts)
}

/// The other side of a comparison.
pub(crate) trait Peer {
    fn name(&self) -> &str;
    /// Like [`time`].
    fn time(&mut self, count: usize) -> Result<f64>;
}

/// A program from `../peers`, which has checked its result by the time that it is ready.
pub(crate) struct Program {
    name: String,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// What it said when its present case was ready.
    greeting: String,
}

impl Program {
    /// What a program that leaves the check to us said of its result.
    pub(crate) fn checksum(&self) -> Result<f64> {
        Ok(self.greeting.trim_end_matches(" ready").parse()?)
    }

    /// The same, from a program that says several whole numbers.
    pub(crate) fn numbers<const N: usize>(&self) -> Result<[u64; N]> {
        let numbers = Vec::from_iter(self.greeting.split(' ').map_while(|word| word.parse().ok()));
        numbers.try_into().map_err(|_| format!("`{}` said `{}`", self.name, self.greeting).into())
    }

    /// Fails unless what it said was exactly `digest`.
    pub(crate) fn agrees(&self, digest: u64) -> Result {
        if self.greeting == format!("{digest} ready") {
            return Ok(());
        }
        Err(format!("expected {digest}, but `{}` said `{}`", self.name, self.greeting).into())
    }

    /// Moves a program that has several cases on to another, under a new name.
    pub(crate) fn switch(&mut self, name: &str, request: &str) -> Result<&mut Self> {
        self.rename(name);
        self.greeting = self.ask(request)?;
        Ok(self)
    }

    pub(crate) fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    fn ask(&mut self, request: &str) -> Result<String> {
        writeln!(self.child.stdin.as_mut().expect("it is piped"), "{request}")?;
        self.line()
    }

    fn line(&mut self) -> Result<String> {
        Ok(self.lines.next().ok_or_else(|| format!("the peer `{}` failed", self.name))??)
    }
}

impl Peer for Program {
    fn name(&self) -> &str {
        &self.name
    }

    fn time(&mut self, count: usize) -> Result<f64> {
        Ok(self.ask(&count.to_string())?.parse()?)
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
    /// Of cases that let the others go on.
    pub(crate) failures: AtomicUsize,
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

    /// Prints a case's error, and keeps it from ending the program before the [verdict](Self::verdict).
    pub(crate) fn note(&self, case: &str, size: usize, outcome: Result) {
        if let Err(error) = outcome {
            eprintln!("error: `{case}` at {size}: {error}");
            self.failures.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn verdict(&self) -> Result {
        match self.failures.load(Relaxed) {
            0 => Ok(()),
            failures => Err(format!("{failures} of the cases failed").into()),
        }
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
        let mut program = Program { name: name.to_owned(), child, lines, greeting: String::new() };
        program.greeting = program.line()?;
        Ok(program)
    }

    /// Reports the median of each side's rounds.
    pub(crate) fn compare(
        &self,
        case: Case<'_>,
        peer: &mut dyn Peer,
        mut ours: impl FnMut() -> taskflow_rt::Result<()>,
    ) -> Result {
        self.alternate(USUAL, case, peer, |count| time(count, &mut ours))
    }

    /// The same for runs that may each outlast a round, and that a check has warmed up.
    pub(crate) fn compare_long<T>(
        &self,
        case: Case<'_>,
        peer: &mut dyn Peer,
        mut ours: impl FnMut() -> taskflow_rt::Result<T>,
    ) -> Result {
        self.alternate(LONG, case, peer, |count| time(count, &mut ours))
    }

    /// The same for runs that give their own time, in microseconds.
    pub(crate) fn compare_timed(
        &self,
        case: Case<'_>,
        peer: &mut dyn Peer,
        mut ours: impl FnMut() -> Result<f64>,
    ) -> Result {
        let round = |count| (0..count).map(|_| ours()).collect::<Result<_>>().map(median);
        self.alternate(Pace { warm_up: 1, ..LONG }, case, peer, round)
    }

    /// The same in short rounds, for graphs that each chain `calls` calls. It reports one call's time.
    pub(crate) fn compare_chains(
        &self,
        case: Case<'_>,
        calls: usize,
        peer: &mut dyn Peer,
        mut ours: impl FnMut() -> taskflow_rt::Result<()>,
    ) -> Result {
        let pace = Pace { warm_up: 0, rounds: 5, round_us: 4000.0, calls, ..USUAL };
        self.alternate(pace, case, peer, |count| time(count, &mut ours))
    }

    /// `ours` is like [`Peer::time`].
    fn alternate(
        &self,
        Pace { warm_up, rounds, fewest, round_us, calls }: Pace,
        (case, size, threads): Case<'_>,
        peer: &mut dyn Peer,
        mut ours: impl FnMut(usize) -> Result<f64>,
    ) -> Result {
        // The first round tells how many runs fill one.
        let count = |times: &[f64]| {
            times.first().map_or(fewest, |us| ((round_us / us) as usize).clamp(fewest, 3000) | 1)
        };
        let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
        for _ in 0..warm_up + rounds {
            std::thread::sleep(REST);
            our_times.push(ours(count(&our_times))?);
            std::thread::sleep(REST);
            peer_times.push(peer.time(count(&peer_times))?);
        }
        let [ours_us, peer_us] =
            [our_times, peer_times].map(|times| median(times[warm_up..].to_vec()) / calls as f64);
        self.report.add(Row { case, size, threads, ours_us, peer: peer.name(), peer_us });
        Ok(())
    }
}
