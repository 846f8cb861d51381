//! An upstream's tasks.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Server, Tool,
    client::Started,
    server::{Change, Identity},
    tasks::TaskMode,
    wire::{ElicitParams, TaskStatus},
};

use crate::world::*;

fn gateway(world: &World) -> Server {
    let effects = world.effects.clone();
    let brew = Tool::new(async move |cx: Context| {
        cx.elicit::<Consent>("sure", "Brew?").await?;
        cx.sleep(Duration::from_secs(20)).await?;
        effects.push("brewed");
        Ok::<_, HandlerError>("Tea")
    });
    world.gateway(world.reach(
        &world.build(world.shop(MODERN).tool("brew", brew.task(TaskMode::new().required()))),
    ))
}

fn start(world: &World, host: &Client) -> String {
    let Started::Task(task) = world.run(host.start_tool("brew", ())).unwrap() else {
        panic!("it is no task")
    };
    task.task_id
}

#[test]
fn a_task_asks_and_ends_for_a_caller_of_either_era() {
    for ours in [LEGACY, MODERN] {
        let world = World::default();
        let host = world
            .connect(host(ours).on_elicit(async |_: ElicitParams| Ok(yes())), &gateway(&world));
        assert_eq!(world.call(&host, "brew").text(), "Tea");
        assert_eq!(world.effects.take(), ["brewed"]);
    }
}

#[test]
fn only_its_owner_sees_hears_of_or_cancels_a_task() {
    let world = World::default();
    let gateway = gateway(&world);
    let [ada, bo] =
        ["ada", "bo"].map(|user| world.connect_as(Identity::new(user), MODERN, &gateway));
    let id = start(&world, &ada);
    for error in
        [world.run(bo.get_task(&id)).unwrap_err(), world.run(bo.cancel_task(&id)).unwrap_err()]
    {
        assert!(error.to_string().contains("Unknown task"), "{error}");
    }

    let change = Change::Task(id.as_str().into());
    let [mut own, mut other] =
        [&ada, &bo].map(|host| world.run(host.subscribe([change.clone()])).unwrap());
    world.wait(1);
    assert_eq!(world.run(own.next_change()).unwrap().unwrap(), change);
    assert_eq!(world.run(ada.get_task(&id)).unwrap().status, TaskStatus::INPUT_REQUIRED);
    world.run(ada.cancel_task(&id)).unwrap();
    assert_eq!(world.run(own.next_change()).unwrap().unwrap(), change);
    let task = world.run(ada.get_task(&id)).unwrap();
    assert_eq!((task.task_id, task.status), (id, TaskStatus::CANCELLED));
    assert!(world.clock.run(Duration::from_secs(5), other.next_change()).is_none());
}
