//! Reports several mistakes at once.

/// `value` if there are no errors, and otherwise all of them.
pub(crate) fn all_or<T>(errors: Vec<syn::Error>, value: T) -> syn::Result<T> {
    let combined = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    });
    combined.map_or(Ok(value), Err)
}
