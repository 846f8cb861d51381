//! The rest of the API, only compiled, since `cargo-semver-checks` does not compare signatures.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, request};
use mcp_engine::{
    BoxError, Context, HandlerError, Limits, Now, Prompt, Resource, Server, Tick, Tool,
    client::{AuthContext, ClientError, ClientErrorKind},
    codec::{EventDecoder, Frame},
    machine::*,
    oauth::{self, Challenge, Flow, Input, OAuthConfig, SignIn},
    runtime::{Cancellation, Deferred},
    server::{CompletionQuery, HttpBody, HttpService, LocalHost, Next, TestContext},
    tasks::StoreError,
    testing::{Clock, Invariants, ViolationKind},
    transport::{PublicOnly, Streams},
    version::Revision,
    wire::{self, Object, RequestId, RpcError},
};

use crate::Word;

fn config(mut config: ServerConfig, info: wire::Implementation) -> Result<(), BuildError> {
    config.set_info(info);
    config.set_instructions("Call it");
    config.set_list_cache(CacheHint::default());
    config.set_subscribable(|caller: Option<&Identity>, _: &str| caller.is_some());
    config.add_prompt(Entry::from(wire::Prompt::new("a")).scopes(["read"]).visible_to(|_| true))?;
    config.add_resource(Entry::from(wire::Resource::new("a:", "a")).cache(CacheHint::default()))?;
    config.add_resource_template(wire::ResourceTemplate::new("a:{b}", "a"))?;
    let _: bool =
        config.remove_tool("a") | config.remove_prompt("a") | config.remove_resource("a:");
    let _: bool = config.remove_resource_template("a:{b}");
    config.offer_changes(List::Tools);
    config.offer_prompt_source();
    config.offer_resource_source();
    config.offer_completions();
    config.offer_logging();
    config.offer_tasks();
    config.report_served();
    config.offer_method("com.example/a")?;
    config.offer_notification("com.example/b")?;
    let _: (&Limits, wire::ServerCapabilities) = (config.limits(), config.capabilities());
    let _: Option<&wire::Tool> = config.tools().next();
    config.offer_extension("com.example/c", Object::new())
}

fn server_machine(mut machine: ServerMachine, config: ServerConfig, call: Call, task: wire::Task) {
    let (now, lane) = (Now::default() + Duration::ZERO, Lane::new(1));
    let from = Delivery::from(lane).protocol_version("2025-11-25").identity(Identity::new("ada"));
    machine.receive(now, from, Frame::unparsed("noise"));
    machine.log(call.id(), wire::LoggingMessageParams::new(wire::LoggingLevel::INFO, "hi"));
    machine.notify(call.id(), wire::Notification::new("com.example/b"));
    let _: Result<QuestionId, RpcError> =
        machine.ask(call.id(), wire::InputRequest::new("roots/list"));
    machine.respond(now, call.id(), RpcError::internal("no"));
    machine.reconfigure(Arc::new(config));
    machine.publish(&Change::Task("a".into()));
    machine.publish_task(&task, Some("ada"));
    machine.end_streams();
    machine.lane_closed(now, lane);
    let _: Option<wire::Message> = machine.poll_message(lane);
    let _: (bool, bool, u64) = (machine.is_idle(), machine.is_lane_idle(lane), lane.number());
    let _: Duration = now.tick().since(Tick::default()) + now.unix();
    machine.shrink_to_fit();
    machine.close();
    match machine.poll_effect() {
        Some(ServerEffect::Answer { call: _, question: _, outcome: Ok(_), .. }) => {}
        Some(ServerEffect::Watch(Change::List(_)) | ServerEffect::Unwatch(_)) => {}
        Some(ServerEffect::Served { id: _, method: _, error: Some(-32602), .. }) => {}
        Some(ServerEffect::Diagnostic(Diagnostic::BadInput(_) | Diagnostic::Dropped(1))) => {}
        _ => {}
    }
}

fn replies(call: Call, task: wire::Task) -> Result<Vec<Reply>, BoxError> {
    let _: [Option<&str>; 3] = [call.template(), call.input_responses(), call.request_state()];
    let _: Option<(&Object, &[String])> = call.identity().map(|it| (it.claims(), it.scopes()));
    let questions = wire::InputRequiredResult::new(wire::ResultType::INPUT_REQUIRED);
    let _: bool = Reply::text("hi").is_error();
    Ok(vec![
        Reply::tool_error("no"),
        Reply::insufficient_scope(["read"]),
        Reply::input_required(call.request(), questions)?,
        Reply::task(call.request(), task)?,
        wire::CallToolResult::new([]).try_into()?,
        wire::GetPromptResult::new([]).try_into()?,
        wire::ReadResourceResult::new([]).try_into()?,
        wire::ListPromptsResult::new([]).try_into()?,
        wire::ListResourcesResult::new([]).try_into()?,
        wire::Completion::new([]).into(),
        Object::new().into(),
    ])
}

