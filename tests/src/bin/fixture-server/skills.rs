//! The skills that the conformance suite asks for, and an app.

use mcp_engine::{
    Context, Resource, Tool,
    server::{
        ServerBuilder,
        apps::{Csp, Permission, ResourceUi, Visibility},
    },
};
use mcp_engine_skills::{ServeSkills, Skills};

const APP: &str = "ui://fixture/clock";

/// Files of `tests/skills`, built in so that the program runs wherever it is copied.
macro_rules! built_in {
    ($($path:literal,)*) => {
        [$(($path, include_str!(concat!("../../../skills/", $path)))),*]
    };
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let files = built_in![
        "acme/billing/refunds/SKILL.md",
        "acme/billing/refunds/examples/email.md",
        "code-review/SKILL.md",
        "code-review/references/checklist.md",
    ];
    let skills = Skills::from_files(files).expect("the built-in skills are valid");
    add_app(server.loaded_skills(skills))
}

fn add_app(server: ServerBuilder) -> ServerBuilder {
    let csp = Csp::new()
        .connect("wss://time.example.com")
        .resource("https://*.example.com")
        .frame("https://maps.example.com")
        .base_uri("https://example.com");
    let ui = ResourceUi::new()
        .csp(csp)
        .permission(Permission::CAMERA)
        .permission(Permission::CLIPBOARD_WRITE)
        .permission(Permission::GEOLOCATION)
        .permission(Permission::MICROPHONE)
        .domain("clock.example.com")
        .prefers_border(true);
    let clock = Resource::new(|| "<!doctype html><title>Clock</title><p>12:00</p>");
    let show = Tool::new(|cx: Context| if cx.renders_apps() { "See the clock" } else { "12:00" });
    let refresh = Tool::new(|| "12:00").app(APP).visibility([Visibility::APP]);
    server
        .resource(APP, clock.name("clock").description("A clock face").app(ui))
        .tool("show_clock", show.description("Shows the time").app(APP))
        .tool("refresh_clock", refresh.description("Gives the clock face the time"))
}
