//! The message loop of the language server, on standard input and output.
//!
//! The editor sends *notifications*, which say that a file was opened or changed and get no reply,
//! and *requests*, which get one. Everything is handled on one thread, in the order of arrival.

use std::collections::BTreeSet;
use std::io;

use gen_lsp_types as lsp;
use lsp_server::{Connection, ErrorCode, Message, Notification, ProtocolError, Request, Response};
use serde::{Deserialize, Serialize};

use super::documents::{OpenDocument, OpenDocuments};
use super::{diagnostics, requests};

/// How the conversation with the editor ended.
#[derive(PartialEq, Eq)]
pub(super) enum Ending {
    /// The editor asked the server to shut down.
    ShutDown,
    /// The editor left without asking.
    Disconnected,
}

/// Why the server could not go on.
#[derive(Debug, thiserror::Error)]
pub(super) enum LanguageServerError {
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The thread that writes to standard output has ended.
    #[error("sending on a disconnected channel")]
    OutputClosed,
}

/// All that the server reads from the parameters of any message.
///
/// The protocol's own types require fields that the server has no use for, such as a document's
/// version, and they normalise URIs. This type accepts a message that lacks those fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DocumentParams {
    text_document: DocumentParam,
    #[serde(default)]
    content_changes: Vec<ContentChange>,
    #[serde(default)]
    position: lsp::Position,
}

/// The document that a message is about.
#[derive(Deserialize)]
struct DocumentParam {
    uri: String,
    /// Only `didOpen` gives the text here.
    text: Option<String>,
}

/// A new text for a document. It is always the whole text, because the server asks for that.
#[derive(Deserialize)]
struct ContentChange {
    text: String,
}

/// The parameters of `publishDiagnostics`, with the URI as the editor spelt it.
#[derive(Serialize)]
struct PublishedDiagnostics {
    uri: String,
    diagnostics: Vec<lsp::Diagnostic>,
}

struct LanguageServer {
    connection: Connection,
    documents: OpenDocuments,
    /// The URIs whose diagnostics must be published again.
    stale_uris: BTreeSet<String>,
}

/// Serves until the editor leaves.
pub(super) fn serve() -> Result<Ending, LanguageServerError> {
    let (connection, io_threads) = Connection::stdio();
    connection.initialize(serde_json::to_value(capabilities())?)?;

    let server = LanguageServer {
        connection,
        documents: OpenDocuments::default(),
        stale_uris: BTreeSet::new(),
    };
    // This drops the connection, which lets the threads end.
    let ending = server.run()?;
    io_threads.join()?;
    Ok(ending)
}

/// What the server tells the editor that it can do.
fn capabilities() -> lsp::ServerCapabilities {
    let sync = lsp::TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(lsp::TextDocumentSyncKind::Full),
        save: Some(lsp::Save::Bool(true)),
        ..Default::default()
    };
    let completion = lsp::CompletionOptions {
        trigger_characters: Some(vec![".".to_owned()]),
        ..Default::default()
    };

    lsp::ServerCapabilities {
        text_document_sync: Some(lsp::TextDocumentSync::Options(sync)),
        document_formatting_provider: Some(lsp::DocumentFormattingProvider::Bool(true)),
        hover_provider: Some(lsp::HoverProvider::Bool(true)),
        definition_provider: Some(lsp::DefinitionProvider::Bool(true)),
        completion_provider: Some(completion),
        ..Default::default()
    }
}

impl LanguageServer {
    fn run(mut self) -> Result<Ending, LanguageServerError> {
        loop {
            // Checking is slow, so it waits for a pause in the typing.
            while self.connection.receiver.is_empty()
                && let Some(uri) = self.stale_uris.pop_first()
            {
                self.publish_diagnostics(uri)?;
            }

            let Ok(message) = self.connection.receiver.recv() else {
                return Ok(Ending::Disconnected);
            };
            match message {
                Message::Request(request) => {
                    if self.connection.handle_shutdown(&request)? {
                        return Ok(Ending::ShutDown);
                    }
                    self.send(self.handle_request(request))?;
                }
                Message::Notification(notification) => self.handle_notification(notification),
                // The server sends no requests, so it expects no responses.
                Message::Response(_) => {}
            }
        }
    }

    fn send(&self, message: impl Into<Message>) -> Result<(), LanguageServerError> {
        self.connection.sender.send(message.into()).map_err(|_| LanguageServerError::OutputClosed)
    }

    fn publish_diagnostics(&self, uri: String) -> Result<(), LanguageServerError> {
        // An empty list clears the diagnostics of a document that has been closed.
        let diagnostics = match self.documents.get(&uri) {
            Some(document) => diagnostics::check_document(&self.documents, document),
            None => Vec::new(),
        };

        let params = PublishedDiagnostics { uri, diagnostics };
        self.send(Notification::new("textDocument/publishDiagnostics".to_owned(), params))
    }

    fn handle_notification(&mut self, notification: Notification) {
        let Ok(mut params) = serde_json::from_value::<DocumentParams>(notification.params) else {
            return;
        };
        let uri = params.text_document.uri;
        let last_change = params.content_changes.pop().map(|change| change.text);
        let new_text = params.text_document.text.or(last_change);

        match (notification.method.as_str(), new_text) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                self.documents.set_text(&uri, &text);
            }
            ("textDocument/didClose", _) => self.documents.close(&uri),
            ("textDocument/didSave", _) => {}
            _ => return,
        }

        // Any open document may use the one that changed.
        self.stale_uris.extend(self.documents.uris());
        self.stale_uris.insert(uri);
    }

    fn handle_request(&self, request: Request) -> Response {
        match request.method.as_str() {
            "textDocument/formatting" => {
                self.respond(request, |_, document, _| requests::format(document))
            }
            "textDocument/hover" => self.respond(request, requests::hover),
            "textDocument/definition" => self.respond(request, requests::find_definition),
            "textDocument/completion" => self.respond(request, requests::complete),
            method => {
                let message = format!("`{method}` is not offered");
                Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message)
            }
        }
    }

    /// Answers a request about a document with what `handler` returns. The answer is `null` if the
    /// document is not open.
    fn respond<T: Serialize>(
        &self,
        request: Request,
        handler: impl FnOnce(&OpenDocuments, &OpenDocument, lsp::Position) -> T,
    ) -> Response {
        match serde_json::from_value::<DocumentParams>(request.params) {
            Ok(params) => {
                let document = self.documents.get(&params.text_document.uri);
                let result =
                    document.map(|document| handler(&self.documents, document, params.position));
                Response::new_ok(request.id, result)
            }
            Err(error) => {
                Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string())
            }
        }
    }
}
