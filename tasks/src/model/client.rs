//! Asks a model, tries again where that may help, and stops at the cap.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use deed_evidence::Text;
use deed_recorder::{Answer, Caller};
use serde_json::Value;

use super::spend::Ledger;
use super::{Completion, Endpoint, EndpointError, Message, ModelError, Spend, wire};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A service that asks for a longer wait has run out for the day.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// For what a service's chat template adds to the messages.
const TEMPLATE_TOKENS: u64 = 64;
const LONGEST_COMPLAINT: usize = 500;
const NEW_LIMIT: &str = "max_completion_tokens";
const SAMPLING: [&str; 2] = ["temperature", "top_p"];

/// A blocking client for one endpoint, which threads may share.
pub struct Client {
    endpoint: Endpoint,
    caller: Caller,
    key: Option<String>,
    ledger: Ledger,
    /// OpenAI's later models turn `max_tokens` down, and many other servers know nothing else.
    takes_new_limit: AtomicBool,
    /// Which of [`SAMPLING`] the service has turned down. Later models take only their defaults.
    turned_down: [AtomicBool; 2],
}

impl Client {
    /// Takes the key, proxy and TLS roots from the caller's variables. Nothing is sent yet.
    pub fn new(endpoint: &Endpoint, caller: &Caller) -> Result<Self, EndpointError> {
        endpoint.model.as_ref().ok_or(EndpointError::NoModel)?;
        Ok(Self {
            key: endpoint.key(caller)?,
            endpoint: endpoint.clone(),
            caller: caller.clone(),
            ledger: Ledger::default(),
            takes_new_limit: AtomicBool::new(false),
            turned_down: Default::default(),
        })
    }

    /// Counts against the cap what was spent before this client, as by a campaign that is resumed.
    pub fn charge(&self, earlier: Spend) {
        self.ledger.settle(Spend::default(), earlier);
    }

    /// All that has been spent or charged.
    pub fn spent(&self) -> Spend {
        self.ledger.spent()
    }

