//! `flow!`: parse, check the graph, then write the builder calls that it stands for.

mod generate;
mod graph;
mod parse;
mod races;

use proc_macro2::TokenStream;

pub(crate) fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut flow: parse::Flow = syn::parse2(input)?;
    let graph = graph::Graph::resolve(&mut flow)?;
    let races = races::assertions(&flow, &graph);
    Ok(generate::builder_calls(&flow, &graph, &races))
}
