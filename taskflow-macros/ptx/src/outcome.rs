//! What the step produces, and how that travels from the worker to the outer compiler.

/// The result of the PTX step for one crate.
pub enum Outcome {
    /// The crate's kernels were compiled.
    Built(DeviceCode),
    /// The step could not run, for this reason. Using one of the crate's kernels is an error.
    Skipped(String),
    /// The toolchain cannot make PTX, for this reason. The CPU device still runs kernels.
    Unsupported(String),
    /// A kernel does something that a GPU cannot. The build must fail with this message.
    Rejected(String),
}

/// A crate's kernels.
#[derive(Default)]
pub struct DeviceCode {
    /// Each kernel instance.
    pub kernels: Vec<KernelCode>,
    /// Things that the user should hear about.
    pub warnings: Vec<String>,
    /// Bytes to leave in a library's metadata, where the step finds them for its dependents.
    pub keepsake: Vec<u8>,
}

/// One kernel instance. The fields are those of `gpu_kernels::registry::KernelCode`.
#[allow(missing_docs, reason = "documented there")]
pub struct KernelCode {
    pub key: u64,
    pub type_name: String,
    pub size: usize,
    pub align: usize,
    pub entry: String,
    pub shared_bytes: u32,
    pub tiled: bool,
    pub prints: bool,
    pub recursive: bool,
    pub may_panic: bool,
    pub sm_75: String,
    pub sm_90: String,
    pub splice: Splice,
}

/// The fields are those of `gpu_kernels::registry::Splice`.
#[derive(Default)]
#[allow(missing_docs, reason = "documented there")]
pub struct Splice {
    pub declarations: String,
    pub text: String,
    pub reads: u64,
}

impl Outcome {
    /// Text fields, each ended by a NUL, then the keepsake.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut put = |fields: &[&dyn std::fmt::Display]| {
            fields.iter().for_each(|field| bytes.extend(format!("{field}\0").bytes()));
        };
        match self {
            Self::Skipped(reason) => put(&[&"skipped", reason]),
            Self::Unsupported(reason) => put(&[&"unsupported", reason]),
            Self::Rejected(message) => put(&[&"rejected", message]),
            Self::Built(code) => {
                code.warnings.iter().for_each(|warning| put(&[&"warning", warning]));
                for kernel in &code.kernels {
                    put(&[
                        &"kernel",
                        &kernel.key,
                        &kernel.type_name,
                        &kernel.size,
                        &kernel.align,
                        &kernel.entry,
                    ]);
                    put(&[&kernel.shared_bytes, &kernel.tiled, &kernel.prints, &kernel.recursive]);
                    put(&[&kernel.may_panic, &kernel.sm_75, &kernel.sm_90]);
                    put(&[&kernel.splice.declarations, &kernel.splice.text, &kernel.splice.reads]);
                }
                put(&[&"built"]);
                bytes.extend(&code.keepsake);
            }
        }
        bytes
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Option<Self> {
        fn field<T: std::str::FromStr>(bytes: &mut &[u8]) -> Option<T> {
            let (text, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
            *bytes = &rest[1..];
            str::from_utf8(text).ok()?.parse().ok()
        }
        let bytes = &mut bytes;
        let mut code = DeviceCode::default();
        loop {
            match field::<String>(bytes)?.as_str() {
                "skipped" => return field(bytes).map(Self::Skipped),
                "unsupported" => return field(bytes).map(Self::Unsupported),
                "rejected" => return field(bytes).map(Self::Rejected),
                "warning" => code.warnings.push(field(bytes)?),
                "kernel" => code.kernels.push(KernelCode {
                    key: field(bytes)?,
                    type_name: field(bytes)?,
                    size: field(bytes)?,
                    align: field(bytes)?,
                    entry: field(bytes)?,
                    shared_bytes: field(bytes)?,
                    tiled: field(bytes)?,
                    prints: field(bytes)?,
                    recursive: field(bytes)?,
                    may_panic: field(bytes)?,
                    sm_75: field(bytes)?,
                    sm_90: field(bytes)?,
                    splice: Splice {
                        declarations: field(bytes)?,
                        text: field(bytes)?,
                        reads: field(bytes)?,
                    },
                }),
                "built" => {
                    return Some(Self::Built(DeviceCode { keepsake: bytes.to_vec(), ..code }));
                }
                _ => return None,
            }
        }
    }
}
