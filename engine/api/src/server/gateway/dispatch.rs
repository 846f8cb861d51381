//! Finds the upstream that a call is for.

use std::{any::Any, sync::Arc};

use super::{
    call::{self, Forwarding},
    route::{Destination, Route},
    tasks,
};
use crate::{
    Context,
    machine::{List, Reply, check_source_uri},
    runtime::{BoxFuture, lock},
    server::{handler::Outcome, registry::Registry},
    wire::{RpcError, excerpt, method},
};

/// What serves a call in place of a local handler, if anything does.
pub(in crate::server) fn intercept(
    registry: &Registry,
    cx: &Context,
    arguments: &Arc<str>,
) -> Option<BoxFuture<'static, Outcome>> {
    let gateway = cx.server().shared.gateway.as_ref()?;
    let own = || (cx.clone(), arguments.clone());
    let method = cx.request().method();
    if let Some(list) = list_of(method) {
        // A later page is a source's.
        let is_first = &**arguments == "{}";
        let (cx, arguments) = own();
        return is_first.then(|| Box::pin(serve_list(cx, arguments, list)) as _);
    }
    match method {
        method::TOOLS_CALL
        | method::PROMPTS_GET
        | method::RESOURCES_READ
        | method::COMPLETION_COMPLETE => {
            let Some(attachment) = registry.config.attachment(&cx.call.admitted) else {
                let (cx, arguments) = own();
                return Some(Box::pin(serve_unknown(cx, arguments)));
            };
            let destination = destination_of(attachment)?;
            let (cx, arguments) = own();
            Some(Box::pin(async move { forward(&cx, &destination, &arguments).await }))
        }
        method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => {
            let task = gateway.tasks.get(cx.server(), cx.request().name()?)?;
            let (cx, arguments) = own();
            Some(Box::pin(tasks::serve_method(cx, task, arguments)))
        }
        _ if registry.serves(method) => None,
        _ => {
            let route = gateway.routes.iter().find(|route| route.upstream.is_whole)?.clone();
            let (cx, arguments) = own();
            Some(Box::pin(async move {
                forward(&cx, &Destination { route, name: String::new() }, &arguments).await
            }))
        }
    }
}

fn list_of(method: &str) -> Option<List> {
    match method {
        method::TOOLS_LIST => Some(List::Tools),
        method::PROMPTS_LIST => Some(List::Prompts),
        method::RESOURCES_LIST | method::RESOURCES_TEMPLATES_LIST => Some(List::Resources),
        _ => None,
    }
}

pub(super) fn destination_of(attachment: &Arc<dyn Any + Send + Sync>) -> Option<Arc<Destination>> {
    attachment.clone().downcast().ok()
}

async fn forward(cx: &Context, destination: &Destination, arguments: &str) -> Outcome {
    let forwarding = Forwarding { cx, route: &destination.route };
    let outcome = forwarding.call(&destination.name, arguments).await;
    Ok(outcome.unwrap_or_else(|failure| forwarding.explain(failure)))
}

fn current(cx: &Context) -> Arc<Registry> {
    cx.server().shared.offer.current().1
}

async fn refresh(routes: impl IntoIterator<Item = &Arc<Route>>, list: List) {
    for refreshing in Vec::from_iter(routes.into_iter().map(|route| route.refresh(list))) {
        refreshing.await;
    }
}

async fn serve_list(cx: Context, arguments: Arc<str>, list: List) -> Outcome {
    refresh(&cx.server().gateway().routes, list).await;
    // A stand-in's empty list would pass for its upstream's.
    for route in cx.server().gateway().routes.iter().filter(|route| route.upstream.is_whole) {
        let failure = lock(&route.lists).failures.get(cx.request().method()).cloned();
        if let Some(failure) = failure.filter(|_| route.is_connected()) {
            return Ok(Forwarding { cx: &cx, route }.explain(failure.into()));
        }
    }
    let mut source = None;
    if current(&cx).serves(cx.request().method()) {
        source = Some(current(&cx).start_local(&cx, arguments)?.outcome().await?);
    }
    Ok(current(&cx).config.first_page(&cx.call.admitted, source))
}

