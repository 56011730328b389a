//! The one way to add a route, so that the list of routes cannot miss one.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, on};
use hyper::Method;

use crate::routes::App;

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) router: Router<App>,
    pub(crate) listed: Vec<(Method, &'static str)>,
}

impl Table {
    pub(crate) fn get<T: 'static>(&mut self, path: &'static str, handler: impl Handler<T, App>) {
        self.add((Method::GET, MethodFilter::GET), path, handler);
    }

    pub(crate) fn post<T: 'static>(&mut self, path: &'static str, handler: impl Handler<T, App>) {
        self.add((Method::POST, MethodFilter::POST), path, handler);
    }

    pub(crate) fn put<T: 'static>(&mut self, path: &'static str, handler: impl Handler<T, App>) {
        self.add((Method::PUT, MethodFilter::PUT), path, handler);
    }

    pub(crate) fn patch<T: 'static>(&mut self, path: &'static str, handler: impl Handler<T, App>) {
        self.add((Method::PATCH, MethodFilter::PATCH), path, handler);
    }

    pub(crate) fn delete<T: 'static>(&mut self, path: &'static str, handler: impl Handler<T, App>) {
        self.add((Method::DELETE, MethodFilter::DELETE), path, handler);
    }

    fn add<T: 'static>(
        &mut self,
        (method, filter): (Method, MethodFilter),
        path: &'static str,
        handler: impl Handler<T, App>,
    ) {
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
        self.listed.push((method, path));
    }
}
