//! What a kernel's signature says about its launch and its accesses.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, Generics, Ident, ItemFn, Pat, PointerMutability, Result, ReturnType, Safety,
    Type, TypeParamBound, WherePredicate,
};

/// A function that is fit to be a kernel.
pub(super) struct Kernel<'a> {
    pub(super) function: &'a ItemFn,
    pub(super) raw: bool,
    pub(super) parameters: Vec<Parameter<'a>>,
}

pub(super) struct Parameter<'a> {
    pub(super) name: Ident,
    pub(super) kind: Kind,
    /// The value's, the element's or the closure's type.
    pub(super) ty: &'a Type,
}

/// Each is a type in `gpu_kernels::kernel::param`.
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
}

impl Parameter<'_> {
    /// The slot's type. Errors in it point at the user's type.
    pub(super) fn slot(&self) -> TokenStream {
        let (kind, ty) = (Ident::new(&format!("{:?}", self.kind), self.ty.span()), self.ty);
        match self.kind {
            Kind::Position => quote_spanned!(ty.span()=> ::taskflow_rt::param::#kind),
            _ => quote_spanned!(ty.span()=> ::taskflow_rt::param::#kind<#ty>),
        }
    }
}

impl<'a> Kernel<'a> {
    /// Reports every mistake at once.
    pub(super) fn read(function: &'a ItemFn) -> Result<Self> {
        let signature = &function.sig;
        let raw = matches!(signature.safety, Safety::Unsafe(_));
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

        let mut parameters = Vec::new();
        for (position, input) in signature.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                refuse(input, "a kernel is a free function, not a method");
                continue;
            };
            let name = match &*input.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("arg{position}"),
            };
            match classify(&input.ty, raw, &signature.generics) {
                Ok((kind, ty)) => parameters.push(Parameter { name, kind, ty }),
                Err(message) => refuse(&input.ty, message),
            }
        }

        let has_elements =
            parameters.iter().any(|parameter| matches!(parameter.kind, Kind::Read | Kind::Write));
        if !raw && !has_elements && errors.is_empty() {
            errors.push(Error::new_spanned(
                &signature.ident,
                "an element-wise kernel needs a `&T` or `&mut T` parameter, whose buffer sets the \
                 number of calls; to choose the launch yourself, make it an `unsafe fn`",
            ));
        }
        crate::errors::all_or(errors, Self { function, raw, parameters })
    }
}

fn classify<'a>(
    ty: &'a Type,
    raw: bool,
    generics: &Generics,
) -> std::result::Result<(Kind, &'a Type), &'static str> {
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
        (Type::ImplTrait(_), _) => Err("a kernel cannot take `impl Trait`; name a type parameter"),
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
