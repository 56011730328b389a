//! What every store must pass. Only `fixture` knows which store it is, and this folder is mounted once
//! for each.

use super::fixture;

mod access;
mod apply;
mod approvals;
mod audit;
mod cycle;
mod export;
mod faults;
mod faulty;
mod handoffs;
mod listing;
mod organizations;
mod policies;
mod races;
mod requests;
mod tokens;
mod world;
