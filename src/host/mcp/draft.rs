//! Drafting a policy's `tool` declarations from an MCP server's own list of tools.
//!
//! A declaration gives each argument's type, and the *verbs* that say what the tool does to it:
//!
//! ```text
//! # Move or rename files. Hinted: may be destructive.
//! tool move_file(source: path, destination: path) reads source, deletes source, writes destination
//! ```
//!
//! The types come from the tool's schema. The verbs are guesses from the words in the names and
//! from the server's hints. So a draft holds no rule, and by itself it passes nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;

use serde_json::Value;

use super::listing::{ListingError, list_tools};
use super::message::quote;
use super::schema::{SchemaType, allows_unlisted_arguments};
use crate::analysis::risk::words;
use crate::base::diagnostic::printable;
use crate::engine::parts::PartKind;

// Each of these is a list of words, separated by spaces, to look for in a name.
const PATH_WORDS: &str = "path paths file files filename filenames filepath filepaths dir dirs \
                          directory directories folder folders cwd workdir";
/// These name a *base folder*, from which a tool's other paths start.
const BASE_FOLDER_WORDS: &str = "repo repository root base cwd workdir working";
const SOURCE_WORDS: &str = "source src from old input";
const DESTINATION_WORDS: &str = "destination dest dst to new target output";
const MOVE_WORDS: &str = "move rename mv";
const COPY_WORDS: &str = "copy cp";
const DELETE_WORDS: &str = "delete remove rm rmdir unlink trash";
const URL_WORDS: &str = "url urls uri uris";
const COMMAND_WORDS: &str = "command cmd";

const LINE_WIDTH: usize = 100;
/// How much of a tool's description fits in a comment, beside the hint.
const MAX_DESCRIPTION_BYTES: usize = LINE_WIDTH - 32;

/// One tool of a server, as policy text.
#[derive(Debug)]
#[non_exhaustive]
pub struct DraftedTool {
    /// The tool's name, spelled as a rule must spell it.
    pub name: String,
    /// The `tool` declaration, with a comment before it and a newline after it.
    pub declaration: String,
}

/// Starts the MCP server whose command line is `server`, drafts a declaration for each tool that it
/// lists, and kills it. No tool is called.
pub fn draft_tools(server: &[OsString]) -> Result<Vec<DraftedTool>, ListingError> {
    let listings = list_tools(server)?;

    let mut seen_names = BTreeSet::new();
    let mut drafts = Vec::new();
    for listing in &listings {
        if let Some(name) = listing["name"].as_str()
            && seen_names.insert(name)
        {
            drafts.push(ListedTool::new(name, listing).draft());
        }
    }
    Ok(drafts)
}

/// One entry of a server's `tools/list`.
struct ListedTool<'a> {
    name: &'a str,
    listing: &'a Value,
    /// The JSON Schema of the tool's arguments.
    schema: &'a Value,
    /// The server hints that the tool changes nothing.
    is_read_only: bool,
    /// The server hints that the tool reaches nothing outside the server's own domain.
    is_closed_world: bool,
}

/// One argument of a drafted declaration.
struct DraftedArgument {
    /// Spelled as the language needs it.
    name: String,
    type_name: String,
    is_optional: bool,
    is_base_folder: bool,
    verbs: &'static [&'static str],
}

impl<'a> ListedTool<'a> {
    fn new(name: &'a str, listing: &'a Value) -> Self {
        let hints = &listing["annotations"];
        Self {
            name,
            listing,
            schema: &listing["inputSchema"],
            is_read_only: hints["readOnlyHint"] == true,
            is_closed_world: hints["openWorldHint"] == false,
        }
    }

    fn draft(&self) -> DraftedTool {
        let name = spell_name(self.name);
        let arguments = self.arguments();
        let verb_clause = self.verb_clause(&arguments);

        let mut parameters = Vec::new();
        for argument in &arguments {
            let optional_mark = if argument.is_optional { "?" } else { "" };
            parameters.push(format!("{}: {}{optional_mark}", argument.name, argument.type_name));
        }
        if allows_unlisted_arguments(self.schema) {
            parameters.push("..".into());
        }

        let mut declaration = format!("tool {name}({}){verb_clause}\n", parameters.join(", "));
        if declaration.len() > LINE_WIDTH && !parameters.is_empty() {
            declaration = format!("tool {name}(\n  {}\n){verb_clause}\n", parameters.join(",\n  "));
        }
        DraftedTool { name, declaration: self.comment() + &declaration }
    }

    /// The part after the parameters, such as ` only reads path`. It is empty if there is no verb.
    fn verb_clause(&self, arguments: &[DraftedArgument]) -> String {
        let mut actions = Vec::new();
        for argument in arguments {
            actions.extend(argument.verbs.iter().map(|verb| format!("{verb} {}", argument.name)));
        }
        if actions.is_empty() {
            return String::new();
        }

        // `only` claims that the verbs are all that the tool does. That is too bold for a tool that
        // runs a command, or that changes unnamed files under a base folder.
        let hides_effects = |argument: &DraftedArgument| {
            argument.verbs == ["runs"] || (argument.is_base_folder && !self.is_read_only)
        };
        let is_complete = self.is_closed_world && !arguments.iter().any(hides_effects);
        let only = if is_complete { " only" } else { "" };
        format!("{only} {}", actions.join(", "))
    }

