//! Fused kernels, which the driver compiles while flows go on running unfused.

use crate::cuda::{Cubin, Function, Gpu, SIGNAL_PTX};
use crate::error::{Result, fail};
use crate::optimise::{FusedCode, Recipe, Word};
use crate::ptx;
use crate::sync::lock;
use once_cell::sync::{Lazy, OnceCell};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, RwLock};

/// They are never unloaded, which would wait for the whole GPU.
const MOST_KERNELS: usize = 4096;

/// Held for reading by each thread that compiles.
static COMPILING: RwLock<()> = RwLock::new(());

pub(super) struct FusedKernel {
    gpu: &'static Gpu,
    pub(super) words: Vec<Word>,
    entry: &'static str,
    /// Empty once it has been compiled.
    ptx: Mutex<String>,
    /// A thread has been started for it.
    is_queued: AtomicBool,
    cubin: OnceCell<Result<Cubin>>,
    function: OnceCell<Result<Function>>,
}

impl FusedKernel {
    /// The one kernel that this GPU has for the recipe. It may not be compiled yet.
    pub(super) fn of(gpu: &'static Gpu, recipe: &Arc<Recipe>) -> Result<Arc<Self>> {
        type Known = FxHashMap<(usize, Arc<Recipe>), Arc<FusedKernel>>;
        static KNOWN: Lazy<Mutex<Known>> = Lazy::new(Mutex::default);
        let (mut known, key) = (lock(&KNOWN), (gpu.number, recipe.clone()));
        if let Some(kernel) = known.get(&key) {
            return Ok(kernel.clone());
        }
        if known.len() == MOST_KERNELS {
            fail!(
                Graph,
                "this process has fused {MOST_KERNELS} different kernels, which is the limit; turn the optimiser off for flows whose form keeps changing"
            );
        }
        let FusedCode { ptx, entry, words } = recipe.code();
        ptx::dump_fused(|| ptx.clone())?;
        let kernel = Self {
            gpu,
            words,
            entry,
            ptx: ptx.into(),
            is_queued: false.into(),
            cubin: OnceCell::new(),
            function: OnceCell::new(),
        };
        Ok(known.entry(key).or_insert(kernel.into()).clone())
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.cubin.get().is_some()
    }

    /// Whether it has been loaded with no error.
    pub(super) fn is_loaded(&self) -> bool {
        self.function.get().is_some_and(Result::is_ok)
    }

    /// Compiles it, or waits for the thread that does.
    fn cubin(&self) -> &Result<Cubin> {
        self.cubin.get_or_init(|| {
            guard_exit(self.gpu);
            let _compiling = COMPILING.read();
            self.gpu.compile(&std::mem::take(&mut *lock(&self.ptx)))
        })
    }

    /// Loads it, the first time.
    pub(super) fn function(&self) -> Result<Function> {
        let load = || self.cubin().as_ref().map_err(Clone::clone)?.load(self.entry);
        self.function.get_or_init(load).clone()
    }
}

/// Has the end of the process wait for whatever is being compiled.
fn guard_exit(gpu: &'static Gpu) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    /// The compiler's own handlers, which run after this, free what it uses.
    extern "C" fn stop_compiling() {
        std::mem::forget(COMPILING.write());
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // Handlers run in reverse order, and the compiler adds its own when it is first used.
        _ = gpu.compile(SIGNAL_PTX);
        _ = atexit(stop_compiling);
    });
}

/// Has another thread compile those that none has been asked to.
pub(super) fn compile_later(kernels: &[Arc<FusedKernel>]) -> Result<()> {
    let is_new = |kernel: &&Arc<FusedKernel>| !kernel.is_queued.swap(true, Relaxed);
    let kernels = Vec::from_iter(kernels.iter().filter(is_new).cloned());
    let Some(first) = kernels.first() else { return Ok(()) };
    guard_exit(first.gpu);
    // An error stays in the kernel, for the flow to find.
    let compile = move || kernels.iter().for_each(|kernel| _ = kernel.cubin());
    match std::thread::Builder::new().name("taskflow-compiler".to_owned()).spawn(compile) {
        Ok(_) => Ok(()),
        Err(error) => fail!(Io, "cannot start the thread that compiles fused kernels: {error}"),
    }
}
