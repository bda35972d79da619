//! What a kernel's signature says about its launch and its accesses.

use super::options::Options;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, Generics, Ident, ItemFn, Pat, PointerMutability, Result, ReturnType, Safety,
    Signature, Type, TypeParamBound, WherePredicate,
};

/// A function that is fit to be a kernel.
pub(super) struct Kernel<'a> {
    pub(super) function: &'a ItemFn,
    pub(super) form: Form,
    pub(super) options: Options,
    pub(super) parameters: Vec<Parameter<'a>>,
}

/// `gpu_kernels`' type of the same name.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Form {
    Elementwise,
    Raw,
    Cooperative,
}

pub(super) struct Parameter<'a> {
    pub(super) position: usize,
    pub(super) name: Ident,
    pub(super) kind: Kind,
    /// The value's, the element's or the closure's type.
    pub(super) ty: &'a Type,
}

/// Each is a type in `taskflow_rt::param`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Uniform,
    Closure,
    Position,
    Read,
    Write,
    Slice,
    ConstPointer,
    MutPointer,
    BlockOf,
    MatrixOf,
    ReadTile,
    WriteTile,
    AtomicsOf,
    SharedOf,
}

impl Kind {
    /// Whether the kernel's caller passes something for it.
    pub(super) fn takes_argument(self) -> bool {
        !matches!(self, Self::Position | Self::BlockOf | Self::SharedOf)
    }

    /// How the body borrows the item, if that is a handle.
    pub(super) fn borrow(self) -> Option<TokenStream> {
        match self {
            Self::BlockOf | Self::MatrixOf | Self::ReadTile | Self::AtomicsOf => Some(quote!(&)),
            Self::WriteTile | Self::SharedOf => Some(quote!(&mut)),
            _ => None,
        }
    }
}

