//! When a flow is optimised.

use super::calm::Calm;
use super::fused_kernel::{FusedKernel, compile_later};
use super::level::Level;
use crate::device::Device;
use crate::error::{Error, Result, fail};
use crate::optimise::{Arrangement, Recipe};
use crate::ptx;
use once_cell::sync::Lazy;
use std::sync::Arc;

/// When a flow fuses kernels, drops copies and overlaps launches. No result depends on it.
///
/// `TASKFLOW_OPTIMISER=off`, `deferred` or `eager` sets the default.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Optimiser {
    /// Never: each task is a node of its own.
    Off,
    /// From the second run on, once another thread has compiled the fused kernels. No run waits for
    /// their compilation. It is the default.
    Deferred,
    /// Before the next run, which waits for the compiler.
    Eager,
}

pub(super) struct Optimising {
    pub(super) mode: Optimiser,
    /// Whether proposals are being made.
    has_begun: bool,
    /// What the last proposal waits for.
    awaited: Vec<Arc<FusedKernel>>,
    /// Why a part of that proposal was given up.
    pub(super) failure: Option<Error>,
}

impl Optimising {
    pub(super) fn new(mode: Optimiser) -> Self {
        Self { mode, has_begun: mode == Optimiser::Eager, awaited: Vec::new(), failure: None }
    }

    pub(super) fn by_default() -> Result<Self> {
        static MODE: Lazy<Result<Optimiser>> = Lazy::new(|| {
            let value = std::env::var_os("TASKFLOW_OPTIMISER").unwrap_or_default();
            Ok(match &*value.to_string_lossy() {
                "off" => Optimiser::Off,
                "" | "deferred" => Optimiser::Deferred,
                "eager" => Optimiser::Eager,
                other => fail!(
                    Graph,
                    "TASKFLOW_OPTIMISER is `{other}`; set it to `off`, `deferred` or `eager`"
                ),
            })
        });
        MODE.clone().map(Self::new)
    }

    /// If the run of this number should look at the plan again, though the flow is unchanged, the calm
    /// in which to do so.
    #[inline]
    pub(super) fn when_due(&mut self, run: u64) -> Option<Calm> {
        let is_due = match self.has_begun {
            true => {
                !self.awaited.is_empty() && self.awaited.iter().all(|kernel| kernel.is_compiled())
            }
            false => self.mode == Optimiser::Deferred && run > 1,
        };
        let calm = is_due.then(Calm::new)??;
        self.has_begun = true;
        Some(calm)
    }

    /// Gives the flow the best arrangement whose kernels are there. `owns_temporaries` tells that
    /// no outer run can see them.
    pub(super) fn arrange(
        &mut self,
        root: &mut Level,
        owns_temporaries: bool,
        calm: Option<&Calm>,
    ) -> Result<()> {
        if !self.has_begun {
            return Ok(());
        }
        let proposal = root.propose(owns_temporaries);
        (self.awaited, self.failure) = (Vec::new(), None);
        for (device, recipe) in proposal.recipes() {
            match (self.ask_for((device, recipe), calm), self.mode) {
                (Err(error), Optimiser::Eager) => return Err(error),
                (outcome, _) => self.failure = self.failure.take().or(outcome.err()),
            }
        }
        compile_later(&self.awaited).unwrap_or_else(|error| self.failure = Some(error));
        let is_ready = |device: &Device, arrangement: &Arrangement| {
            let is_loaded =
                |gpu, recipe| FusedKernel::of(gpu, recipe).is_ok_and(|kernel| kernel.is_loaded());
            device
                .as_gpu()
                .is_none_or(|gpu| arrangement.recipes().all(|recipe| is_loaded(gpu, recipe)))
        };
        root.install(proposal, &is_ready, self.mode)
    }

    fn ask_for(
        &mut self,
        (device, recipe): (&Device, &Arc<Recipe>),
        calm: Option<&Calm>,
    ) -> Result<()> {
        let Some(gpu) = device.as_gpu() else { return ptx::dump_fused(|| recipe.code().ptx) };
        let kernel = FusedKernel::of(gpu, recipe)?;
        if self.mode == Optimiser::Eager
            || kernel.is_loaded()
            || calm.is_some() && kernel.is_compiled()
        {
            return kernel.function().map(drop);
        }
        self.awaited.push(kernel);
        Ok(())
    }
}
