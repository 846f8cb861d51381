//! The file store on real files, and the loopback redirect on real sockets.

mod file_store;
mod loopback;

use http::{Request, Response};
use mcp_engine::{
    Now,
    oauth::{Challenge, Credentials, Effect, Flow, Input, OAuthConfig, SignIn, StoreKey},
};

/// Only a flow makes keys and sign-ins. This one meets a server that publishes no metadata.
fn begin_sign_in(config: OAuthConfig, server: &str) -> (StoreKey, SignIn) {
    let config = config.credentials(Credentials::public("id"));
    let request = Request::post(server).body(()).unwrap().into_parts().0;
    let response = Response::builder().status(401).body(()).unwrap().into_parts().0;
    let challenge = Challenge::read(&request, &response).unwrap();
    let mut flow = Flow::answer(&config, challenge, None, [0; 32]);
    let mut input = Input::Start;
    let mut last_key = None;
    loop {
        input = match flow.step(Now::default(), input).unwrap() {
            Effect::Fetch(_) => {
                Input::Fetched(Response::builder().status(404).body(Vec::new()).unwrap())
            }
            Effect::Load(key) => {
                last_key = Some(key);
                Input::Loaded(None)
            }
            Effect::Save(..) => Input::Saved,
            Effect::OpenBrowser(sign_in) => return (last_key.unwrap(), sign_in),
            other => panic!("{other:?}"),
        };
    }
}
