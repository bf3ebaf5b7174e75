//! The parts of a URL that may hold a secret.

use std::path::Path;

/// The `@` that ends a login, in what follows a URL's scheme. A password may hold an unescaped `/`,
/// which shows as a port that is no number, or an unescaped `@`.
pub(crate) fn login_end(rest: &str) -> Option<usize> {
    let authority = rest.split('/').next().unwrap_or(rest);
    let host = authority.rsplit(['@', ']']).next().unwrap_or(authority);
    let has_password = authority[..authority.rfind('@').unwrap_or(0)].contains(':');
    let is_sound =
        !has_password && host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    if is_sound { authority.rfind('@') } else { rest.rfind('@') }
}

/// A message in which no URL has a login or a query.
pub(crate) fn without_secrets(message: String) -> String {
    if !message.contains("://") {
        return message;
    }
    let ends_url = |letter: char| letter.is_whitespace() || letter == '"';
    let clean = |word: &str| {
        let url = word.trim_end_matches(|letter| ends_url(letter) || ":;,)'".contains(letter));
        shown(Path::new(url)) + &word[url.len()..]
    };
    message.split_inclusive(ends_url).map(clean).collect()
}

/// A source without the parts of a URL that can hold a secret.
pub(crate) fn shown(source: &Path) -> String {
    let text = source.to_string_lossy();
    match text.contains("://") {
        true => without_credentials(&text).split('?').take(1).collect(),
        false => text.into_owned(),
    }
}

/// A URL that names the same files. Only a web address has a query; in any other, `?` is part of a glob.
pub(crate) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let place = &rest[login_end(rest).map_or(0, |at| at + 1)..];
    let is_web = ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    format!(
        "{scheme}://{}",
        place.split_once('?').filter(|_| is_web).map_or(place, |(place, _)| place)
    )
}
