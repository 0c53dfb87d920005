//! For `--stop-on`: lets no byte go to a server until the recorder has had the run judged.

use std::future::Future;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::upstream::{Duplex, Failure};

type Leave = Pin<Box<dyn Future<Output = Result<(), Failure>> + Send>>;

/// A connection to a server, each write to which waits for leave.
pub(super) struct Held {
    stream: Box<dyn Duplex>,
    /// Asks for leave to send so many bytes.
    ask: Box<dyn Fn(usize) -> Leave + Send>,
    asked: Option<(Leave, usize)>,
    /// How many bytes may still go. They had come from the client before leave was asked.
    allowed: usize,
}

impl Held {
    pub(super) fn wrap<F: Future<Output = Result<(), Failure>> + Send + 'static>(
        stream: Box<dyn Duplex>,
        ask: impl Fn(usize) -> F + Send + 'static,
    ) -> Box<dyn Duplex> {
        Box::new(Self {
            stream,
            ask: Box::new(move |bytes| Box::pin(ask(bytes))),
            asked: None,
            allowed: 0,
        })
    }
}

impl AsyncWrite for Held {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if this.allowed == 0 && !bytes.is_empty() {
            let ask = || ((this.ask)(bytes.len()), bytes.len());
            let (leave, length) = this.asked.get_or_insert_with(ask);
            let (answer, length) = (ready!(leave.as_mut().poll(context)), *length);
            this.asked = None;
            answer?;
            this.allowed = length;
        }
        let bytes = &bytes[..bytes.len().min(this.allowed)];
        let written = ready!(Pin::new(&mut this.stream).poll_write(context, bytes))?;
        this.allowed -= written;
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl AsyncRead for Held {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}
