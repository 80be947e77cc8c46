//! `tool` declarations, drafted from a server's own schemas.
//!
//! What a tool does to which argument is a guess, from names and from the server's annotations. So
//! a draft holds no rule: by itself it passes nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;

use serde_json::Value;

use super::listing::{ListingError, list_tools};
use super::message::quote;
use crate::analysis::risk::words;
use crate::base::diagnostic::printable;
use crate::engine::parts::PartKind;

const PATH_WORDS: &str = "path paths file files filename filenames filepath filepaths dir dirs \
                          directory directories folder folders cwd workdir";
/// These name the folder that a tool's other paths start from.
const BASE_WORDS: &str = "repo repository root base cwd workdir working";
const SOURCE_WORDS: &str = "source src from old input";
const DESTINATION_WORDS: &str = "destination dest dst to new target output";
const MOVE_WORDS: &str = "move rename mv";
const COPY_WORDS: &str = "copy cp";
const DELETE_WORDS: &str = "delete remove rm rmdir unlink trash";
const LINE_WIDTH: usize = 100;
const DEEPEST_TYPE: usize = 8;

/// One tool of a server, as policy text.
#[derive(Debug)]
#[non_exhaustive]
pub struct DraftedTool {
    /// As a rule must spell it.
    pub name: String,
    /// With a comment before it, and a newline at its end.
    pub declaration: String,
}

/// Starts the MCP server whose command line is `server`, drafts a declaration for each tool that
/// it lists, and ends it. No tool is called.
pub fn draft_tools(server: &[OsString]) -> Result<Vec<DraftedTool>, ListingError> {
    let mut seen = BTreeSet::new();
    let tools = list_tools(server)?;
    let named = tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool)));
    let distinct = named.filter(|(name, _)| seen.insert(*name));
    Ok(distinct.map(|(name, tool)| Tool::new(name, tool).draft()).collect())
}

struct Tool<'a> {
    name: &'a str,
    listed: &'a Value,
    schema: &'a Value,
    is_read_only: bool,
    is_closed_world: bool,
}

struct Argument {
    name: String,
    ty: String,
    is_optional: bool,
    is_base: bool,
    verbs: &'static [&'static str],
}

impl<'a> Tool<'a> {
    fn new(name: &'a str, listed: &'a Value) -> Self {
        let hints = &listed["annotations"];
        let (is_read_only, is_closed_world) =
            (hints["readOnlyHint"] == true, hints["openWorldHint"] == false);
        Self { name, listed, schema: &listed["inputSchema"], is_read_only, is_closed_world }
    }

    fn draft(&self) -> DraftedTool {
        let name = label(self.name);
        let arguments = self.arguments();
        let field = |it: &Argument| {
            format!("{}: {}{}", it.name, it.ty, if it.is_optional { "?" } else { "" })
        };
        let fields = arguments.iter().map(field).chain(self.is_open().then(|| "..".into()));
        let fields = Vec::from_iter(fields);
        let acts = arguments
            .iter()
            .flat_map(|it| it.verbs.iter().map(|verb| format!("{verb} {}", it.name)));
        let acts = Vec::from_iter(acts).join(", ");
        let is_whole_story = self.is_closed_world
            && !arguments
                .iter()
                .any(|it| it.verbs == ["runs"] || (it.is_base && !self.is_read_only));
        let acts = match (acts.is_empty(), is_whole_story) {
            (true, _) => String::new(),
            (false, true) => format!(" only {acts}"),
            (false, false) => format!(" {acts}"),
        };
        let mut declaration = format!("tool {name}({}){acts}\n", fields.join(", "));
        if declaration.len() > LINE_WIDTH && !fields.is_empty() {
            declaration = format!("tool {name}(\n  {}\n){acts}\n", fields.join(",\n  "));
        }
        DraftedTool { name, declaration: self.comment() + &declaration }
    }

    fn comment(&self) -> String {
        let claim = match self.is_read_only {
            true => "read-only",
            false if self.listed["annotations"]["destructiveHint"] == false => "not destructive",
            false => "may be destructive",
        };
        let description = self.listed["description"].as_str().unwrap_or_default().trim();
        let sentence = description.lines().next().and_then(|line| line.split(". ").next());
        let sentence = printable(sentence.unwrap_or_default().trim_end_matches('.'));
        let shown = &sentence[..sentence.floor_char_boundary(LINE_WIDTH - 32)];
        let end = if shown.len() < sentence.len() {
            "… "
        } else if shown.is_empty() {
            ""
        } else {
            ". "
        };
        format!("# {shown}{end}Hinted: {claim}.\n")
    }

