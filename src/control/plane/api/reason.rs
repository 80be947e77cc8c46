//! The reason codes that opgate itself gives for a refusal.
//!
//! A reason is a short code in capitals, such as `UNKNOWN_SESSION`, on which a client can branch.
//! Policies declare reasons of their own, so replies and errors carry a reason as text.
//! [`ReasonCode`] names the codes that are built in, so that Rust code need not spell them.

use std::fmt;

/// Declares [`ReasonCode`] from one list, so that a variant and its text can't drift apart.
macro_rules! reason_codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal,)*) => {
        /// A reason for a refusal that is built into opgate, as opposed to declared by a policy.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ReasonCode {
            $($(#[$doc])* $variant,)*
        }

        impl ReasonCode {
            /// The code as it appears in JSON, in messages and in the log.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The built-in code with this text, or `None` for any other reason.
            pub fn parse(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

reason_codes! {
    /// The request is not well formed, or is over a size limit.
    Malformed = "MALFORMED",
    /// The bearer token is missing, unknown or revoked.
    Unauthenticated = "UNAUTHENTICATED",
    /// The principal lacks the role or the scope for the request.
    NotPermitted = "NOT_PERMITTED",
    /// The policy can't be compiled or evaluated.
    PolicyError = "POLICY_ERROR",
    /// No session has the given id.
    UnknownSession = "UNKNOWN_SESSION",
    /// A session with the given id exists already.
    SessionExists = "SESSION_EXISTS",
    /// The command needs a session that has ended, and this one has not.
    SessionLive = "SESSION_LIVE",
    /// The session's state does not allow the request, and the policy gives no reason of its own.
    NotRunning = "NOT_RUNNING",
    /// A new child would make its tree of sessions too deep.
    TooDeep = "TOO_DEEP",
    /// Only the session's supervisor may end it.
    Supervised = "SUPERVISED",
    /// The session's stored row can't be read.
    Damaged = "DAMAGED",
    /// The policy declares no op with the given name.
    UnknownOp = "UNKNOWN_OP",
    /// The session has accepted no op with the given id.
    UnknownOpId = "UNKNOWN_OP_ID",
    /// The session has no checkpoint with the given id.
    UnknownCheckpoint = "UNKNOWN_CHECKPOINT",
    /// The session is no longer at the revision that the op was sent for.
    StaleRevision = "STALE_REVISION",
    /// The idempotency key was used before, for a different op.
    KeyReused = "KEY_REUSED",
    /// Too many ops of this name already wait for the loop.
    TooManyOps = "TOO_MANY_OPS",
    /// The op sets a limit on something that the session's host can't count.
    Unmeasured = "UNMEASURED",
    /// A broadcast has no lane, wave or label to select sessions by.
    EmptySelector = "EMPTY_SELECTOR",
    /// The call comes too soon after the session's previous call.
    Throttled = "THROTTLED",
    /// Too many of the session's calls already wait for approval.
    InboxFull = "INBOX_FULL",
    /// No call with the given id waits for approval.
    UnknownCall = "UNKNOWN_CALL",
    /// The approver is the one who made the call.
    OwnCall = "OWN_CALL",
    /// An approver denied the call.
    Denied = "DENIED",
    /// The call is no longer in the inbox under the given id.
    ApprovalExpired = "APPROVAL_EXPIRED",
    /// A token with the given name exists already.
    TokenExists = "TOKEN_EXISTS",
    /// No token has the given name.
    UnknownToken = "UNKNOWN_TOKEN",
    /// The server's store failed.
    StoreFailed = "STORE_FAILED",
    /// The server's queue of requests is full.
    Overloaded = "OVERLOADED",
    /// The server holds as many waiting requests as it may.
    TooManyWaiters = "TOO_MANY_WAITERS",
    /// The server holds as many event streams as it may.
    TooManySubscribers = "TOO_MANY_SUBSCRIBERS",
    /// The request's body or batch is too large.
    TooLarge = "TOO_LARGE",
    /// The request's body took too long to arrive.
    TooSlowABody = "TOO_SLOW_A_BODY",
    /// The server has no such path.
    UnknownRoute = "UNKNOWN_ROUTE",
    /// The path does not take this HTTP method.
    UnknownMethod = "UNKNOWN_METHOD",
    /// The body of an A2A (Agent2Agent protocol) request is not JSON.
    JsonParse = "JSON_PARSE",
    /// The body of an A2A request is not a JSON-RPC request.
    InvalidRequest = "INVALID_REQUEST",
    /// The server has no such A2A method.
    MethodNotFound = "METHOD_NOT_FOUND",
    /// The parameters of an A2A request are not valid.
    InvalidParams = "INVALID_PARAMS",
    /// The A2A task can't be cancelled.
    TaskNotCancelable = "TASK_NOT_CANCELABLE",
    /// The server sends no A2A push notifications.
    PushNotificationNotSupported = "PUSH_NOTIFICATION_NOT_SUPPORTED",
    /// The server does not support the A2A operation, or not for this task.
    UnsupportedOperation = "UNSUPPORTED_OPERATION",
    /// The server does not speak the requested version of A2A.
    VersionNotSupported = "VERSION_NOT_SUPPORTED",
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
