//! Hides passwords in text that is about to be shown, logged or kept.
//!
//! The text need not parse: a comment or a mistyped command holds a password as easily as a good
//! one. Where it is unclear how far a password reaches, too much is hidden.

use std::ops::Range;

use crate::cursor::{Cursor, line_length, value_length};
use crate::login::LOGIN_KEYWORDS;
use crate::suggest::closest;

const MASK: &str = "******";

/// `text` with `******` in place of what follows PASSWORD or TOKEN, of `password=` settings, and
/// of the passwords in `user:password@host` and `USERID user/password`.
pub fn mask_secrets(text: &str) -> String {
    let mut secrets = named_secrets(text);
    secrets.extend(url_passwords(text));
    secrets.sort_by_key(|secret| secret.start);

    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;

    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        if secret.start >= copied {
            masked.push_str(&text[copied..secret.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(secret.end);
    }
    masked + &text[copied..]
}

/// The secrets that a word before them announces.
fn named_secrets(text: &str) -> Vec<Range<usize>> {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    let mut secrets = Vec::new();
    let mut at = 0;

    while let Some(gap) = text[at..].find(is_letter) {
        let start = at + gap;
        at = text[start..].find(|c| !is_letter(c)).map_or(text.len(), |length| start + length);
        let (word, after) = (text[start..at].to_ascii_uppercase(), &text[at..]);

        let secret = if announces_secret(&word) && !text[..start].ends_with(['.', '@', '/']) {
            secret_after_keyword(after)
        } else if word == "USERID" {
            password_after_slash(after)
        } else {
            None
        };
        if let Some(secret) = secret {
            secrets.push(at + secret.start..at + secret.end);
            // A secret that is spelled like a keyword may be one, with the real secret after it.
            if !announces_secret(&after[secret.clone()].to_ascii_uppercase()) {
                at += secret.end;
            }
        }
    }
    secrets
}

fn announces_secret(word: &str) -> bool {
    ["TOKEN", "PWD", "PASSWD"].contains(&word)
        || word.ends_with("PASSWORD")
        || (word.starts_with('P') && closest(word, ["PASSWORD"]).is_some())
}

fn secret_after_keyword(after: &str) -> Option<Range<usize>> {
    let value = match after.trim_start_matches([' ', '\t']).strip_prefix(['=', ':']) {
        Some(value) => value.trim_start_matches([' ', '\t']),
        None if after.trim_start_matches([' ', '\t']).starts_with("--") => after.trim_start(),
        None if after.starts_with(|c: char| c.is_whitespace() || ",&'\"".contains(c)) => {
            Cursor::new(after).rest()
        }
        None => return None,
    };
    let start = after.len() - value.len();
    let length = value_length(value, LOGIN_KEYWORDS).unwrap_or_else(|| line_length(value));

    Some(start..start + length)
}

fn password_after_slash(after: &str) -> Option<Range<usize>> {
    let value = Cursor::new(after).rest();
    let start = after.len() - value.len();
    let userid = &value[..value_length(value, LOGIN_KEYWORDS)?];
    let slash = userid.find(['/', '@', ':']).filter(|at| userid[*at..].starts_with('/'))?;

    Some(start + slash + 1..start + userid.rfind('@').unwrap_or(userid.len()))
}

/// On each line, the text from the colon after a user's name to the last `@` of the address.
fn url_passwords(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut line_start = 0;

    for line in text.split_inclusive('\n') {
        let last_at_sign = line.rfind('@');
        let mut start = 0;

        for piece in line.split_inclusive(char::is_whitespace) {
            let address = piece.trim_end();
            let authority = address.find("://").map(|at| at + "://".len());
            let user = authority.unwrap_or(0);

            if let Some(colon) = address[user..].find(':').map(|at| user + at + 1) {
                let own_at_sign = address.rfind('@').filter(|at| *at >= colon);
                let after_host = address[user..colon].contains(['@', '[', '/', '?']);

                // A password with a space in it goes on into the pieces that follow.
                let end = if authority.is_some() && !after_host && !is_port(&address[colon..]) {
                    let quoted = address.starts_with(['"', '\'']);
                    let line_at_sign = last_at_sign.filter(|at| *at >= start + colon);
                    own_at_sign
                        .filter(|_| !quoted)
                        .map(|at| start + at)
                        .or(line_at_sign)
                        .or(Some(start + address.len()))
                } else {
                    own_at_sign.map(|at| start + at)
                };
                secrets.extend(end.map(|end| line_start + start + colon..line_start + end));
            }
            start += piece.len();
        }
        line_start += line.len();
    }
    secrets
}

fn is_port(text: &str) -> bool {
    let after = text.trim_start_matches(|c: char| c.is_ascii_digit());
    after.len() < text.len() && after.chars().next().is_none_or(|c| "/?,;'\"".contains(c))
}
