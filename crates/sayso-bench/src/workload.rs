//! The workload "agent tools", made from a seed, with answers that owe nothing to sayso.
//!
//! At scale 1 it has 1,000 agents, 100 groups nested four deep, 50 servers of 20 tools, 10,000 tuples
//! and a policy that denies suspended agents. About half of its requests are allowed.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use sayso::policy::{Agent, Fact, Snapshot, Status};
use serde_json::{Value, json};

const AGENTS: usize = 1000;
/// Where each level of groups ends, from the outermost in.
const LEVELS: [usize; 4] = [10, 30, 60, 100];
const SERVERS: usize = 50;
const TOOLS_OF_A_SERVER: usize = 20;
const GROUPS_OF_A_SERVER: usize = 6;
const TUPLES: usize = 10_000;
const REQUESTS: usize = 10_000;
/// There are this many batches, of this many tools each.
const BATCH: usize = 100;

/// Which workload to make.
#[derive(Args, Clone, Copy)]
pub(crate) struct Recipe {
    /// The same seed and scale always give the same workload
    #[arg(long, default_value_t = 1)]
    pub(crate) seed: u64,
    /// Multiplies the agents, groups, tools and tuples
    #[arg(long, default_value = "1")]
    pub(crate) scale: NonZeroUsize,
}

/// Groups, servers and tools are known by their numbers.
pub(crate) struct Workload {
    seed: u64,
    agents: Vec<Member>,
    groups: Vec<Group>,
    servers: usize,
}

struct Member {
    id: String,
    suspended: bool,
    groups: Vec<usize>,
    /// Those that it is granted by name.
    tools: Vec<usize>,
}

#[derive(Default)]
struct Group {
    inside: Vec<usize>,
    servers: Vec<usize>,
}

/// An agent's request to invoke a tool.
pub(crate) struct Call<'a> {
    pub(crate) agent: &'a str,
    pub(crate) tool: String,
    pub(crate) allowed: bool,
}

impl Workload {
    pub(crate) fn new(Recipe { seed, scale }: Recipe) -> Self {
        let (rng, scale) = (&mut StdRng::seed_from_u64(seed), scale.get());
        let (mut groups, mut outer) = (Vec::new(), 0..0);
        for end in LEVELS.map(|end| end * scale) {
            groups.resize_with(end, || {
                let count = outer.len().min(1 + usize::from(rng.random_bool(0.2)));
                let inside = index::sample(rng, outer.len(), count).into_iter().map(|at| outer.start + at);
                Group { inside: inside.collect(), ..Group::default() }
            });
            outer = outer.end..end;
        }
        let servers = SERVERS * scale;
        for server in 0..servers {
            for at in index::sample(rng, groups.len(), GROUPS_OF_A_SERVER) {
                groups.get_mut(at).into_iter().for_each(|group| group.servers.push(server));
            }
        }
        let agents = (0..AGENTS * scale).map(|at| {
            let (id, count) = (format!("agt_{:016x}", rng.random::<u64>()), rng.random_range(1..=3));
            let groups = index::sample(rng, groups.len(), count).into_vec();
            Member { id, suspended: at % 20 == 19, groups, tools: Vec::new() }
        });
        let mut workload = Self { seed, agents: agents.collect(), groups, servers };

        let mut lacking = TUPLES * scale - workload.tuples().count();
        while lacking > 0 {
            let (at, tool) = (rng.random_range(0..AGENTS * scale), rng.random_range(0..workload.tools()));
            if let Some(agent) = workload.agents.get_mut(at).filter(|agent| !agent.tools.contains(&tool)) {
                agent.tools.push(tool);
                lacking -= 1;
            }
        }
        workload
    }

    fn tools(&self) -> usize {
        self.servers * TOOLS_OF_A_SERVER
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = Agent> {
        self.agents.iter().enumerate().map(|(at, agent)| Agent {
            name: Some(format!("Agent {at}").into()),
            status: if agent.suspended { Status::Suspended } else { Status::Active },
            ..Agent::new(&agent.id)
        })
    }

    pub(crate) fn tuples(&self) -> impl Iterator<Item = String> {
        let of_groups = self.groups.iter().enumerate().flat_map(|(at, Group { inside, servers })| {
            let inside = inside.iter().map(move |outer| format!("group:g{outer}#member@group:g{at}#member"));
            inside.chain(servers.iter().map(move |to| format!("mcp_server:s{to}#invoke@group:g{at}#member")))
        });
        let of_tools = (0..self.tools()).map(|tool| {
            format!("mcp_tool:{}#parent@mcp_server:s{}", tool_id(tool), tool / TOOLS_OF_A_SERVER)
        });
        let of_agents = self.agents.iter().flat_map(|Member { id, groups, tools, .. }| {
            let groups = groups.iter().map(move |group| format!("group:g{group}#member@agent:{id}"));
            groups.chain(tools.iter().map(move |&to| format!("mcp_tool:{}#invoke@agent:{id}", tool_id(to))))
        });
        of_groups.chain(of_tools).chain(of_agents)
    }

    fn policy() -> Value {
        json!({
            "name": "deny-suspended-agents",
            "effect": "deny",
            "resource_type": "mcp_tool",
            "action": "invoke",
            "conditions": {"subject": "agent.status", "operator": "equals", "value": "suspended"},
        })
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let mut editor = Snapshot::default().edit();
        editor.put(Fact::Policy(serde_json::from_value(Self::policy())?))?;
        self.agents().try_for_each(|agent| editor.put(Fact::Agent(agent)))?;
        self.tuples().try_for_each(|tuple| editor.put(Fact::Tuple(tuple.parse()?)))?;
        Ok(editor.finish())
    }

    /// 10,000 different requests.
    pub(crate) fn calls(&self) -> Vec<Call<'_>> {
        let (mut rng, mut seen) = (StdRng::seed_from_u64(self.seed + 1), HashSet::new());
        let drawn = std::iter::from_fn(|| Some(self.call(self.agents.choose(&mut rng)?, &mut rng)));
        drawn.filter(|call| seen.insert((call.agent, call.tool.clone()))).take(REQUESTS).collect()
    }

