//! Finds the bitcode of functions and statics that other crates define.
//!
//! Only the files that rustc itself loaded are searched. Cargo's `deps` folder also holds stale
//! builds, with the same symbols and other bodies.

use crate::llvm::{Context, Module};
use memchr::memmem;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Comes before the length and the bytes of kept bitcode.
const MARKER: &[u8] = concat!("\0taskflow-bitcode ", env!("CARGO_PKG_VERSION"), "\0").as_bytes();
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// Cargo starts a library as soon as its dependencies' metadata exists, before their code does.
const RLIB_PATIENCE: Duration = Duration::from_secs(300);

/// A library's bitcode, framed so that [`Upstream`] finds it in the library's metadata. There it
/// is ready early, never stale, and cached along with the crate.
pub(crate) fn keepsake(module: &Module) -> Vec<u8> {
    let mut module = module.clone();
    module.strip_debug_info();
    let bitcode = module.bitcode();
    [MARKER, &(bitcode.len() as u64).to_le_bytes(), &bitcode].concat()
}

fn kept_bitcode(metadata: &[u8]) -> Option<&[u8]> {
    memmem::find_iter(metadata, MARKER).find_map(|at| {
        let (len, rest) = metadata[at + MARKER.len()..].split_first_chunk()?;
        rest.get(..u64::from_le_bytes(*len) as usize).filter(|code| code.starts_with(BITCODE_MAGIC))
    })
}

fn mapped_files() -> io::Result<Vec<(Range<usize>, PathBuf)>> {
    let mapping = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
        Some((start?..end?, PathBuf::from(&line[line.find('/')?..])))
    };
    Ok(fs::read_to_string("/proc/self/maps")?.lines().filter_map(mapping).collect())
}

/// The macro library that this code is part of.
pub(crate) fn own_library() -> io::Result<PathBuf> {
    let here = (own_library as *const ()).addr();
    let file = mapped_files()?.into_iter().find(|(addresses, _)| addresses.contains(&here));
    file.map(|(_, path)| path).ok_or_else(|| io::Error::other("the macro library is not mapped"))
}

/// A module of another crate, and the wanted symbols that it defines.
pub(crate) struct Found {
    pub(crate) module: Module,
    pub(crate) symbols: Vec<String>,
    /// Whether the PTX step has seen it before.
    pub(crate) kept: bool,
}

/// The crates that the one being compiled depends on, directly or not.
pub(crate) struct Upstream {
    context: &'static Context,
    /// Each crate's `.rmeta` or `.rlib`.
    files: BTreeSet<PathBuf>,
    kept: Option<Vec<Vec<u8>>>,
}

impl Upstream {
    pub(crate) fn of_this_process(context: &'static Context) -> io::Result<Self> {
        let is_crate =
            |path: &PathBuf| path.extension().is_some_and(|end| end == "rmeta" || end == "rlib");
        let files = mapped_files()?.into_iter().map(|(_, path)| path).filter(is_crate).collect();
        Ok(Self { context, files, kept: None })
    }

    /// Looks for `wanted`, and leaves in it the symbols that have no bitcode.
    pub(crate) fn find(&mut self, wanted: &mut BTreeSet<String>) -> Result<Vec<Found>, String> {
        let mut found = Vec::new();
        // Kept bitcode comes first: that of an rlib is already optimised for the host.
        let context = self.context;
        for bitcode in self.kept()? {
            // Bitcode spells out its symbols, so that of an unneeded crate is never parsed.
            if !wanted.iter().any(|name| memmem::find(bitcode, name.as_bytes()).is_some()) {
                continue;
            }
            let module = context.parse(bitcode)?;
            let symbols: Vec<_> =
                wanted.iter().filter(|name| module.defines(name)).cloned().collect();
            if !symbols.is_empty() {
                wanted.retain(|name| !symbols.contains(name));
                found.push(Found { module, symbols, kept: true });
            }
        }

        let deadline = Instant::now() + RLIB_PATIENCE;
        let mut unsearched: Vec<_> = self.files.iter().collect();
        let mut codeless = BTreeSet::new();
        while !wanted.is_empty() && !unsearched.is_empty() {
            let Some(ready) = unsearched.iter().position(|file| rlib_is_current(file)) else {
                if Instant::now() > deadline {
                    let rlib = unsearched[0].with_extension("rlib");
                    return Err(format!("gave up waiting for `{}` to be built", rlib.display()));
                }
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            let rlib = unsearched.remove(ready).with_extension("rlib");
            let members = members_defining(&rlib, wanted)
                .map_err(|error| format!("cannot read `{}`: {error}", rlib.display()))?;
            for (bitcode, symbols) in members {
                wanted.retain(|name| !symbols.contains(name));
                match bitcode {
                    Some(bitcode) => found.push(Found {
                        module: self.context.parse(&bitcode)?,
                        symbols,
                        kept: false,
                    }),
                    None => codeless.extend(symbols),
                }
            }
        }
        wanted.append(&mut codeless);
        Ok(found)
    }

    fn kept(&mut self) -> Result<&[Vec<u8>], String> {
        if self.kept.is_none() {
            let mut modules = Vec::new();
            for file in self.files.iter().filter(|file| !is_standard(file)) {
                let metadata =
                    fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
                modules.extend(kept_bitcode(&metadata).map(<[u8]>::to_vec));
            }
            self.kept = Some(modules);
        }
        Ok(self.kept.as_deref().unwrap_or_default())
    }
}

/// Whether the file is part of the toolchain.
fn is_standard(file: &Path) -> bool {
    file.components().any(|part| part.as_os_str() == "rustlib")
}

/// Whether the rlib beside a crate's metadata exists and comes from the same build.
fn rlib_is_current(file: &Path) -> bool {
    let rlib = file.with_extension("rlib");
    if rlib == file || is_standard(file) {
        return true;
    }
    let (Ok(rlib), Ok(metadata)) = (fs::read(rlib), fs::read(file)) else { return false };
    memmem::find(&rlib, &metadata).is_some()
}

type Member = (Option<Vec<u8>>, Vec<String>);

/// The bitcode, if any, of each archive member that defines some of `wanted`.
fn members_defining(
    rlib: &Path,
    wanted: &BTreeSet<String>,
) -> Result<Vec<Member>, Box<dyn std::error::Error>> {
    let data = ReadCache::new(File::open(rlib)?);
    let archive = ArchiveFile::parse(&data)?;
    let mut members = BTreeMap::<_, (_, Vec<_>)>::new();
    for symbol in archive.symbols()?.into_iter().flatten() {
        let symbol = symbol?;
        if let Some(name) = str::from_utf8(symbol.name()).ok().and_then(|name| wanted.get(name)) {
            members
                .entry(symbol.offset().0)
                .or_insert((symbol.offset(), Vec::new()))
                .1
                .push(name.clone());
        }
    }

    let mut found = Vec::new();
    for (offset, symbols) in members.into_values() {
        let member = archive.member(offset)?.data(&data)?;
        let bitcode = if member.starts_with(BITCODE_MAGIC) {
            Some(member)
        } else {
            let object = object::File::parse(member)?;
            object.section_by_name(".llvmbc").map(|section| section.data()).transpose()?
        };
        found.push((bitcode.filter(|code| !code.is_empty()).map(<[u8]>::to_vec), symbols));
    }
    Ok(found)
}
