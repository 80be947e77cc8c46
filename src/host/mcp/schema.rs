//! Translating the JSON Schema of a tool's arguments into the types of the policy language.
//!
//! A type must accept every value that the schema allows, or the policy would refuse valid calls.
//! Wherever that is in doubt, the type is `json`.

use std::collections::BTreeSet;

use serde_json::Value;

/// How many arrays, `anyOf` or `oneOf` branches and references deep a schema is followed. This
/// bound also ends a cycle of `$ref`s.
const MAX_SCHEMA_DEPTH: usize = 8;
/// The depth down to which `anyOf` and `oneOf` are followed.
const MAX_BRANCH_DEPTH: usize = 1;
/// The longest list of types that is followed, such as `["string", "null"]`.
const MAX_LISTED_TYPES: usize = 2;
const ANY_JSON: &str = "json";

/// What a schema allows.
pub(super) struct SchemaType {
    /// The policy's type for the values other than `null`. It is `None` if there are no such
    /// values.
    non_null: Option<String>,
    pub is_nullable: bool,
}

impl SchemaType {
    /// Translates the schema of one argument. A `$ref` in it points into `root`, which is the
    /// schema of all the tool's arguments.
    pub fn of_argument(root: &Value, schema: &Value) -> Self {
        translate(root, schema, 0)
    }

    /// The type as a policy spells it, without the `?` of an optional one.
    pub fn name(&self) -> &str {
        self.non_null.as_deref().unwrap_or(ANY_JSON)
    }

    fn named(name: impl Into<String>) -> Self {
        Self { non_null: Some(name.into()), is_nullable: false }
    }
}

/// Whether a tool's schema allows arguments that it does not list.
///
/// A schema that lists its arguments and says no more counts as closed, although JSON Schema takes
/// it to be open. An argument that a later version of the server adds is then refused until the
/// policy declares it.
pub(super) fn allows_unlisted_arguments(root: &Value) -> bool {
    const WIDENING_KEYS: [&str; 6] =
        ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];

    let is_widened =
        WIDENING_KEYS.iter().any(|key| root.get(key).is_some_and(|value| *value != false));
    let lists_nothing = !root["properties"].is_object();
    is_widened || (lists_nothing && root["additionalProperties"] != false)
}

fn translate(root: &Value, schema: &Value, depth: usize) -> SchemaType {
    let alternatives = alternatives(root, schema, depth);
    let is_nullable = schema["nullable"] == true
        || alternatives.iter().any(|alternative| alternative.is_nullable);

    // The language has no union types, so alternatives that differ make `json`.
    let mut names: BTreeSet<String> =
        alternatives.into_iter().filter_map(|alternative| alternative.non_null).collect();
    let non_null = match names.len() {
        1 => names.pop_first(),
        0 if is_nullable => None,
        _ => Some(ANY_JSON.to_owned()),
    };
    SchemaType { non_null, is_nullable }
}

/// Lists the schema's alternative types. A valid value has one of them.
fn alternatives(root: &Value, schema: &Value, depth: usize) -> Vec<SchemaType> {
    if depth > MAX_SCHEMA_DEPTH {
        return Vec::new();
    }

    if let Some(pointer) = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#')) {
        let target = root.pointer(pointer);
        return target.map(|target| translate(root, target, depth + 1)).into_iter().collect();
    }

    // Branches are followed only near the top, and lists of types only if they are short. Otherwise
    // a small schema could take exponential time.
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array())
        && schema["type"].is_null()
        && depth <= MAX_BRANCH_DEPTH
    {
        return choices.iter().map(|choice| translate(root, choice, depth + 1)).collect();
    }

    let translate_name = |name| translate_type_name(root, schema, name, depth);
    match &schema["type"] {
        Value::Array(names) if names.len() <= MAX_LISTED_TYPES => {
            names.iter().map(translate_name).collect()
        }
        name => vec![translate_name(name)],
    }
}

/// Translates one value of a schema's `type`.
fn translate_type_name(root: &Value, schema: &Value, name: &Value, depth: usize) -> SchemaType {
    match name.as_str().unwrap_or_default() {
        "null" => SchemaType { non_null: None, is_nullable: true },
        "string" => SchemaType::named("text"),
        "integer" => SchemaType::named("int"),
        "number" => SchemaType::named("decimal"),
        "boolean" => SchemaType::named("bool"),
        "array" => {
            let item = translate(root, &schema["items"], depth + 1);
            if item.is_nullable || item.name() == ANY_JSON {
                SchemaType::named(ANY_JSON)
            } else {
                SchemaType::named(format!("[{}]", item.name()))
            }
        }
        _ => SchemaType::named(ANY_JSON),
    }
}