    /// Whether the schema allows arguments that it doesn't list. One that is silent counts as
    /// closed, so that an argument which a later server adds is refused until it is declared.
    fn is_open(&self) -> bool {
        let widens = |key: &&str| self.schema.get(key).is_some_and(|it| *it != false);
        let keys = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];
        let lists_none = !self.schema["properties"].is_object();
        keys.iter().any(widens) || (lists_none && self.schema["additionalProperties"] != false)
    }

    fn arguments(&self) -> Vec<Argument> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        let mut arguments =
            Vec::from_iter(properties.map(|(name, schema)| self.argument(name, schema)));
        if arguments.iter().any(|it| it.is_base) {
            // These start from that folder, and a declaration has no way to say so.
            for other in arguments.iter_mut().filter(|it| !it.is_base && it.ty.contains("path")) {
                (other.ty, other.verbs) = (other.ty.replace("path", "text"), &[]);
            }
        }
        arguments
    }

    fn argument(&self, name: &str, schema: &Value) -> Argument {
        let (mut ty, is_nullable) = self.type_of(schema, 0);
        let is_required =
            self.schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let is_free_text = matches!(ty.as_str(), "text" | "[text]") && schema.get("enum").is_none();
        let last = words::split(name).last().unwrap_or_default();
        let carries = has_word(self.name, MOVE_WORDS) || has_word(self.name, COPY_WORDS);
        let is_end = has_word(&last, SOURCE_WORDS) || has_word(&last, DESTINATION_WORDS);
        let is_link = schema["format"] == "uri" || has_word(&last, "url urls uri uris");
        let is_path = is_free_text
            && !is_link
            && (has_word(&last, PATH_WORDS)
                || (has_word(name, "file") && last == "name")
                || (is_end && carries && has_word(self.name, PATH_WORDS)));
        let verbs: &[&str] = match () {
            () if is_path => self.path_verbs(name),
            () if is_free_text && is_link => &["fetches"],
            () if is_free_text && ty == "text" && has_word(&last, "command cmd") => &["runs"],
            () => &[],
        };
        if is_path {
            ty = ty.replace("text", "path");
        }
        let is_base = is_path && has_word(name, BASE_WORDS);
        Argument { name: label(name), ty, is_optional: is_nullable || !is_required, is_base, verbs }
    }

    fn path_verbs(&self, argument: &str) -> &'static [&'static str] {
        let is_source = has_word(argument, SOURCE_WORDS);
        if has_word(self.name, DELETE_WORDS) && !has_word(argument, BASE_WORDS) {
            &["deletes"]
        } else if has_word(self.name, MOVE_WORDS) && !has_word(argument, DESTINATION_WORDS) {
            &["reads", "deletes"]
        } else if self.is_read_only || (is_source && has_word(self.name, COPY_WORDS)) {
            &["reads"]
        } else if self.is_closed_world {
            &["writes"]
        } else {
            &["reads", "writes"]
        }
    }

    /// The type that takes all that `schema` allows but `null`, and whether it allows that too.
    fn type_of(&self, schema: &Value, depth: usize) -> (String, bool) {
        let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let inner = |schema: &Value| self.type_of(schema, depth + 1);
        let named = |name: &Value| match name.as_str().unwrap_or_default() {
            "null" => (String::new(), true),
            "string" => ("text".into(), false),
            "integer" => ("int".into(), false),
            "number" => ("decimal".into(), false),
            "boolean" => ("bool".into(), false),
            "array" => match inner(&schema["items"]) {
                (item, false) if item != "json" => (format!("[{item}]"), false),
                _ => ("json".into(), false),
            },
            _ => ("json".into(), false),
        };
        let all: Vec<(String, bool)> = match (pointer, choices, &schema["type"]) {
            _ if depth > DEEPEST_TYPE => Vec::new(),
            (Some(pointer), ..) => Vec::from_iter(self.schema.pointer(pointer).map(inner)),
            (_, Some(choices), Value::Null) if depth <= 1 => choices.iter().map(inner).collect(),
            (.., Value::Array(names)) if names.len() <= 2 => names.iter().map(named).collect(),
            (.., name) => vec![named(name)],
        };
        let is_nullable =
            schema["nullable"] == true || all.iter().any(|(_, is_nullable)| *is_nullable);
        let mut types: BTreeSet<String> =
            all.into_iter().map(|(ty, _)| ty).filter(|ty| !ty.is_empty()).collect();
        match (types.pop_first(), types.is_empty()) {
            (Some(ty), true) => (ty, is_nullable),
            (None, _) if is_nullable && depth > 0 => (String::new(), true),
            _ => ("json".into(), is_nullable),
        }
    }
}

fn has_word(name: &str, among: &str) -> bool {
    words::split(name).any(|word| among.split(' ').any(|it| it == word))
}

/// A name as the language must spell it, in a declaration or among a rule's targets.
fn label(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_taken =
        PartKind::ALL.iter().any(|kind| kind.name() == name) || matches!(name, "any" | "op");
    if is_plain && !is_taken {
        return name.to_owned();
    }
    // JSON leaves some characters as they are that a terminal or an editor would act on.
    let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])).chars().eq([c]) {
        true => c.to_string(),
        false => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    quote(name).chars().map(escaped).collect()
}
