//! `#[kernel]`: read the signature, then generate the task's constructor and handle.

mod generate;
mod options;
mod signature;

use crate::embed;
use options::Options;
use proc_macro2::TokenStream;
use quote::quote;
use signature::Kernel;
use syn::{ItemFn, Result};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function: ItemFn = syn::parse2(item)?;
    Ok(match Options::parse(options).and_then(|options| Kernel::read(&function, options)) {
        Ok(kernel) => {
            let (items, code) = (generate::items(&kernel), embed::once());
            quote!(#items #code)
        }
        Err(error) => {
            let (error, stand_in) = (error.into_compile_error(), generate::stand_in(&function));
            quote!(#error #stand_in)
        }
    })
}
