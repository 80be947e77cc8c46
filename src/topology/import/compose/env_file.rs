//! The syntax of env files such as `.env`, which set one variable in each statement.

/// One `NAME=value`, or a bare `NAME`.
pub(super) struct EnvStatement<'a> {
    pub name: &'a str,
    pub value: EnvValue,
}

/// The value in an [`EnvStatement`], without its quotes and escapes.
pub(super) enum EnvValue {
    /// The name stands alone, so the value comes from the surrounding environment.
    Inherited,
    /// The value was in single quotes, so `$` stands for itself.
    Literal(String),
    /// The value may refer to other variables.
    Template(String),
}

/// Why a line of an env file can't be read. The messages quote nothing, since it may be a secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum EnvSyntaxError {
    #[error("expected `NAME=value` on this line")]
    NotAnAssignment,
    #[error("a quote on this line is never closed")]
    UnclosedQuote,
}

/// Takes one statement off the start of `input`, or a comment, for which it returns `None`. A value
/// in quotes may go on for several lines.
pub(super) fn take_statement<'a>(
    input: &mut &'a str,
) -> Result<Option<EnvStatement<'a>>, EnvSyntaxError> {
    let text = input.strip_prefix("export ").unwrap_or(input);
    let (line, after_line) = text.split_once('\n').unwrap_or((text, ""));
    *input = after_line;
    if line.starts_with('#') {
        return Ok(None);
    }

    let assignment = line.split_once(['=', ':']);
    let name = assignment.map_or(line, |(name, _)| name).trim();
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-[]".contains(c)) {
        return Err(EnvSyntaxError::NotAnAssignment);
    }
    let Some((_, rest_of_line)) = assignment else {
        return Ok(Some(EnvStatement { name, value: EnvValue::Inherited }));
    };

    let value_start = line.len() - rest_of_line.trim_start().len();
    let value = if let Some(quoted) = text[value_start..].strip_prefix('"') {
        *input = quoted;
        EnvValue::Template(take_quoted(input, '"')?)
    } else if let Some(quoted) = text[value_start..].strip_prefix('\'') {
        *input = quoted;
        EnvValue::Literal(take_quoted(input, '\'')?)
    } else {
        let before_comment = rest_of_line.split_once(" #").map_or(rest_of_line, |(value, _)| value);
        EnvValue::Template(before_comment.trim().to_owned())
    };
    Ok(Some(EnvStatement { name, value }))
}

/// Takes a value and its closing `quote` off `input`, which starts after the opening quote.
fn take_quoted(input: &mut &str, quote: char) -> Result<String, EnvSyntaxError> {
    let mut chars = input.chars();
    let mut value = String::new();
    loop {
        let character = chars.next().ok_or(EnvSyntaxError::UnclosedQuote)?;
        if character == quote {
            *input = chars.as_str();
            return Ok(value);
        }
        if character != '\\' {
            value.push(character);
            continue;
        }
        match chars.next() {
            // The value is only searched for hosts, so any white space will do.
            Some('n' | 'r' | 't') if quote == '"' => value.push(' '),
            // The value is expanded later, which turns `$$` into `$`.
            Some('$') if quote == '"' => value.push_str("$$"),
            escaped => value.extend(escaped),
        }
    }
}
