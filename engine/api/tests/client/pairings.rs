//! Our client against our server, for each set of revisions on either side (basic/versioning).

use crate::*;

/// Each revision alone, all of them, and the legacy ones.
fn choices() -> Vec<Vec<Revision>> {
    let legacy = Revision::all().filter(|it| it.era() == Era::Legacy).collect();
    Revision::all().map(|it| vec![it]).chain([Revision::all().collect(), legacy]).collect()
}

/// What the client speaks, what the server speaks, and the newest that both do.
pub fn pairings() -> impl Iterator<Item = (Vec<Revision>, Vec<Revision>, Option<Revision>)> {
    let both = choices()
        .into_iter()
        .flat_map(|ours| choices().into_iter().map(move |theirs| (ours.clone(), theirs)));
    both.map(|(ours, theirs)| {
        let shared = ours.iter().copied().find(|it| theirs.contains(it));
        (ours, theirs, shared)
    })
}

#[test]
fn peers_that_share_a_revision_agree_on_the_newest_and_everything_works() {
    for (ours, theirs, shared) in pairings() {
        let Some(shared) = shared else { continue };
        println!("client {ours:?}, server {theirs:?}");
        let pair = Pair::join(obliging().revisions(ours), |it| it.revisions(theirs)).unwrap();
        assert_works(&pair.clock, &pair.server, &pair.client, shared);
    }
}

#[test]
fn peers_that_share_none_fail_with_a_message_that_says_what_the_server_speaks() {
    for (ours, theirs, _) in pairings().filter(|it| it.2.is_none()) {
        println!("client {ours:?}, server {theirs:?}");
        let pair = Pair::join(host().revisions(ours.clone()), |it| it.revisions(theirs.clone()));
        assert_explained(pair.map(drop), &ours, &theirs);
    }
}

#[track_caller]
pub fn assert_explained(outcome: Result<(), ClientError>, ours: &[Revision], theirs: &[Revision]) {
    // A legacy server names no revision to a client that never sends `initialize`.
    let hint =
        if ours == [MODERN] { "only revisions with `initialize`" } else { theirs[0].as_str() };
    assert_fails(outcome, Protocol, &[hint, ours[0].as_str()]);
}
