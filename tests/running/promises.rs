//! One-off tasks, and the promises of their values.

use crate::common::expect_error;
use crate::stepped;
use crate::timing::Gate;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Promise, Result};

#[test]
fn one_off_tasks_get_the_results_of_their_dependencies() -> Result<()> {
    let (executor, gate) = (Executor::with_threads(4)?, Gate::default());
    let start = executor.submit("start", (), gate.passer());
    let word = executor.submit("word", &start, |()| Ok("ab".to_owned()));
    let times = executor.submit("times", (), || Ok(3));
    let text = executor.submit("text", (&word, &times), |word, times| Ok(word.repeat(*times)));
    assert!(times.wait().is_ok() && !text.is_finished());
    gate.open();
    assert_eq!(pollster::block_on(text)?, "ababab");

    let mut rng = fastrand::Rng::with_seed(1);
    let (mut promises, mut expected) = (Vec::<Promise<u32>>::new(), Vec::new());
    for own in 0..1000 {
        let first = rng.usize(..=promises.len());
        let range = first..promises.len().min(first + rng.usize(..6));
        expected.push(expected[range.clone()].iter().copied().fold(own, stepped));
        promises.push(executor.submit("fold", &promises[range], move |terms| {
            Ok(terms.into_iter().copied().fold(own, stepped))
        }));
    }
    for (promise, expected) in promises.iter().zip(&expected) {
        assert_eq!(promise.wait()?, expected);
    }
    Ok(())
}

#[test]
fn one_off_tasks_pass_errors_on() -> Result<()> {
    let executor = Executor::with_threads(1)?;
    let sources = [
        executor.submit("good", (), || Ok(1)),
        executor.submit("parse", (), || Ok("x".parse::<u32>()?)),
        executor.submit("panic", (), || Ok("y".parse::<u32>().expect("no number"))),
    ];
    let pair = executor.submit("pair", (&sources[0], &sources[2]), |a, b| Ok(a + b));
    let slice = executor.submit("slice", &sources[..2], |all| Ok(all.len()));
    let last = executor.submit("last", &slice, |len| Ok(*len));
    assert_eq!(expect_error(pair.wait(), ErrorKind::Panic, &["no number"]).task(), Some("panic"));
    assert_eq!(expect_error(last.wait(), ErrorKind::Task, &["digit"]).task(), Some("parse"));
    assert_eq!(executor.submit("after", &sources[0], |one| Ok(one + 1)).wait()?, &2);
    Ok(())
}

#[test]
fn a_long_chain_of_one_off_tasks_takes_no_stack() -> Result<()> {
    for start in [Ok(0), Err("broken")] {
        let (executor, gate) = (Executor::new(), Gate::default());
        let opened = executor.submit("gate", (), gate.passer());
        let mut last = executor.submit("start", &opened, move |()| Ok(start?));
        for _ in 0..100_000 {
            last = executor.submit("next", &last, |count| Ok(count + 1));
        }
        gate.open();
        let expected = start.map(|_| 100_000).map_err(|_| ErrorKind::Task);
        assert_eq!(last.wait().copied().map_err(|error| error.kind()), expected);
    }
    Ok(())
}

#[test]
fn a_rayon_thread_may_wait_only_for_what_is_over() -> Result<()> {
    let (executor, (open, gate)) = (Executor::new(), std::sync::mpsc::channel());
    let promise = executor.submit("gated", (), move || Ok(gate.recv()?));
    let wait = || rayon::scope(|_| promise.wait().copied());
    let refusal = std::panic::catch_unwind(std::panic::AssertUnwindSafe(wait)).unwrap_err();
    assert!(refusal.downcast_ref::<&str>().unwrap().contains("a rayon thread cannot wait"));
    open.send(7).unwrap();
    assert_eq!((promise.wait()?, wait()?), (&7, 7));
    Ok(())
}
