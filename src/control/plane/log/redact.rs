//! Masking secrets before they are stored in a record or shown in the inbox.
//!
//! A secret is recognised by the name that it is given, or by its own shape:
//!
//! | Before | After |
//! |---|---|
//! | `{"api_key": "abc"}` | `{"api_key": "[redacted]"}` |
//! | `TOKEN=abc make` | `TOKEN=[redacted] make` |
//! | `Authorization: Bearer abc` | `Authorization: Bearer [redacted]` |
//! | `https://ann:abc@host/` | `https://ann:[redacted]@host/` |
//! | `curl -u ann:abc` | `curl -u ann:[redacted]` |
//! | an API key of a well-known service, or the lines of a private key | `[redacted]` |
//!
//! Within text, a mask never covers a character that a shell would act on. Otherwise an agent could
//! hide a command from the person who approves its call, as in `TOKEN=$(rm -r ~)`.

use std::ops::Range;

use serde_json::Value;

/// The text that replaces a secret.
pub const MASK: &str = "[redacted]";

/// How the name of a secret ends, in lower case and without `-` or `_`.
const SECRET_NAME_ENDINGS: [&str; 17] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "secretkeybase",
];
/// Enough bytes for the longest of [`SECRET_NAME_ENDINGS`].
const MAX_ENDING_BYTES: usize = 16;

/// The words that come between the name of an HTTP header and its secret.
const AUTH_SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

/// How the API keys of well-known services begin. The last one begins a JSON Web Token.
const API_KEY_PREFIXES: [&str; 23] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "npm_",
    "pypi-",
    "hf_",
    "eyJ",
];
/// A shorter word is not taken for an API key, whatever its prefix.
const MIN_API_KEY_BYTES: usize = 20;

