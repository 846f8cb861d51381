//! The wire types, the codecs and the bare machines.

use std::{sync::Arc, time::Duration};

use mcp_engine::{
    Limits, Now, Tick,
    codec::{EventDecoder, Frame, LineDecoder},
    machine::{
        Channel, ClientConfig, ClientEffect, ClientMachine, Delivery, Entry, Lane, Operation,
        Progress, Reply, ServerConfig, ServerEffect, ServerMachine, TransmitKind,
    },
    testing::Invariants,
    version::{self, Era, Revision},
    wire::{self, Implementation, Message, method},
};
use serde_json::json;

use crate::{Word, word};

#[test]
fn versions_are_told_apart() {
    assert_eq!(version::era_of(version::FIRST_MODERN_VERSION), Era::Modern);
    assert!(version::is_date_version(version::LATEST_MODERN_VERSION));
    assert!(version::is_supported_version(version::DEFAULT_NEGOTIATED_VERSION));
    assert!(version::SUPPORTED_PROTOCOL_VERSIONS.contains(&version::LATEST_LEGACY_VERSION));
    assert_eq!(version::negotiate_version(version::PROTOCOL_VERSION), Some("2025-11-25"));
    assert_eq!(version::best_mutual_version(&["2025-06-18", "x"]), Some("2025-06-18"));
    assert!(version::is_modern_error_code(version::HEADER_MISMATCH_CODE));
    assert!(version::TASKS_EXTENSION.starts_with(version::META_NS));
    assert_eq!(wire::as_task_result(&json!({"resultType": "complete"})), None);
}

#[test]
fn lines_and_events_are_decoded() {
    let limits = Limits::default();
    let (mut lines, ping) =
        (LineDecoder::new(&limits), Message::from(wire::Request::new(1, method::PING)));
    lines.feed(Frame::from(&ping).as_bytes());
    lines.finish();
    assert_eq!(lines.next_frame().unwrap().decode(&limits).unwrap(), [ping]);

    let (mut events, mut input) = (EventDecoder::new(&limits), &b"id: 7\ndata: hi\n\n"[..]);
    assert_eq!(events.next_event(&mut input).unwrap().unwrap().data, b"hi");
    assert_eq!(events.last_id(), Some("7"));
}

#[test]
fn the_two_machines_make_a_call() {
    let now = Now::new(Tick::new(Duration::ZERO), Duration::ZERO);
    let mut offer = ServerConfig::new(Implementation::new("server", "1"));
    offer.set_limits(Limits::default());
    offer.set_revisions([Revision::V2026_07_28]).unwrap();
    let tool = Entry::from(wire::Tool::new("echo", json!({"type": "object"})));
    offer.add_tool(tool.timeout(Duration::from_secs(60))).unwrap();
    let (mut server, invariants) = (ServerMachine::new(Arc::new(offer)), Invariants::of_server());

    let config = ClientConfig::new(Implementation::new("client", "1")).channel(Channel::Shared);
    let mut client = ClientMachine::new(Arc::new(config), now);
    let params = json!({"name": "echo", "arguments": word("hi")});
    let started = client
        .start(now, Operation::request(method::TOOLS_CALL).params(params).unwrap().progress());

    let mut results = Vec::new();
    for _ in 0..4 {
        let mut line = Vec::new();
        while server.wants_input() && client.poll_transmit(&mut line).is_some() {
            let frame = Frame::from_bytes(std::mem::take(&mut line));
            invariants.received(frame.clone());
            server.receive(now, Delivery::from(Lane::MAIN), frame);
        }
        while let Some(effect) = server.poll_effect() {
            match effect {
                ServerEffect::Call(call) => {
                    let input: Word = serde_json::from_str(call.arguments()).unwrap();
                    server.progress(call.id(), Progress::new(1));
                    server.respond(now, call.id(), Reply::structured(input).unwrap());
                }
                ServerEffect::Cancel { call, reason, .. } => panic!("{call:?}: {reason:?}"),
                _ => {}
            }
        }
        while let Some(sent) = server.poll_transmit(Lane::MAIN, &mut line) {
            assert!(matches!(sent.kind, TransmitKind::Result | TransmitKind::Notification));
            invariants.sent(&line);
            client.receive(now, Frame::from_bytes(std::mem::take(&mut line)));
        }
        while let Some(effect) = client.poll_effect() {
            if let ClientEffect::Finished { operation, outcome, .. } = effect {
                let result: wire::CallToolResult = outcome.unwrap().decode().unwrap();
                results.push((operation, result.structured_content));
            }
        }
        server.handle_timeout(now);
        client.handle_timeout(now);
    }
    assert_eq!(results, [(started, Some(json!({"word": "hi"})))]);
    assert_eq!((server.poll_timeout(), client.poll_timeout()), (None, None));
    invariants.finish().unwrap();
    server.end_of_input(now);
    assert!(matches!(server.poll_effect(), Some(ServerEffect::Closed)));
}
