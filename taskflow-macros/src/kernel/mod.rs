//! `#[kernel]`: read the signature, then generate the task's constructor and handle.

mod generate;
mod signature;

use crate::embed;
use proc_macro2::TokenStream;
use quote::quote;
use signature::Kernel;
use syn::{Error, ItemFn, Result};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "`#[kernel]` takes no options"));
    }
    let function: ItemFn = syn::parse2(item)?;
    Ok(match Kernel::read(&function) {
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
