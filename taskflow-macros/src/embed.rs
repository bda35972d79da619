//! Runs the PTX step and embeds its result in the crate.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::sync::atomic::{AtomicBool, Ordering};
use taskflow_rt_ptx::{DeviceCode, KernelCode, Outcome, Splice};

/// The macro of this crate that the step's worker calls.
const WORKER: &str = "__ptx_worker";

/// The crate's PTX for the first macro that asks, and nothing for the others.
///
/// The step compiles the crate again, and there too the first macro calls this. Closures are
/// numbered among the items around them, so both times it must yield the same items. Only
/// literals may differ, or a closure could be given another closure's kernel.
pub(crate) fn once() -> TokenStream {
    static DONE: AtomicBool = AtomicBool::new(false);
    if DONE.swap(true, Ordering::Relaxed) {
        return TokenStream::new();
    }

    let (code, missing, supported) = match taskflow_rt_ptx::run(WORKER) {
        Outcome::Built(code) => (code, String::new(), true),
        Outcome::Skipped(reason) => (DeviceCode::default(), reason, true),
        Outcome::Unsupported(reason) => (DeviceCode::default(), reason, false),
        Outcome::Rejected(message) => return quote!(::core::compile_error!(#message);),
    };
    // A stable macro cannot raise a lint, but cargo shows what the compiler prints.
    code.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

    let private = quote!(::taskflow_rt::__private);
    let kernels = code.kernels.iter().map(|kernel| {
        let KernelCode {
            key,
            type_name,
            size,
            align,
            entry,
            shared_bytes,
            tiled,
            prints,
            recursive,
            may_panic,
            sm_75,
            sm_90,
            splice: Splice { declarations, text, reads },
        } = kernel;
        quote! {
            #private::registry::KernelCode {
                key: #key, type_name: #type_name, size: #size, align: #align, entry: #entry,
                shared_bytes: #shared_bytes, tiled: #tiled, prints: #prints, recursive: #recursive,
                may_panic: #may_panic, sm_75: #sm_75, sm_90: #sm_90,
                splice: #private::registry::Splice { declarations: #declarations, text: #text, reads: #reads },
            }
        }
    });
    let keepsake = keep(&code.keepsake);
    quote! {
        const _: () = {
            #keepsake

            #private::registry::inventory::submit! {
                #private::registry::CrateCode {
                    name: ::core::module_path!(),
                    missing: #missing,
                    supported: #supported,
                    kernels: &[#(#kernels),*],
                }
            }
        };
    }
}

/// Only the crate's bitcode. This is for `gpu-kernels`, which has no kernel instances to register.
pub(crate) fn bitcode_only() -> TokenStream {
    match taskflow_rt_ptx::run(WORKER) {
        Outcome::Built(code) => keep(&code.keepsake),
        Outcome::Skipped(_) | Outcome::Unsupported(_) => keep(&[]),
        Outcome::Rejected(message) => quote!(::core::compile_error!(#message);),
    }
}

/// The bytes reach the crate's metadata, and not the executable. A bare literal would be stored
/// there four times.
fn keep(keepsake: &[u8]) -> TokenStream {
    let keepsake = Literal::byte_string(keepsake);
    quote!(const _KEEPSAKE: usize = <[u8]>::len(#keepsake);)
}
