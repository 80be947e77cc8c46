//! Converts an op's arguments from the text that a person types to JSON, for `opgate send` and
//! `opgate top`.
//!
//! The op's declaration gives each argument its type. So `turns=5` becomes a number, but `goal=5`
//! becomes a string if `goal` is declared as text.

use serde::{Serialize, Serializer};

use crate::base::value::Type;
use crate::base::value::path::{self, BaseDirs};
use crate::cli::options::cwd_and_home;
use crate::control::service::Json;
use crate::engine::policy::Policy;
use crate::engine::wire::unquoted_text_to_json;

/// One argument of an op, as the user typed it.
pub(in crate::cli) struct TypedArgument<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

#[derive(Debug, thiserror::Error)]
#[error("`{word}` is no argument: write NAME=VALUE, and give a session or a selector but not both")]
pub(super) struct OpArgumentError {
    word: String,
}

impl<'a> TypedArgument<'a> {
    /// Parses `NAME=VALUE`.
    pub(super) fn parse(word: &'a str) -> Result<Self, OpArgumentError> {
        match word.split_once('=') {
            Some((name, value)) => Ok(Self { name, value }),
            None => Err(OpArgumentError { word: word.to_owned() }),
        }
    }
}

/// The members of a JSON object, in order. Unlike a map, it keeps a name that is given twice, so
/// that the policy refuses the op instead of using only one of the values.
struct OrderedMembers<'a>(Vec<(&'a str, Json)>);

impl Serialize for OrderedMembers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Returns the arguments as a JSON object. An argument whose type isn't known becomes a string.
pub(in crate::cli) fn arguments_to_json(
    policy: Option<&Policy>,
    op_name: &str,
    arguments: &[TypedArgument<'_>],
) -> Result<Json, serde_json::Error> {
    let (cwd, home) = cwd_and_home();
    let base_dirs = BaseDirs { cwd: cwd.as_deref(), home: home.as_deref() };

    let mut members = Vec::new();
    for &TypedArgument { name, value } in arguments {
        let declared_type = policy.and_then(|policy| parameter_type(policy, op_name, name));
        let ty = declared_type.unwrap_or(&Type::Text);

        // The user means a relative path from this process's folder, which the session can't know.
        let json_text = if *ty.non_optional() == Type::Path
            && !value.is_empty()
            && let Ok(absolute_path) = path::to_absolute(value, base_dirs)
        {
            unquoted_text_to_json(&absolute_path, ty)
        } else {
            unquoted_text_to_json(value, ty)
        };
        members.push((name, json_text.parse()?));
    }

    Ok(serde_json::value::to_raw_value(&OrderedMembers(members))?.into())
}

fn parameter_type<'p>(policy: &'p Policy, op_name: &str, parameter: &str) -> Option<&'p Type> {
    let op_id = *policy.names.ops.get(op_name)?;
    let parameters = &policy[op_id].parameters;
    let (_, ty) = &parameters.fields[parameters.index_of(parameter)?];
    Some(ty)
}
