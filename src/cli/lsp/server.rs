//! A language server for policies, on standard input and output.

use std::collections::BTreeSet;
use std::error::Error;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::diagnostics;
use super::documents::{self, Documents, Point, range};
use super::symbols::{self, Symbols};
use crate::engine::syntax;

type Failure = Box<dyn Error + Send + Sync>;

/// All that is read of any message's parameters.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    text_document: Document,
    #[serde(default)]
    content_changes: Vec<Change>,
    #[serde(default)]
    position: Point,
}

#[derive(Deserialize)]
struct Document {
    uri: String,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    text: String,
}

struct Server {
    connection: Connection,
    documents: Documents,
    /// The documents to check again. A change to one may bear on any that uses it.
    stale: BTreeSet<String>,
}

/// Serves until the editor leaves, and says whether it asked to shut down first.
pub(crate) fn serve() -> Result<bool, Failure> {
    const WHOLE_TEXT: u8 = 1;
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXT, "save": true },
        "documentFormattingProvider": true,
        "hoverProvider": true,
        "definitionProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
    }))?;
    let is_orderly =
        Server { connection, documents: Documents::default(), stale: BTreeSet::new() }.run()?;
    threads.join()?;
    Ok(is_orderly)
}

impl Server {
    fn run(mut self) -> Result<bool, Failure> {
        loop {
            // Checking waits for a pause in the typing.
            while self.connection.receiver.is_empty()
                && let Some(uri) = self.stale.pop_first()
            {
                let found =
                    self.documents.get(&uri).map(|open| diagnostics::of(&self.documents, open));
                let parameters = json!({ "uri": uri, "diagnostics": found.unwrap_or_default() });
                self.connection.sender.send(
                    Notification::new("textDocument/publishDiagnostics".into(), parameters).into(),
                )?;
            }
            match self.connection.receiver.recv() {
                Ok(Message::Request(request)) if self.connection.handle_shutdown(&request)? => {
                    return Ok(true);
                }
                Ok(Message::Request(request)) => {
                    self.connection.sender.send(self.respond(request).into())?
                }
                Ok(Message::Notification(notification)) => self.take(notification),
                Ok(Message::Response(_)) => {}
                Err(_) => return Ok(false),
            }
        }
    }

    fn take(&mut self, notification: Notification) {
        let Ok(Parameters { text_document, mut content_changes, .. }) =
            serde_json::from_value(notification.params)
        else {
            return;
        };
        let Document { uri, text } = text_document;
        match (
            notification.method.as_str(),
            text.or(content_changes.pop().map(|change| change.text)),
        ) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                self.documents.set(&uri, &text)
            }
            ("textDocument/didClose", _) => self.documents.close(&uri),
            ("textDocument/didSave", _) => {}
            _ => return,
        }
        self.stale.extend(self.documents.uris().chain([uri]));
    }

    fn respond(&self, Request { id, method, params }: Request) -> Response {
        let answer: fn(&Self, &documents::Open, Point) -> Value = match method.as_str() {
            "textDocument/formatting" => Self::format,
            "textDocument/hover" => Self::hover,
            "textDocument/definition" => Self::definition,
            "textDocument/completion" => Self::complete,
            _ => {
                return Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("`{method}` is not offered"),
                );
            }
        };
        match serde_json::from_value::<Parameters>(params) {
            Ok(it) => Response::new_ok(
                id,
                self.documents
                    .get(&it.text_document.uri)
                    .map(|open| answer(self, open, it.position)),
            ),
            Err(error) => Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
        }
    }

    fn format(&self, open: &documents::Open, _: Point) -> Value {
        let old = &open.source.text;
        let Ok(new) = syntax::format(&open.source.name, old) else { return Value::Null };
        let edit = (new != *old)
            .then(|| json!({ "range": range(&open.source, 0..old.len()), "newText": new }));
        edit.into_iter().collect()
    }

    fn hover(&self, open: &documents::Open, point: Point) -> Value {
        let symbols = Symbols::of(&self.documents, open);
        let text = symbols.at(point.offset(&open.source)).map(|symbol| symbols.describe(&symbol));
        text.map(|text| json!({ "contents": { "kind": "markdown", "value": text } })).into()
    }

    fn definition(&self, open: &documents::Open, point: Point) -> Value {
        let symbols = Symbols::of(&self.documents, open);
        let location = |span: crate::base::diagnostic::Span| {
            let source = symbols.source(span);
            let uri = if span.file == 0 {
                open.uri.clone()
            } else {
                Url::from_file_path(documents::file_of(source)?).ok()?.into()
            };
            Some(json!({ "uri": uri, "range": range(source, span.range()) }))
        };
        symbols.at(point.offset(&open.source)).and_then(|symbol| location(symbol.span?)).into()
    }

    fn complete(&self, open: &documents::Open, point: Point) -> Value {
        let offset = point.offset(&open.source);
        let (start, found) = Symbols::of(&self.documents, open).completions(offset);
        let item = |symbol: symbols::Symbol| {
            let edit =
                json!({ "range": range(&open.source, start..offset), "newText": symbol.name });
            json!({ "label": symbol.name, "detail": symbol.kind.name(), "kind": symbol.kind.icon(), "textEdit": edit })
        };
        found.into_iter().map(item).collect()
    }
}
