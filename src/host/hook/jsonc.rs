//! Editing a JSON file that may have comments, without touching any other byte of it.
//!
//! `jsonc-parser` reads the file into a concrete syntax tree, in which every comma, comment, space
//! and line break is a node. An edit changes the list of one container's children, and prints the
//! tree again. The crate's own `append` and `remove` are not used, because they reformat the
//! container and drop nearby comments. Here, removing what was appended gives back the same file.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstNode, CstRootNode};
use jsonc_parser::errors::ParseError;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::engine::wire::{JsonError, validate_json};

const BYTE_ORDER_MARK: char = '\u{feff}';
const DEFAULT_INDENT: &str = "  ";

/// The text of a file that holds one JSON object, and that object.
pub(super) struct JsoncDocument {
    text: String,
    value: Value,
    has_comments: bool,
}

/// One step of the way from the top of a document to a value in it.
#[derive(Clone, Copy)]
pub(super) enum PathStep<'a> {
    Key(&'a str),
    Index(usize),
}

/// Why a document can't be read or edited.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JsoncError {
    #[error("{0}")]
    Syntax(#[from] ParseError),
    /// The file is something looser than JSON with comments. For example, it has a trailing comma.
    #[error("{0}")]
    NotJson(#[from] serde_json::Error),
    /// A key stands twice in an object, or the nesting is too deep.
    #[error("{0}")]
    Invalid(#[from] JsonError),
    /// Parsers disagree on whether such a comment goes on, so an edit after it might not be seen.
    #[error("a `//` comment ends in a carriage return without a line feed")]
    AmbiguousComment,
    #[error("it doesn't hold an object")]
    NotAnObject,
    #[error("it doesn't hold the value that was to be changed")]
    PathNotFound,
}

impl JsoncDocument {
    pub fn parse(text: String) -> Result<Self, JsoncError> {
        // The tree's parser accepts much that no host does, so serde has the last word on syntax.
        let plain_json = blank_out_comments(&parse_tree(&text)?)?;
        let value: Value = serde_json::from_str(&plain_json)?;
        if !value.is_object() {
            return Err(JsoncError::NotAnObject);
        }
        validate_json(plain_json.as_bytes())?;

        let has_comments =
            text.trim_start_matches(BYTE_ORDER_MARK).trim_start() != plain_json.trim_start();
        Ok(Self { text, value, has_comments })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn has_comments(&self) -> bool {
        self.has_comments
    }

    pub fn has_byte_order_mark(&self) -> bool {
        self.text.starts_with(BYTE_ORDER_MARK)
    }

    /// Adds a last member to the object at `path`. Without a `key`, it adds a last item to the
    /// array at `path`. The new text has the file's own indentation and line endings.
    pub fn append(
        &mut self,
        path: &[PathStep<'_>],
        key: Option<&str>,
        value: &Value,
    ) -> Result<(), JsoncError> {
        let tree = parse_tree(&self.text)?;
        let container = find_node(&tree, path).ok_or(JsoncError::PathNotFound)?;
        let item_text = self.format_item(path.len() + 1, key, value)?;

        // The new text goes directly after the last item, so whatever followed that item, such as
        // a comment or the closing bracket's line, now follows the new one.
        let mut pieces = child_texts(&container);
        match items_of(&container).last() {
            Some(last_item) => pieces.insert(last_item.child_index() + 1, format!(",{item_text}")),
            None => pieces.insert(1, item_text + &self.line_break(path.len())),
        }

        *self = Self::parse(print_with_replacement(container, pieces.concat()))?;
        Ok(())
    }

    /// Removes the value at `path`, with its key and one comma. All comments around it stay.
    pub fn remove(&mut self, path: &[PathStep<'_>]) -> Result<(), JsoncError> {
        let tree = parse_tree(&self.text)?;
        let (last_step, outer_path) = path.split_last().ok_or(JsoncError::PathNotFound)?;
        let container = find_node(&tree, outer_path).ok_or(JsoncError::PathNotFound)?;
        let item = find_item(&container, *last_step).ok_or(JsoncError::PathNotFound)?;

        let children = container.children();
        let item_index = item.child_index();
        let closing_index = children.len() - 1;
        let comma_before = (0..item_index).rfind(|index| children[*index].is_comma());
        let comma_after = (item_index..closing_index).find(|index| children[*index].is_comma());

        let mut pieces = child_texts(&container);
        pieces[item_index].clear();
        if let Some(comma_index) = comma_before.or(comma_after) {
            pieces[comma_index].clear();
        }

        // The space before the item goes with it, and so does the space after an only item. A gap
        // that holds a comment stays whole, because its line break may be what ends the comment.
        let gap_before = comma_before.unwrap_or(0) + 1..item_index;
        let mut gaps = vec![gap_before];
        if comma_before.is_none() && comma_after.is_none() {
            gaps.push(item_index + 1..closing_index);
        }
        for gap in gaps {
            if !children[gap.clone()].iter().any(CstNode::is_comment) {
                pieces[gap].fill(String::new());
            }
        }

        *self = Self::parse(print_with_replacement(container, pieces.concat()))?;
        Ok(())
    }

    /// Prints an item for a container `depth` levels down, beginning with a line break.
    fn format_item(
        &self,
        depth: usize,
        key: Option<&str>,
        value: &Value,
    ) -> serde_json::Result<String> {
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        let mut printed = Vec::new();
        value.serialize(&mut Serializer::with_formatter(&mut printed, formatter))?;

        let label = key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        let item = format!("\n{label}{}", String::from_utf8_lossy(&printed));
        Ok(item.replace('\n', &self.line_break(depth)))
    }

    /// A line ending in the file's own style, and the indentation for `depth` levels.
    fn line_break(&self, depth: usize) -> String {
        let line_ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{line_ending}{}", self.indent_unit().repeat(depth))
    }

    /// One level of indentation, which is taken to be the space before the first indented key.
    fn indent_unit(&self) -> &str {
        let mut before_quotes = self.text.lines().filter_map(|line| Some(line.split_once('"')?.0));
        let indent = before_quotes.find(|text| !text.is_empty() && text.trim().is_empty());
        indent.unwrap_or(DEFAULT_INDENT)
    }
}

fn parse_tree(text: &str) -> Result<CstRootNode, ParseError> {
    CstRootNode::parse(text, &ParseOptions::default())
}

/// Prints the tree with spaces for its comments and byte order marks. Every other byte keeps its
/// line and column, so that an error points to the right place in the file.
fn blank_out_comments(tree: &CstRootNode) -> Result<String, JsoncError> {
    let mut output = String::new();
    let mut stack: Vec<CstNode> = tree.children().into_iter().rev().collect();

    while let Some(node) = stack.pop() {
        if matches!(node, CstNode::Container(_)) {
            stack.extend(node.children().into_iter().rev());
        } else if let Some(comment) = node.as_comment() {
            if comment.is_line_comment() && !is_followed_by_line_feed(&node) {
                return Err(JsoncError::AmbiguousComment);
            }
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            output.extend(node.to_string().bytes().map(blank));
        } else if node.is_whitespace() {
            output.push_str(&node.to_string().replace(BYTE_ORDER_MARK, "   "));
        } else {
            output.push_str(&node.to_string());
        }
    }
    Ok(output)
}

/// Whether `node` is followed by `\n` or `\r\n`, or by nothing at all.
fn is_followed_by_line_feed(node: &CstNode) -> bool {
    node.next_sibling().is_none_or(|next| next.to_string().ends_with('\n'))
}

/// Follows `path` to a value.
fn find_node(tree: &CstRootNode, path: &[PathStep<'_>]) -> Option<CstNode> {
    let mut node = tree.value()?;
    for step in path {
        let item = find_item(&node, *step)?;
        node = match item.as_object_prop() {
            Some(member) => member.value()?,
            None => item,
        };
    }
    Some(node)
}

/// Finds an item of an array, or a member of an object together with its key.
fn find_item(container: &CstNode, step: PathStep<'_>) -> Option<CstNode> {
    match step {
        PathStep::Key(key) => container.as_object()?.get(key).map(CstNode::from),
        PathStep::Index(index) => container.as_array()?.elements().into_iter().nth(index),
    }
}

/// The members of an object, or the items of an array.
fn items_of(container: &CstNode) -> Vec<CstNode> {
    container.children_exclude_trivia_and_tokens()
}

/// The text of each child. For an object or an array, the first and last are its brackets.
fn child_texts(container: &CstNode) -> Vec<String> {
    container.children().iter().map(CstNode::to_string).collect()
}

/// Prints the whole tree that `node` is in, with `text` in the node's place.
fn print_with_replacement(mut node: CstNode, mut text: String) -> String {
    while let Some(parent) = node.parent() {
        let parent = CstNode::from(parent);
        let mut pieces = child_texts(&parent);
        pieces[node.child_index()] = text;

        text = pieces.concat();
        node = parent;
    }
    text
}