/// Serves a name or URI that no entry had. An upstream may be about to list it.
async fn serve_unknown(cx: Context, arguments: Arc<str>) -> Outcome {
    let (method, name) = (cx.request().method(), cx.request().name().unwrap_or_default());
    let (list, kind, source_method) = match method {
        method::TOOLS_CALL => (List::Tools, "tool", method),
        method::RESOURCES_READ => (List::Resources, "resource", method),
        _ if cx.call.admitted.template().is_some() => {
            (List::Resources, "resource template", method)
        }
        _ => (List::Prompts, "prompt", method::PROMPTS_GET),
    };
    let has_source = current(&cx).serves(source_method);
    let mut candidates = cx.server().gateway().routes.clone();
    candidates.retain(|route| list == List::Resources || name.starts_with(&route.prefix));
    if has_source || list == List::Resources {
        // What is not listed is no rarity here, and must not cost a listing each time.
        for route in &candidates {
            route.list(list).has_started.listener().await;
        }
    } else {
        refresh(&candidates, list).await;
    }

    let registry = current(&cx);
    let attachment = match registry.config.look_up(&cx.call.admitted) {
        Ok(attachment) => attachment,
        Err(refusal) => return Ok(refusal),
    };
    if let Some(destination) = attachment.and_then(destination_of) {
        return forward(&cx, &destination, &arguments).await;
    }
    if attachment.is_some() || has_source {
        return registry.start_local(&cx, arguments)?.outcome().await;
    }
    if method == method::RESOURCES_READ {
        return read_unlisted(&cx, candidates, name).await;
    }
    // A server may serve what it does not list, as for one session alone.
    if let [route] = &candidates[..]
        && !route.upstream.has_rules()
    {
        let own_name = if list == List::Resources { name } else { &name[route.prefix.len()..] };
        return forward(
            &cx,
            &Destination { route: route.clone(), name: own_name.into() },
            &arguments,
        )
        .await;
    }
    // It may be the name of what an upstream would list if it were up.
    let caller = cx.call.admitted.identity();
    let may_have_it = |route: &&Arc<Route>| {
        !route.is_connected()
            && lock(&route.listed_server).is_none()
            && route.upstream.admits(caller, name.strip_prefix(&route.prefix).unwrap_or(name))
    };
    Ok(match candidates.iter().find(may_have_it) {
        Some(route) => Forwarding { cx: &cx, route }.explain(call::Failure::Down),
        None => RpcError::invalid_params(format!("Unknown {kind}: {}", excerpt(name))).into(),
    })
}

/// A result may link to a resource that no list has. A read changes nothing, so each upstream is tried.
async fn read_unlisted(cx: &Context, mut candidates: Vec<Arc<Route>>, uri: &str) -> Outcome {
    let asking = call::asking_route(cx);
    candidates.retain(|route| {
        let may_have_it =
            !route.is_connected() || route.client().server().capabilities.resources.is_some();
        // A filter sees only the text of a URI, which must not lead elsewhere.
        let is_allowed = !route.upstream.has_rules()
            || check_source_uri(uri).is_ok() && route.upstream.admits(cx.identity(), uri);
        may_have_it && is_allowed && asking.is_none_or(|index| index == route.index)
    });
    // Those that are up and list its scheme are the likely owners, and the others need not learn of it.
    let scheme = uri.split_inclusive(':').next().unwrap_or(uri);
    let lists_scheme = |route: &Arc<Route>| {
        let lists = lock(&route.lists);
        let templates = lists.templates.iter().map(|it| &it.uri_template);
        lists.resources.iter().map(|it| &it.uri).chain(templates).any(|it| it.starts_with(scheme))
    };
    if candidates.iter().any(lists_scheme) {
        candidates.retain(lists_scheme);
    }
    candidates.sort_by_key(|route| !route.is_connected());

    let mut first_failure = None;
    for route in &candidates {
        if first_failure.is_some() && !route.is_connected() {
            break;
        }
        let forwarding = Forwarding { cx, route };
        match forwarding.call(uri, "{}").await {
            Ok(reply) if route.upstream.has_rules() => return Ok(reply.private()),
            Ok(reply) => return Ok(reply),
            Err(failure) => _ = first_failure.get_or_insert_with(|| forwarding.explain(failure)),
        }
    }
    Ok(first_failure.unwrap_or_else(Reply::not_found))
}