impl Parameter<'_> {
    /// The slot's type. Errors in it point at the user's type.
    pub(super) fn slot(&self) -> TokenStream {
        let (kind, ty) = (Ident::new(&format!("{:?}", self.kind), self.ty.span()), self.ty);
        match self.kind {
            Kind::Position => quote_spanned!(ty.span()=> ::taskflow_rt::param::#kind),
            Kind::SharedOf => {
                let position = self.position;
                quote_spanned!(ty.span()=> ::taskflow_rt::param::#kind<#ty, #position>)
            }
            _ => quote_spanned!(ty.span()=> ::taskflow_rt::param::#kind<#ty>),
        }
    }
}

impl<'a> Kernel<'a> {
    /// Reports every mistake at once.
    pub(super) fn read(function: &'a ItemFn, options: Options) -> Result<Self> {
        let signature = &function.sig;
        let form = match signature.safety {
            Safety::Unsafe(_) => Form::Raw,
            _ if signature.inputs.iter().any(|input| is_one_of(input, &["Block"])) => {
                Form::Cooperative
            }
            _ => Form::Elementwise,
        };
        let mut errors = Vec::new();
        let mut refuse =
            |tokens: &dyn ToTokens, message: &str| errors.push(Error::new_spanned(tokens, message));
        if let Some(token) = &signature.asyncness {
            refuse(token, "a kernel cannot be `async`");
        }
        for attribute in
            function.attrs.iter().filter(|attribute| attribute.path().is_ident("target_feature"))
        {
            refuse(
                attribute,
                "a kernel runs on any device, so it cannot require a processor's features",
            );
        }
        if let ReturnType::Type(_, ty) = &signature.output {
            refuse(ty, "a kernel returns nothing; write its result through a parameter");
        }
        for lifetime in signature.generics.lifetimes() {
            refuse(lifetime, "a kernel cannot name lifetimes; leave them out");
        }

        if let Some(bound) = options.max_threads.as_ref().filter(|_| form != Form::Raw) {
            refuse(
                bound,
                "only a raw kernel's caller chooses the threads, so only it takes `max_threads`",
            );
        }
        if let Some(wish) = options
            .min_blocks
            .as_ref()
            .filter(|_| form == Form::Raw && options.max_threads.is_none())
        {
            refuse(wish, "`min_blocks` needs `max_threads` too");
        }

        let mut parameters = Vec::new();
        for (position, input) in signature.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                refuse(input, "a kernel is a free function, not a method");
                continue;
            };
            let name = match &*input.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => unused_name(signature, format_ident!("arg{position}")),
            };
            let classified = match form {
                Form::Cooperative => classify_cooperative(&input.ty, &signature.generics),
                _ => classify(&input.ty, form == Form::Raw, &signature.generics),
            };
            let has_setter = !matches!(classified, Ok((Kind::Closure, _)));
            if form == Form::Raw && has_setter && name.unraw() == "launch" {
                refuse(
                    &name,
                    "a raw kernel's handle already has a `set_launch`; rename this parameter",
                );
            }
            match classified.and_then(nameable) {
                Ok((kind, ty)) => parameters.push(Parameter { position, name, kind, ty }),
                Err(message) => refuse(&input.ty, message),
            }
        }

        let count = |kinds: &[Kind]| {
            parameters.iter().filter(|parameter| kinds.contains(&parameter.kind)).count()
        };
        let lack = match form {
            Form::Elementwise if count(&[Kind::Read, Kind::Write]) == 0 => Some(
                "an element-wise kernel needs a `&T` or `&mut T` parameter, whose buffer sets the \
                 number of calls; to choose the launch yourself, make it an `unsafe fn`",
            ),
            Form::Cooperative if count(&[Kind::BlockOf]) > 1 => {
                Some("a kernel has only one `Block`")
            }
            Form::Cooperative if count(&[Kind::ReadTile, Kind::WriteTile]) == 0 => Some(
                "a cooperative kernel needs a `&Tile` or `&mut Tile` parameter, whose data sets the number of blocks",
            ),
            _ => None,
        };
        if let (Some(message), true) = (lack, errors.is_empty()) {
            errors.push(Error::new_spanned(&signature.ident, message));
        }
        crate::errors::all_or(errors, Self { function, form, options, parameters })
    }
}

/// `name`, with underscores after it if a parameter is called that already.
fn unused_name(signature: &Signature, name: Ident) -> Ident {
    let has_it = |input: &FnArg| matches!(input, FnArg::Typed(input) if matches!(&*input.pat, Pat::Ident(pattern) if pattern.ident == name));
    if signature.inputs.iter().any(has_it) {
        unused_name(signature, format_ident!("{name}_"))
    } else {
        name
    }
}

/// The last name in a type's path.
fn type_name(ty: &Type) -> Option<String> {
    let Type::Path(path) = unwrap(ty) else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

/// Whether a parameter is one of these types, or a reference to one.
pub(super) fn is_one_of(input: &FnArg, types: &[&str]) -> bool {
    let FnArg::Typed(input) = input else { return false };
    let ty = match unwrap(&input.ty) {
        Type::Reference(reference) => &reference.elem,
        ty => ty,
    };
    // A type of the user's may be called `Block` too, but ours has its shape in brackets.
    let has_arguments = matches!(unwrap(ty), Type::Path(path) if path.path.segments.last().is_some_and(|last| !last.arguments.is_none()));
    type_name(ty)
        .is_some_and(|name| types.contains(&name.as_str()) && (has_arguments || name == "Index"))
}

type Classified<'a> = std::result::Result<(Kind, &'a Type), &'static str>;

/// The generated items repeat the type, in places where `impl Trait` cannot stand.
fn nameable((kind, ty): (Kind, &Type)) -> Classified<'_> {
    match unwrap(ty) {
        Type::ImplTrait(_) => Err("a kernel cannot take `impl Trait`; name a type parameter"),
        _ => Ok((kind, ty)),
    }
}

