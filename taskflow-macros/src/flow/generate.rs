//! The builder calls that a flow stands for.

use super::graph::{Graph, handle_variable};
use super::parse::Flow;
use crate::embed;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::Ident;
use syn::ext::IdentExt;

pub(super) fn builder_calls(flow: &Flow, graph: &Graph, assertions: &TokenStream) -> TokenStream {
    let [builder, built] = ["builder", "built"].map(|name| Ident::new(name, Span::mixed_site()));
    let names: Vec<_> = flow.tasks.iter().map(|task| &task.name).collect();
    let labels = names.iter().map(|name| name.unraw().to_string());
    let expressions = flow.tasks.iter().map(|task| &task.expression);
    let handles: Vec<_> = (0..names.len()).map(handle_variable).collect();
    let types: Vec<_> = (0..names.len()).map(|task| format_ident!("H{task}")).collect();
    let edges = graph.successors.iter().zip(&handles).flat_map(|(successors, from)| {
        successors
            .iter()
            .map(|&to| &handles[to])
            .map(|to| quote!(#builder.precede(&#from, &#to);))
            .collect::<Vec<_>>()
    });
    let code = embed::once();
    quote! {{
        #code
        #assertions

        #[allow(unused_mut)]
        let mut #builder = ::taskflow_rt::FlowBuilder::new();
        #(let #handles = #builder.add(#labels, #expressions);)*
        #(#edges)*
        #builder.build().map(|#built| {
            #[allow(dead_code, non_snake_case)]
            struct Handles<#(#types),*> { #(pub #names: #types),* }
            #built.with_handles(Handles { #(#names: #handles),* })
        })
    }}
}
