//! Masking secrets before they are stored.
//!
//! A secret is known by the name that it is given or by its own shape. In text, a mask never covers
//! what a shell would act on, so that it can't hide a command from the person who approves a call.

use std::ops::Range;

use serde_json::Value;

use super::limits;

pub(super) const MASK: &str = "[redacted]";

/// How the name of a secret ends, in lower case and without `-` or `_`.
const NAMES: [&str; 17] = [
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
/// Words that come between a header's name and its secret.
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
/// How the keys of well-known services begin.
const PREFIXES: [&str; 23] = [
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
const SHORTEST_KEY: usize = 20;
/// Levels of JSON that a record keeps, well within what can be read back.
const DEEPEST: usize = 72;

/// Masks one of a record's fields and cuts it to size. Says whether that changed it.
pub(super) fn field(value: &mut Value) -> bool {
    let mut room = limits::MAX_FIELD_BYTES;
    secrets(value) | cut(value, &mut room, 0)
}

/// The same, for a line of prose.
pub(super) fn line(text: &mut String) {
    mask(text);
    text.truncate(text.floor_char_boundary(limits::MAX_FIELD_BYTES));
}

/// Masks the secrets in `value`, and says whether there were any.
pub(super) fn secrets(value: &mut Value) -> bool {
    within(value, false)
}

fn within(value: &mut Value, is_secret: bool) -> bool {
    match value {
        Value::String(text) if is_secret && !text.is_empty() => {
            MASK.clone_into(text);
            true
        }
        Value::Number(_) if is_secret => {
            *value = MASK.into();
            true
        }
        Value::String(text) => mask(text),
        Value::Array(items) => {
            let (mut any, mut follows_flag) = (false, false);
            for item in items {
                let is_flag =
                    item.as_str().is_some_and(|text| text.starts_with("--") && names_secret(text));
                any |= within(item, is_secret || follows_flag);
                follows_flag = is_flag;
            }
            any
        }
        Value::Object(members) => members.iter_mut().fold(false, |any, (name, member)| {
            within(member, is_secret || names_secret(name)) | any
        }),
        _ => false,
    }
}

fn names_secret(name: &str) -> bool {
    // Every word of every record comes here, so its end is folded once, in room for the longest name.
    let mut folded = [0; 16];
    let letters = name.bytes().rev().filter(|byte| !matches!(byte, b'-' | b'_'));
    for (place, letter) in folded.iter_mut().rev().zip(letters) {
        *place = letter.to_ascii_lowercase();
    }
    let ends_in =
        |end: &&str| end.as_bytes().last() == folded.last() && folded.ends_with(end.as_bytes());
    let is_folder = matches!(name, "PWD" | "OLDPWD" | "pwd");
    (NAMES.iter().any(ends_in) && !is_folder) || name.ends_with("_KEY") || name.ends_with("_PASS")
}

fn mask(text: &mut String) -> bool {
    let (mut masked, mut kept, mut at) = (String::new(), 0, 0);
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    while let Some(start) = text[at..].find(is_word).map(|offset| at + offset) {
        at = text[start..].find(|c| !is_word(c)).map_or(text.len(), |length| start + length);
        if let Some(secret) = secret_at(text, start..at).filter(|secret| !secret.is_empty()) {
            masked.extend([&text[kept..secret.start], MASK]);
            (kept, at) = (secret.end, secret.end);
        }
    }
    if kept > 0 {
        masked.push_str(&text[kept..]);
        *text = masked;
    }
    kept > 0
}

/// The secret that `word` is, or that it introduces.
fn secret_at(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (name, rest) = (&text[word.clone()], &text[word.end..]);
    let run = |from: usize, fits: fn(char) -> bool| {
        from..text[from..].find(|c| !fits(c)).map_or(text.len(), |length| from + length)
    };
    if name.len() >= SHORTEST_KEY && PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return Some(run(word.start, |c| c.is_ascii_alphanumeric() || "_-.".contains(c)));
    }
    if name == "KEY-----"
        && text[..word.start].ends_with("PRIVATE ")
        && rest.starts_with(['\n', '\r', '\\'])
    {
        return Some(key_block(text, word.end));
    }
    if rest.starts_with("://") {
        let authority = run(word.end + 3, |c| is_inert(c) && !"/?#".contains(c));
        let user = text[authority.clone()].rsplit_once('@')?.0;
        return Some(authority.start + user.find(':')? + 1..authority.start + user.len());
    }
    if matches!(name, "-u" | "--user") && rest.starts_with(' ') {
        let pair = value_at(text, word.end + 1);
        let (user, password) = text[pair.clone()].split_once(':')?;
        let is_ids = password.bytes().all(|byte| byte.is_ascii_digit());
        return (!is_ids && !password.starts_with('/'))
            .then(|| pair.start + user.len() + 1..pair.end);
    }
    let is_bearer = name == "Bearer";
    if !is_bearer && !names_secret(name) {
        return None;
    }
    let after = rest.strip_prefix(['"', '\'']).unwrap_or(rest).trim_start_matches(' ');
    let value = match after.strip_prefix(['=', ':']) {
        // After `NAME=` and a space, a shell runs the next word.
        Some(value) if rest.starts_with('=') => value,
        Some(value) => value.trim_start_matches(' '),
        None if (is_bearer || name.starts_with("--"))
            && rest.starts_with(' ')
            && !after.starts_with('-') =>
        {
            after
        }
        None => return None,
    };
    let secret = value_at(text, text.len() - value.len());
    let is_scheme = SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(&text[secret.clone()]));
    Some(if is_scheme && text[secret.end..].starts_with(' ') {
        value_at(text, secret.end + 1)
    } else {
        secret
    })
}