    /// A comment with the first sentence of the tool's description, and the server's hint.
    fn comment(&self) -> String {
        let hint = if self.is_read_only {
            "read-only"
        } else if self.listing["annotations"]["destructiveHint"] == false {
            "not destructive"
        } else {
            "may be destructive"
        };

        let description = self.listing["description"].as_str().unwrap_or_default().trim();
        let first_line = description.lines().next().unwrap_or_default();
        let sentence = first_line.split(". ").next().unwrap_or_default();
        let sentence = printable(sentence.trim_end_matches('.'));

        let shown = &sentence[..sentence.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let separator = if shown.len() < sentence.len() {
            "… "
        } else if shown.is_empty() {
            ""
        } else {
            ". "
        };
        format!("# {shown}{separator}Hinted: {hint}.\n")
    }

    fn arguments(&self) -> Vec<DraftedArgument> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        let mut arguments: Vec<_> =
            properties.map(|(name, schema)| self.argument(name, schema)).collect();

        // With a base folder, the other paths start from there. A declaration has no way to say so,
        // and the policy would resolve them wrongly, so they are declared as plain text.
        if arguments.iter().any(|argument| argument.is_base_folder) {
            for argument in &mut arguments {
                if !argument.is_base_folder && argument.type_name.contains("path") {
                    argument.type_name = argument.type_name.replace("path", "text");
                    argument.verbs = &[];
                }
            }
        }
        arguments
    }

    fn argument(&self, name: &str, schema: &Value) -> DraftedArgument {
        let schema_type = SchemaType::of_argument(self.schema, schema);
        let required_names = self.schema["required"].as_array();
        let is_required = required_names.is_some_and(|names| names.contains(&name.into()));

        let mut argument = DraftedArgument {
            name: spell_name(name),
            type_name: schema_type.name().to_owned(),
            is_optional: schema_type.is_nullable || !is_required,
            is_base_folder: false,
            verbs: &[],
        };

        // Only free text can be a URL, a path or a command.
        if !matches!(schema_type.name(), "text" | "[text]") || schema.get("enum").is_some() {
            return argument;
        }

        // The last word of a name says what it is: `file_url` is a URL, and `url_file` is a path.
        let last_word = words::split(name).last().unwrap_or_default();
        if schema["format"] == "uri" || has_word(&last_word, URL_WORDS) {
            argument.verbs = &["fetches"];
        } else if self.names_a_path(name, &last_word) {
            argument.type_name = argument.type_name.replace("text", "path");
            argument.is_base_folder = has_word(name, BASE_FOLDER_WORDS);
            argument.verbs = self.path_verbs(name);
        } else if schema_type.name() == "text" && has_word(&last_word, COMMAND_WORDS) {
            argument.verbs = &["runs"];
        }
        argument
    }

    fn names_a_path(&self, argument_name: &str, last_word: &str) -> bool {
        if has_word(last_word, PATH_WORDS)
            || (has_word(argument_name, "file") && last_word == "name")
        {
            return true;
        }

        // A `source` or a `destination` is a path only in a tool such as `move_file`.
        let is_endpoint =
            has_word(last_word, SOURCE_WORDS) || has_word(last_word, DESTINATION_WORDS);
        let moves_or_copies = has_word(self.name, MOVE_WORDS) || has_word(self.name, COPY_WORDS);
        is_endpoint && moves_or_copies && has_word(self.name, PATH_WORDS)
    }

    /// Guesses what the tool does to the path in the named argument.
    fn path_verbs(&self, argument_name: &str) -> &'static [&'static str] {
        let is_copy_source =
            has_word(self.name, COPY_WORDS) && has_word(argument_name, SOURCE_WORDS);

        if has_word(self.name, DELETE_WORDS) && !has_word(argument_name, BASE_FOLDER_WORDS) {
            &["deletes"]
        } else if has_word(self.name, MOVE_WORDS) && !has_word(argument_name, DESTINATION_WORDS) {
            &["reads", "deletes"]
        } else if self.is_read_only || is_copy_source {
            &["reads"]
        } else if self.is_closed_world {
            &["writes"]
        } else {
            // A tool that reaches the outside world might upload the file, as well as write it.
            &["reads", "writes"]
        }
    }
}

/// Whether any word of `name` is in `word_list`.
fn has_word(name: &str, word_list: &str) -> bool {
    words::split(name).any(|word| word_list.split(' ').any(|listed| listed == word))
}

/// Spells a name as the language needs it in a declaration or a rule: bare if it can be, and
/// otherwise in quotes.
fn spell_name(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_reserved =
        PartKind::ALL.iter().any(|kind| kind.name() == name) || matches!(name, "any" | "op");
    if is_identifier && !is_reserved {
        return name.to_owned();
    }

    // JSON leaves some characters unescaped that a terminal or an editor would act on.
    let mut spelled = String::new();
    for character in quote(name).chars() {
        if printable(character.encode_utf8(&mut [0; 4])).chars().eq([character]) {
            spelled.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            spelled.push_str(&format!("\\u{unit:04x}"));
        }
    }
    spelled
}
