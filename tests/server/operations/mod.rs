//! Loading, configuring, limiting and monitoring the module.

mod forks;
mod huge_pages;
mod idle_windows;
mod limits;
mod loading;
mod memory;
mod monitoring;
mod settings;
mod totals;
