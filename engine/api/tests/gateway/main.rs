//! A gateway between our own clients and servers, or scripted ones, on a fake clock.

mod access;
mod calls;
mod changes;
#[path = "../client/http/download.rs"]
mod download;
mod lists;
mod loose;
mod outages;
mod questions;
mod tasks;
mod world;
