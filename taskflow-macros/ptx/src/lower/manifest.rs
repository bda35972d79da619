//! Finds the kernel instances in a crate, by the `Manifest` constant that each one has.

use super::constant::{self, Constant};
use super::floats::Floats;
use super::{captures, names};
use crate::llvm::{Function, Module, Opcode, Value, Variable};

const MAGIC: &[u8] = b"taskflow-kernel\0";

/// The words of `gpu_kernels`' `Manifest`.
mod word {
    pub(super) const NAME: usize = 2;
    pub(super) const FORM: usize = 4;
    pub(super) const SIZE: usize = 5;
    pub(super) const ALIGN: usize = 6;
    pub(super) const THREAD: usize = 7;
    pub(super) const KEY: usize = 8;
    pub(super) const TYPE_NAME: usize = 9;
    pub(super) const CAPTURES: usize = 10;
    pub(super) const ON_PANIC: usize = 11;
    pub(super) const DEVICE_IR: usize = 12;
    pub(super) const ONE_CALL: usize = 14;
    pub(super) const FLOATS: usize = 15;
    pub(super) const MAX_THREADS: usize = 16;
    pub(super) const MIN_BLOCKS: usize = 17;
    pub(super) const SPLICE: usize = 18;
}

/// A kernel with all its generic parameters chosen.
pub(super) struct Instance {
    pub(super) name: String,
    pub(super) elementwise: bool,
    pub(super) raw: bool,
    pub(super) size: usize,
    pub(super) align: usize,
    /// The function that one GPU thread runs.
    pub(super) thread: String,
    /// One call of an element-wise kernel's body.
    pub(super) one_call: String,
    /// The function of its form for splicing, if it has one.
    pub(super) splice: Option<String>,
    pub(super) floats: Floats,
    /// Launch bounds; zero for none.
    pub(super) max_threads: usize,
    pub(super) min_blocks: usize,
    key: String,
    type_name: String,
}

/// What tells an instance from all others. It is known once LLVM has folded it.
pub(super) struct Identity {
    pub(super) key: u64,
    pub(super) type_name: String,
    pub(super) entry: String,
}

/// Gives the functions of each instance names of ours, which makes them roots. Returns the
/// instances and the intrinsics' IR, if there are any.
pub(super) fn claim(module: &Module) -> Result<Option<(Vec<Instance>, String)>, String> {
    let mut instances = Vec::new();
    let mut device_ir = None;
    for variable in module.variables().into_iter().filter(|&variable| is_manifest(variable)) {
        let unreadable =
            || "a kernel's manifest is not laid out as this compiler step expects".to_owned();
        let manifest = Constant::at(**variable).ok_or_else(unreadable)?;
        let function =
            |word| manifest.pointer(word).and_then(Value::as_function).ok_or_else(unreadable);
        let number = |word| manifest.word(word).ok_or_else(unreadable);
        if names::is_ours(&function(word::THREAD)?.name()) {
            continue; // A second copy of the same manifest.
        }

        let name = manifest.string(word::NAME).ok_or_else(unreadable)?;
        captures::check(function(word::CAPTURES)?, &name)?;
        function(word::ON_PANIC)?.set_name(names::ON_PANIC);
        let root = |word, role| {
            let name = names::ours(role, instances.len());
            function(word).map(|function| function.set_name(&name)).map(|()| name)
        };
        let instance = Instance {
            elementwise: number(word::FORM)? == 0,
            raw: number(word::FORM)? == 1,
            size: number(word::SIZE)?,
            align: number(word::ALIGN)?,
            thread: root(word::THREAD, "thread")?,
            one_call: root(word::ONE_CALL, "one_call")?,
            splice: root(word::SPLICE, "splice").ok(),
            floats: *[Floats::Strict, Floats::Fused, Floats::Fast]
                .get(number(word::FLOATS)?)
                .ok_or_else(unreadable)?,
            max_threads: number(word::MAX_THREADS)?,
            min_blocks: number(word::MIN_BLOCKS)?,
            key: root(word::KEY, "key")?,
            type_name: root(word::TYPE_NAME, "type_name")?,
            name,
        };
        instances.push(instance);
        if device_ir.is_none() {
            let parts =
                manifest.pointer(word::DEVICE_IR).and_then(Constant::at).ok_or_else(unreadable)?;
            let parts = (0..number(word::DEVICE_IR + 1)?).map(|part| parts.string(2 * part));
            device_ir = Some(parts.collect::<Option<String>>().ok_or_else(unreadable)?);
        }
    }
    Ok(device_ir.map(|ir| (instances, ir)))
}

fn is_manifest(variable: Variable<'_>) -> bool {
    let first_field = variable
        .initializer()
        .and_then(Value::as_struct)
        .and_then(|fields| fields.first().copied());
    first_field.and_then(Value::as_bytes).is_some_and(|bytes| bytes == MAGIC)
}

impl Instance {
    pub(super) fn roots(&self) -> impl Iterator<Item = &str> {
        let always = [&self.thread, &self.one_call, &self.key, &self.type_name];
        always.into_iter().chain(&self.splice).map(String::as_str)
    }

    /// `module` has been optimised.
    pub(super) fn identity(&self, module: &Module) -> Result<Identity, String> {
        let read = || {
            let key = result(module.function(&self.key)?)?.as_integer()?;
            let [address, len] = result(module.function(&self.type_name)?)?.as_struct()?[..] else {
                return None;
            };
            let type_name = constant::string(address, len.as_integer()? as usize)?;
            Some(Identity {
                key,
                type_name,
                entry: format!("{}_{key:016x}", identifier(&self.name)),
            })
        };
        read().ok_or_else(|| format!("LLVM did not fold the type id of kernel `{}`", self.name))
    }
}

/// What a function returns, if it does nothing else.
fn result(function: Function<'_>) -> Option<Value<'_>> {
    let first = *function.instructions().first()?;
    first.operands().pop().filter(|_| first.opcode() == Opcode::Return)
}

/// PTX names are ASCII.
fn identifier(name: &str) -> String {
    let spell = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.to_string(),
        _ => format!("_u{:x}_", u32::from(letter)),
    };
    name.chars().map(spell).collect()
}
