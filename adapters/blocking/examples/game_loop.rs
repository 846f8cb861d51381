//! Tools over `&mut World`, in a loop that ticks once a frame and never waits for a peer.
//!
//! A thread serves standard input and output. The handlers run on the game's own thread, between
//! two frames, so they need no lock.

use std::{thread, time::Duration};

use mcp_engine::{BoxError, HandlerError, Json, Server, Tool, server::LocalHost};

const FRAME: Duration = Duration::from_millis(16);
const MAX_BALLS: usize = 100;

#[derive(Clone, Default, serde::Serialize, schemars::JsonSchema)]
struct World {
    frame: u64,
    /// The height of each ball that is still falling.
    balls: Vec<u32>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Ball {
    /// A ball falls by one in each frame.
    height: u32,
}

struct Game {
    world: World,
    host: LocalHost<World>,
}

impl Game {
    fn new() -> Result<(Self, Server), BoxError> {
        let mut host = LocalHost::default();
        let look = host.handler(|world: &mut World| Json(world.clone()));
        let drop_ball = host.handler(|world: &mut World, ball: Ball| {
            if world.balls.len() == MAX_BALLS {
                return Err(HandlerError::message("There is no room for another ball"));
            }
            world.balls.push(ball.height);
            Ok(format!("Dropped in frame {}", world.frame))
        });
        let server = Server::builder("balls", "1.0.0")
            .tool("look", Tool::new(look).description("Shows the world"))
            .tool("drop_ball", Tool::new(drop_ball).description("Drops a ball"))
            .build()?;
        Ok((Self { world: World::default(), host }, server))
    }

    fn frame(&mut self) {
        let world = &mut self.world;
        self.host.tick_with(world);
        world.frame += 1;
        world.balls.retain(|height| *height > 0);
        world.balls.iter_mut().for_each(|height| *height -= 1);
    }
}

fn main() -> Result<(), BoxError> {
    let (mut game, server) = Game::new()?;
    let serving = thread::spawn(move || mcp_engine_blocking::serve_stdio(&server));
    while !serving.is_finished() {
        game.frame();
        thread::sleep(FRAME);
    }
    Ok(serving.join().map_err(|_| "the server panicked")??)
}

#[test]
fn calls_change_and_read_the_world_between_frames() {
    let (mut game, server) = Game::new().unwrap();
    let player = thread::spawn(move || {
        let builder = mcp_engine::Client::builder("player", "1.0.0");
        let client = mcp_engine_blocking::connect_server(builder, &server).unwrap();
        let ball = serde_json::json!({"height": u32::MAX});
        let dropped = client.call_tool("drop_ball", ball).wait().unwrap().text();
        (dropped, client.call_tool("look", ()).wait().unwrap().structured_content.unwrap())
    });
    while !player.is_finished() {
        game.frame();
        thread::yield_now();
    }
    let (dropped, world) = player.join().unwrap();
    let dropped_in: u64 = dropped.strip_prefix("Dropped in frame ").unwrap().parse().unwrap();
    let frames = world["frame"].as_u64().unwrap() - dropped_in;
    assert!(frames > 0);
    assert_eq!(world["balls"][0], u64::from(u32::MAX) - frames);
}
