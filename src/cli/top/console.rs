//! What the console knows, and how news changes it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::text::Span;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::feed::{Answer, Feed, LOG_LINES, News, Reading};
use super::field::Field;
use super::form::{Form, Stage};
use super::list::{List, Row};
use super::offers::{Controls, Offer};
use super::page::Page;
use super::text::{BAD, Cells, GOOD, span};
use crate::cli::live::roughly;
use crate::control::service::{ApprovalRequest, Principal, SessionStatus};

/// After so long with no reading, the screen says that it is old.
const SILENCE: Duration = Duration::from_secs(10);
/// How soon a policy that could not be read is asked for again.
const RETRY: Duration = Duration::from_secs(2);

pub(super) struct Console {
    pub feed: Feed,
    pub sessions: List<SessionStatus>,
    pub inbox: List<ApprovalRequest>,
    pub log: VecDeque<Cells>,
    pub in_inbox: bool,
    pub filter: Field,
    /// Only a key opens one.
    pub dialog: Option<Dialog>,
    /// What came of the last key.
    pub notice: Option<Span<'static>>,
    pub leaving: bool,
    /// Whether the sessions have ever been read.
    pub loaded: bool,
    /// By digest.
    policies: FxHashMap<String, Pinned>,
    /// For each [`Reading`], when it last worked, and why it has failed since.
    health: [(Instant, Option<String>); 2],
    /// The sessions that ops have changed since the list was last read, and when.
    fresher: Vec<(Row<SessionStatus>, Instant)>,
}

/// Each holds what it acts on, so that no news can change that.
pub(super) enum Dialog {
    Filter,
    Menu(List<Offer>, Field),
    Form(Form),
    Page(Page),
    /// With any changed arguments.
    Call(Box<ApprovalRequest>, Option<Value>, Page),
    /// With why the text is no arguments.
    Edit(Box<ApprovalRequest>, Field, Option<String>),
}

enum Pinned {
    Asked,
    Read(Controls),
    Failed(String, Instant),
}

impl Console {
    pub fn new(feed: Feed) -> Self {
        Self {
            feed,
            sessions: List::new(Vec::new()),
            inbox: List::new(Vec::new()),
            log: VecDeque::new(),
            in_inbox: false,
            filter: Field::default(),
            dialog: None,
            notice: None,
            leaving: false,
            loaded: false,
            policies: FxHashMap::default(),
            health: [(Instant::now(), None), (Instant::now(), None)],
            fresher: Vec::new(),
        }
    }

    /// Says whether there was any.
    pub fn take_news(&mut self) -> bool {
        let all: Vec<News> = self.feed.news.try_iter().collect();
        let any = !all.is_empty();
        all.into_iter().for_each(|news| self.take(news));
        self.ask_for_policy();
        any
    }

    fn take(&mut self, news: News) {
        match news {
            News::Sessions(rows, began) => {
                self.health[Reading::Sessions as usize] = (Instant::now(), None);
                self.sessions.replace(rows);
                self.fresher.retain(|(_, changed)| *changed > began);
                self.fresher.iter().for_each(|(row, _)| self.sessions.update(row.clone()));
                if !std::mem::replace(&mut self.loaded, true) {
                    self.sessions.choose(0);
                }
            }
            News::Session(row, changed) => {
                self.sessions.update((*row).clone());
                self.fresher.push((*row, changed));
            }
            News::Activity { inbox, log, gap } => {
                self.health[Reading::Activity as usize] = (Instant::now(), None);
                self.inbox.replace(inbox);
                if gap {
                    self.log.clear();
                }
                self.log.extend(log);
                self.log.drain(..self.log.len().saturating_sub(LOG_LINES));
            }
            News::Trouble(reading, why) => self.health[reading as usize].1 = Some(why),
            News::Policy(digest, found) => {
                let pinned = match found {
                    Ok((policy, by)) => Pinned::Read(Controls::new(policy, by)),
                    Err(why) => Pinned::Failed(why, Instant::now()),
                };
                self.policies.insert(digest, pinned);
            }
            News::Answer(answer) => self.answered(answer),
        }
    }

    /// A refused form stays open, so that what was typed can be mended.
    fn answered(&mut self, Answer { ticket, passed, text }: Answer) {
        self.feed.unanswered -= 1;
        match &mut self.dialog {
            Some(Dialog::Form(form)) if form.stage == Stage::Sent(ticket) && !passed => {
                (form.stage, form.error) = (Stage::Filling, Some(text));
                return;
            }
            Some(Dialog::Form(form)) if form.stage == Stage::Sent(ticket) => self.dialog = None,
            _ => {}
        }
        self.notice = Some(span(text, if passed { GOOD } else { BAD }));
    }

    /// The selected session, or that of the selected call.
    pub fn focus(&self) -> Option<&SessionStatus> {
        match self.in_inbox {
            true => self.sessions.find(&self.inbox.chosen()?.session),
            false => self.sessions.chosen(),
        }
    }

    fn ask_for_policy(&mut self) {
        let is_wanted = |status: &&SessionStatus| match self.policies.get(&status.policy) {
            Some(Pinned::Failed(_, when)) => when.elapsed() > RETRY,
            known => known.is_none(),
        };
        if let Some(status) = self.focus().filter(is_wanted) {
            self.feed.ask_for_policy(status);
            let digest = status.policy.clone();
            self.policies.insert(digest, Pinned::Asked);
        }
    }

    /// What may be sent to a session, or why that is not known.
    pub fn controls(&self, session: &str) -> Result<(&Controls, Vec<Offer>), &str> {
        let status = self.sessions.find(session).ok_or("its session is not in the list")?;
        match self.policies.get(&status.policy) {
            Some(Pinned::Read(controls)) => Ok((controls, controls.offers(status))),
            Some(Pinned::Failed(why, _)) => Err(why.as_str()),
            Some(Pinned::Asked) | None => Err("its policy is still being read"),
        }
    }

    pub fn principal(&self) -> Option<&Principal> {
        self.policies.values().find_map(|pinned| match pinned {
            Pinned::Read(controls) => Some(controls.principal()),
            _ => None,
        })
    }

    /// Why the screen may be out of date.
    pub fn trouble(&self) -> Option<String> {
        let is_sick =
            |(read, why): &&(Instant, Option<String>)| why.is_some() || read.elapsed() > SILENCE;
        let (read, why) = self.health.iter().find(is_sick)?;
        let age = roughly(read.elapsed().as_millis().try_into().unwrap_or(i64::MAX));
        Some(format!("out of touch for {age}: {}", why.as_deref().unwrap_or("no answer yet")))
    }
}
