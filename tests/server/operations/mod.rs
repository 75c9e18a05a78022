//! Loading, configuring, limiting and monitoring the module.

mod huge_pages;
mod limits;
mod loading;
mod memory;
mod monitoring;
mod settings;