fn client_machine(config: ClientConfig, request: RequestId, question: QuestionId, now: Now) {
    let config = config.capabilities(wire::ClientCapabilities::new()).revisions([Revision::LATEST]);
    let config = config.limits(Limits::default()).log_level(wire::LoggingLevel::INFO);
    let mut machine = ClientMachine::new(Arc::new(config), now);
    let error = ClientError::new(ClientErrorKind::Transport, "it broke").with_status(503);
    let operation = Operation::await_task("a").meta("a", 1).timeout(Duration::ZERO);
    let started = machine.start(now, operation.idempotent().fresh().hand_over_task());
    machine.start(now, Operation::subscribe([Change::List(List::Tools)]));
    machine.cancel(now, started);
    machine.answer(now, question, Ok(Object::new()));
    let _: bool = machine.notify(wire::Notification::new("com.example/b"));
    let _: (bool, bool) = (machine.is_awaited(&request), machine.is_idle());
    let _: Option<&Arc<ServerInfo>> = machine.server();
    let sent = machine.poll_transmit(&mut Vec::new());
    let _: Option<(Option<RequestId>, Option<Revision>)> = sent.map(|it| (it.request, it.revision));
    machine.request_failed(now, &request, error.clone());
    machine.request_turned_away(now, &request);
    machine.session_lost(now);
    machine.clear_cache();
    machine.disconnected(now, error);
    machine.close();
    match machine.poll_effect() {
        Some(ClientEffect::Finished { outcome: Ok(raw), .. }) => drop::<&str>(raw.json()),
        Some(ClientEffect::Connected(_) | ClientEffect::Withdrawn(_) | ClientEffect::Restart) => {}
        Some(
            ClientEffect::Notification(_) | ClientEffect::Abandon(_) | ClientEffect::Closed(_),
        ) => {}
        Some(ClientEffect::Progress { operation: _, progress: _, .. }) => {}
        Some(ClientEffect::Question { question: _, request: _, .. }) => {}
        Some(ClientEffect::Subscribed { operation: _, changes: _, .. }) => {}
        Some(ClientEffect::Changed { operation: _, change: _, .. }) => {}
        _ => {}
    }
}

fn authoring(server: &Server, mut host: LocalHost, signal: Cancellation) {
    let prompt = Prompt::new(host.handler(|it: Word| it.word))
        .complete("word", host.handler(|it: CompletionQuery| vec![it.argument]));
    let _ = Server::builder("server", "1")
        .prompt("local", prompt)
        .resource("a:", Resource::new(host.handler(|| "hi")).annotations(wire::Annotations::new()))
        .method("com.example/local", host.handler(|| ()))
        .prompt_source(|| vec![wire::Prompt::new("a")], || "hi")
        .resource_source(|| wire::ListResourcesResult::new([]), || "hi")
        .tool("narrow", Tool::new(|| Err::<(), _>(HandlerError::insufficient_scope(["read"]))))
        .middleware(|_: Context, next: Next| async move { Ok(Reply::text(next.arguments())) });
    let _: Context = TestContext::new().server(server).build();
    signal.cancel();
    let _: (bool, Deferred<()>) = (signal.is_cancelled(), signal.cancelled());
    let _: bool = Deferred::new(async { StoreError::full("a").is_full() }).wait();
    let _: StoreError = StoreError::newer_format("a");
}

async fn service(mut service: HttpService) -> Result<(), BoxError> {
    fn readable(_: impl http_body::Body<Data = bytes::Bytes> + Send + 'static) {}
    let response: Response<HttpBody> =
        tower_service::Service::call(&mut service, Request::new(String::new())).await?;
    readable(response.into_body());
    Ok(service.stopping().await)
}

async fn tokens(
    config: OAuthConfig,
    mut token: oauth::Token,
    challenge: Challenge,
    cx: AuthContext,
) {
    let mut head: request::Parts = Request::new(()).into_parts().0;
    let now: Now = cx.runtime().now();
    let _: bool = token.apply(&mut head) | token.answers(&challenge.server(cx.url().clone()));
    let _: bool = token.is_due(now) | token.is_expired(now) | PublicOnly::allows([0; 4].into());
    let response = cx.fetch(Request::new(bytes::Bytes::new())).await;
    let input = match Flow::renew(&config, token, [0; 32]).step(now, Input::Start) {
        Ok(oauth::Effect::Fetch(_)) => {
            response.map_or(Input::Unreachable("down".into()), Input::Fetched)
        }
        Ok(oauth::Effect::OpenBrowser(it)) if SignIn::is_answered_by(&it, "/") => {
            Input::Redirected("/".into())
        }
        Ok(oauth::Effect::Sign(signer, bytes)) => Input::Signed(signer.sign(&bytes).unwrap()),
        Ok(oauth::Effect::Load(_)) => Input::Loaded(None),
        Ok(oauth::Effect::Save(_, _)) => Input::Saved,
        Ok(oauth::Effect::Done(_)) | Ok(_) | Err(_) => Input::Start,
    };
}

fn testing(clock: Clock, mut events: EventDecoder) {
    clock.set(Now::default());
    clock.advance(Duration::ZERO);
    clock.settle();
    let invariants = Invariants::of_client().revisions(Revision::all()).limits(Limits::default());
    let _: (usize, Streams) = (clock.tasks(), invariants.watch(Streams::pair().0));
    let _: Result<(), ViolationKind> = invariants.check().map_err(|it| it.kind());
    let _: Option<Duration> = events.retry();
    events.reconnect();
}