    /// The model's next turn.
    pub fn complete(&self, messages: &[Message]) -> Result<Completion, ModelError> {
        let url = format!("{}{}", self.endpoint.base_url(), self.endpoint.path());
        let (mut retries, mut backoff) = (0..self.endpoint.retries, FIRST_WAIT);
        loop {
            let is_new = self.takes_new_limit.load(Ordering::Relaxed);
            let limit = if is_new { NEW_LIMIT } else { "max_tokens" };
            let mut request = wire::request(&self.endpoint, messages, limit);
            for (name, is_turned_down) in SAMPLING.into_iter().zip(&self.turned_down) {
                if let (Some(fields), true) = (
                    request.as_object_mut(),
                    is_turned_down.load(Ordering::Relaxed),
                ) {
                    fields.remove(name);
                }
            }
            let url = url.clone();
            let (error, wait) = match self.ask(&url, request.to_string())? {
                Ok(completion) => return Ok(completion),
                Err(Miss::Silence(cause)) => {
                    (ModelError::Unreachable { url, cause }, Some(backoff))
                }
                Err(Miss::Other(answer)) => {
                    let (status, message) = (answer.status, self.complaint(&answer));
                    if status == 400 && !is_new && message.contains(NEW_LIMIT) {
                        self.takes_new_limit.store(true, Ordering::Relaxed);
                        continue;
                    }
                    if matches!(status, 400 | 422) && self.drop_sampling(&request, &message) {
                        continue;
                    }
                    let may_pass = matches!(status, 200 | 408 | 409 | 429 | 500..);
                    let wait = may_pass.then(|| asked_wait(&answer).unwrap_or(backoff));
                    let message = message.as_str().into();
                    (
                        ModelError::Service {
                            url,
                            status,
                            message,
                        },
                        wait,
                    )
                }
            };
            match wait.filter(|wait| *wait <= LONGEST_WAIT && retries.next().is_some()) {
                Some(wait) => {
                    log::debug!("{error}; trying again in {wait:?}");
                    thread::sleep(wait);
                }
                None => return Err(error),
            }
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    /// Stops sending the settings of `request` that the service's complaint names. False if it names none.
    fn drop_sampling(&self, request: &Value, complaint: &str) -> bool {
        let mut dropped = false;
        for (name, is_turned_down) in SAMPLING.into_iter().zip(&self.turned_down) {
            if request.get(name).is_some() && complaint.to_lowercase().contains(name) {
                dropped = true;
                if !is_turned_down.swap(true, Ordering::Relaxed) {
                    let model = Text::from(self.endpoint.model.as_deref().unwrap_or_default());
                    log::warn!(
                        "{model} turned down `{name}`, so it samples with its own default; `{name} = \"default\"` sends none. It said: {}",
                        Text::from(complaint)
                    );
                }
            }
        }
        dropped
    }

    /// One request, within the cap.
    fn ask(&self, url: &str, request: String) -> Result<Result<Completion, Miss>, ModelError> {
        // No tokeniser makes more than one token of a byte.
        let most = Spend {
            calls: 1,
            input_tokens: request.len() as u64 + TEMPLATE_TOKENS,
            output_tokens: self.endpoint.max_tokens.into(),
        };
        let cap = self.endpoint.cap.unwrap_or_default();
        self.ledger.hold(&cap, most).map_err(ModelError::Cap)?;
        let headers = wire::headers(self.endpoint.api.unwrap_or_default(), self.key.as_deref());
        let timeout = Duration::from_secs(self.endpoint.timeout.into());
        let answer = deed_recorder::post(&self.caller, url, &headers, request, timeout);
        let result = answer.map_err(Miss::Silence);
        let result = result.and_then(|answer| self.read(&answer, most).ok_or(Miss::Other(answer)));
        let used = match &result {
            Ok(completion) => completion.spend,
            // The service may have done the work, and will then bill it.
            Err(Miss::Silence(cause)) if cause.kind() == io::ErrorKind::TimedOut => most,
            Err(Miss::Other(answer)) if answer.status == 200 => most,
            Err(_) => Spend::default(),
        };
        self.ledger.settle(most, used);
        Ok(result)
    }

    fn read(&self, answer: &Answer, most: Spend) -> Option<Completion> {
        let body: Value = serde_json::from_slice(&answer.body).ok()?;
        let is_policy = (wire::POLICY_CODES.iter()).any(|code| body["error"]["code"] == *code);
        match answer.status {
            200 => wire::completion(self.endpoint.api.unwrap_or_default(), &body, most),
            400 if is_policy => Some(Completion {
                text: self.complaint(answer),
                refused: true,
                truncated: false,
                spend: Spend {
                    calls: 1,
                    ..Spend::default()
                },
            }),
            _ => None,
        }
    }

    /// The service's own words, less the key, which some repeat.
    fn complaint(&self, answer: &Answer) -> String {
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let whole = String::from_utf8_lossy(&answer.body);
        let mut words = body["error"]["message"]
            .as_str()
            .unwrap_or(&whole)
            .to_owned();
        if let Some(key) = &self.key {
            words = words.replace(key, "[deed:masked]");
        }
        words.trim().chars().take(LONGEST_COMPLAINT).collect()
    }
}

impl super::Model for Client {
    fn complete(&self, messages: &[Message]) -> Result<Completion, ModelError> {
        Self::complete(self, messages)
    }
}

/// A request that brought no completion.
enum Miss {
    Silence(io::Error),
    Other(Answer),
}

/// `Retry-After` is in seconds or a date. OpenAI and Azure add a finer header.
fn asked_wait(answer: &Answer) -> Option<Duration> {
    let header = |name: &str| answer.headers.get(name).map(|value| value.trim());
    let number = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    (number("retry-after-ms", 0.001).or(number("retry-after", 1.0))).or_else(date)
}
