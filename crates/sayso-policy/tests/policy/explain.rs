//! Explanations and expansions.

use sayso_policy::{Expansion, Operator, Page, Snapshot};
use serde_json::json;

use crate::support::{load, request};

fn office() -> Snapshot {
    load(
        "
model: |
  model
    schema 1.1
  type group
    relations
      define member: [user, agent, group#member]
  type folder
    relations
      define viewer: [user, group#member]
  type doc
    relations
      define parent: [folder, group]
      define owner: [user]
      define banned: [user]
      define trained: [user, user with daytime]
      define viewer: [user] or owner or viewer from parent
      define read: viewer but not banned
      define sign: owner and trained
  type permission
    relations
      define barred: [user]
      define grantee: [user] but not barred
  condition daytime(hour: int) { hour < 18 }
agents: [{id: bot}, {id: off, status: suspended}]
users: [{id: eve}]
roles: {clerk: [doc.read]}
tuples:
  - doc:plan#parent@folder:work
  - doc:plan#parent@group:ops
  - folder:work#viewer@group:ops#member
  - group:ops#member@user:ann
  - group:ops#member@user:bob
  - group:ops#member@agent:bot
  - doc:plan#banned@user:bob
  - permission:doc.read#barred@user:bob
  - doc:plan#owner@user:cy
  - doc:plan#owner@user:di
  - doc:plan#trained@user:cy
  - {user: 'user:di', relation: trained, object: 'doc:plan', condition: {name: daytime, context: {hour: 20}}}
  - mcp_server:pay#invoke@group:ops#member
policies:
  - name: large-refunds
    effect: require_approval
    resource: pay/refund
    when: input.amount > 5000
    approvers: group:ops#member
    message: Large refunds need a person.
origin: {file: sayso.yaml, lines: {large-refunds: 12}}
",
    )
}

/// Each tree opens with its decision and its question.
const TREES: &str = "
allow: user:ann read doc:plan
└─ the relation `read` grants it
   └─ doc:plan#read holds, and doc:plan#banned does not
      ├─ doc:plan#parent@folder:work
      ├─ folder:work#viewer@group:ops#member
      └─ group:ops#member@user:ann

deny: user:bob read doc:plan
├─ no relation, permission or policy grants it
│  └─ doc:plan#read is excluded by doc:plan#banned
│     └─ doc:plan#banned@user:bob
└─ any one of these would grant it
   └─ the role `clerk`

deny: user:eve read doc:plan
├─ no relation, permission or policy grants it
└─ any one of these would grant it
   ├─ doc:plan#viewer@user:eve
   ├─ doc:plan#owner@user:eve
   ├─ folder:work#viewer@user:eve
   ├─ group:ops#member@user:eve
   ├─ the role `clerk`
   └─ permission:doc.read#grantee@user:eve

allow: user:cy sign doc:plan
└─ the relation `sign` grants it
   └─ doc:plan#sign needs all of these
      ├─ doc:plan#owner holds
      │  └─ doc:plan#owner@user:cy
      └─ doc:plan#trained holds
         └─ doc:plan#trained@user:cy

deny: user:di sign doc:plan
├─ no relation, permission or policy grants it
│  ├─ doc:plan#sign also needs doc:plan#trained
│  └─ a tuple's condition is false
│     └─ doc:plan#trained@user:di with daytime
└─ any one of these would grant it
   ├─ doc:plan#trained@user:di
   └─ permission:doc.sign#grantee@user:di

deny: user:eve raed doc:plan
├─ no relation, permission or policy grants it
│  └─ in the model: unknown `doc` relation `raed`; did you mean `read`?
└─ any one of these would grant it
   └─ permission:doc.raed#grantee@user:eve

ask: agent:bot invoke mcp_tool:pay/refund
├─ policy `large-refunds` (sayso.yaml:12) needs approval
│  ├─ when: input.amount > 5000
│  ├─ it applies because it cannot be evaluated: `>` does not apply to string and int (`input.amount` is a string)
│  ├─ approvers: group:ops#member
│  └─ message: Large refunds need a person.
└─ the relation `invoke` grants it
   ├─ the tool inherits from mcp_server:pay
   ├─ mcp_server:pay#invoke@group:ops#member
   └─ group:ops#member@agent:bot

deny: user:eve invoke mcp_tool:pay/refund
├─ no relation, permission or policy grants it
└─ any one of these would grant it
   ├─ mcp_tool:pay/refund#invoke@user:eve
   ├─ mcp_server:pay#invoke@user:eve
   ├─ group:ops#member@user:eve
   └─ permission:mcp_tool.invoke#grantee@user:eve

deny: agent:off read doc:plan
└─ agent:off is suspended

deny: agent:ghost read doc:plan
└─ agent:ghost is not registered; add it under `agents`
";

#[test]
fn explanations_read_as_trees() {
    let (snapshot, input) = (office(), json!({"amount": "12000"}));
    let printed = TREES.trim().split("\n\n").map(|tree| {
        let question = tree.lines().next().unwrap().split_once(": ").unwrap().1.replace(' ', "|");
        snapshot.explain(&request(&question).input(&input)).to_string()
    });
    let printed = printed.collect::<Vec<_>>().join("\n\n");
    assert!(printed == TREES.trim(), "{printed}");
}

fn outline(tree: &Expansion) -> String {
    match tree.operator {
        Operator::Leaf => format!("[{}]", tree.subjects.join(", ")),
        other => format!("{other:?}({})", tree.children.iter().map(outline).collect::<Vec<_>>().join(" ")),
    }
}

#[test]
fn an_expansion_is_one_level_of_the_definition() {
    let snapshot = office();
    let expand = |object: &str, relation| {
        snapshot.relations(None).expand(&object.parse().unwrap(), relation, Page::ALL)
    };
    for (object, relation, expected) in [
        ("doc:plan", "viewer", "Union([] [doc:plan#owner] [folder:work#viewer])"),
        ("doc:plan", "read", "Exclusion([doc:plan#viewer] [doc:plan#banned])"),
        ("doc:plan", "sign", "Intersection([doc:plan#owner] [doc:plan#trained])"),
        ("doc:plan", "trained", "[user:cy, user:di with daytime]"),
        ("doc:none", "owner", "[]"),
        ("folder:work", "viewer", "[group:ops#member]"),
        ("mcp_tool:pay/refund", "invoke", "Union([] [mcp_server:pay#invoke])"),
    ] {
        let (tree, next) = expand(object, relation).unwrap();
        assert_eq!((outline(&tree).as_str(), next), (expected, None));
    }
    assert!(expand("doc:plan", "nope").is_err() && expand("nope:1", "viewer").is_err());
}

#[test]
fn an_expansion_pages_across_its_leaves() {
    let snapshot = load(
        "tuples: [mcp_tool:s/t#invoke@agent:c, mcp_tool:s/t#invoke@agent:b, mcp_tool:s/t#invoke@user:a, mcp_tool:s/t#parent@mcp_server:z]",
    );
    let (tool, mut after, mut pages) = ("mcp_tool:s/t".parse().unwrap(), Some(String::new()), Vec::new());
    while let Some(start) = after {
        let (tree, next) =
            snapshot.relations(None).expand(&tool, "invoke", Page { after: &start, limit: 2 }).unwrap();
        pages.push(outline(&tree));
        after = next;
    }
    assert_eq!(
        pages,
        [
            "Union([agent:b, agent:c] [])",
            "Union([user:a] [mcp_server:s#invoke])",
            "Union([] [mcp_server:z#invoke])"
        ]
    );
}
