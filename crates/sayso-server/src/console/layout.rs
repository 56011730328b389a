//! What is around every page, and the parts that several pages have.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use url::form_urlencoded;

use super::text::text;
use super::visit::Visit;
use super::{Site, assets};

/// A part of the console: its name, its address and the outline of its icon.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Section(&'static str, &'static str, &'static str);

pub(super) const INBOX: Section = Section("Inbox", "./", "M3 13h5l2 3h4l2-3h5M3 13l3-8h12l3 8v6H3z");
pub(super) const ACTIVITY: Section = Section("Activity", "activity", "M3 12h4l3-7 4 14 3-7h4");
pub(super) const AGENTS: Section =
    Section("Agents", "agents", "M5 8h14v11H5zM12 8V4M9.5 13v1.5M14.5 13v1.5M2 12v3M22 12v3");
pub(super) const EXPLORER: Section =
    Section("Explorer", "explorer", "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5 21 21");
pub(super) const POLICIES: Section =
    Section("Policies", "policies", "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4");
pub(super) const SERVERS: Section =
    Section("Servers", "servers", "M4 4h16v7H4zM4 13h16v7H4zM7.5 7.5h1M7.5 16.5h1");

/// Only admins have any but the first.
const SECTIONS: [Section; 6] = [INBOX, ACTIVITY, AGENTS, EXPLORER, POLICIES, SERVERS];

fn document(site: &Site, title: &str, body: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                base href={ (site.root) "/" };
                title { (title) " · sayso" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("console.css"));
                script type="module" src=(assets::address("console.js")) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string()).into_response()
}

fn brand() -> Markup {
    html! { a.brand href="./" { img src=(assets::address("icon.svg")) alt="" width="26" height="26"; "sayso" } }
}

pub(super) fn icon(Section(.., outline): Section) -> Markup {
    html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(outline) {} } }
}

/// A page for someone who may not be signed in.
pub(super) fn bare(site: &Site, title: &str, body: &Markup) -> Response {
    document(site, title, &html! { main.bare { (brand()) div.panel { h1 { (title) } (body) } } })
}

impl Visit {
    pub(super) fn page(&self, section: Section, title: &str, body: &Markup) -> Response {
        let sections = SECTIONS.iter().take(if self.is_admin() { SECTIONS.len() } else { 1 });
        let all = html! {
            a.skip href={ (self.here) "#main" } { "Skip to the content" }
            header.side {
                (brand())
                nav aria-label="Sections" {
                    @for one in sections {
                        a href=(one.1) aria-current=[(*one == section).then_some("page")] { (icon(*one)) (one.0) }
                    }
                }
                form.account method="post" action="sign-out" {
                    span { strong { (text(self.caller.subject().id())) } small { (&*self.caller.organization().slug) } }
                    (self.proof())
                    button.quiet { "Sign out" }
                }
            }
            main #main { (body) }
        };
        document(&self.site, title, &all)
    }
}

pub(super) fn heading(title: &str, about: &str) -> Markup {
    html! { header.heading { div { h1 { (title) } p { (about) } } } }
}

/// Says that there is nothing yet, and what to do next.
pub(super) fn empty(section: Section, title: &str, next: &Markup) -> Markup {
    html! { div.empty { (icon(section)) h2 { (title) } (next) } }
}

/// Links to sibling pages, each a name and an address. `here` is the name of this one.
pub(super) fn tabs(label: &str, all: &[(&str, &str)], here: &str) -> Markup {
    html! {
        nav.tabs aria-label=(label) {
            @for (name, to) in all { a href=(to) aria-current=[(*name == here).then_some("page")] { (name) } }
        }
    }
}

pub(super) fn field(label: &str, name: &str, value: &str, example: &str) -> Markup {
    html! { label { span { (label) } input name=(name) value=(value) placeholder=(example) autocomplete="off" autocapitalize="off" spellcheck="false"; } }
}

/// `options` are values and their names.
pub(super) fn choice(label: &str, name: &str, chosen: &str, options: &[(&str, &str)]) -> Markup {
    html! {
        label {
            span { (label) }
            select name=(name) { @for (value, shown) in options { option value=(value) selected[*value == chosen] { (shown) } } }
        }
    }
}

/// A table that becomes a list on a phone. Its first cell leads, and each other has a `data-label`.
pub(super) fn table(columns: &[&str], rows: &Markup) -> Markup {
    html! { div.rows { table { thead { tr { @for name in columns { th scope="col" { (name) } } } } tbody { (rows) } } } }
}

/// An address with those of the parameters that are not empty.
pub(super) fn address(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// The address of the thing with this id in a folder such as `agents`.
pub(super) fn address_of(folder: &str, id: &str) -> String {
    format!(
        "{folder}/{}",
        form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>().replace('+', "%20")
    )
}