/// Masks the secrets in `value`, and returns whether there were any.
pub fn mask_secrets_in_json(value: &mut Value) -> bool {
    match value {
        Value::String(text) => mask_secrets_in_text(text),
        Value::Array(elements) => {
            // In the arguments of a command, a secret follows its flag: `["--token", "abc"]`.
            let mut found_any = false;
            let mut follows_secret_flag = false;
            for element in elements {
                let is_secret_flag = element
                    .as_str()
                    .is_some_and(|text| text.starts_with("--") && is_secret_name(text));
                found_any |= if follows_secret_flag {
                    mask_whole_value(element)
                } else {
                    mask_secrets_in_json(element)
                };
                follows_secret_flag = is_secret_flag;
            }
            found_any
        }
        Value::Object(members) => {
            let mut found_any = false;
            for (name, member) in members {
                found_any |= if is_secret_name(name) {
                    mask_whole_value(member)
                } else {
                    mask_secrets_in_json(member)
                };
            }
            found_any
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Masks every number and every string but the empty one, and returns whether there were any.
fn mask_whole_value(value: &mut Value) -> bool {
    let mask_child = |found_any: bool, child: &mut Value| mask_whole_value(child) || found_any;
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::String(text) if text.is_empty() => false,
        Value::String(_) | Value::Number(_) => {
            *value = MASK.into();
            true
        }
        Value::Array(elements) => elements.iter_mut().fold(false, mask_child),
        Value::Object(members) => members.values_mut().fold(false, mask_child),
    }
}

/// Masks the secrets in `text`, and returns whether there were any.
pub fn mask_secrets_in_text(text: &mut String) -> bool {
    let mut masked = String::new();
    let mut copied_up_to = 0;

    let mut position = 0;
    while let Some(distance) = text[position..].find(is_word_char) {
        let word = span_while(text, position + distance, is_word_char);
        position = word.end;

        if let Some(secret) = find_secret(text, word)
            && !secret.is_empty()
        {
            masked.extend([&text[copied_up_to..secret.start], MASK]);
            copied_up_to = secret.end;
            position = secret.end;
        }
    }

    if copied_up_to == 0 {
        return false;
    }
    masked.push_str(&text[copied_up_to..]);
    *text = masked;
    true
}

/// The span of the secret that the word at `word` begins or introduces.
fn find_secret(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let before = &text[..word.start];
    let after = &text[word.end..];

    if is_api_key(name) {
        // A JSON Web Token has several parts, with dots between them.
        return Some(span_while(text, word.start, |c| is_word_char(c) || c == '.'));
    }
    if name == "KEY-----" && before.ends_with("PRIVATE ") && after.starts_with(['\n', '\r', '\\']) {
        return Some(private_key_lines(text, word.end));
    }
    if after.starts_with("://") {
        return password_in_url(text, word.end + "://".len());
    }
    if matches!(name, "-u" | "--user") && after.starts_with(' ') {
        return password_after_user(text, word.end + 1);
    }
    if name == "Bearer" || is_secret_name(name) {
        return value_after_name(text, name, after);
    }
    None
}

fn is_api_key(word: &str) -> bool {
    word.len() >= MIN_API_KEY_BYTES
        && API_KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// Whether a key, a flag or a variable with this name holds a secret.
fn is_secret_name(name: &str) -> bool {
    // Every word of every record comes here, so the name's end is normalised without allocating. It
    // is written into the end of a buffer, in lower case and without `-` or `_`.
    let mut normalized = [0; MAX_ENDING_BYTES];
    let letters_from_end = name.bytes().rev().filter(|byte| !matches!(byte, b'-' | b'_'));
    for (slot, letter) in normalized.iter_mut().rev().zip(letters_from_end) {
        *slot = letter.to_ascii_lowercase();
    }

    // Comparing the last byte first rejects most endings cheaply.
    let has_secret_ending = SECRET_NAME_ENDINGS.iter().any(|ending| {
        ending.as_bytes().last() == normalized.last() && normalized.ends_with(ending.as_bytes())
    });
    let is_working_folder = matches!(name, "PWD" | "OLDPWD" | "pwd");
    (has_secret_ending && !is_working_folder) || name.ends_with("_KEY") || name.ends_with("_PASS")
}

/// The password in `user:password@host`, which begins at `start`.
fn password_in_url(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = span_while(text, start, |c| is_inert_in_shell(c) && !"/?#".contains(c));
    let (credentials, _host) = text[authority].rsplit_once('@')?;
    let colon = credentials.find(':')?;
    Some(start + colon + 1..start + credentials.len())
}

/// The password in `user:password`, which begins at `start`.
fn password_after_user(text: &str, start: usize) -> Option<Range<usize>> {
    let credentials = shell_value(text, start);
    let (user, password) = text[credentials.clone()].split_once(':')?;

    // `-u 1000:1000` gives a user and a group, and `-u https://host` gives a URL.
    let is_group_id = password.bytes().all(|byte| byte.is_ascii_digit());
    if is_group_id || password.starts_with('/') {
        return None;
    }
    Some(credentials.start + user.len() + 1..credentials.end)
}

/// The value in `NAME=value`, `"name": "value"`, `--name value` or `Bearer value`. `after_name` is
/// all of `text` that follows the name.
fn value_after_name(text: &str, name: &str, after_name: &str) -> Option<Range<usize>> {
    let after_quote = after_name.strip_prefix(['"', '\'']).unwrap_or(after_name);
    let after_spaces = after_quote.trim_start_matches(' ');
    let takes_next_word = (name == "Bearer" || name.starts_with("--"))
        && after_name.starts_with(' ')
        && !after_spaces.starts_with('-');

    let from_value = match after_spaces.strip_prefix(['=', ':']) {
        // No space is skipped here, because after `NAME=` and a space, a shell runs the next word.
        Some(after_separator) if after_name.starts_with('=') => after_separator,
        Some(after_separator) => after_separator.trim_start_matches(' '),
        None if takes_next_word => after_spaces,
        None => return None,
    };
    let value = shell_value(text, text.len() - from_value.len());

    // In `Authorization: Basic abc`, the secret is the word after the scheme.
    let is_scheme =
        AUTH_SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(&text[value.clone()]));
    if is_scheme && text[value.end..].starts_with(' ') {
        return Some(shell_value(text, value.end + 1));
    }
    Some(value)
}

/// The word or the quoted phrase at `start`, up to the first character that a shell would act on.
fn shell_value(text: &str, start: usize) -> Range<usize> {
    let Some(quote @ ('"' | '\'')) = text[start..].chars().next() else {
        return span_while(text, start, is_inert_in_shell);
    };

    // The quote may close an earlier one, and then what follows is not quoted at all. So a phrase
    // is taken whole only if it begins with a word and has only plain words up to the next quote.
    let first_word = span_while(text, start + 1, is_inert_in_shell);
    let phrase = span_while(text, start + 1, |c| is_inert_in_shell(c) || c == ' ');
    if !first_word.is_empty() && text[phrase.end..].starts_with(quote) {
        phrase
    } else {
        first_word
    }
}

/// The lines of Base64 after the first line of a private key in PEM format, which ends at
/// `header_end`.
fn private_key_lines(text: &str, header_end: usize) -> Range<usize> {
    let body = text[header_end..].trim_start_matches(['\r', '\n']);
    let start = text.len() - body.len();

    let base64_lines = body.split_inclusive('\n').take_while(|line| is_base64_line(line));
    let length: usize = base64_lines.map(str::len).sum();
    start..start + body[..length].trim_end().len()
}

fn is_base64_line(line: &str) -> bool {
    let line = line.trim_end_matches(['\r', '\n']);
    line.len().is_multiple_of(4)
        && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

/// The span from `start` up to the first character that `belongs` rejects.
fn span_while(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    let length = text[start..].find(|c| !belongs(c)).unwrap_or(text.len() - start);
    start..start + length
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Whether a shell takes the character as a plain part of a word.
fn is_inert_in_shell(c: char) -> bool {
    !c.is_whitespace() && !"$`;&|<>()\"'\\".contains(c)
}