    /// Each is one agent's requests for different tools.
    fn batches(&self) -> Vec<Vec<Call<'_>>> {
        let mut rng = StdRng::seed_from_u64(self.seed + 2);
        let batch = |agent| {
            let (mut seen, drawn) = (HashSet::new(), std::iter::repeat_with(|| self.call(agent, &mut rng)));
            drawn.filter(|call| seen.insert(call.tool.clone())).take(BATCH).collect()
        };
        self.agents.iter().take(BATCH).map(batch).collect()
    }

    /// Of a hundred, about 13 are for a tool granted by name, and 40 for one granted through a group.
    fn call<'a>(&self, agent: &'a Member, rng: &mut StdRng) -> Call<'a> {
        let servers = self.servers_of(agent);
        let granted =
            |tool: &usize| agent.tools.contains(tool) || servers.contains(&(tool / TOOLS_OF_A_SERVER));
        let tool = match rng.random_range(0..100) {
            0..13 => agent.tools.choose(rng).copied(),
            13..53 => {
                servers.choose(rng).map(|at| at * TOOLS_OF_A_SERVER + rng.random_range(0..TOOLS_OF_A_SERVER))
            }
            _ => (0..100).map(|_| rng.random_range(0..self.tools())).find(|tool| !granted(tool)),
        };
        let tool = tool.unwrap_or_else(|| rng.random_range(0..self.tools()));
        Call { agent: &agent.id, tool: tool_id(tool), allowed: !agent.suspended && granted(&tool) }
    }

    /// The reference walk: the servers of an agent's groups, and of all the groups around those.
    fn servers_of(&self, agent: &Member) -> Vec<usize> {
        let (mut servers, mut pending) = (BTreeSet::new(), agent.groups.clone());
        while let Some(group) = pending.pop().and_then(|at| self.groups.get(at)) {
            servers.extend(&group.servers);
            pending.extend(&group.inside);
        }
        servers.into_iter().collect()
    }

    /// Writes the policy file `sayso.json` with its `tuples.txt`, and two files whose lines are
    /// `{"request", "expected"}`: `requests.jsonl` of AuthZEN evaluations, and `batches.jsonl`.
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let write = |name: &str, lines: &mut dyn Iterator<Item = String>| {
            let mut file = BufWriter::new(File::create(folder.join(name))?);
            Iterator::try_for_each(&mut { lines }, |line| writeln!(file, "{line}"))?;
            file.flush()
        };
        let agents = serde_json::to_string(&self.agents().collect::<Vec<_>>())?;
        let policy =
            format!(r#"{{"tuple_file":"tuples.txt","policies":[{}],"agents":{agents}}}"#, Self::policy());
        write("sayso.json", &mut [policy].into_iter())?;
        write("tuples.txt", &mut self.tuples())?;

        let (action, subject) =
            (json!({"name": "invoke"}), |call: &Call<'_>| json!({"type": "agent", "id": call.agent}));
        let resource = |call: &Call<'_>| json!({"type": "mcp_tool", "id": call.tool});
        let single = |call: Call<'_>| {
            let request = json!({"subject": subject(&call), "action": action, "resource": resource(&call)});
            json!({"request": request, "expected": call.allowed}).to_string()
        };
        write("requests.jsonl", &mut self.calls().into_iter().map(single))?;
        let batch = |calls: Vec<Call<'_>>| {
            let each: Value = calls.iter().map(|call| json!({"resource": resource(call)})).collect();
            let request =
                json!({"subject": calls.first().map(subject), "action": action, "evaluations": each});
            let expected: Value = calls.iter().map(|call| call.allowed).collect();
            json!({"request": request, "expected": expected}).to_string()
        };
        Ok(write("batches.jsonl", &mut self.batches().into_iter().map(batch))?)
    }
}

fn tool_id(tool: usize) -> String {
    format!("s{}/t{}", tool / TOOLS_OF_A_SERVER, tool % TOOLS_OF_A_SERVER)
}
