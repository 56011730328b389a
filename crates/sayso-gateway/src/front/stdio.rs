//! A client that runs the gateway as its own server.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::lines::{Line, Lines};
use crate::message::{INITIALIZE, Message, Received, RpcError, array, no_batches};
use crate::session::{Event, Origin, Session};
use crate::{Agent, Fault, Gateway, limits};

/// Serves one client until its input ends or `stop` completes, and then stops the server.
///
/// With no `agent` nothing is guarded here: that is for a target that is itself a gateway.
pub async fn serve_stdio(
    gateway: Gateway,
    agent: Option<Agent>,
    (mut input, output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    stop: impl Future<Output = ()>,
) -> Result<(), Fault> {
    let guard = match &agent {
        Some(agent) => Some((agent.clone(), agent.authority.gateway_settings(&gateway.server, None).await?)),
        None => None,
    };
    let (name, session) = (Arc::clone(&gateway.server), Session::open(gateway, guard, Arc::default()));
    if let Err(failure) = session.upstream.start().await {
        session.close(limits::STOP_STEP).await;
        return Err(Fault::Unavailable(format!("the MCP server `{name}` failed: {failure}")));
    }
    let ((reply, events), (batches, batched)) = (mpsc::channel(64), mpsc::channel(1));
    let origin = Origin { agent, reply, headers: None, gone: CancellationToken::new(), _memory: None };
    let (broken, closed) = (CancellationToken::new(), CancellationToken::new());
    let serve = async {
        let (sender, received) = mpsc::channel(limits::IN_FLIGHT);
        let reading = async {
            tokio::select! {
                () = read(&mut input, sender) => {}
                () = stop => {}
                () = broken.cancelled() => {}
            }
            // A call that has not been sent by now never is.
            origin.gone.cancel();
        };
        tokio::join!(
            reading,
            origin.gone.run_until_cancelled(dispatch(&session, received, &origin, batches))
        );
        session.close(limits::STOP_STEP).await;
        closed.cancel();
        // A client that has stopped reading must not keep the gateway alive.
        tokio::time::sleep(limits::STOP_STEP).await;
    };
    let writing = async {
        write(output, events, batched, &session, &closed).await;
        broken.cancel();
        closed.cancelled().await;
    };
    tokio::select! {
        () = serve => {}
        () = writing => {}
    }
    Ok(())
}

async fn read(input: impl AsyncRead + Unpin, received: mpsc::Sender<Received>) {
    let mut lines = Lines::new(input, limits::CLIENT_MESSAGE_BYTES);
    while let Some(line) = lines.next().await {
        let too_long = || {
            RpcError::invalid(format!("the message is larger than {} bytes", limits::CLIENT_MESSAGE_BYTES))
        };
        let parsed = match line {
            Line::Whole(line) => Received::parse(&line),
            Line::TooLong => Received::One(Err(too_long().answering(None))),
        };
        _ = received.send(parsed).await;
    }
}

async fn dispatch(
    session: &Arc<Session>,
    mut received: mpsc::Receiver<Received>,
    origin: &Origin,
    batches: mpsc::Sender<Vec<Message>>,
) {
    while let Some(next) = received.recv().await {
        match next {
            // What follows it needs the session that it opens.
            Received::One(Ok(opening)) if opening.method == INITIALIZE => {
                for response in gather(submit(session, vec![Ok(opening)], origin).await, origin.clone()).await
                {
                    _ = origin.reply.send(Event::Message(response)).await;
                }
            }
            Received::One(Ok(message)) => session.receive(message, origin.clone()).await,
            Received::One(Err(refusal)) => _ = origin.reply.send(Event::Message(refusal)).await,
            Received::Batch(all) if session.takes_batches() => {
                let (events, origin, batches) =
                    (submit(session, all, origin).await, origin.clone(), batches.clone());
                tokio::spawn(async move { batches.send(gather(events, origin).await).await });
            }
            Received::Batch(_) => _ = origin.reply.send(Event::Message(no_batches())).await,
        }
    }
}

async fn submit(
    session: &Arc<Session>,
    all: Vec<Result<Message, Message>>,
    origin: &Origin,
) -> mpsc::Receiver<Event> {
    let (reply, events) = mpsc::channel(limits::BATCH);
    session.receive_all(all, &Origin { reply, ..origin.clone() }).await;
    events
}

/// Gives the responses, and passes all else on as it comes.
async fn gather(mut events: mpsc::Receiver<Event>, origin: Origin) -> Vec<Message> {
    let mut responses = Vec::new();
    while let Some(event) = events.recv().await {
        match event {
            Event::Message(response) if response.is_response() => responses.push(response),
            other => _ = origin.reply.send(other).await,
        }
    }
    responses
}

async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut events: mpsc::Receiver<Event>,
    mut batches: mpsc::Receiver<Vec<Message>>,
    session: &Session,
    closed: &CancellationToken,
) {
    let mut unprompted = session.unprompted.lock().await;
    loop {
        let line = tokio::select! {
            biased;
            Some(message) = unprompted.recv() => message.framed("", "\n"),
            Some(event) = events.recv() => match event {
                Event::Message(message) => message.framed("", "\n"),
                Event::Stream => continue,
            },
            Some(responses) = batches.recv() => match responses.is_empty() {
                true => continue,
                false => [array(&responses), b"\n".into()].concat(),
            },
            () = closed.cancelled() => return,
        };
        if output.write_all(&line).await.is_err() || output.flush().await.is_err() {
            return;
        }
    }
}
