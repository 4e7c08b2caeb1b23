//! The `-s key=value` settings.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::Result;

use crate::usage;

/// A key that `-s` takes, its values as `-s help` shows them, and what it does.
pub(crate) type Key = (&'static str, &'static str, &'static str);

/// The keys of each part of the report.
const KEYS: &[&[Key]] = &[
    crate::query::KEYS,
    crate::render::KEYS,
    crate::request::KEYS,
    crate::tables::diff::KEYS,
    crate::tables::scaling::KEYS,
    crate::tables::roofline::KEYS,
    crate::tables::model::KEYS,
    crate::rank_order::KEYS,
    crate::trace::window::KEYS,
    crate::tables::activity::KEYS,
    crate::bench::store::KEYS,
    crate::viewer::KEYS,
];

/// CrayPat's other names for keys.
const SYNONYMS: [(&str, &str); 3] = [
    ("aggr_fu", "aggr_pe"),
    ("aggr", "aggr_pe"),
    ("sort_by", "sort"),
];

pub(crate) fn keys() -> impl Iterator<Item = &'static Key> {
    KEYS.iter().copied().flatten()
}

/// The settings of one command. All their keys are known ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(HashMap<&'static str, String>);

impl Settings {
    /// Takes the arguments of `-s`; a later value replaces an earlier one.
    pub(crate) fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut settings = Self::default();
        for setting in arguments.into_iter().flat_map(split) {
            let (word, value) = setting.split_once('=').unwrap_or((setting, ""));
            let names = keys().map(|key| key.0);
            let unknown = || usage::unknown("setting", word.trim(), names, "`-s help` lists them.");
            let (name, values, _) = find(word).ok_or_else(unknown)?;
            if value.trim().is_empty() {
                return Err(usage::error(format!(
                    "`-s {name}` needs a value: {name}={values}"
                )));
            }
            settings.0.insert(name, value.trim().into());
        }
        Ok(settings)
    }

    /// These settings, and the `defaults` for keys that they lack.
    pub(crate) fn or(&self, mut defaults: Self) -> Self {
        defaults.0.extend(self.0.clone());
        defaults
    }

    pub(crate) fn without(&self, keys: &[&str]) -> Self {
        let mut settings = self.clone();
        settings.0.retain(|key, _| !keys.contains(key));
        settings
    }

    /// The value as it was typed.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        debug_assert!(find(key).is_some(), "`{key}` is in no list of keys");
        self.0.get(key).map(String::as_str)
    }

    /// The meaning of the value, which is one of a few words in any letter case.
    pub(crate) fn choice<T: Copy>(&self, key: &str, words: &[(&str, T)]) -> Result<Option<T>> {
        let choose = |value: &str| {
            let chosen = words
                .iter()
                .find(|(word, _)| word.eq_ignore_ascii_case(value));
            chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
                let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
                let hint = format!("`-s {key}` takes {}.", words.join(", "));
                usage::unknown("value", value, words, &hint)
            })
        };
        self.text(key).map(choose).transpose()
    }

    /// Whether the key is set to `yes`.
    pub(crate) fn flag(&self, key: &str) -> Result<bool> {
        let words = [
            ("yes", true),
            ("no", false),
            ("true", true),
            ("false", false),
            ("1", true),
            ("0", false),
        ];
        Ok(self.choice(key, &words)? == Some(true))
    }

    /// The value as a `T`; `expected` describes one, as in "a whole number above 0".
    pub(crate) fn parsed<T: FromStr>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        let wrong = |value| usage::error(format!("`-s {key}` takes {expected}, not `{value}`"));
        self.text(key)
            .map(|value| value.parse().map_err(|_| wrong(value)))
            .transpose()
    }
}

fn find(word: &str) -> Option<&'static Key> {
    let word = word.trim().to_ascii_lowercase().replace('-', "_");
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == word);
    let name = synonym.map_or(word.as_str(), |(_, name)| name);
    keys().find(|key| key.0 == name)
}

/// Splits `a=1,2,b=3` before `b`: a comma starts a new setting only where a key follows.
fn split(mut argument: &str) -> Vec<&str> {
    let starts_with_key = |rest: &str| {
        rest.split_once('=')
            .is_some_and(|(word, _)| find(word).is_some())
    };
    let mut settings = Vec::new();
    while let Some((at, _)) = argument
        .match_indices(',')
        .find(|(at, _)| starts_with_key(&argument[at + 1..]))
    {
        settings.push(&argument[..at]);
        argument = &argument[at + 1..];
    }
    settings.push(argument);
    settings
}
