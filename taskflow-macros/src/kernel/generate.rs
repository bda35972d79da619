//! The items that stand for a kernel: a function that makes its task, and the task's handle.

use super::signature::{self, Form, Kernel, Kind, Parameter};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Generics, Ident, ItemFn, Visibility, parse_quote};

pub(super) fn items(kernel: &Kernel<'_>) -> TokenStream {
    let generator = Generator {
        kernel,
        generics: bounded_generics(kernel),
        handle: handle_name(&kernel.function.sig.ident),
    };
    let (constructor, handle) = (generator.constructor(), generator.handle());
    quote!(#constructor #handle)
}

/// Takes the place of a kernel that has a mistake, so that its uses add no errors of their own.
pub(super) fn stand_in(function: &ItemFn) -> TokenStream {
    let (visibility, name, safety) = (&function.vis, &function.sig.ident, &function.sig.safety);
    let is_argument = |input: &&syn::FnArg| {
        !signature::is_one_of(input, &["Index", "Block", "SharedArray", "SharedTile"])
    };
    let count = function.sig.inputs.iter().filter(is_argument).count()
        + usize::from(!quote!(#safety).is_empty());
    let parameters = (0..count).map(|_| quote!(_: impl ::core::marker::Sized));
    quote! {
        #[allow(dead_code)]
        #visibility #safety fn #name(#(#parameters),*) -> ::taskflow_rt::Task<'static, ::taskflow_rt::TaskId> {
            ::core::unreachable!()
        }
    }
}

/// `add_one` has an `AddOneHandle`.
fn handle_name(function: &Ident) -> Ident {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    let name: String = function.unraw().to_string().split('_').map(capitalise).collect();
    // What follows a leading underscore may be unfit to start a name, as a digit is.
    let is_unfit = name.starts_with(char::is_numeric)
        || syn::parse_str::<Ident>(&format!("{name}Handle")).is_err();
    let guard = if is_unfit { "_" } else { "" };
    format_ident!("{guard}{name}Handle", span = function.span())
}

/// The kernel's generics, with the bounds that crossing to a device takes.
fn bounded_generics(kernel: &Kernel<'_>) -> Generics {
    let original = &kernel.function.sig.generics;
    let mut generics = original.clone();
    if original.type_params().next().is_none() {
        return generics;
    }
    let predicates = &mut generics.make_where_clause().predicates;
    for name in original.type_params().map(|parameter| &parameter.ident) {
        predicates.push(parse_quote!(#name: 'static));
    }
    for Parameter { kind, ty, .. } in &kernel.parameters {
        predicates.push(match kind {
            Kind::Position => continue,
            // The handle's own bounds on its element type are the user's to write.
            _ if kind.borrow().is_some() => continue,
            Kind::Slice => parse_quote!(#ty: ::taskflow_rt::param::SliceElement),
            Kind::Closure => parse_quote!(#ty: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync),
            _ => parse_quote!(#ty: ::taskflow_rt::DeviceCopy),
        });
    }
    generics
}

/// `a, b` as `(a, (b, ()))`.
fn list(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items.rfold(quote!(()), |tail, head| quote!((#head, #tail)))
}

fn is_any(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attribute.path().is_ident(name))
}

const DESCRIPTIVE: [&str; 2] = ["doc", "deprecated"];
const LINTS: [&str; 3] = ["allow", "warn", "deny"];

struct Generator<'a> {
    kernel: &'a Kernel<'a>,
    generics: Generics,
    handle: Ident,
}

impl Generator<'_> {
    fn is_raw(&self) -> bool {
        self.kernel.form == Form::Raw
    }

    fn phantom(&self) -> TokenStream {
        let names = self.generics.type_params().map(|parameter| &parameter.ident);
        quote!(::core::marker::PhantomData<fn() -> (#(#names,)*)>)
    }

    /// The parameters that the caller gives an argument for.
    fn arguments(&self) -> impl Iterator<Item = &Parameter<'_>> {
        self.kernel.parameters.iter().filter(|parameter| parameter.kind.takes_argument())
    }

    fn constructor(&self) -> TokenStream {
        let ItemFn { attrs, vis, sig, .. } = self.kernel.function;
        let (name, safety, handle) = (&sig.ident, &sig.safety, &self.handle);
        let attributes = attrs
            .iter()
            .filter(|attribute| is_any(attribute, &DESCRIPTIVE) || is_any(attribute, &LINTS));
        let (parameters, arguments, predicates) = self.generics.split_for_impl();

        let launch = Ident::new("launch", Span::mixed_site());
        let launch_input = self.is_raw().then(|| quote!(#launch: ::taskflow_rt::Launch,));
        let set_launch = self.is_raw().then(|| quote!(.__launch(#launch)));
        let info = Ident::new("info", Span::mixed_site());
        let (inputs, bindings): (Vec<_>, Vec<_>) = self
            .arguments()
            .map(|parameter| {
                let (Parameter { position, name, ty, .. }, slot) = (parameter, parameter.slot());
                let input = match parameter.kind {
                    // The bare type lets rustc infer the closure's parameters from its bound.
                    Kind::Closure => quote!(#name: #ty),
                    _ => quote!(#name: impl ::taskflow_rt::Arg<#slot>),
                };
                (input, quote!(.__bind::<#slot>(#position, #name)))
            })
            .unzip();

        let implementation = self.implementation();
        quote! {
            #(#attributes)*
            #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
            #vis #safety fn #name #parameters (#launch_input #(#inputs),*)
                -> ::taskflow_rt::Task<'static, #handle #arguments> #predicates
            {
                let #info = { #implementation };
                ::taskflow_rt::Task::__kernel(#info, |handle| #handle { handle, generics: ::core::marker::PhantomData })
                    #set_launch #(#bindings)*
            }
        }
    }

    /// Statements that define the kernel and end in its `KernelInfo`.
    fn implementation(&self) -> TokenStream {
        let kernel = quote!(::taskflow_rt::__private::kernel);
        let mut body = self.kernel.function.clone();
        body.vis = Visibility::Inherited;
        body.attrs
            .retain(|attribute| !is_any(attribute, &DESCRIPTIVE) && !is_any(attribute, &LINTS));
        if !body.attrs.iter().any(|attribute| is_any(attribute, &["inline"])) {
            body.attrs.push(parse_quote!(#[inline]));
        }

        let (parameters, arguments, predicates) = self.generics.split_for_impl();
        let (turbofish, phantom) = (arguments.as_turbofish(), self.phantom());
        let function = &body.sig.ident;
        let name = function.unraw().to_string();
        let names =
            self.kernel.parameters.iter().map(|parameter| parameter.name.unraw().to_string());
        let form = format_ident!("{}", format!("{:?}", self.kernel.form));
        let options = self.kernel.options.constants();
        let slots = list(self.kernel.parameters.iter().map(Parameter::slot));
        let items: Vec<_> = (0..self.kernel.parameters.len())
            .map(|i| format_ident!("item{i}", span = Span::mixed_site()))
            .collect();
        let pattern = list(items.iter().map(|item| quote!(mut #item)));
        let borrows = self.kernel.parameters.iter().map(|parameter| parameter.kind.borrow());
        // The body would see different values in different threads.
        let slices = self.kernel.parameters.iter().filter(|parameter| {
            self.kernel.form == Form::Cooperative && parameter.kind == Kind::Slice
        });
        let no_atomics = slices.map(|Parameter { ty, .. }| quote_spanned!(ty.span()=> ::taskflow_rt::__private::is_plain::<#ty>();));

        // A static is compiled in its own crate alone, so a library's kernel gets its PTX there,
        // once, whether or not its users have any of our macros.
        let own_info = self.generics.params.is_empty().then(|| {
            quote! {
                fn info() -> &'static #kernel::KernelInfo {
                    static INFO: #kernel::KernelInfo = #kernel::KernelInfo::of::<__Kernel>();
                    &INFO
                }
            }
        });
        quote! {
            #body

            struct __Kernel #parameters (#phantom) #predicates;

            // The body of any but a raw kernel is a safe function.
            unsafe impl #parameters #kernel::Kernel for __Kernel #arguments #predicates {
                const NAME: &'static str = #name;
                const PARAMETERS: &'static [&'static str] = &[#(#names),*];
                const FORM: #kernel::Form = #kernel::Form::#form;
                #options
                type Params = #slots;

                #[inline(always)]
                #[allow(unused_unsafe, unused_mut)]
                unsafe fn call(#pattern: <Self::Params as #kernel::param::Param>::Item<'_>) {
                    #(#no_atomics)*
                    unsafe { #function #turbofish (#(#borrows #items),*) }
                }

                #own_info
            }

            <__Kernel #arguments as #kernel::Kernel>::info()
        }
    }

    fn handle(&self) -> TokenStream {
        let ItemFn { vis, sig, .. } = self.kernel.function;
        let (handle, safety, phantom) = (&self.handle, &sig.safety, self.phantom());
        let (parameters, arguments, predicates) = self.generics.split_for_impl();
        let summary =
            format!("Changes the arguments of a `{}` task between runs.", sig.ident.unraw());
        let demands = self.is_raw().then(|| {
            quote!(#[doc = "\n\n# Safety\n\nWhat the kernel demands must still hold after the change."])
        });

        let setters =
            self.arguments().filter(|parameter| parameter.kind != Kind::Closure).map(|parameter| {
                let (Parameter { position, name, .. }, slot) = (parameter, parameter.slot());
                let setter = format_ident!("set_{}", name.unraw());
                let summary = format!("Sets `{}` for the runs to come.", name.unraw());
                quote! {
                    #[doc = #summary]
                    #demands
                    pub #safety fn #setter(&mut self, #name: impl ::taskflow_rt::Arg<#slot>) {
                        self.handle.set::<#slot>(#position, #name);
                    }
                }
            });
        let set_launch = self.is_raw().then(|| {
            quote! {
                /// Sets the grid and the block for the runs to come.
                #demands
                pub unsafe fn set_launch(&mut self, launch: ::taskflow_rt::Launch) {
                    self.handle.set_launch(launch);
                }
            }
        });
        quote! {
            #[doc = #summary]
            #[allow(dead_code, non_camel_case_types, clippy::multiple_bound_locations)]
            #vis struct #handle #parameters #predicates {
                handle: ::taskflow_rt::__private::Handle,
                generics: #phantom,
            }

            #[allow(dead_code, non_snake_case, private_bounds, clippy::multiple_bound_locations)]
            impl #parameters #handle #arguments #predicates {
                #(#setters)*
                #set_launch
            }

            #[allow(clippy::multiple_bound_locations)]
            impl #parameters ::core::fmt::Debug for #handle #arguments #predicates {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.debug_struct(::core::stringify!(#handle)).finish_non_exhaustive()
                }
            }

            #[allow(clippy::multiple_bound_locations)]
            impl #parameters ::taskflow_rt::TaskHandle for #handle #arguments #predicates {
                fn id(&self) -> ::taskflow_rt::TaskId {
                    ::taskflow_rt::TaskHandle::id(&self.handle)
                }
            }
        }
    }
}