fn classify_cooperative<'a>(ty: &'a Type, generics: &Generics) -> Classified<'a> {
    const CHOICES: &str = "a cooperative kernel takes values, `&[T]`, `&Block`, `&Matrix`, `&Tile`, `&mut Tile`, \
                           `&Atomics`, `&mut SharedArray` and `&mut SharedTile`";
    let Type::Reference(reference) = unwrap(ty) else {
        let by_value = type_name(ty).is_none_or(|name| name != "Block" && name != "Index")
            && !matches!(unwrap(ty), Type::Ptr(_));
        return if by_value { classify(ty, false, generics) } else { Err(CHOICES) };
    };
    let kind = match (
        type_name(&reference.elem).as_deref(),
        reference.mutability.is_some(),
        unwrap(&reference.elem),
    ) {
        (None, false, Type::Slice(slice)) => return Ok((Kind::Slice, &slice.elem)),
        (Some("Block"), false, _) => Kind::BlockOf,
        (Some("Matrix"), false, _) => Kind::MatrixOf,
        (Some("Tile"), false, _) => Kind::ReadTile,
        (Some("Tile"), true, _) => Kind::WriteTile,
        (Some("Atomics"), false, _) => Kind::AtomicsOf,
        (Some("SharedArray" | "SharedTile"), true, _) => Kind::SharedOf,
        _ => return Err(CHOICES),
    };
    Ok((kind, &reference.elem))
}

fn classify<'a>(ty: &'a Type, raw: bool, generics: &Generics) -> Classified<'a> {
    match (unwrap(ty), raw) {
        (Type::Reference(reference), _) => {
            match (unwrap(&reference.elem), reference.mutability.is_some(), raw) {
                (Type::Slice(slice), false, _) => Ok((Kind::Slice, &slice.elem)),
                (Type::Slice(_), true, false) => Err(
                    "every call would share this `&mut` slice, which is a data race; take `&mut T` for \
                 the call's own element, or a slice of atomics",
                ),
                (_, true, true) => Err(
                    "every thread would share this `&mut`, which is a data race; take a `*mut T`",
                ),
                (_, false, true) => Err(
                    "a raw kernel has no element of its own; take the value, a `&[T]` or a `*const T`",
                ),
                (element, false, false) => Ok((Kind::Read, element)),
                (element, true, false) => Ok((Kind::Write, element)),
            }
        }
        (Type::Ptr(pointer), true) => match pointer.mutability {
            PointerMutability::Const(_) => Ok((Kind::ConstPointer, &pointer.elem)),
            PointerMutability::Mut(_) => Ok((Kind::MutPointer, &pointer.elem)),
        },
        (Type::Ptr(_), false) => Err("only a raw kernel takes pointers; make it an `unsafe fn`"),
        (Type::Path(path), _)
            if path.path.segments.last().is_some_and(|last| last.ident == "Index") =>
        {
            match raw {
                true => Err("a raw kernel has no `Index`; use `thread::index_1d()`"),
                false => Ok((Kind::Position, ty)),
            }
        }
        (ty, _) if is_closure(ty, generics) => Ok((Kind::Closure, ty)),
        (ty, _) => Ok((Kind::Uniform, ty)),
    }
}

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
fn unwrap(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrap(&group.elem),
        Type::Paren(group) => unwrap(&group.elem),
        ty => ty,
    }
}

/// Whether `ty` is a type parameter with an `Fn` bound.
fn is_closure(ty: &Type, generics: &Generics) -> bool {
    let is_named =
        |ty: &Type, name: &Ident| matches!(ty, Type::Path(path) if path.path.is_ident(name));
    let Some(parameter) = generics.type_params().find(|parameter| is_named(ty, &parameter.ident))
    else {
        return false;
    };
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let more = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if is_named(&predicate.bounded_ty, &parameter.ident) => {
            Some(&predicate.bounds)
        }
        _ => None,
    });
    parameter.bounds.iter().chain(more.flatten()).any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == "Fn"))
    })
}
