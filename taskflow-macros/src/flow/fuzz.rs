//! Seeded changes to a flow's tokens. Each must give code or an error, and never a panic.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

fn all_tokens(stream: TokenStream, all: &mut Vec<TokenTree>) {
    for token in stream {
        if let TokenTree::Group(group) = &token {
            all_tokens(group.stream(), all);
        }
        all.push(token);
    }
}

fn mutated(stream: TokenStream, pool: &[TokenTree], rng: &mut fastrand::Rng) -> TokenStream {
    let mut change = |token: TokenTree| match (rng.u8(..), token) {
        (0, _) => vec![],
        (1, token) => vec![token, pool[rng.usize(..pool.len())].clone()],
        (2, _) => vec![pool[rng.usize(..pool.len())].clone()],
        (3..8, TokenTree::Ident(_)) => Vec::from_iter(
            rng.choice(Vec::from_iter(
                pool.iter().filter(|token| matches!(token, TokenTree::Ident(_))),
            ))
            .cloned(),
        ),
        (_, TokenTree::Group(group)) => {
            vec![Group::new(group.delimiter(), mutated(group.stream(), pool, rng)).into()]
        }
        (_, token) => vec![token],
    };
    stream.into_iter().flat_map(&mut change).collect()
}

#[test]
fn a_changed_flow_gives_code_or_an_error() {
    let flow = quote! {
        a = copy(&h, &mut x);
        b = cpu((), || Ok(1));
        c = while &go { #![infer_edges] d = step(&mut x); e = swap(&mut x, &mut y); }.holding(&s);
        f = if &b.output() { g = f(&x); } else if cond { h = f(&mut y); } else {}
        i = match &key { 0 | 1 => { j = f(b.output()); } 2..=5 => {} _ => { k = repeat 3 { l = f(); } } }
        r#type = { n = if p { one() } else { two() }; o = f(); n -> o; }
        a, b -> c -> f -> i, r#type;
    };
    let (mut pool, mut rng, mut accepted) = (Vec::new(), fastrand::Rng::with_seed(1), 0);
    all_tokens(flow.clone(), &mut pool);
    super::expand(flow.clone()).unwrap();
    for _ in 0..3000 {
        let input = mutated(flow.clone(), &pool, &mut rng);
        let shown = input.to_string();
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| super::expand(input)));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("for: {shown}")).is_ok());
    }
    assert!((100..2900).contains(&accepted), "both outcomes are common: {accepted}");
}
