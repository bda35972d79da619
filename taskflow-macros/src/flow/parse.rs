//! The syntax of `flow!`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, Pat, PatIdent, Result, Token, braced, token};

syn::custom_keyword!(repeat);

/// Tasks and edges, as written: a whole flow, or a body.
#[derive(Default)]
pub(super) struct Block {
    pub(super) infers_edges: bool,
    pub(super) tasks: Vec<Task>,
    pub(super) chains: Vec<Chain>,
}

/// `name = ...`
pub(super) struct Task {
    /// `None` for the `if` after an `else`.
    pub(super) name: Option<Ident>,
    pub(super) form: Form,
    /// All of a plain task, or else the condition.
    pub(super) expression: Option<Expr>,
    pub(super) bodies: Vec<Block>,
    /// The method calls after the last body.
    pub(super) suffix: TokenStream,
    /// The tasks whose outputs `expression` takes, once names are resolved.
    pub(super) takes: Vec<Ident>,
}

pub(super) enum Form {
    Plain,
    Nest,
    While,
    Repeat,
    If,
    /// The ranges of each arm.
    Match(Vec<Vec<TokenStream>>),
}

/// `a, b -> c -> d, e`
pub(super) struct Chain {
    pub(super) stages: Vec<Punctuated<Ident, Token![,]>>,
}

impl Block {
    /// Its tasks and those within them, as written.
    pub(super) fn all_tasks(&self) -> Vec<&Task> {
        self.tasks.iter().flat_map(Task::with_inner).collect()
    }

    fn braced(input: ParseStream<'_>) -> Result<Self> {
        let inside;
        braced!(inside in input);
        inside.parse()
    }
}

impl Parse for Block {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut block = Self::default();
        for attribute in Attribute::parse_inner(input)? {
            if !attribute.meta.require_path_only().is_ok_and(|path| path.is_ident("infer_edges")) {
                return Err(Error::new_spanned(attribute, "expected `#![infer_edges]`"));
            }
            block.infers_edges = true;
        }
        while !input.is_empty() {
            let mut ends_in_brace = false;
            if input.peek(Ident) && input.peek2(Token![=]) {
                let (name, _): (_, Token![=]) = (input.parse()?, input.parse()?);
                let task: Task = input.parse()?;
                ends_in_brace = !matches!(task.form, Form::Plain);
                block.tasks.push(Task { name: Some(name), ..task });
            } else if input.peek(Ident) && (input.peek2(Token![,]) || input.peek2(Token![->])) {
                block.chains.push(input.parse()?);
            } else if Task::starts_control(input) {
                return Err(
                    input.error("a loop or a branch is a task, and needs a name: `name = ...`")
                );
            } else {
                return Err(
                    input.error("expected a task, `name = task(..);`, or edges, `a, b -> c;`")
                );
            }
            if input.peek(Token![;]) || !(input.is_empty() || ends_in_brace) {
                input.parse::<Token![;]>()?;
            }
        }
        Ok(block)
    }
}

impl Task {
    fn new(form: Form, expression: Option<Expr>, bodies: Vec<Block>) -> Self {
        Self { name: None, form, expression, bodies, suffix: TokenStream::new(), takes: Vec::new() }
    }

    /// This task, and then those within it.
    pub(super) fn with_inner(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.bodies.iter().flat_map(Block::all_tasks)).collect()
    }

    /// Whether this task has the name, or one within it does.
    pub(super) fn has(&self, name: &Ident) -> bool {
        self.name.as_ref() == Some(name)
            || self.bodies.iter().flat_map(|body| &body.tasks).any(|task| task.has(name))
    }

    fn starts_control(input: ParseStream<'_>) -> bool {
        input.peek(Token![while])
            || input.peek(Token![if])
            || input.peek(Token![match])
            || input.peek(repeat)
    }

    fn control(input: ParseStream<'_>) -> Result<Self> {
        if input.peek(token::Brace) {
            return Ok(Self::new(Form::Nest, None, vec![Block::braced(input)?]));
        }
        let keyword = input.parse::<TokenTree>()?.to_string();
        let condition = Some(Expr::parse_without_eager_brace(input)?);
        let (form, bodies) = match keyword.as_str() {
            "while" => (Form::While, vec![Block::braced(input)?]),
            "repeat" => (Form::Repeat, vec![Block::braced(input)?]),
            "if" => (Form::If, vec![Block::braced(input)?, Self::otherwise(input)?]),
            _ => {
                let (inside, mut values, mut bodies);
                braced!(inside in input);
                (values, bodies) = (Vec::new(), Vec::new());
                while !inside.is_empty() {
                    values.push(ranges(&Pat::parse_multi_with_leading_vert(&inside)?));
                    inside.parse::<Token![=>]>()?;
                    bodies.push(Block::braced(&inside)?);
                    inside.parse::<Option<Token![,]>>()?;
                }
                (Form::Match(values), bodies)
            }
        };
        Ok(Self::new(form, condition, bodies))
    }

    fn otherwise(input: ParseStream<'_>) -> Result<Block> {
        match input.parse::<Option<Token![else]>>()? {
            None => Ok(Block::default()),
            Some(_) if input.peek(Token![if]) => {
                Ok(Block { tasks: vec![Self::control(input)?], ..Block::default() })
            }
            Some(_) => Block::braced(input),
        }
    }
}

/// Rust's own `if`, `match` and blocks can give a task too, and `repeat(..)` is a call. Their braces
/// hold expressions, not tasks and edges.
impl Parse for Task {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let plain =
            |input: ParseStream<'_>| Ok(Self::new(Form::Plain, Some(input.parse()?), Vec::new()));
        if !Self::starts_control(input) && !input.peek(token::Brace) {
            return plain(input);
        }
        let attempt = input.fork();
        let mut task = match Self::control(&attempt) {
            Ok(task) => task,
            Err(error) if input.peek(Token![while]) => return Err(error),
            Err(error) => {
                return plain(input)
                    .ok()
                    .filter(|_| input.is_empty() || input.peek(Token![;]))
                    .ok_or(error);
            }
        };
        input.advance_to(&attempt);
        if input.peek(Token![.]) {
            while !input.is_empty() && !input.peek(Token![;]) {
                task.suffix.extend([input.parse::<TokenTree>()?]);
            }
        }
        Ok(task)
    }
}

/// The ranges that a pattern stands for. One that has none is no reason to take the `match` for
/// Rust's own, so its error is left in the output.
fn ranges(pattern: &Pat) -> Vec<TokenStream> {
    match pattern {
        Pat::Or(or) => or.cases.iter().flat_map(ranges).collect(),
        Pat::Paren(inner) => ranges(&inner.pat),
        Pat::Wild(_) => vec![quote!(..)],
        Pat::Range(range) => vec![range.to_token_stream()],
        Pat::Lit(_)
        | Pat::Path(_)
        | Pat::Ident(PatIdent { by_ref: None, mutability: None, subpat: None, .. }) => {
            vec![quote!(#pattern..=#pattern)]
        }
        _ => {
            let error = Error::new_spanned(pattern, "expected a value, a range or `_`")
                .into_compile_error();
            vec![quote!({ #error; .. })]
        }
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
