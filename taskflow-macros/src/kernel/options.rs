//! What may stand in `#[kernel(..)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, Result};

#[derive(Default)]
pub(super) struct Options {
    fma: bool,
    fast_math: bool,
    pub(super) max_threads: Option<Expr>,
    pub(super) min_blocks: Option<Expr>,
}

impl Options {
    pub(super) fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident().map(ToString::to_string).as_deref() {
                Some("fma") => options.fma = true,
                Some("fast_math") => options.fast_math = true,
                Some("max_threads") => options.max_threads = Some(option.value()?.parse()?),
                Some("min_blocks") => options.min_blocks = Some(option.value()?.parse()?),
                _ => {
                    let message = "a kernel's options are `fma`, `fast_math`, `max_threads = N` and `min_blocks = N`";
                    return Err(Error::new_spanned(option.path, message));
                }
            }
            Ok(())
        });
        parser.parse2(tokens).map(|()| options)
    }

    /// The constants of `Kernel` that differ from their defaults.
    pub(super) fn constants(&self) -> TokenStream {
        let floats = quote!(::taskflow_rt::__private::kernel::Floats);
        let level = match (self.fast_math, self.fma) {
            (true, _) => quote!(Fast),
            (false, true) => quote!(Fused),
            (false, false) => quote!(Strict),
        };
        let (max_threads, min_blocks) = (self.max_threads.iter(), self.min_blocks.iter());
        quote! {
            const FLOATS: #floats = #floats::#level;
            #(const MAX_THREADS: usize = {
                let threads = #max_threads;
                ::core::assert!(threads >= 1 && threads <= 1024, "`max_threads` must be 1 to 1024");
                threads
            };)*
            #(const MIN_BLOCKS: usize = #min_blocks;)*
        }
    }
}
