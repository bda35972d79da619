//! Brings a flow's optimisations into force as their kernels become ready.

use super::calm::Calm;
use super::fused_kernel::{FusedKernel, compile_later};
use super::level::Level;
use super::optimiser::Optimiser;
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::optimise::{Arrangement, Recipe};
use crate::ptx;
use rustc_hash::FxHashSet;
use std::sync::Arc;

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
        let mut unloaded = FxHashSet::default();
        for (device, recipe) in proposal.recipes() {
            let outcome = match device.as_gpu() {
                Some(gpu) => {
                    let loaded = self.ask_for(gpu, recipe, calm);
                    if !matches!(loaded, Ok(true)) {
                        unloaded.insert(Arc::as_ptr(recipe));
                    }
                    loaded.map(drop)
                }
                None => ptx::dump_fused(|| recipe.code().ptx),
            };
            match (outcome, self.mode) {
                (Err(error), Optimiser::Eager) => return Err(error),
                (outcome, _) => self.failure = self.failure.take().or(outcome.err()),
            }
        }
        compile_later(&self.awaited).unwrap_or_else(|error| self.failure = Some(error));
        let is_ready = |arrangement: &Arrangement| {
            arrangement.recipes().all(|recipe| !unloaded.contains(&Arc::as_ptr(recipe)))
        };
        root.install(proposal, &is_ready, self.mode)
    }

    /// Loads the recipe's kernel if that can be done now, and tells whether it is loaded.
    fn ask_for(
        &mut self,
        gpu: &'static Gpu,
        recipe: &Arc<Recipe>,
        calm: Option<&Calm>,
    ) -> Result<bool> {
        let kernel = FusedKernel::of(gpu, recipe)?;
        if self.mode == Optimiser::Eager
            || kernel.is_loaded()
            || calm.is_some() && kernel.is_compiled()
        {
            return kernel.function().map(|_| true);
        }
        self.awaited.push(kernel);
        Ok(false)
    }
}
