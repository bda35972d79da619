//! Tasks that have bodies: loops, branches and nested flows.

use super::condition::{self, Choice, Condition, ControlHandle, Count};
use super::{Flow, FlowBuilder};
use crate::describe::{Arguments, Case, Form, Key, KeyType, Role};
use crate::error::Result;
use crate::run::{Control, Script};
use crate::task::{Borrows, Task, TaskId};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::Arc;

/// The tasks within a loop, a branch or a nested flow. It is made from a [`FlowBuilder`], a single
/// [`Task`], a [`Flow`] or a `&Flow`.
///
/// A `&Flow` can be the body of any number of tasks, and can still be run by itself. Its handles
/// reach every use. If it has CPU tasks, two uses must not run at once, and count as a race.
pub struct Body<'a>(Result<Arc<Script>>, Borrows<'a>);

impl<'a> From<FlowBuilder<'a>> for Body<'a> {
    fn from(builder: FlowBuilder<'a>) -> Self {
        Self(builder.into_script(), PhantomData)
    }
}

impl<'a, H> From<Task<'a, H>> for Body<'a> {
    fn from(task: Task<'a, H>) -> Self {
        let mut builder = FlowBuilder::new();
        builder.add("", task);
        builder.into()
    }
}

impl<'a, H> From<Flow<'a, H>> for Body<'a> {
    fn from(flow: Flow<'a, H>) -> Self {
        Self(Ok(flow.runner.script().clone()), PhantomData)
    }
}

impl<'a, H> From<&Flow<'a, H>> for Body<'a> {
    #[track_caller]
    fn from(flow: &Flow<'a, H>) -> Self {
        Self(Ok(flow.runner.script().share()), PhantomData)
    }
}

impl fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}

/// Gives the task that tests a condition its bodies, each with its label.
fn with_bodies<'a>(
    mut task: Task<'a, ()>,
    (form, key): (Form, Option<KeyType>),
    bodies: impl IntoIterator<Item = (String, Body<'a>)>,
) -> Task<'a, ()> {
    match bodies.into_iter().map(|(label, body)| Ok((label, body.0?))).collect() {
        Ok(bodies) => {
            task.extras().control =
                Some(Control::new(form, (&task.detail().arguments, key), bodies))
        }
        Err(error) => task.extras().error = Some(error),
    }
    task
}

fn decided<'a, C: Condition<'a>>(
    condition: C,
    form: Form,
    bodies: impl IntoIterator<Item = (String, Body<'a>)>,
) -> Task<'a, ControlHandle<C::Handle>> {
    let key = Some(condition::key_type::<C::Value>());
    with_bodies(condition.into_test(), (form, key), bodies).with_handle(ControlHandle::new)
}

/// A task that runs `body` once. If that is wholly on one GPU, it joins the CUDA graph around it.
#[track_caller]
pub fn nest<'a>(body: impl Into<Body<'a>>) -> Task<'a, TaskId> {
    let task = condition::test(Arguments::new(Role::Condition, Vec::new()));
    with_bodies(task, (Form::Nest, None), [("flow".to_owned(), body.into())])
        .with_handle(|handle| handle.id)
}

/// A task that runs `body` for as long as `condition` is true. That is tested before each pass.
#[track_caller]
pub fn repeat_while<'a, C>(
    condition: C,
    body: impl Into<Body<'a>>,
) -> Task<'a, ControlHandle<C::Handle>>
where
    C: Condition<'a, Value = bool>,
{
    decided(condition, Form::While, [("while".to_owned(), body.into())])
}

/// A task that reads `count` once, and runs `body` that many times; never, if it is negative.
#[track_caller]
pub fn repeat<'a, C>(count: C, body: impl Into<Body<'a>>) -> Task<'a, ControlHandle<C::Handle>>
where
    C: Condition<'a, Value: Count>,
{
    decided(count, Form::Repeat, [("repeat".to_owned(), body.into())])
}

/// A task that runs one of two bodies. An empty [`FlowBuilder`] serves for a missing one.
#[track_caller]
pub fn branch<'a, C>(
    condition: C,
    then: impl Into<Body<'a>>,
    otherwise: impl Into<Body<'a>>,
) -> Task<'a, ControlHandle<C::Handle>>
where
    C: Condition<'a, Value = bool>,
{
    let cases = vec![Case { keys: 1..=1, body: 0 }, Case { keys: 0..=0, body: 1 }];
    let bodies = [("if".to_owned(), then.into()), ("else".to_owned(), otherwise.into())];
    decided(condition, Form::Switch(cases), bodies)
}

/// A task that runs the first of `arms` that has the value of `selector`, if any does.
pub fn switch<'a, C: Condition<'a>>(
    selector: C,
    arms: impl IntoIterator<Item = Arm<'a, C::Value>>,
) -> Task<'a, ControlHandle<C::Handle>> {
    let (mut cases, mut bodies) = (Vec::new(), Vec::new());
    for (number, arm) in arms.into_iter().enumerate() {
        cases.extend(arm.keys.into_iter().map(|keys| Case { keys, body: number }));
        bodies.push((format!("arm {number}"), arm.body));
    }
    decided(selector, Form::Switch(cases), bodies)
}

/// A body of a [`switch`], with the values that choose it.
pub struct Arm<'a, T> {
    keys: Vec<RangeInclusive<Key>>,
    body: Body<'a>,
    values: PhantomData<T>,
}

impl<'a, T: Choice> Arm<'a, T> {
    /// An arm for a range of values, such as `3..=3`, `0..10`, or `..` for all the rest.
    #[track_caller]
    pub fn new(values: impl RangeBounds<T>, body: impl Into<Body<'a>>) -> Self {
        Self { keys: Vec::new(), body: body.into(), values: PhantomData }.or(values)
    }

    /// The same arm, for these values too.
    pub fn or(mut self, values: impl RangeBounds<T>) -> Self {
        let end = |bound: Bound<&T>, open, inwards| match bound {
            Bound::Included(&value) => Some(condition::key(value)),
            Bound::Excluded(&value) => condition::key(value).checked_add_signed(inwards),
            Bound::Unbounded => Some(open),
        };
        let ends = end(values.start_bound(), 0, 1).zip(end(values.end_bound(), Key::MAX, -1));
        self.keys.extend(ends.map(|(first, last)| first..=last));
        self
    }
}

impl<T> fmt::Debug for Arm<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arm").finish_non_exhaustive()
    }
}
