//! The PTX that the macros embedded in this program.

use crate::kernel::KernelInfo;
use std::collections::HashMap;
use std::sync::LazyLock;

pub use inventory;

/// What the PTX step made of one crate.
pub struct CrateCode {
    /// The crate's name.
    pub name: &'static str,
    /// Why the step did not run; empty if it did.
    pub missing: &'static str,
    /// Whether the toolchain can make PTX at all.
    pub supported: bool,
    /// Each kernel instance in the crate.
    pub kernels: &'static [KernelCode],
}

inventory::collect!(CrateCode);

/// One kernel instance, as a PTX module with a single entry.
pub struct KernelCode {
    /// The hash of the kernel's `TypeId`.
    pub key: u64,
    /// The kernel's type, as the PTX step saw it.
    pub type_name: &'static str,
    /// The size of the entry's parameter.
    pub size: usize,
    /// The alignment of the entry's parameter.
    pub align: usize,
    /// The entry's name.
    pub entry: &'static str,
    /// Its bytes of static shared memory.
    pub shared_bytes: u32,
    /// Whether an element-wise kernel has the code for tiles.
    pub tiled: bool,
    /// Whether it prints.
    pub prints: bool,
    /// Whether it may recurse, so that the driver cannot tell how much stack it needs.
    pub recursive: bool,
    /// Whether any panic is left in it once it is optimised.
    pub may_panic: bool,
    /// The module for every supported GPU.
    pub sm_75: &'static str,
    /// The module for compute capability 9.0 and later.
    pub sm_90: &'static str,
    /// What the runtime can splice together with other kernels.
    pub splice: Splice,
}

/// PTX for every supported GPU, with holes between backticks.
pub struct Splice {
    /// What the text needs outside its entry. No other kernel has these names.
    pub declarations: &'static str,
    /// A block that is one call of an element-wise kernel, or a stage's module. Empty if the kernel
    /// cannot be spliced.
    pub text: &'static str,
    /// A bit for each parameter whose element the call reads.
    pub reads: u64,
}

/// Why a kernel has no PTX.
pub struct Missing {
    /// The cause and the fix.
    pub reason: String,
    /// The toolchain cannot make PTX, so nothing is wrong with the program.
    pub unsupported: bool,
}

/// Every crate in the program that ran the PTX step.
pub fn crates() -> impl Iterator<Item = &'static CrateCode> {
    inventory::iter::<CrateCode>.into_iter()
}

/// The PTX of a kernel instance.
pub fn find(kernel: &KernelInfo) -> Result<&'static KernelCode, Missing> {
    static BY_KEY: LazyLock<HashMap<u64, &KernelCode>> = LazyLock::new(|| {
        crates().flat_map(|code| code.kernels).map(|kernel| (kernel.key, kernel)).collect()
    });
    let Some(&code) = BY_KEY.get(&kernel.key()) else { return Err(explain_absence()) };
    let layout = kernel.args_layout();
    let host = (kernel.type_name(), layout.size(), layout.align());
    let device = (code.type_name, code.size, code.align);
    if host != device {
        let reason = format!(
            "its PTX was compiled for {device:?} but the program has {host:?} (type, size, \
             alignment). The crate is compiled twice, and its macros must expand alike both times"
        );
        return Err(Missing { reason, unsupported: false });
    }
    Ok(code)
}

fn explain_absence() -> Missing {
    let skipped: Vec<_> = crates()
        .filter(|code| !code.missing.is_empty())
        .map(|code| format!("crate `{}` was built without PTX: {}", code.name, code.missing))
        .collect();
    let reason = if skipped.is_empty() {
        "a crate that creates kernel tasks but uses none of taskflow-rt's macros must contain \
         `taskflow_rt::kernels!();` once"
            .to_owned()
    } else {
        skipped.join("\n")
    };
    Missing { reason, unsupported: crates().any(|code| !code.supported) }
}
