//! Idempotency keys, which make it safe to send an op again when its response was lost.
//!
//! When an op with a key is accepted, its response is stored under that key. The same op with the
//! same key then gets the stored response, and changes nothing. A refusal is not stored, so a
//! refused op can be tried again.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::submission::OpSubmission;
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::encoding::sha256_hex;
use crate::control::plane::api::name::validate_name;
use crate::control::plane::{Error, Op, Principal, ReasonCode, Ruling, SendResponse, items};

/// What is stored under a key: the digest of the op, and the response that the op got.
#[derive(Serialize, Deserialize)]
struct FirstUse(String, SendResponse);

impl UnitOfWork<'_> {
    /// Submits an op, unless it has been accepted under this key before.
    pub(super) fn submit_once(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        key: &str,
    ) -> Result<SendResponse, Error> {
        if let Err(error) = validate_name("an idempotency key", key) {
            return self.refuse_op(index, submission, Ruling::from_refusal(error)?);
        }
        let item_name = item_name(self.principal, key);
        let digest = op_digest(self.principal, submission.op);

        if let Some(text) = self.item(index, items::IDEMPOTENCY_KEY, &item_name)? {
            let FirstUse(first_digest, first_response) = serde_json::from_str(&text)?;
            if first_digest != digest {
                let message = "this key was used for another op";
                let ruling = Ruling::refusal(ReasonCode::KeyReused, message);
                return self.refuse_op(index, submission, ruling);
            }
            return self.repeat_response(index, first_response);
        }

        let response = self.submit_op(index, submission)?;
        if response.ruling.passed() {
            let mut stored_response = response.clone();
            if let Some(status) = &mut stored_response.observed {
                status.clear_derived_fields();
            }
            let text = serde_json::to_string(&FirstUse(digest, stored_response))?;
            self.put_item(index, items::IDEMPOTENCY_KEY, &item_name, text);
        }
        Ok(response)
    }

    /// A stored response, with the op's status and the session's state brought up to date.
    fn repeat_response(
        &mut self,
        index: SessionIndex,
        mut response: SendResponse,
    ) -> Result<SendResponse, Error> {
        response.repeated = true;
        if let Some(status) = &mut response.observed {
            status.fill_derived_fields();
        }
        if let Some(op_id) = &response.id {
            response.status = Some(self.op_status(index, op_id)?);
        }
        Ok(self.with_current_state(index, response))
    }
}

/// The name of the item for a key. Agents and holders of tokens each have keys of their own, so
/// that none of them can use up the key with which another is about to send a stop.
fn item_name(sender: &Principal, key: &str) -> String {
    let has_own_keys = sender.proved || sender.role.is_none();
    if has_own_keys { format!("{}\n{key}", sender.name) } else { key.to_owned() }
}

/// A digest that tells a repetition of an op from another op under the same key.
fn op_digest(sender: &Principal, op: &Op) -> String {
    sha256_hex(&json!([sender.name, sender.role, op.name, op.args.value()]).to_string())
}
