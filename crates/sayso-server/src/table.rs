//! The one way to add a route, so that neither the list of routes nor their description can miss one.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, on};
use hyper::Method;

use crate::openapi::{Operation, Signature};
use crate::routes::App;

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) router: Router<App>,
    pub(crate) listed: Vec<Route>,
}

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: String,
    /// `None` for a page or an MCP endpoint.
    pub(crate) about: Option<About>,
}

pub(crate) struct About {
    pub(crate) area: &'static str,
    /// The operation's id is made from it, so no two routes have the same.
    pub(crate) summary: String,
    pub(crate) describers: Vec<fn(&mut Operation<'_>)>,
}

/// Routes of the API that are listed together. Each is described by the types in its handler's signature.
pub(crate) struct Area<'a> {
    table: &'a mut Table,
    name: &'static str,
}

/// The console's pages, and endpoints that speak MCP. A test keeps any other route from being one.
pub(crate) struct Outside<'a>(&'a mut Table);

macro_rules! described {
    ($($name:ident $method:ident),*) => {$(
        pub(crate) fn $name<T: 'static, Arguments, H>(&mut self, path: &str, handler: H, summary: &str) -> &mut Self
        where
            H: Handler<T, App> + Signature<Arguments>,
        {
            self.table.serve(MethodFilter::$method, path, handler);
            self.list(Method::$method, path, summary, H::describe)
        }
    )*};
}

macro_rules! undescribed {
    ($($name:ident $method:ident),*) => {$(
        pub(crate) fn $name<T: 'static>(&mut self, path: &str, handler: impl Handler<T, App>) {
            self.0.serve(MethodFilter::$method, path, handler);
            self.0.listed.push(Route { method: Method::$method, path: path.into(), about: None });
        }
    )*};
}

impl Table {
    pub(crate) fn area(&mut self, name: &'static str) -> Area<'_> {
        Area { table: self, name }
    }

    pub(crate) fn outside_the_api(&mut self) -> Outside<'_> {
        Outside(self)
    }

    fn serve<T: 'static>(&mut self, filter: MethodFilter, path: &str, handler: impl Handler<T, App>) {
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
    }
}

impl Outside<'_> {
    undescribed!(get GET, post POST, delete DELETE);
}

impl Area<'_> {
    described!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

    /// Lists a route, which something other than the router may answer.
    pub(crate) fn list(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        describe: fn(&mut Operation<'_>),
    ) -> &mut Self {
        let about = About { area: self.name, summary: summary.into(), describers: vec![describe] };
        self.table.listed.push(Route { method, path: path.into(), about: Some(about) });
        self
    }

    /// Says more of the last route than its handler's signature does.
    pub(crate) fn also(&mut self, describe: fn(&mut Operation<'_>)) {
        if let Some(Route { about: Some(about), .. }) = self.table.listed.last_mut() {
            about.describers.push(describe);
        }
    }
}
