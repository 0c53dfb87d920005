//! Forwards a CLI's request to refresh its login. The real tokens go only to the server that issues
//! them and to the recorder, and the CLI gets new stand-ins.

use std::sync::Arc;

use http_body_util::{BodyExt as _, Limited};
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderValue};
use serde_json::Value;

use super::decode::Decoder;
use super::destination::Destination;
use super::gate::Gate;
use super::http::{Response, send};
use super::inspect::{Body, unsearched, whole};
use super::upstream::{Failure, Opened};
use crate::gateway::login::Login;
use crate::gateway::protocol::Report;

const LONGEST_BODY: usize = 256 << 10;

/// Whether this is the place at which the login is refreshed.
pub(super) fn is_asked(gate: &Gate, to: &Destination, path: &str) -> bool {
    let login = gate.recorder.login();
    let mut issuers = login.iter().flat_map(|it| &it.issuers);
    issuers.any(|it| it.target == *to.target && it.tls == to.tls && it.base == path)
}

pub(super) async fn forward(
    gate: Arc<Gate>,
    request: Request<Body>,
    authority: String,
    opened: Opened,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    let body = collect(body).await?;
    head.headers.remove(header::UPGRADE);
    // A refresh token works once, so the new one must be kept even if the client hangs up.
    let refreshing = tokio::spawn(async move {
        let _turn = gate.refreshing.lock().await;
        let login = gate.recorder.login().clone();
        let login = login.ok_or_else(Failure::cancelled)?;
        let Some(real) = login.real_request(&body) else {
            let request = Request::from_parts(head, whole(body));
            return Ok(send(request, &authority, opened).await?.0.map(unsearched));
        };
        head.headers.remove(header::ACCEPT_ENCODING);
        let body = replaced(&mut head.headers, real);
        let (response, _) = send(Request::from_parts(head, body), &authority, opened).await?;
        answer(&gate, login, response.map(unsearched)).await
    });
    (refreshing.await).unwrap_or_else(|_| Err(Failure::cancelled()))
}

/// Keeps the tokens in the server's answer, and gives the answer with stand-ins for them.
async fn answer(
    gate: &Arc<Gate>,
    mut login: Login,
    response: Response,
) -> Result<Response, Failure> {
    let (mut head, body) = response.into_parts();
    let body = collect(body).await?;
    let body = Decoder::of_body(&head.headers).decode(&body).ok();
    let answer = body.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    // What cannot be read may hold a token.
    let mut answer = answer.filter(Value::is_object).ok_or_else(|| {
        let message = format!("the login's server answered {}, with no JSON", head.status);
        Failure::new(libc::EPROTO, message)
    })?;
    if let Some(grant) = login.take_grant(&mut answer) {
        gate.recorder.set_tokens(login.tokens.clone());
        gate.report(Report::Refreshed(grant)).await?;
    }
    let body = replaced(&mut head.headers, answer.to_string());
    Ok(Response::from_parts(head, body))
}

async fn collect(body: Body) -> Result<Bytes, Failure> {
    let body = Limited::new(body, LONGEST_BODY).collect().await;
    let failed = |error| Failure::new(libc::EPROTO, format!("cannot refresh the login: {error}"));
    Ok(body.map_err(failed)?.to_bytes())
}

fn replaced(headers: &mut HeaderMap, text: String) -> Body {
    headers.remove(header::TRANSFER_ENCODING);
    headers.remove(header::CONTENT_ENCODING);
    headers.insert(header::CONTENT_LENGTH, HeaderValue::from(text.len()));
    whole(text.into())
}
