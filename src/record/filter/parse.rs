//! From `NAME OP VALUE` to a clause.

use super::clause::{Clause, Operator, Share, Stored, Test};
use crate::{Error, Result};

/// The longer ones come first.
const OPERATORS: [(&str, Operator); 7] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
];

pub(super) fn clause(condition: &str) -> Result<Clause> {
    let refuse = |why: &str| Error::config(format_args!("the condition {condition:?} {why}"));
    let at_operator = |(at, _): (usize, char)| {
        let (sign, operator) =
            OPERATORS.iter().find(|(sign, _)| condition[at..].starts_with(sign))?;
        Some((condition[..at].trim(), *operator, condition[at + sign.len()..].trim()))
    };
    let parts = condition.char_indices().find_map(at_operator);
    let (name, operator, value) = parts
        .filter(|(name, _, value)| !name.is_empty() && !value.is_empty())
        .ok_or_else(|| refuse("is not NAME OP VALUE, where OP is =, !=, <, <=, > or >="))?;
    let quoted = unquoted(value);
    if quoted.is_none() && value.contains(['=', '<', '>']) {
        return Err(refuse("has a second operator; give each condition apart, or quote the value"));
    }
    let number = Stored::spelt(value);
    let hashed = name.strip_prefix("hash(").and_then(|rest| rest.strip_suffix(')'));
    let (share, seed) = value.split_once(" seed ").unwrap_or((value, "0"));
    let test = match (hashed, quoted) {
        (Some(_), _) => match (share.parse(), seed.parse()) {
            (Ok(bound @ 0.0..=1.0), Ok(seed)) if operator.is_ordering() => {
                Test::Hash(operator, Share { bound, seed, is_of_the_rest: false })
            }
            _ => return Err(refuse("must compare the hash by < or >= with a share from 0 to 1")),
        },
        (None, Some(text)) => Test::Compare(operator, text.to_owned(), None),
        (None, None) if value != "null" => Test::Compare(operator, value.to_owned(), number),
        (None, None) if operator.is_ordering() => {
            return Err(refuse("can compare with null only by = or !="));
        }
        (None, None) => Test::IsNull(operator == Operator::Equal),
    };
    let name = hashed.map_or(name, str::trim);
    Ok(Clause {
        name: unquoted(name).unwrap_or(name).to_owned(),
        test,
        written: Some(condition.to_owned()),
    })
}

fn unquoted(text: &str) -> Option<&str> {
    let inside = |quote| {
        text.strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|inside: &&str| !inside.contains(quote))
    };
    inside('"').or_else(|| inside('\''))
}
