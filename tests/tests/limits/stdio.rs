//! `fixture-server` on standard input and output.

use crate::{peer::Peer, *};

fn start(command: &mut Command) -> (Process, Peer) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut peer = Peer::new(child.stdout.take().unwrap(), child.stdin.take().unwrap());
    let process = Process(child);
    assert_serves(&mut peer);
    (process, peer)
}

#[track_caller]
fn assert_serves(peer: &mut Peer) {
    assert_eq!(text(&peer.ask(&echo(7, "up"))), "up");
}

fn refuses(adapter: Adapter, json: &str, limit: &str, mebibytes: usize) {
    let (process, mut peer) = start(&mut server(adapter));
    peer.write((carrying(json) + "\n").as_bytes());
    assert_mentions(&peer.next().unwrap()["error"], limit);
    assert_serves(&mut peer);
    assert_within(adapter, process.peak(), mebibytes);
}

/// Ten times the size may cost ten times the memory, and half as much again for rounding.
fn assert_linear(adapter: Adapter, peak_at: impl Fn(usize) -> usize) {
    let [none, usual, tenfold] = [0, 1, 10].map(peak_at);
    assert_within(adapter, tenfold - none, (15 * (usual - none)).div_ceil(MIB));
}

rows! {
    fn a_line_of_a_gibibyte(adapter) {
        let (process, mut peer) = start(&mut server(adapter));
        let mut writer = peer.take_writer();
        writer.write_all(br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":""#).unwrap();
        write_gibibyte(&mut writer, &"x".repeat(MIB)).unwrap();
        writeln!(writer, "\"}}}}\n{}", echo(2, "up")).unwrap();
        assert_mentions(&peer.next().unwrap()["error"], "message_bytes");
        assert_eq!(text(&peer.next().unwrap()), "up");
        assert_within(adapter, process.peak(), 64);
    }

    fn deep_nesting(adapter) {
        refuses(adapter, &nested(), "message_depth", 48);
    }

    fn an_array_of_zeros(adapter) {
        refuses(adapter, &zeros(), "message_values", 128);
    }

    fn a_burst_is_answered_whether_or_not_it_is_read_at_first(adapter) {
        for pause in [DEAFNESS, Duration::ZERO] {
            let (process, mut peer) = start(&mut server(adapter));
            let (mut writer, lines) = (peer.take_writer(), String::from_iter(burst().map(|it| it + "\n")));
            let writing = thread::spawn(move || writer.write_all(lines.as_bytes()).map(|()| writer));
            thread::sleep(pause);
            assert_answers_burst(|| peer.next().unwrap());
            assert_within((adapter, pause), process.peak(), 48);
            writing.join().unwrap().unwrap();
        }
    }

    fn an_image_forty_times_over_that_is_not_read_at_first(adapter) {
        let (process, mut peer) = start(server(adapter).args(["--bulk", "1"]));
        let calls = (0..40).map(|id| format!("{}\n", peer::modern(id, "tools/call", image())));
        peer.write(String::from_iter(calls).as_bytes());
        thread::sleep(DEAFNESS);
        (0..40).for_each(|_| assert_is_image(&peer.next().unwrap()));
        assert_within(adapter, process.peak(), 256);
    }

    fn calls_that_never_end(adapter) {
        const CALLS: u64 = 100_000;
        let (process, mut peer) = start(&mut server(adapter));
        peer.ask(&initialize("2025-11-25"));
        let requests = (0..CALLS).map(never_ending).chain([peer::ping(CALLS)]);
        let (mut writer, lines) = (peer.take_writer(), String::from_iter(requests.map(|it| format!("{it}\n"))));
        let writing = thread::spawn(move || writer.write_all(lines.as_bytes()).map(|()| writer));
        // 1,024 run and as many wait.
        for _ in 2048..CALLS {
            assert_mentions(peer.next().unwrap()["error"]["message"].as_str().unwrap(), "running_calls");
        }
        assert_eq!(peer.next().unwrap()["id"], CALLS);
        assert_within(adapter, process.peak(), 96);
        writing.join().unwrap().unwrap();
    }

    fn memory_is_linear_in_the_size_of_a_message(adapter) {
        assert_linear(adapter, |times| {
            let (process, mut peer) = start(&mut frugal_server(adapter));
            let long = "x".repeat(times * 3 * MIB / 2);
            assert!(text(&peer.ask(&echo(1, &long))) == long);
            process.peak()
        });
    }

    fn memory_is_linear_in_the_number_of_tools(adapter) {
        assert_linear(adapter, |times| {
            let (process, mut peer) = start(server(adapter).args(["--bulk", &(times * 5000).to_string()]));
            let mut cursor = json!("");
            while !cursor.is_null() {
                let mut page = peer.ask(&peer::modern(1, "tools/list", json!({"cursor": cursor})));
                assert!(page["result"]["tools"].is_array(), "{page}");
                cursor = page["result"]["nextCursor"].take();
            }
            process.peak()
        });
    }

    fn buffers_shrink_after_a_large_message(adapter) {
        let (process, mut peer) = start(&mut frugal_server(adapter));
        let before = process.held();
        peer.ask(&echo(1, &"x".repeat(15 * MIB)));
        assert_serves(&mut peer);
        assert_within(adapter, process.held().saturating_sub(before), 2);
    }
}
