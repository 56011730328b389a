//! Checks, listings, searches and explanations on the graphs that hurt: very deep, and very wide.

use std::time::Duration;

use anyhow::Result;
use sayso::policy::{
    Answer, Editor, Fact, Model, ObjectRef, Outcome, Page, Paged, Request, Snapshot, Subject, SubjectRef,
    Tuple, TupleCondition,
};
use serde_json::json;

use crate::timing::{PAGE, Sheet, count_pages};

/// A name, what a group's `member` and a document's `reader` mean, and how many users that leaves out.
const MEANINGS: [(&str, &str, &str, usize); 5] = [
    ("unions", "[user, group#member]", "viewer", 0),
    ("but not", "[user, group#member]", "viewer but not banned", 1),
    ("and", "[user, group#member]", "viewer and cleared", 0),
    ("but not in each group", "[user, group#member] but not banned", "viewer", 1),
    ("conditions", "[user, user with on_duty, group#member]", "viewer", 0),
];

/// Users are in groups, and documents are shared with groups. Every user reaches every document.
struct Layout {
    name: &'static str,
    users: usize,
    groups: usize,
    /// Each group is in the one before it, and documents are shared with the first alone.
    nested: bool,
    documents: usize,
}

/// Runs the cases whose names hold `only`.
pub(crate) fn run(scale: usize, only: &str, round: Duration) -> Result<()> {
    let (deep, wide) = (10_000 * scale, 100_000 * scale);
    let layouts = [
        Layout { name: "a chain of groups", users: deep, groups: deep, nested: true, documents: 1 },
        Layout { name: "one large group", users: wide, groups: 1, nested: false, documents: 1 },
        Layout { name: "many groups", users: wide, groups: wide / 100, nested: false, documents: 1 },
        Layout { name: "many documents", users: 100, groups: 10, nested: true, documents: wide },
    ];
    for layout in layouts {
        for (meaning, member, reader, left_out) in MEANINGS {
            let name = format!("{}, {meaning}", layout.name);
            if name.contains(only) {
                let mut editor = Snapshot::default().edit();
                editor.put(Fact::Model(model(member, reader)?))?;
                layout.fill(&mut editor, member.contains("with"))?;
                layout.ask(&editor.finish(), layout.users - left_out, Sheet::new(name, scale, round))?;
            }
        }
    }
    Ok(())
}

fn model(member: &str, reader: &str) -> Result<Model, sayso::Error> {
    let condition = if member.contains("with") { "condition on_duty(hour: int) { hour < 18 }" } else { "" };
    let text = format!(
        "model\n schema 1.1\ntype user\n\
         type group\n relations\n  define banned: [user]\n  define member: {member}\n\
         type doc\n relations\n  define viewer: [group#member]\n  define cleared: [group#member]\n  \
         define banned: [user]\n  define reader: {reader}\n{condition}"
    );
    Ok(text.parse::<Model>()?)
}

impl Layout {
    fn fill(&self, editor: &mut Editor, conditional: bool) -> Result<()> {
        let mut put = |text: String, conditional: bool| {
            let condition =
                conditional.then(|| TupleCondition { name: "on_duty".into(), context: Default::default() });
            editor.put(Fact::Tuple(text.parse::<Tuple>()?.with_condition(condition)))
        };
        for at in 0..self.users {
            put(format!("group:g{}#member@user:u{at}", at % self.groups), conditional && at % 10 == 9)?;
        }
        for at in (1..self.groups).filter(|_| self.nested) {
            put(format!("group:g{}#member@group:g{at}#member", at - 1), false)?;
        }
        for document in 0..self.documents {
            for group in 0..if self.nested { 1 } else { self.groups } {
                put(format!("doc:d{document}#viewer@group:g{group}#member"), false)?;
                put(format!("doc:d{document}#cleared@group:g{group}#member"), false)?;
            }
        }
        let rest = ["doc:d0#banned@user:u0", "group:g0#banned@user:u0", "group:other#member@user:stranger"];
        Ok(rest.into_iter().try_for_each(|text| put(text.into(), false))?)
    }

    fn ask(&self, snapshot: &Snapshot, readers: usize, mut sheet: Sheet) -> Result<()> {
        let context = [("hour".to_owned(), json!(9))].into_iter().collect();
        let (relations, id) = (snapshot.relations(Some(&context)), format!("u{}", self.users - 1));
        let (last, stranger): (SubjectRef, SubjectRef) =
            (format!("user:{id}").parse()?, "user:stranger".parse()?);
        let (doc, request): (ObjectRef, _) =
            ("doc:d0".parse()?, Request::new(Subject::User(&id), "reader", "doc", "d0").context(&context));
        let subjects = |page: Page<'_>| {
            let holders = relations.subjects(&doc, "reader", "user", None, page)?;
            Ok(Paged { items: holders.subjects, next: holders.next })
        };
        let objects =
            |relation, kind| count_pages(|page| Ok(relations.objects(&last, relation, kind, page)?));
        let explain = |who| Ok(relations.explain(who, "reader", &doc)?.decision);

        sheet.time("allow", Answer::Yes, || Ok(relations.check(&last, "reader", &doc)?))?;
        sheet.time("deny", Answer::No, || Ok(relations.check(&stranger, "reader", &doc)?))?;
        sheet.time("explain_allow", Outcome::Allow, || explain(&last))?;
        sheet.time("explain_deny", Outcome::Deny, || explain(&stranger))?;
        sheet.time("users_first_page", readers.min(PAGE.limit), || Ok(subjects(PAGE)?.items.len()))?;
        sheet.time("users_all_pages", readers, || count_pages(subjects))?;
        sheet.time("users_at_once", readers, || Ok(subjects(Page::ALL)?.items.len()))?;
        sheet.time("groups_all_pages", if self.nested { self.groups } else { 1 }, || {
            objects("member", "group")
        })?;
        sheet.time("documents_all_pages", self.documents, || objects("reader", "doc"))?;
        sheet.time("subject_search", readers, || {
            count_pages(|page| Ok(snapshot.search_subjects(&request, page)?))
        })?;
        let resources = || count_pages(|page| Ok(snapshot.search_resources(&request, page)?));
        sheet.time("resource_search", self.documents, resources)?;
        sheet
            .time("action_search", 3, || count_pages(|page| Ok(snapshot.search_actions(&request, page)?)))?;
        sheet.print();
        Ok(())
    }
}
