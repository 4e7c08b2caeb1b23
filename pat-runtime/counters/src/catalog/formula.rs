//! The names in a formula. Only a report evaluates it; a measured process needs no more than this.

/// What a row of a report supplies.
pub(crate) const ROW_FIGURES: [&str; 5] = ["time", "wall_time", "user_time", "calls", "ranks"];

pub(crate) const LONGEST: usize = 1000;

/// The formula with what `rename` gives, in braces, for each name; `None` if it gives none.
pub(crate) fn rewrite(
    formula: &str,
    mut rename: impl FnMut(&str) -> Option<String>,
) -> Option<String> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_:.".contains(c);
    let mut rewritten = String::new();
    let mut rest = formula;
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())];
        let (length, text) =
            if let Some((name, _)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
                (name.len() + 2, format!("{{{}}}", rename(name.trim())?))
            } else if let Some((length, number)) = leading_number(rest) {
                (length, number.to_string())
            } else if word.is_empty() {
                (first.len_utf8(), first.into())
            } else if rest[word.len()..].trim_start().starts_with('(') {
                (word.len(), word.into())
            } else {
                (word.len(), format!("{{{}}}", rename(word)?))
            };
        rewritten += &text;
        rest = &rest[length..];
    }
    Some(rewritten)
}

/// With its length. The evaluator reads no exponents, so numbers are written out for it.
fn leading_number(text: &str) -> Option<(usize, f64)> {
    const LONGEST_NUMBER: usize = 32;
    text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        .then_some(())?;
    (1..=LONGEST_NUMBER)
        .rev()
        .find_map(|length| Some((length, text.get(..length)?.parse().ok()?)))
}

pub(crate) fn names(formula: &str) -> Vec<String> {
    let mut names = Vec::new();
    rewrite(formula, |name| {
        names.push(name.into());
        Some(String::new())
    });
    names
}
