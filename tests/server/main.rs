//! The module as its users meet it: in real servers, through a client. One module per topic.

#[path = "../rig/mod.rs"]
mod rig;

mod loading;
