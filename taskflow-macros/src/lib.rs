//! The macros of `taskflow-rt`. Use them through that crate, which documents them.

mod device_copy;
mod embed;
mod errors;
mod flow;
mod kernel;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro]
pub fn flow(input: TokenStream) -> TokenStream {
    let as_expression = |error: syn::Error| {
        let errors = error.into_compile_error();
        quote::quote!({ #errors })
    };
    flow::expand(input.into()).unwrap_or_else(as_expression).into()
}

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_derive(DeviceCopy)]
pub fn derive_device_copy(item: TokenStream) -> TokenStream {
    device_copy::expand(&syn::parse_macro_input!(item)).into()
}

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as syn::parse::Nothing);
    embed::once().into()
}

/// Keeps the bitcode of `gpu-kernels`, where the PTX step finds the float functions.
#[doc(hidden)]
#[proc_macro]
pub fn __keep_bitcode(_: TokenStream) -> TokenStream {
    embed::bitcode_only().into()
}

/// The PTX step's worker process calls this.
#[doc(hidden)]
#[proc_macro]
pub fn __ptx_worker(_: TokenStream) -> TokenStream {
    taskflow_rt_ptx::work()
}
