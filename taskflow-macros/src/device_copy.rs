//! `#[derive(DeviceCopy)]`.

use crate::embed;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Type, WherePredicate, parse_quote};

pub(crate) fn expand(item: &DeriveInput) -> TokenStream {
    let fields: Vec<&Type> = match &item.data {
        Data::Struct(data) => data.fields.iter().map(|field| &field.ty).collect(),
        Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .map(|field| &field.ty)
            .collect(),
        Data::Union(data) => data.fields.named.iter().map(|field| &field.ty).collect(),
    };

    let device_copy = implement(
        item,
        &quote!(DeviceCopy),
        |ty| quote_spanned!(ty.span()=> #ty: ::taskflow_rt::DeviceCopy),
        &fields,
    );
    // Without the binder, a field that is not `Zeroable` would be an error instead of leaving the
    // struct without the trait. An enum's tag may have no zero.
    let zeroable = matches!(item.data, Data::Struct(_)).then(|| {
        implement(
            item,
            &quote!(Zeroable),
            |ty| quote!(for<'__any> #ty: ::taskflow_rt::Zeroable),
            &fields,
        )
    });
    let code = embed::once();
    quote!(#device_copy #zeroable #code)
}

/// The bound on every field is what makes the `unsafe impl` hold.
fn implement(
    item: &DeriveInput,
    name: &TokenStream,
    bound: fn(&Type) -> TokenStream,
    fields: &[&Type],
) -> TokenStream {
    let mut generics = item.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.push(parse_quote!(Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static));
    predicates.extend(
        fields.iter().map(|ty| bound(ty)).map(|bound| -> WherePredicate { parse_quote!(#bound) }),
    );
    let (parameters, arguments, predicates) = generics.split_for_impl();
    let ty = &item.ident;
    quote! {
        #[automatically_derived]
        unsafe impl #parameters ::taskflow_rt::#name for #ty #arguments #predicates {}
    }
}
