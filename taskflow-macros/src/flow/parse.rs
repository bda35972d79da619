//! The syntax of `flow!`.

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Result, Token};

/// Tasks and edges, as written.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) tasks: Vec<Task>,
    pub(super) chains: Vec<Chain>,
}

/// `name = expression`
pub(super) struct Task {
    pub(super) name: Ident,
    pub(super) expression: Expr,
}

/// `a, b -> c -> d, e`
pub(super) struct Chain {
    pub(super) stages: Vec<Punctuated<Ident, Token![,]>>,
}

impl Parse for Flow {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut flow = Self::default();
        while !input.is_empty() {
            if input.peek(Ident) && input.peek2(Token![=]) {
                let (name, _): (_, Token![=]) = (input.parse()?, input.parse()?);
                flow.tasks.push(Task { name, expression: input.parse()? });
            } else if input.peek(Ident) && (input.peek2(Token![,]) || input.peek2(Token![->])) {
                flow.chains.push(input.parse()?);
            } else {
                return Err(
                    input.error("expected a task, `name = task(..);`, or edges, `a, b -> c;`")
                );
            }
            if !input.is_empty() {
                input.parse::<Token![;]>()?;
            }
        }
        Ok(flow)
    }
}

impl Parse for Chain {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut stages = vec![Punctuated::parse_separated_nonempty(input)?];
        while stages.len() < 2 || input.peek(Token![->]) {
            input.parse::<Token![->]>()?;
            stages.push(Punctuated::parse_separated_nonempty(input)?);
        }
        Ok(Self { stages })
    }
}