/// Whether a shell takes it as a plain part of a word.
fn is_inert(c: char) -> bool {
    !c.is_whitespace() && !"$`;&|<>()\"'\\".contains(c)
}

/// The word or the quoted text at `start`, as far as it is inert.
fn value_at(text: &str, start: usize) -> Range<usize> {
    let quote = text[start..].chars().next().filter(|c| matches!(c, '"' | '\''));
    let start = start + usize::from(quote.is_some());
    let word = text[start..].find(|c| !is_inert(c)).unwrap_or(text.len() - start);
    // The quote may be one that closes, so what follows it is taken whole only if it is plain words.
    let phrase = text[start..].find(|c| !is_inert(c) && c != ' ').filter(|_| word > 0);
    let phrase = phrase
        .filter(|length| quote.is_some_and(|quote| text[start + length..].starts_with(quote)));
    start..start + phrase.unwrap_or(word)
}

/// The lines of Base64 that follow the first line of a private key.
fn key_block(text: &str, start: usize) -> Range<usize> {
    let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
    let is_data = |line: &&str| {
        let line = line.trim_end_matches(['\r', '\n']);
        line.len().is_multiple_of(4)
            && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    let length: usize = text[start..].split_inclusive('\n').take_while(is_data).map(str::len).sum();
    start..start + text[start..start + length].trim_end().len()
}

fn cut(value: &mut Value, room: &mut usize, depth: usize) -> bool {
    // Every value takes some room, so that a long list of small ones is cut too.
    *room = room.saturating_sub(4);
    let mut changed = false;
    match value {
        Value::Array(_) | Value::Object(_) if depth >= DEEPEST => {
            (*value, changed) = ("…".into(), true);
        }
        Value::String(text) => {
            // One long text leaves room for those after it.
            let most = if text.len() > *room { *room / 2 } else { text.len() };
            if most < text.len() {
                let end = text.floor_char_boundary(most);
                (*text, changed) = (format!("{}… ({} bytes)", &text[..end], text.len()), true);
            }
            *room -= most;
        }
        Value::Array(items) => items.retain_mut(|item| {
            let fits = *room > 0;
            changed |= !fits || cut(item, room, depth + 1);
            fits
        }),
        Value::Object(members) => members.retain(|name, member| {
            let fits = *room > name.len();
            *room = room.saturating_sub(name.len());
            changed |= !fits || cut(member, room, depth + 1);
            fits
        }),
        _ => {}
    }
    changed
}
