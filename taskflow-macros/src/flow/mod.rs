//! `flow!`: parse, resolve the names, check each block's graph, then write the builder calls that
//! it all stands for.

#[cfg(test)]
mod fuzz;
mod generate;
mod graph;
mod names;
mod parse;
mod races;

use crate::errors::all_or;
use parse::Block;
use proc_macro2::TokenStream;

pub(crate) fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut flow: Block = syn::parse2(input)?;
    let (mut errors, mut assertions) = (Vec::new(), TokenStream::new());
    names::resolve(&mut flow, &mut errors);
    let mut blocks = vec![(&flow, false)];
    while let Some((block, inferred)) = blocks.pop() {
        let inferred = inferred || block.infers_edges;
        let graph = graph::Graph::new(block, &flow, &mut errors);
        if !inferred {
            assertions.extend(races::assertions(block, &graph));
        }
        blocks
            .extend(block.tasks.iter().flat_map(|task| &task.bodies).map(|body| (body, inferred)));
    }
    all_or(errors, ()).map(|()| generate::builder_calls(&flow, &assertions))
}
